-- Attempts linked into runs. Requeues of one id are one run. Different ids are linked when user, name and size
-- match, they do not overlap, the earlier did not complete (or its checkpoint steps go on), and the later
-- was submitted within a day. Made on demand, so that only the commands that need runs pay for the sort.

CREATE OR REPLACE TEMP TABLE ${name} AS
WITH wanted AS (SELECT job_key, "user", name FROM fact_attempts WHERE ${wanted}),
candidates AS (
    FROM fact_attempts
    WHERE start_time IS NOT NULL AND (job_key IN (SELECT job_key FROM wanted) OR hash("user", name) IN (SELECT hash("user", name) FROM wanted))
),
resumed AS (
    SELECT attempt_id, max(step) AS step FROM (
        SELECT attempt_id, step FROM fact_checkpoints WHERE operation = 'load'
        UNION ALL SELECT attempt_id, resumed_step FROM fact_training) GROUP BY attempt_id
),
saved AS (SELECT attempt_id, min(step) AS first, max(step) AS last FROM fact_checkpoints WHERE operation = 'save' GROUP BY attempt_id),
-- Megatron's progress file is written by all the jobs of one run, whatever they are called.
journals AS (
    SELECT attempt_id, min(path) AS journal FROM fact_checkpoints JOIN fact_sources USING (source_id)
    WHERE format = 'megatron-progress' GROUP BY attempt_id
),
jobs AS (
    SELECT job_key, min(job_id) AS job_id, min(start_time) AS start_time, max(until) AS until,
           min(coalesce(submit_time, start_time)) AS submit_time, bool_or(state = 'COMPLETED') AS completed,
           min(resumed.step) AS resumed_step, max(saved.last) AS saved_step,
           -- Array siblings and heterogeneous parts are never linked, nor jobs about which too little is known.
           CASE WHEN min(name) IS NOT NULL AND min("user") IS NOT NULL AND NOT regexp_matches(min(job_id), '[_+\[]')
                THEN hash(min(cluster), min("user"), min(name), max(gpus), max(nodes))
                WHEN min(journal) IS NOT NULL THEN hash(min(journal)) END AS family
    FROM candidates LEFT JOIN resumed USING (attempt_id) LEFT JOIN saved USING (attempt_id) LEFT JOIN journals USING (attempt_id)
    GROUP BY job_key
),
kin AS (FROM jobs WHERE family IN (SELECT family FROM jobs GROUP BY family HAVING count(*) > 1)),
judged AS (
    SELECT job_key, family, start_time, job_id, coalesce(
               start_time >= max(until) OVER (by_start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
               AND submit_time < lag(until) OVER by_start + INTERVAL 24 HOUR
               AND (NOT lag(completed) OVER by_start OR resumed_step = lag(saved_step) OVER by_start), false) AS linked
    FROM kin WINDOW by_start AS (PARTITION BY family ORDER BY start_time, job_id, until)
),
heads AS (
    SELECT job_key, last(CASE WHEN NOT linked THEN job_key END IGNORE NULLS)
                    OVER (PARTITION BY family ORDER BY start_time, job_id ROWS UNBOUNDED PRECEDING) AS run_key
    FROM judged
)
SELECT attempt_id, coalesce(heads.run_key, job_key) AS run_key,
       row_number() OVER run AS position, lead(attempt_id) OVER run AS next_attempt_id
FROM candidates LEFT JOIN heads USING (job_key)
WINDOW run AS (PARTITION BY coalesce(heads.run_key, job_key) ORDER BY start_time, attempt);
