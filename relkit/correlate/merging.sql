-- One slice of the attempts that several records describe, and with the first slice all the others.

CREATE OR REPLACE TEMP VIEW merged AS
WITH ranked AS (
    SELECT *,
           -- Lower wins. A finished copy beats a running one; then accounting beats the controller.
           (origin::BIGINT << 40) + ((end_time IS NULL OR state = 'RESIZING')::BIGINT << 39)
               + ((detail IS NULL)::BIGINT << 38) + rank AS trust,
           (CASE WHEN end_time IS NULL THEN 2 WHEN state = 'RESIZING' THEN 1 ELSE 0 END::BIGINT << 50) + trust AS finality
    FROM shared_rows WHERE slice = ${slice}
)
SELECT attempt_id, min(job_key) AS job_key, min(attempt) AS attempt, min(job_id) AS job_id,
       bool_or(ran) AS ran, min(origin) AS origin,
       arg_min(COLUMNS(['cluster', 'name', 'user', 'account', 'partition', 'qos', 'nodes', 'gpus', 'gpus_per_node', 'list_id',
                        'failed_node', 'preemptor', 'stated_cause']), trust),
       arg_min(COLUMNS(['submit_time', 'eligible_time', 'start_time']),
               (origin::BIGINT << 55) + epoch_us(coalesce(start_time, end_time)) * 2 + (state <> 'RESIZING')::INTEGER),
       arg_min_null(COLUMNS(['state', 'end_time', 'exit_code', 'signal', 'detail', 'source_id', 'line']), finality),
       max(seen_until) AS seen_until, min(next_time) AS next_time
FROM ranked GROUP BY attempt_id;

-- `until` is the end, or for an attempt still running the last moment at which it is known to have run.
INSERT INTO fact_attempts BY NAME
SELECT attempt_id, job_key, cluster, job_id, attempt, name, "user", account, "partition", qos,
       CASE WHEN state = 'RESIZING' THEN 'RUNNING' ELSE state END AS state, exit_code, signal,
       submit_time, eligible_time, start_time,
       CASE WHEN state IS DISTINCT FROM 'RESIZING' THEN end_time END AS end_time,
       coalesce(end_time, greatest(start_time, least(seen_until, next_time))) AS until, ran,
       coalesce(a.nodes, h.nodes) AS nodes, coalesce(gpus, coalesce(a.nodes, h.nodes) * gpus_per_node) AS gpus, list_id,
       failed_node, preemptor, stated_cause, detail, origin::TINYINT AS origin, source_id, line
FROM (FROM member_rows WHERE shared IS NOT TRUE AND ${slice} = 0 UNION ALL BY NAME FROM merged) a
LEFT JOIN (SELECT list_id, nodes FROM fact_host_lists) h USING (list_id);
