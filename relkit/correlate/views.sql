-- The public views. Their names and columns are kept in every later release; see docs/views.md.

CREATE OR REPLACE VIEW attempts AS
SELECT cluster, job_id, attempt, name, "user", account, "partition", qos, state, exit_code, signal, submit_time, eligible_time,
       start_time, end_time, a.nodes, gpus, coalesce(node_list, []) AS node_list, failed_node, path AS source, line
FROM fact_attempts a LEFT JOIN fact_host_lists USING (list_id) JOIN (SELECT source_id, path FROM fact_sources) USING (source_id);

CREATE OR REPLACE VIEW fact_event_lines AS
SELECT e.* EXCLUDE (raw), path AS source, coalesce(r.raw, e.raw) AS raw, coalesce(substr(r.raw, r.message_at + 1), e.raw) AS message
FROM fact_events e LEFT JOIN record_events r ON r.record_id = e.event_id JOIN fact_sources s ON s.source_id = e.source_id;

CREATE OR REPLACE VIEW events AS
SELECT time, node, job_id, kind, code, device, cause, fatal, source, line, message, rule, raw FROM fact_event_lines;

CREATE OR REPLACE VIEW checkpoints AS
SELECT c.job_id, coalesce(a.attempt, stated_attempt::INTEGER) AS attempt, operation, step, c.start_time, c.end_time, blocking_seconds, status,
       path AS source, c.line
FROM fact_checkpoints c LEFT JOIN fact_attempts a USING (attempt_id) JOIN fact_sources s ON s.source_id = c.source_id;

CREATE OR REPLACE VIEW progress AS
SELECT p.job_id, coalesce(a.attempt, stated_attempt::INTEGER) AS attempt, time, step, step_seconds, loss, mfu, path AS source, p.line
FROM fact_steps p LEFT JOIN fact_attempts a USING (attempt_id) JOIN fact_sources s ON s.source_id = p.source_id;

CREATE OR REPLACE VIEW incidents AS
SELECT node, start_time, end_time, cause, events, domain_of(cause) AS domain, interruptions FROM fact_incidents;

CREATE OR REPLACE VIEW outages AS SELECT node, start_time, end_time, opening.cause AS cause FROM fact_outages;

CREATE OR REPLACE VIEW inventory AS FROM fact_inventory;

-- An accounting record is kept as fields, so its evidence restates them. The 125 of a memory kill is not kept.
CREATE OR REPLACE VIEW fact_verdicts AS
SELECT attempt_id, i.event_id, a.cluster, a.job_id, attempt, end_time AS time, fault_time, domain_of(i.cause) AS domain, i.cause, i.node, confidence,
       path AS record_source, a.line AS record_line,
       CASE WHEN origin = 5 THEN coalesce(a.detail, 'the output ends in an error') ELSE concat_ws(' ', 'JobID=' || a.job_id, 'State=' || CASE WHEN starts_with(a.detail, state) THEN a.detail ELSE state END,
            CASE WHEN state <> 'OUT_OF_MEMORY' THEN 'ExitCode=' || exit_code || ':' || coalesce(signal, 0) END,
            'FailedNode=' || failed_node, CASE WHEN NOT starts_with(a.detail, state) THEN a.detail END) END AS record,
       coalesce(e.source || ':' || e.line || ': ' || left(e.message, 300) || ' [' || e.rule || ']',
                CASE WHEN state IN ('REQUEUED', 'FAILED') THEN killed.evidence END,
                path || ':' || a.line || ': ' || record || CASE WHEN state <> 'FAILED' THEN '' WHEN watched THEN '; no fault was logged on its nodes'
                                                                ELSE '; no node log covers it' END) AS evidence
FROM fact_interruptions i JOIN fact_attempts a USING (attempt_id) JOIN fact_sources s USING (source_id)
LEFT JOIN (SELECT attempt_id, path || ':' || kill.line || ': ' || left(kill.raw, 300) AS evidence
           FROM fact_training JOIN fact_sources ON source_id = kill.source_id
           WHERE kill.state IN ('PREEMPTED', 'NODE_FAIL', 'TIMEOUT')) killed USING (attempt_id)
LEFT JOIN fact_event_lines e ON e.event_id = i.event_id;

CREATE OR REPLACE VIEW interruptions AS
SELECT cluster, job_id, attempt, time, fault_time, domain, cause, node, confidence, evidence FROM fact_verdicts;

CREATE OR REPLACE VIEW rejected_lines AS
SELECT path, line, reason, text FROM (FROM record_rejections UNION ALL BY NAME FROM fact_set_aside) JOIN fact_sources USING (source_id);

CREATE OR REPLACE VIEW sources AS
SELECT s.path, s.format, s.records, r.rejected + coalesce(aside, 0) AS rejected, first_time, last_time,
       CASE WHEN local THEN zone END AS timezone
FROM fact_sources s JOIN record_sources r USING (source_id)
LEFT JOIN (SELECT source_id, count(*) AS aside FROM fact_set_aside GROUP BY source_id) USING (source_id);
