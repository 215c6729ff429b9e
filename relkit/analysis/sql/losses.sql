-- What each interruption cost: the work since the last durable save, and the time before the job was stopped.

CREATE OR REPLACE TEMP VIEW losses AS
WITH measured AS (
    SELECT attempt_id, coalesce(sum(l.t1 - l.t0) FILTER (part = 'lost'), 0) AS lost, coalesce(sum(l.t1 - l.t0) FILTER (part = 'detection'), 0) AS detection,
           bool_or(measured_kept IS NOT NULL) AS measured
    FROM ${name}_attempts LEFT JOIN ${name}_intervals l USING (attempt_id) GROUP BY attempt_id
),
timed AS (
    SELECT i.*, seconds(start_time) AS t0, seconds(until) AS t1, CASE WHEN fault_time IS NULL THEN t1 ELSE clip(seconds(fault_time), t0, t1) END AS stopped
    FROM period_interruptions i
)
SELECT t.* EXCLUDE (t0, t1, stopped), coalesce(measured, false) AS measured, (t1 - t0) AS ran_seconds,
       CASE WHEN t0 IS NOT NULL THEN coalesce(lost, assumed_loss(greatest(stopped - t0 - getvariable('restart'), 0), getvariable('interval'))) END::BIGINT AS lost_seconds,
       coalesce(detection, t1 - stopped)::BIGINT AS detection_seconds, (lost_seconds + detection_seconds) * gpus / 3600 AS gpu_hours_lost
FROM timed t LEFT JOIN measured USING (attempt_id);
