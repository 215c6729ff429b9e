-- Groups of pods, each of which is one attempt.

CREATE OR REPLACE TEMP TABLE pod_groups AS
WITH latest AS (
    SELECT p.*, c.cluster, c.rank FROM record_job_parts p JOIN clocks c USING (source_id)
    QUALIFY row_number() OVER (PARTITION BY c.cluster, "group", part ORDER BY "end" DESC NULLS LAST, precedence, rank, line) = 1
),
groups AS (
    SELECT cluster, min(job_id) AS job_id, min(name) AS name, min(account) AS account, min("partition") AS "partition",
           utc(min(start), 0) AS start_time, utc(max("end"), 0) AS end_time, utc(min(submit), 0) AS submit_time,
           sum(gpus)::BIGINT AS gpus, string_agg(DISTINCT node, ',' ORDER BY node) AS hosts,
           first({state: state, node: node, exit_code: exit_code, cause: cause, detail: detail, source_id: source_id, line: line}
                 ORDER BY precedence, "end", part) AS worst
    FROM latest GROUP BY cluster, "group"
)
SELECT * EXCLUDE (worst) REPLACE (CASE WHEN worst.state <> 'RUNNING' THEN end_time END AS end_time),
       worst.state AS state, worst.exit_code AS exit_code, worst.cause AS stated_cause, worst.detail AS detail,
       CASE WHEN worst.state = 'NODE_FAIL' THEN worst.node END AS failed_node, worst.source_id AS source_id, worst.line AS line
FROM groups;
