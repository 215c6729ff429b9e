-- The rule of blame applied to attempts that completed: how often it fires estimates false attribution.
CREATE OR REPLACE TEMP VIEW self_check AS
WITH done AS (FROM period_attempts WHERE state = 'COMPLETED'),
faults AS (
    SELECT node, onset, seconds(onset) // 86400 + unnest([-1, 0, 1]) AS day FROM fact_incidents WHERE is_fault(cause)
)
SELECT count(DISTINCT attempt_id) AS hit, (SELECT count(*) FROM done WHERE EXISTS (FROM faults)) AS completed
FROM (SELECT list_id, unnest(node_list) AS node FROM fact_host_lists) JOIN done USING (list_id) JOIN faults f USING (node)
WHERE f.day = t1 // 86400
  AND onset BETWEEN greatest(start_time, end_time - INTERVAL 35 MINUTE) AND end_time + INTERVAL 5 MINUTE;

-- The days on which jobs started, and how many of them no kernel log covers.
CREATE OR REPLACE TEMP VIEW blind_days AS
WITH days AS (SELECT DISTINCT start_time::DATE AS day FROM period_attempts WHERE in_period(start_time)),
logs AS (SELECT DISTINCT first_time::DATE AS first, last_time::DATE AS last FROM fact_coverage WHERE node IS NOT NULL)
SELECT count(*) AS days, count(*) FILTER (NOT EXISTS (FROM logs WHERE day BETWEEN first AND last)) AS blind FROM days;
