-- What ended each attempt. Every piece of evidence becomes a candidate with a tier; the lowest tier wins, and
-- within it the earliest. docs/methods.md lists the tiers in words.

CREATE OR REPLACE TEMP VIEW interrupted AS
FROM fact_attempts WHERE ran AND state NOT IN ('COMPLETED', 'RUNNING');

-- A node that the scheduler or srun names as failed outranks events on the others.
CREATE OR REPLACE TEMP TABLE lost_nodes AS
SELECT attempt_id, first({node: node, event_id: event_id} ORDER BY source_rank, line) AS lost
FROM fact_job_errors WHERE fatal AND cause = 'node_lost' GROUP BY attempt_id;

-- The one error of each attempt's output that speaks for it.
CREATE OR REPLACE TEMP TABLE output_verdicts AS
WITH errors AS (
    SELECT e.*, a.state, a.until, last_progress, coalesce(a.failed_node, lost.node) AS named_node,
           rule = 'job-exception' AS generic, e.role = 'symptom' OR rule = 'job-killed' AS last_resort,
           is_fault(e.cause) AND NOT weak AND NOT coalesce(e.node <> named_node, false) AS sure_fault
    FROM fact_job_errors e JOIN interrupted a USING (attempt_id)
    LEFT JOIN lost_nodes USING (attempt_id) LEFT JOIN fact_training USING (attempt_id)
    WHERE fatal AND e.cause <> 'node_lost' AND NOT (after_kill AND rule <> 'job-host-out-of-memory')
),
usable AS (
    -- A copy of the error in another file may name the node that this one does not.
    SELECT * REPLACE (coalesce(node, CASE WHEN min(node) OVER alike = max(node) OVER alike THEN min(node) OVER alike END) AS node),
           min(about) FILTER (cause = 'collective_timeout') OVER attempt AS timed_out_at,
           min(time - to_seconds(least(waited_seconds, 86400))) FILTER (stamped AND waited_seconds > 0) OVER attempt AS stalled_at
    FROM errors
    WHERE CASE WHEN state = 'OUT_OF_MEMORY' THEN sure_fault OR cause = 'out_of_memory'
               WHEN state IN ('NODE_FAIL', 'BOOT_FAIL') OR named_node IS NOT NULL THEN sure_fault
               WHEN state = 'FAILED' THEN true
               -- Slurm reports a memory kill when the step ends, however long the job trained on after it.
               WHEN rule = 'job-host-out-of-memory'
                   THEN state IN ('CANCELLED', 'REQUEUED') OR NOT coalesce(last_progress > until - ${near_end}, false)
               -- Being killed makes ranks raise all sorts of things.
               WHEN rule = 'job-killed' OR time >= until THEN false
               WHEN state = 'PREEMPTED' THEN role = 'root' AND NOT weak
               -- Jobs ride out a port error, so only steps that stop show that this one did not.
               WHEN rule = 'job-port-error' THEN last_progress IS NOT NULL OR state = 'REQUEUED'
               ELSE true END
    WINDOW attempt AS (PARTITION BY attempt_id), alike AS (PARTITION BY attempt_id, rule)
)
FROM usable
-- Ranks write out of order, so a doubtful line must lead a sure one by a minute to come first.
QUALIFY row_number() OVER (PARTITION BY attempt_id ORDER BY cause <> 'silent_corruption', last_resort,
    coalesce(time, not_after - INTERVAL 1 SECOND, about) + to_minutes((weak OR role = 'ambiguous')::INTEGER),
    weak OR role = 'ambiguous', source_rank, line) = 1;

CREATE OR REPLACE TEMP TABLE node_evidence AS
WITH lives AS (
    SELECT attempt_id, list_id, cluster, job_id, state, nodes, end_time, coalesce(failed_node, lost.node) AS named_node,
           coalesce(start_time, end_time - ${ridden_out}) AS start_time
    FROM interrupted LEFT JOIN lost_nodes USING (attempt_id) WHERE end_time IS NOT NULL AND EXISTS (FROM node_faults)
),
watched AS (
    FROM (SELECT list_id, unnest(node_list) AS node FROM fact_host_lists) WHERE node IN (SELECT node FROM node_faults)
),
exposed AS (
    SELECT l.*, node FROM lives l JOIN watched USING (list_id) WHERE named_node IS DISTINCT FROM node
    UNION ALL SELECT *, named_node FROM lives WHERE named_node IS NOT NULL
    -- Output alone has no node list, but its errors may name hosts.
    UNION ALL SELECT DISTINCT l.*, e.node FROM lives l JOIN fact_job_errors e USING (attempt_id)
              WHERE list_id IS NULL AND named_node IS NULL AND e.node IS NOT NULL
),
-- Joined on the day as well as the node, so that a node's many jobs do not meet all its many events.
days AS (
    SELECT *, unnest(generate_series(epoch_us(start_time) // 86400000000,
                                     epoch_us(end_time + ${late_report}) // 86400000000)) AS day
    FROM exposed
),
met AS (
    SELECT x.* EXCLUDE (cluster, job_id), f.* EXCLUDE (node, cluster, job_id), f.job_id = x.job_id AS names_job
    FROM days x JOIN node_faults f ON f.node = x.node AND epoch_us(f.time) // 86400000000 = x.day
    WHERE f.last_time >= start_time AND f.time <= end_time + ${late_report} AND NOT coalesce(f.cluster <> x.cluster, false)
),
weighed AS (
    SELECT m.*, t.last_progress, m.time >= end_time + INTERVAL 1 SECOND AS late,
           m.state IN ('NODE_FAIL', 'BOOT_FAIL') AS node_failed,
           -- An error that needs an Xid to settle it, written by this node at this time.
           coalesce(o.role = 'ambiguous' AND NOT coalesce(o.node <> m.node, false) AND o.stamped
                    AND m.time BETWEEN o.time - ${clock_slack} AND o.time + ${clock_slack}, false) AS at_error,
           m.time >= end_time - ${near_end} OR at_error AS near,
           coalesce(domain_of(o.cause) = 'user' AND o.role = 'root', false) AS own_error,
           own_error AND coalesce(CASE WHEN o.stamped THEN o.time ELSE o.not_after END < m.time - ${clock_slack}, false)
               AS own_error_first,
           o.attempt_id IS NOT NULL AND NOT own_error AS output_agrees, coalesce(o.cause = m.cause, false) AS same_cause
    FROM met m LEFT JOIN fact_training t USING (attempt_id) LEFT JOIN output_verdicts o USING (attempt_id)
)
FROM weighed
-- Progress after a fault shows that the job survived it. Clocks differ, so it must be well after, or else lead
-- on to an ending that has its own reason.
WHERE NOT own_error_first AND NOT coalesce(
    last_progress > time + ${clock_slack}
    OR last_progress > time AND (own_error OR state NOT IN ${late_states} AND state <> 'REQUEUED'
                                              AND last_progress > end_time - ${clock_slack}), false);

CREATE OR REPLACE TEMP TABLE node_candidates AS
WITH tiered AS (
    SELECT *, abs(date_diff('second', time, end_time)) <= 60 AS at_end,
        -- On a shared node, a GPU's fault that ended another job at once was likely that job's alone.
        kind = 'xid' AND time < end_time - ${ridden_out} AND NOT at_error AND NOT output_agrees AND last_progress IS NULL
            AND named_node IS NULL AND bool_or(near AND NOT late AND state = 'FAILED') OVER (PARTITION BY event_id) AS claimed,
        CASE
        WHEN claimed AND code = '94' THEN NULL
        WHEN kind = 'node_drain' AND cause = 'scheduler' THEN
            CASE WHEN state = 'REQUEUED' AND detail ILIKE '%prolog%' AND at_end THEN 12 END
        WHEN late AND state NOT IN ${late_states} THEN NULL
        WHEN kind = 'boot' THEN
            CASE WHEN cause IS NULL AND (node_failed OR NOT late AND time > start_time + ${clock_slack} + INTERVAL 30 SECOND)
                 THEN 17 END
        WHEN kind = 'node_drain' THEN
            CASE WHEN state <> 'FAILED' OR NOT near THEN NULL WHEN fatal THEN 28 WHEN cause = 'unknown' THEN 40 END
        WHEN cause = 'maintenance' THEN
            CASE WHEN node_failed AND at_end THEN 10 WHEN state = 'FAILED' AND near AND NOT late THEN 28 END
        WHEN domain_of(cause) = 'user' THEN
            CASE WHEN node_failed OR state = 'PREEMPTED' OR NOT coalesce(names_job, true) THEN NULL
                 WHEN state = 'OUT_OF_MEMORY' AND cause <> 'out_of_memory' THEN NULL
                 WHEN names_job THEN 19 WHEN near AND state IN ('FAILED', 'OUT_OF_MEMORY') THEN 30 END
        WHEN NOT is_fault(cause) THEN
            CASE WHEN kind = 'node_down' AND near THEN CASE WHEN node_failed THEN 18 WHEN state = 'FAILED' THEN 40 END END
        WHEN cause = 'node_lost' THEN CASE WHEN late AND NOT node_failed THEN 21 ELSE 16 END
        WHEN weak THEN
            CASE WHEN own_error OR state = 'OUT_OF_MEMORY' OR time < end_time - ${ridden_out} AND NOT at_error THEN NULL
                 WHEN same_cause THEN 11 ELSE 14 END
        WHEN time <= end_time + ${clock_slack} OR node_failed THEN 10
        ELSE 20 END AS tier
    FROM node_evidence WHERE node = coalesce(named_node, node)
),
-- Once a node is back in service, what happens to it is news of another job.
kept AS (
    FROM tiered t WHERE tier IS NOT NULL AND NOT (late AND EXISTS (
        FROM state_changes u WHERE u.up AND u.node = t.node AND u.time > t.end_time AND u.time < t.time))
)
SELECT attempt_id, event_id, tier, time AS fault_time, line,
       CASE WHEN kind = 'boot' OR tier = 18 THEN 'node_lost' ELSE coalesce(cause, 'unknown') END AS cause,
       CASE WHEN domain_of(cause) IS DISTINCT FROM 'user' THEN node END AS node,
       CASE WHEN tier = 19 THEN CASE WHEN state IN ${late_states} THEN 'high' ELSE 'medium' END
            WHEN tier = 30 THEN
                CASE WHEN state = 'OUT_OF_MEMORY' THEN 'high' WHEN nodes = 1 AND NOT late THEN 'medium' ELSE 'low' END
            WHEN tier = 40 OR claimed THEN 'low'
            WHEN named_node IS NOT NULL THEN CASE WHEN tier = 14 AND NOT near THEN 'medium' ELSE 'high' END
            WHEN tier = 14 THEN CASE WHEN state IN ${late_states} OR last_progress IS NOT NULL THEN 'medium' ELSE 'low' END
            -- Several nodes failed at about the same moment: the clocks cannot say which was first.
            WHEN min(node) OVER rivals <> max(node) OVER rivals THEN 'medium'
            -- Nor whether a fault this early came before the start.
            WHEN tier = 10 AND time < start_time + ${clock_slack} AND NOT near THEN 'medium'
            WHEN tier NOT IN (10, 11, 12, 16) OR late OR own_error THEN 'medium'
            WHEN last_progress IS NOT NULL THEN 'high'
            WHEN state IN ('FAILED', 'NODE_FAIL', 'REQUEUED') AND (time >= end_time - ${ridden_out} OR output_agrees) THEN 'high'
            ELSE 'medium' END AS confidence
FROM kept
WINDOW rivals AS (PARTITION BY attempt_id, tier ORDER BY time RANGE BETWEEN CURRENT ROW AND INTERVAL 5 MINUTE FOLLOWING);

-- What the rulings set aside, though the job may have been hanging on it: a fault on another node than the one
-- named, or a drain for a fault. It changes no verdict, but none is then sure.
CREATE OR REPLACE TEMP TABLE doubts AS
SELECT attempt_id, bool_or(node <> named_node AND NOT weak AND kind <> 'node_drain' AND cause <> 'node_lost') AS other_node,
       bool_or(kind = 'node_drain') AS drained
FROM node_evidence WHERE fatal AND is_fault(cause) AND NOT late GROUP BY attempt_id;

CREATE OR REPLACE TEMP TABLE verdicts AS
WITH candidates AS (
    FROM node_candidates
    UNION ALL BY NAME
    SELECT attempt_id, event_id, cause, line,
           CASE WHEN stamped AND NOT last_resort THEN time ELSE stalled_at END AS fault_time,
           CASE WHEN last_resort THEN 38 WHEN role = 'ambiguous' THEN CASE WHEN cause = 'unknown' THEN 36 ELSE 24 END
                WHEN weak THEN 22 WHEN is_fault(cause) THEN 12 ELSE 18 END AS tier,
           -- A full or broken file system is seldom the fault of the node that noticed.
           CASE WHEN domain_of(cause) = 'hardware' THEN node END AS node,
           CASE WHEN role = 'ambiguous' OR cause = 'unknown' THEN 'low'
                WHEN generic AND (about > timed_out_at OR state NOT IN ('FAILED', 'REQUEUED')) THEN 'low'
                WHEN weak OR last_resort THEN 'medium'
                -- A fault is sure only when the output also says where it was.
                WHEN is_fault(cause) AND (node IS NULL OR node_inferred OR domain_of(cause) <> 'hardware') THEN 'medium'
                WHEN state NOT IN ${late_states} AND cause <> 'out_of_memory' THEN 'medium'
                ELSE 'high' END AS confidence
    FROM output_verdicts
    UNION ALL BY NAME
    SELECT attempt_id, lost.event_id AS event_id, 'node_lost' AS cause, coalesce(failed_node, lost.node) AS node,
           17 AS tier, 'medium' AS confidence
    FROM lost_nodes JOIN interrupted USING (attempt_id)
    UNION ALL BY NAME
    -- A line that names the job needs no node list.
    SELECT attempt_id, event_id, f.cause, f.line, time AS fault_time, 19 AS tier, 'high' AS confidence
    FROM fact_events f JOIN interrupted a USING (job_id)
    WHERE event_id > 0 AND fatal AND domain_of(f.cause) = 'user' AND (list_id IS NULL OR f.node IS NULL)
      AND state IN ('FAILED', 'OUT_OF_MEMORY')
      AND time BETWEEN coalesce(start_time, end_time - ${ridden_out}) AND end_time + ${late_report}
)
FROM candidates QUALIFY row_number() OVER (PARTITION BY attempt_id ORDER BY tier, fault_time NULLS LAST, node, line) = 1;

-- Slurm notices a dead node minutes late, but says on its return when it last answered.
UPDATE verdicts SET fault_time = heard.time
FROM (SELECT attempt_id, max(r.time) AS time
      FROM verdicts v JOIN interrupted a USING (attempt_id)
      JOIN (SELECT node, make_timestamp(try_cast(substr(detail, 15, 10) AS BIGINT) * 1000000) AS time
            FROM state_changes WHERE detail LIKE 'last response=%') r USING (node)
      WHERE v.cause = 'node_lost'
        AND r.time BETWEEN greatest(start_time, end_time - INTERVAL 1 HOUR) AND least(end_time, fault_time)
      GROUP BY ALL) heard
WHERE verdicts.attempt_id = heard.attempt_id;

-- A bare failure is the user's only if a fault would have been logged, had there been one.
CREATE OR REPLACE TEMP TABLE watched_failures AS
WITH gaps AS (
    SELECT *, coalesce(first_time > max(last_time) OVER earlier + INTERVAL 1 DAY, true) AS begins
    FROM (SELECT DISTINCT node, first_time, last_time FROM fact_coverage)
    WINDOW earlier AS (PARTITION BY node ORDER BY first_time, last_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
stretches AS (
    SELECT node, min(first_time) - ${late_report} AS first_time, max(last_time) AS last_time
    FROM (SELECT *, sum(begins::INTEGER) OVER (PARTITION BY node ORDER BY first_time, last_time) AS number FROM gaps)
    GROUP BY node, number
),
failures AS (
    SELECT attempt_id, list_id, end_time, least(start_time, end_time - INTERVAL 1 DAY) AS since
    FROM interrupted WHERE state = 'FAILED'
),
by_scheduler AS (
    SELECT attempt_id FROM failures f SEMI JOIN stretches s ON s.node IS NULL AND first_time <= end_time AND last_time >= since
)
FROM by_scheduler
UNION ALL
SELECT DISTINCT attempt_id FROM failures ANTI JOIN by_scheduler USING (attempt_id)
JOIN (SELECT DISTINCT list_id, first_time, last_time
      FROM (SELECT list_id, unnest(node_list) AS node FROM fact_host_lists) JOIN stretches USING (node)) s USING (list_id)
WHERE first_time <= end_time AND last_time >= since;

CREATE OR REPLACE TABLE fact_interruptions AS
WITH endings AS (
    SELECT a.*, w.attempt_id IS NOT NULL AS watched,
           -- Lightning requeues its job on a signal, which is normally the warning before the time limit.
           state = 'REQUEUED' AND coalesce(t.kill.raw, a.detail) LIKE '%Requeued SLURM job%' AS on_warning,
           coalesce(stated_cause, CASE
               WHEN state IN ('NODE_FAIL', 'BOOT_FAIL') THEN 'node_lost'
               WHEN state = 'OUT_OF_MEMORY' THEN 'out_of_memory'
               WHEN state IN ('TIMEOUT', 'DEADLINE') OR on_warning THEN 'time_limit'
               WHEN state = 'PREEMPTED' THEN 'preemption'
               WHEN state = 'CANCELLED' THEN 'cancelled'
               -- A kill line can say more than a controller log or a bare FAILED does, but accounting is not overruled.
               WHEN t.kill.state = 'PREEMPTED' THEN 'preemption'
               WHEN t.kill.state = 'NODE_FAIL' THEN 'node_lost'
               WHEN t.kill.state = 'TIMEOUT' THEN 'time_limit'
               WHEN state = 'FAILED' AND w.attempt_id IS NOT NULL THEN 'application'
               ELSE 'unknown' END) AS plain_cause
    FROM interrupted a LEFT JOIN watched_failures w USING (attempt_id) LEFT JOIN fact_training t USING (attempt_id)
)
SELECT attempt_id, v.event_id, v.fault_time, coalesce(v.cause, plain_cause) AS cause, watched,
       CASE WHEN v.cause IS NOT NULL THEN v.node WHEN plain_cause = 'node_lost' THEN coalesce(failed_node, only_node) END AS node,
       CASE WHEN v.confidence = 'high' AND other_node THEN 'medium'
            WHEN v.confidence IS NOT NULL THEN v.confidence
            WHEN plain_cause IN ('application', 'unknown') THEN 'low'
            -- With nothing but the state, a node that an administrator set down looks the same as one that died.
            WHEN plain_cause = 'node_lost' OR on_warning THEN 'medium'
            WHEN plain_cause IN ('cancelled', 'time_limit') AND drained THEN 'medium'
            ELSE 'high' END AS confidence
FROM endings LEFT JOIN verdicts v USING (attempt_id) LEFT JOIN doubts USING (attempt_id)
LEFT JOIN (SELECT list_id, node_list[1] AS only_node FROM fact_host_lists WHERE nodes = 1) USING (list_id);
