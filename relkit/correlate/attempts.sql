-- Job records to attempts. The same attempt from several exports or kinds of source becomes one row.

-- slurmd, kill lines and cgroups know an array task or heterogeneous part by its raw id only.
CREATE OR REPLACE TEMP TABLE raw_ids AS
WITH pairs AS (
    SELECT raw_id, job_id FROM record_jobs WHERE raw_id IS NOT NULL
    UNION ALL SELECT raw_id, job_id FROM controller_runs WHERE raw_id IS NOT NULL
)
SELECT raw_id, min(job_id) AS job_id FROM pairs
WHERE raw_id NOT IN (SELECT job_id FROM record_jobs WHERE origin <= 2 AND job_id IN (SELECT raw_id FROM pairs))
GROUP BY raw_id;

CREATE OR REPLACE TEMP TABLE job_sources AS
SELECT c.*, utc(s.last, zone_number) AS horizon, source_id IN (SELECT source_id FROM record_jobs WHERE gpus > 0) AS tracks_gpus
FROM clocks c LEFT JOIN source_spans s USING (source_id);

CREATE OR REPLACE TEMP VIEW accounted AS
WITH readings AS (
    SELECT j.rowid AS row_id, j.*, s.rank, s.cluster AS given_cluster, s.horizon, s.tracks_gpus, s.gpus_per_node,
           utc(start, zone_number) AS start_1, utc(start | 2, zone_number) AS start_2,
           utc("end", zone_number) AS end_1, utc("end" | 2, zone_number) AS end_2,
           utc(submit, zone_number) AS submit_time, utc(eligible, zone_number) AS eligible_time
    FROM record_jobs j JOIN job_sources s USING (source_id)
),
-- In the hour that autumn repeats, take the readings that Elapsed confirms, else the earliest in order.
chosen AS (
    SELECT *, CASE WHEN start_1 = start_2 AND end_1 = end_2 THEN 0
                   WHEN date_diff('second', start_1, end_1) = elapsed THEN 0
                   WHEN date_diff('second', start_1, end_2) = elapsed THEN 1
                   WHEN date_diff('second', start_2, end_2) = elapsed OR start_1 < submit_time THEN 2
                   WHEN end_1 < start_1 THEN 1 ELSE 0 END AS passes
    FROM readings
)
SELECT row_id, source_id, line, rank, origin, coalesce(cluster, given_cluster) AS cluster, job_id, name, "user", account,
       "partition", qos, state, exit_code, signal, submit_time, eligible_time,
       CASE WHEN passes = 2 THEN start_2 ELSE start_1 END AS start_time,
       CASE WHEN state <> 'RUNNING' OR state IS NULL THEN CASE WHEN passes > 0 THEN end_2 ELSE end_1 END END AS end_time,
       start IS NOT NULL OR (hosts IS NOT NULL AND state NOT IN ('CANCELLED', 'DEADLINE')) AS ran, nodes,
       coalesce(gpus, CASE WHEN no_gpus_listed AND tracks_gpus THEN 0 END) AS gpus, gpus_per_node, hosts, failed_node, detail,
       CASE WHEN "end" IS NULL OR state = 'RUNNING'
            THEN greatest(horizon, start_1 + to_seconds(least(coalesce(elapsed, 0), 100000000))) END AS seen_until
FROM chosen;

CREATE OR REPLACE TABLE fact_set_aside AS
SELECT source_id, line, 'it ends before it starts' AS reason, concat_ws('|', job_id, state, start_time, end_time) AS text
FROM accounted WHERE row_id IN (SELECT rowid FROM record_jobs WHERE "end" < start) AND end_time < start_time;

CREATE OR REPLACE TEMP TABLE assembled AS
SELECT -row_number() OVER () AS row_id, r.* EXCLUDE (raw_id, bare_requeue), s.rank, s.gpus_per_node, true AS ran,
       CASE WHEN end_time IS NULL THEN (SELECT max(horizon) FROM job_sources h WHERE h.format = s.format) END AS seen_until
FROM (SELECT *, 4 AS origin FROM controller_runs UNION ALL BY NAME SELECT *, 0 AS origin FROM pod_groups) r
JOIN job_sources s USING (source_id);

-- PBS writes a file a day, so a delete request and the run that it meets may be in different files.
CREATE OR REPLACE TEMP TABLE pbs_rows AS
SELECT row_id, job_id, cluster, state, signal, submit_time, start_time, end_time,
       origin = 0 AND state = 'CANCELLED' AND start_time IS NULL AND submit_time IS NULL AS bare_delete
FROM (FROM accounted UNION ALL BY NAME FROM assembled) WHERE source_id IN (SELECT source_id FROM clocks WHERE format = 'pbs');

-- A run that was killed after a request to delete it, or its array, was cancelled.
CREATE OR REPLACE TEMP TABLE pbs_deleted AS
WITH requests AS (
    SELECT job_id, regexp_extract(job_id, '^\d+') AS leader, cluster, utc(stamp, zone_number) AS time
    FROM record_job_marks JOIN clocks USING (source_id) WHERE format = 'pbs' AND mark = 'cancel'
)
SELECT DISTINCT row_id FROM pbs_rows r JOIN requests d ON d.leader = regexp_extract(r.job_id, '^\d+')
WHERE d.job_id IN (r.job_id, d.leader || '[]') AND coalesce(d.cluster = r.cluster, true)
  AND state IN ('FAILED', 'TIMEOUT') AND (signal > 0 OR start_time IS NULL)
  AND d.time BETWEEN coalesce(start_time, submit_time) AND end_time;

-- A delete is a job that ended in the queue only if the job was not running or finished at the time.
CREATE OR REPLACE TEMP TABLE pbs_idle_deletes AS
SELECT d.row_id FROM pbs_rows d JOIN pbs_rows r USING (job_id)
WHERE d.bare_delete AND r.row_id <> d.row_id AND coalesce(d.cluster = r.cluster, true)
  AND coalesce(r.start_time, r.submit_time, r.end_time) BETWEEN d.end_time - INTERVAL 60 DAY AND d.end_time
  AND NOT (r.bare_delete AND r.end_time = d.end_time)
GROUP BY d.row_id
HAVING first(coalesce(r.end_time > d.end_time OR r.state NOT IN ('REQUEUED', 'NODE_FAIL'), true)
             ORDER BY coalesce(r.start_time, r.end_time) DESC, r.end_time NULLS LAST);

CREATE OR REPLACE TEMP VIEW job_rows AS
SELECT r.* REPLACE (coalesce(raw_ids.job_id, r.job_id) AS job_id,
                    CASE WHEN row_id IN (FROM pbs_deleted) THEN 'CANCELLED' ELSE state END AS state)
FROM (FROM accounted WHERE NOT coalesce(end_time < start_time, false) UNION ALL BY NAME FROM assembled) r
ANTI JOIN pbs_idle_deletes USING (row_id)
LEFT JOIN raw_ids ON raw_ids.raw_id = r.job_id;

-- Most ids have one record. Only the others need sorting, and of those only a few columns.
-- A lone record that is sorted with them all the same comes out as it went in.
CREATE OR REPLACE TEMP TABLE repeated_ids AS
SELECT hash(coalesce(raw_ids.job_id, r.job_id)) AS id_hash
FROM (SELECT job_id FROM record_jobs UNION ALL SELECT job_id FROM assembled) r LEFT JOIN raw_ids ON raw_ids.raw_id = r.job_id
GROUP BY id_hash HAVING count(*) > 1;

CREATE OR REPLACE TEMP TABLE repeated AS
SELECT row_id, job_id, cluster, false AS on_several_clusters, "user", origin, rank, line, state, ran,
       submit_time, start_time, end_time,
       coalesce(start_time, end_time, submit_time) AS time, 1::BIGINT AS lane, NULL::VARCHAR AS home
FROM job_rows WHERE hash(job_id) IN (FROM repeated_ids);

UPDATE repeated SET on_several_clusters = true, home = cluster
WHERE job_id IN (SELECT job_id FROM repeated WHERE cluster IS NOT NULL GROUP BY job_id HAVING min(cluster) <> max(cluster));

-- A table is taken row for row, so its look-alike rows merge only with their twins in other files.
UPDATE repeated SET lane = twins.lane
FROM (SELECT row_id, row_number() OVER (PARTITION BY rank, job_id, time ORDER BY end_time, line) AS lane
      FROM repeated WHERE origin = 2) twins
WHERE repeated.row_id = twins.row_id AND twins.lane > 1;

-- A record that names no cluster joins the one that ran its id at that moment.
UPDATE repeated SET home = named.cluster
FROM (SELECT a.row_id, min(b.cluster) AS cluster FROM repeated a JOIN repeated b USING (job_id)
      WHERE a.on_several_clusters AND a.cluster IS NULL AND b.on_several_clusters
        AND abs(date_diff('second', a.time, b.time)) <= 2 GROUP BY a.row_id) named
WHERE repeated.row_id = named.row_id;

-- merging.sql fills it. Columns that differ from row to row, or are mostly empty, gain little from compression.
CREATE OR REPLACE TABLE fact_attempts (
    attempt_id BIGINT, job_key BIGINT, cluster VARCHAR, job_id VARCHAR ${plain}, attempt INTEGER, name VARCHAR ${plain},
    "user" VARCHAR ${plain}, account VARCHAR ${plain}, "partition" VARCHAR, qos VARCHAR, state VARCHAR, exit_code BIGINT, signal BIGINT,
    submit_time TIMESTAMP ${plain}, eligible_time TIMESTAMP ${plain}, start_time TIMESTAMP ${plain}, end_time TIMESTAMP ${plain},
    until TIMESTAMP ${plain}, ran BOOLEAN, nodes BIGINT, gpus BIGINT, list_id BIGINT, failed_node VARCHAR ${plain},
    preemptor VARCHAR ${plain}, stated_cause VARCHAR ${plain}, detail VARCHAR ${plain}, origin TINYINT, source_id BIGINT, line BIGINT
);

CREATE OR REPLACE TABLE fact_scheduled_nodes AS SELECT DISTINCT unnest(node_list) AS node FROM fact_host_lists;

-- With the scheduler's nodes known, a source that names no host takes one from its path.
CREATE OR REPLACE TABLE fact_sources AS
WITH known AS (
    SELECT source_id, arg_min(node, place) AS node
    FROM (SELECT source_id, unnest(words) AS node, generate_subscripts(words, 1) AS place
          FROM (SELECT source_id, split(path_words, '/') AS words FROM clocks WHERE NOT given_node))
    WHERE node IN (FROM fact_scheduled_nodes) AND regexp_matches(node, '[a-z]') GROUP BY source_id
)
SELECT c.* EXCLUDE (path_words, given_node, gpus_per_node)
           REPLACE (CASE WHEN given_node OR c.node IN (FROM fact_scheduled_nodes) THEN c.node
                         ELSE coalesce(known.node, c.node) END AS node),
       coalesce(s.records, 0) AS records, coalesce(s.local, false) AS local,
       utc(s.first, zone_number) AS first_time, utc(s.last, zone_number) AS last_time
FROM clocks c LEFT JOIN known USING (source_id) LEFT JOIN source_spans s USING (source_id);
