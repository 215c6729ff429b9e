-- Attempts that no single record describes: runs between the controller's start and end lines.

${into}
WITH log_clusters AS (
    SELECT count(DISTINCT cluster) > 1 AS several FROM clocks WHERE source_id IN (SELECT source_id FROM record_job_marks)
),
-- Only what the sorts need. The rest of a run's deciding line is looked up at the end.
timed AS NOT MATERIALIZED (
    SELECT m.rowid AS mark_id, m.job_id, mark, raw_id, hosts, "partition", line, c.rank, c.cluster,
           CASE WHEN several THEN c.cluster END AS home,
           date_trunc('second', utc(dated(stamp, first_year), zone_number)) AS time
    FROM record_job_marks m JOIN clocks c USING (source_id), log_clusters
    WHERE NOT (c.format = 'pbs' AND mark = 'cancel')  -- a PBS delete ends nothing until its E record follows
),
-- A cancel request for an array, a range of it or a heterogeneous job reaches each part.
part_cancels AS (
    SELECT c.* REPLACE (p.job_id AS job_id)
    FROM timed c
    JOIN (SELECT DISTINCT job_id, regexp_extract(job_id, '^\d+') AS leader, try_cast(split_part(job_id, '_', 2) AS BIGINT) AS task
          FROM record_job_marks WHERE mark = 'start' AND raw_id IS NOT NULL) p
      ON regexp_extract(c.job_id, '^\d+') = p.leader
    WHERE c.mark IN ('cancel', 'refused')
      AND (c.job_id IN (p.leader, p.leader || '_*') OR contains(c.job_id, '[') AND list_bool_or([
        p.task BETWEEN try_cast(split_part(span, '-', 1) AS BIGINT) AND try_cast(split_part(span, '-', -1) AS BIGINT)
        FOR span IN split(regexp_extract(c.job_id, '\[([^%\]]*)', 1), ',')]))
),
marks AS NOT MATERIALIZED (FROM (FROM timed UNION ALL FROM part_cancels) WHERE hash(job_id) % ${slices} = ${slice}),
-- The same second from a second copy of the log adds nothing.
copied AS (
    SELECT home, job_id, time, mark, min(rank) AS first_rank FROM marks
    WHERE (SELECT min(source_id) <> max(source_id) FROM record_job_marks) GROUP BY ALL HAVING min(rank) <> max(rank)
),
ordered AS (
    SELECT *, row_number() OVER job AS position,
           -- Newer controllers do not log every start, so an end long after a requeue is another run.
           mark = 'start' OR coalesce(mark IN ('end', 'amend') AND lag(mark) OVER job = 'requeue'
                                      AND time > lag(time) OVER job + INTERVAL 2 MINUTE, false) AS begins,
           mark = 'cancel' AND lead(mark) OVER job IS NOT DISTINCT FROM 'refused' AS refused
    FROM (SELECT m.*, coalesce(rank <> first_rank, false) AS copy FROM marks m LEFT JOIN copied c
          ON c.home IS NOT DISTINCT FROM m.home AND c.job_id = m.job_id AND c.time = m.time AND c.mark = m.mark)
    WINDOW job AS (PARTITION BY home, job_id ORDER BY time, rank, line)
),
numbered AS (
    SELECT *, sum(begins::INTEGER) OVER (PARTITION BY home, job_id ORDER BY position) AS run,
           mark <> 'start' AS ends
    FROM ordered WHERE NOT refused AND NOT copy AND mark <> 'refused'
),
-- The first line that ends a run is the true one. Only an amendment in the same moment corrects it.
runs AS (
    SELECT job_id, max(cluster) AS cluster, max(raw_id) AS raw_id, any_value(hosts) AS hosts, any_value("partition") AS "partition",
           min(time) FILTER (NOT ends) AS start_time, min(time) FILTER (ends) AS end_time,
           coalesce(arg_min(mark_id, position) FILTER (ends), arg_min(mark_id, position)) AS deciding_id,
           arg_min(mark_id, position) FILTER (mark = 'amend') AS amendment_id, min(time) FILTER (mark = 'amend') AS amended_at
    FROM numbered GROUP BY home, job_id, run
)
SELECT r.job_id, cluster, r.raw_id, start_time, end_time, r.hosts, r."partition",
       CASE WHEN d.state IN ('COMPLETED', 'FAILED') AND amended_at <= end_time + INTERVAL 2 SECOND THEN amendment.state
            ELSE coalesce(d.state, 'RUNNING') END AS state,
       d.exit_code, d.signal, d.failed_node, d.preemptor, d.mark = 'requeue' AS bare_requeue, d.source_id, d.line
FROM runs r JOIN record_job_marks d ON d.rowid = deciding_id
LEFT JOIN (SELECT rowid AS amendment_id, state FROM record_job_marks WHERE mark = 'amend') amendment USING (amendment_id)
WHERE start_time IS NOT NULL OR d.mark IN ('end', 'amend');
