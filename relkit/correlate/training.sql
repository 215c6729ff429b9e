-- Steps, checkpoints and errors from job output, each tied to its attempt, with copies counted once.

CREATE OR REPLACE TEMP MACRO piece_key(segment, job_id, attempt) AS
    coalesce(segment::VARCHAR, concat(job_id, '/', coalesce(attempt, 0)));
CREATE OR REPLACE TEMP MACRO in_window(time, from_time, to_time, is_default) AS
    CASE WHEN time IS NULL THEN is_default ELSE time >= from_time AND time < to_time END;

CREATE OR REPLACE TABLE fact_steps AS
WITH timed AS (
    SELECT r.* EXCLUDE (job_id, stamp, attempt), p.job_id, nullif(p.attempt, 0) AS stated_attempt, piece_id, rank,
           utc(dated(stamp, first_year), zone_number) AS time
    FROM record_steps r
    JOIN pieces p ON p.source_id = r.source_id AND p.piece_key = piece_key(r.segment, r.job_id, r.attempt)
),
placed AS (
    SELECT t.*, attempt_id FROM timed t
    LEFT JOIN piece_windows w ON w.piece_id = t.piece_id AND in_window(time, from_time, to_time, is_default)
),
in_several_files AS (SELECT job_id FROM pieces GROUP BY job_id HAVING min(source_id) <> max(source_id))
SELECT attempt_id, job_id, stated_attempt, time, step, step_seconds, loss, mfu, source_id, line FROM (
    FROM placed ANTI JOIN in_several_files s ON s.job_id IS NOT DISTINCT FROM placed.job_id
    UNION ALL
    FROM placed SEMI JOIN in_several_files s ON s.job_id IS NOT DISTINCT FROM placed.job_id
    QUALIFY rank = min(rank) OVER (PARTITION BY job_id, CASE WHEN job_id IS NOT NULL THEN attempt_id END, step,
                                   CASE WHEN step IS NULL OR job_id IS NULL THEN concat(time, loss) END)
);

CREATE OR REPLACE TEMP TABLE last_steps_by_file AS
SELECT attempt_id, s.source_id, max(time) AS time, max(s.line) AS line
FROM fact_steps s LEFT JOIN fact_attempts a USING (attempt_id)
WHERE NOT coalesce(s.time > a.until + ${clock_slack}, false) GROUP BY ALL;

CREATE OR REPLACE TEMP VIEW last_steps AS SELECT attempt_id, max(time) AS time FROM last_steps_by_file GROUP BY attempt_id;

-- An error was survived if a step is known to come later: by stamp or, failing that, by order in one file.
CREATE OR REPLACE TEMP TABLE placed_errors AS
WITH timed AS (
    SELECT r.* EXCLUDE (job_id, stamp, not_after), p.job_id, p.piece_id, p.rank AS source_rank, p.killed, p.last_line,
           utc(dated(stamp, first_year), zone_number) AS time, utc(dated(not_after, first_year), zone_number) AS not_after,
           restart_line
    FROM record_job_errors r JOIN pieces p ON p.source_id = r.source_id AND p.segment = r.segment
    LEFT JOIN (SELECT source_id, segment, line AS restart_line FROM pieces) next
      ON next.source_id = r.source_id AND next.segment = r.segment + 1
)
SELECT t.* EXCLUDE (restart_line), w.attempt_id,
       coalesce(CASE WHEN stamped AND s.time IS NOT NULL THEN s.time >= t.time + INTERVAL 1 SECOND
                     ELSE step_follows AND NOT coalesce(not_after > a.until + ${clock_slack}, false) OR s.time > not_after
                          -- The launcher started the program again within the attempt.
                          OR killed IS NULL AND own.time IS NOT NULL AND own.line >= restart_line END, false) AS survived,
       killed IS NOT NULL AND t.line > last_line AS after_kill
FROM timed t
LEFT JOIN piece_windows w ON w.piece_id = t.piece_id AND in_window(time, from_time, to_time, is_default)
LEFT JOIN last_steps s ON s.attempt_id = w.attempt_id
LEFT JOIN last_steps_by_file own ON own.attempt_id = w.attempt_id AND own.source_id = t.source_id
LEFT JOIN fact_attempts a ON a.attempt_id = w.attempt_id
QUALIFY row_number() OVER (PARTITION BY t.job_id, t.line, t.raw, t.time ORDER BY source_rank) = 1;

-- With no scheduler record, the output alone makes the attempt.
INSERT INTO fact_attempts BY NAME
WITH stories AS (
    SELECT attempt_id, min(job_key) AS job_key, min(o.attempt) AS attempt, min(job_id) AS job_id, min(cluster) AS cluster,
           min(first) AS first, max(last) AS last, min(killed) AS killed, max(gpus) AS gpus,
           first({state: state, source_id: source_id, line: coalesce(last_line, line), raw: raw}
                 ORDER BY killed, state, rank) AS ending,
           -- A port error does not show that the job died.
           attempt_id IN (SELECT attempt_id FROM placed_errors WHERE NOT survived AND rule <> 'job-port-error') AS has_error
    FROM output_attempts o JOIN pieces USING (piece_id) GROUP BY attempt_id
)
SELECT attempt_id, job_key, attempt, job_id, cluster, gpus, true AS ran, 5 AS origin,
       coalesce(ending.state, CASE WHEN has_error THEN 'FAILED' END) AS state,
       -- A file whose only stamp is its kill line does not say when it began.
       CASE WHEN first < coalesce(killed, 'infinity') THEN first END AS start_time,
       CASE WHEN ending.state IS NOT NULL OR has_error THEN coalesce(killed, last) END AS end_time,
       coalesce(killed, last) AS until, ending.raw AS detail, ending.source_id AS source_id, ending.line AS line
FROM stories;

CREATE OR REPLACE TABLE fact_job_errors AS
WITH located AS (
    SELECT e.* EXCLUDE (node, survived, killed, last_line, piece_id, step_follows, segment), a."user", a.name,
           a.state IS DISTINCT FROM 'COMPLETED' AND NOT survived AND attempt_id IS NOT NULL AS fatal,
           -- Failing a named host, ranks fill the node list in blocks, as they usually do.
           coalesce(e.node, CASE WHEN h.nodes = 1 THEN node_list[1]
                                 WHEN a.gpus >= h.nodes AND a.gpus % h.nodes = 0
                                 THEN node_list[e.rank // (a.gpus // h.nodes) + 1] END) AS node,
           e.node IS NULL AND h.nodes > 1 AS node_inferred, coalesce(e.time, e.not_after, a.until) AS about
    FROM placed_errors e LEFT JOIN fact_attempts a USING (attempt_id) LEFT JOIN fact_host_lists h USING (list_id)
),
reruns AS (
    SELECT *, regexp_extract(raw, 'iteration #(\d+)', 1) AS iteration
    FROM located WHERE rule IN ('job-rerun-undecided', 'job-persistent-result')
),
-- A result that differs on a second GPU convicts the first, which the run's previous attempt named.
convictions AS (
    SELECT second.source_id, second.line,
           first({source_id: first.source_id, line: first.line, node: first.node}
                 ORDER BY first.name IS DISTINCT FROM second.name, first.about DESC, first.source_rank, first.line) AS first
    FROM reruns second JOIN reruns first
      ON first.iteration = second.iteration AND NOT coalesce(first."user" <> second."user", false)
     AND coalesce(first.about BETWEEN second.about - INTERVAL 7 DAY AND second.about, true)
    WHERE first.rule = 'job-rerun-undecided' AND second.rule = 'job-persistent-result' AND first.iteration <> ''
    GROUP BY ALL
)
SELECT -row_number() OVER () AS event_id, e.* EXCLUDE ("user", name) REPLACE (
           CASE WHEN rule = 'job-persistent-result' THEN c.first.node ELSE e.node END AS node,
           CASE WHEN (e.source_id, e.line) IN (SELECT (first.source_id, first.line) FROM convictions)
                THEN 'silent_corruption' ELSE cause END AS cause)
FROM located e LEFT JOIN convictions c USING (source_id, line);

CREATE OR REPLACE TABLE fact_checkpoints AS
WITH timed AS (
    SELECT r.* EXCLUDE (job_id, start, "end", attempt), p.job_id, nullif(p.attempt, 0) AS stated_attempt, piece_id, rank,
           utc(dated(start, first_year), zone_number) AS start_time, utc(dated("end", first_year), zone_number) AS end_time
    FROM record_checkpoints r
    JOIN pieces p ON p.source_id = r.source_id AND p.piece_key = piece_key(r.segment, r.job_id, r.attempt)
),
placed AS (
    SELECT t.*, attempt_id, CASE WHEN job_id IS NULL OR step IS NULL THEN coalesce(end_time, start_time) END AS apart,
           row_number() OVER (PARTITION BY source_id, job_id, attempt_id, operation, step, apart ORDER BY line) AS occurrence
    FROM timed t LEFT JOIN piece_windows w
      ON w.piece_id = t.piece_id AND in_window(coalesce(start_time, end_time), from_time, to_time, is_default)
),
merged AS (
    SELECT arg_min(attempt_id, rank) AS attempt_id, job_id, min(stated_attempt) AS stated_attempt, operation, step,
           min(start_time) AS start_time, max(end_time) AS end_time, max(blocking_seconds) AS blocking_seconds,
           CASE WHEN bool_or(status = 'failed') THEN 'failed' ELSE max(status) END AS status,
           arg_min(source_id, rank) AS source_id, arg_min(line, rank) AS line, arg_min(raw, rank) AS raw
    FROM placed GROUP BY job_id, CASE WHEN job_id IS NOT NULL THEN attempt_id END, operation, step, apart, occurrence
),
-- A folder on disk and the log of the job that wrote it are one save.
also_logged AS (
    SELECT DISTINCT m.step, m.operation, m.end_time FROM merged m JOIN merged logged USING (step, operation)
    WHERE m.job_id IS NULL AND m.attempt_id IS NULL AND logged.job_id IS NOT NULL
      AND abs(date_diff('second', logged.end_time, m.end_time)) <= 300
)
SELECT m.* REPLACE (
           -- The write error may be in the .err file and the save's first line in the .out.
           CASE WHEN status = 'incomplete' AND operation = 'save' AND EXISTS (
                    FROM fact_job_errors e WHERE e.attempt_id = m.attempt_id AND e.fatal AND e.cause = 'filesystem'
                    AND e.source_id <> m.source_id AND NOT coalesce(e.not_after < m.start_time, false))
                THEN 'failed' ELSE status END AS status)
FROM merged m
WHERE job_id IS NOT NULL OR attempt_id IS NOT NULL OR NOT EXISTS (
    FROM also_logged l WHERE l.step = m.step AND l.operation = m.operation AND l.end_time = m.end_time);

-- What each attempt's output says of its start, and the last moment at which it was making progress.
CREATE OR REPLACE TABLE fact_training AS
WITH started AS (
    SELECT attempt_id, min(training_began) AS training_began,
           first(resumed_step ORDER BY segment, rank) FILTER (resumed_step IS NOT NULL) AS resumed_step,
           first({source_id: source_id, line: last_line, raw: raw, state: state} ORDER BY rank)
               FILTER (killed IS NOT NULL OR state = 'REQUEUED') AS kill
    FROM pieces JOIN piece_windows USING (piece_id) WHERE is_default GROUP BY attempt_id
),
progress AS (
    SELECT attempt_id, max(time) AS last_progress FROM (
        FROM last_steps UNION ALL
        SELECT attempt_id, coalesce(c.start_time, c.end_time)
        FROM fact_checkpoints c JOIN fact_attempts a USING (attempt_id)
        WHERE operation = 'save' AND status = 'ok' AND coalesce(c.start_time, c.end_time) <= a.until + ${clock_slack})
    GROUP BY attempt_id
)
FROM started FULL JOIN progress USING (attempt_id) WHERE attempt_id IS NOT NULL;
