-- The attempts in `asked`, each with its verdict, its last durable save and its cost. Needs the ledger `asked`.

CREATE OR REPLACE TEMP TABLE explained AS
WITH members AS (
    SELECT attempt_id, run_key, position FROM asked_runs
    UNION ALL SELECT attempt_id, job_key, attempt FROM asked ANTI JOIN asked_runs USING (attempt_id)
),
saves AS (
    SELECT attempt_id, last(save ORDER BY step, save.time, line) FILTER (status = 'ok') AS own_save,
           last(save ORDER BY step, save.time, line) FILTER (status <> 'ok') AS broken_save
    FROM (SELECT *, {step: step, time: coalesce(end_time, start_time), source_id: source_id, line: line} AS save
          FROM fact_checkpoints SEMI JOIN members USING (attempt_id) WHERE operation = 'save')
    GROUP BY attempt_id
),
durable AS (
    SELECT *, last(own_save IGNORE NULLS) OVER (PARTITION BY run_key ORDER BY position) AS latest_save
    FROM members LEFT JOIN saves USING (attempt_id)
),
steps AS (SELECT attempt_id, max(step) AS last_step FROM fact_steps SEMI JOIN asked USING (attempt_id) GROUP BY attempt_id),
trained AS (FROM fact_training SEMI JOIN asked USING (attempt_id)),
verdicts AS (FROM fact_interruptions SEMI JOIN asked USING (attempt_id)),
spent AS (
    SELECT l.*, coalesce(lost, 0) AS lost, next_attempt_id
    FROM asked_attempts l JOIN asked_runs USING (attempt_id)
    LEFT JOIN (SELECT attempt_id, sum(t1 - t0)::BIGINT AS lost FROM asked_intervals WHERE part = 'lost' GROUP BY attempt_id) USING (attempt_id)
)
SELECT a.*, v.* EXCLUDE (attempt_id), domain_of(v.cause) AS domain, s.path AS source, s.format, t.last_progress, t.kill, steps.last_step,
       -- An attempt that loaded some other step than the last one saved goes back to what it loaded.
       CASE WHEN own_save IS NULL AND coalesce(l.resumed_step, t.resumed_step) IS DISTINCT FROM coalesce(latest_save.step, -1)
                 AND coalesce(l.resumed_step, t.resumed_step) > 0
            THEN {step: coalesce(l.resumed_step, t.resumed_step), time: NULL, source_id: NULL, line: NULL} ELSE latest_save END AS save,
       CASE WHEN NOT coalesce(broken_save.step <= own_save.step, false) THEN broken_save END AS broken_save,
       t.attempt_id IS NOT NULL OR l.has_records OR a.origin = 5 AS has_output,
       CASE WHEN v.cause IS NOT NULL THEN l.lost END AS rollback_seconds, l.measured_kept IS NOT NULL AND l.untimed IS NOT true AS rollback_measured,
       -- A fault that is dated by the very record of the end says nothing of how long it went unnoticed.
       CASE WHEN v.fault_time < a.until THEN l.t1 - l.stopped END AS hang_seconds,
       CASE WHEN v.cause IS NOT NULL THEN n.t0 - n.began END AS queue_seconds,
       CASE WHEN v.cause IS NOT NULL THEN n.ready - n.t0 END AS restart_seconds, n.measured_ready IS NOT NULL AS restart_measured,
       n.attempt_id AS next_id, n.job_id AS next_job_id, n.attempt AS next_attempt, moment(n.t0) AS next_start, n.resumed_step AS next_step
FROM asked a JOIN durable d USING (attempt_id) JOIN fact_sources s ON s.source_id = a.source_id
LEFT JOIN verdicts v ON v.attempt_id = a.attempt_id LEFT JOIN trained t ON t.attempt_id = a.attempt_id
LEFT JOIN steps ON steps.attempt_id = a.attempt_id
LEFT JOIN spent l ON l.attempt_id = a.attempt_id LEFT JOIN spent n ON n.attempt_id = l.next_attempt_id;
