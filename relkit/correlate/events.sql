-- Event records to events: UTC times, a node for each, and copies from several logs counted once.

CREATE OR REPLACE TEMP VIEW stamped_events AS
SELECT r.* EXCLUDE (stamp, node, job_id, cluster),
       coalesce(r.node, CASE WHEN rule NOT IN ('controller', 'table') THEN s.node END) AS node,
       coalesce(raw_ids.job_id, r.job_id) AS job_id, coalesce(r.cluster, s.cluster) AS cluster,
       utc(dated(stamp, first_year), zone_number) AS time, (rank::BIGINT << 20) + section AS log
FROM record_events r JOIN fact_sources s USING (source_id) LEFT JOIN raw_ids ON raw_ids.raw_id = r.job_id;

-- Lines with only an uptime. One that falls by more than a minute begins another boot.
CREATE OR REPLACE TEMP TABLE undated AS
WITH falls AS (
    SELECT record_id, node, log, line, uptime, trim(substr(raw, message_at + 1)) AS message,
           coalesce(uptime < lag(uptime) OVER (PARTITION BY node, log ORDER BY line) - 60e6, false) AS rebooted
    FROM stamped_events
    WHERE record_id IN (SELECT record_id FROM record_events WHERE stamp IS NULL AND uptime IS NOT NULL) AND node IS NOT NULL
)
SELECT *, sum(rebooted::INTEGER) OVER (PARTITION BY node, log ORDER BY line) AS boot FROM falls;

-- A line that another log has with both clocks dates the rest of its boot. A boot's first seconds read
-- the same in every boot, so they date nothing, and nor does a line whose twins disagree.
CREATE OR REPLACE TEMP TABLE borrowed_times AS
WITH anchors AS (
    SELECT u.record_id, min(twin.time) - to_microseconds(u.uptime) AS booted
    FROM undated u JOIN stamped_events twin USING (node, uptime)
    WHERE u.uptime >= 10e6 AND twin.time IS NOT NULL AND trim(substr(twin.raw, twin.message_at + 1)) = u.message
    GROUP BY u.record_id, u.uptime HAVING max(twin.time) <= min(twin.time) + INTERVAL 2 MINUTE
),
neighbours AS (
    SELECT record_id, uptime, booted, CASE WHEN booted IS NOT NULL THEN {uptime: uptime, booted: booted} END AS anchor,
           last(anchor IGNORE NULLS) OVER (in_boot ROWS UNBOUNDED PRECEDING) AS before,
           first(anchor IGNORE NULLS) OVER (in_boot ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS after
    FROM undated LEFT JOIN anchors USING (record_id) WINDOW in_boot AS (PARTITION BY node, log, boot ORDER BY line)
)
SELECT record_id, to_microseconds(uptime) + CASE WHEN after.uptime - uptime < uptime - before.uptime THEN after.booted
                                                 ELSE coalesce(before.booted, after.booted) END AS borrowed
FROM neighbours WHERE booted IS NULL AND coalesce(before, after) IS NOT NULL;

CREATE OR REPLACE TEMP VIEW timed_events AS
SELECT * EXCLUDE (borrowed) REPLACE (coalesce(time, borrowed) AS time)
FROM stamped_events LEFT JOIN borrowed_times USING (record_id);

-- Only a message that one node wrote to more than one log can have a copy.
CREATE OR REPLACE TEMP TABLE maybe_copies AS
WITH in_several_logs AS (SELECT coalesce(node, '') AS node FROM timed_events GROUP BY ALL HAVING min(log) <> max(log)),
keyed AS (
    SELECT record_id, log, line, time, uptime, cause IS NOT DISTINCT FROM 'unknown' AS vague,
           hash(node, CASE WHEN rule IN ('node-state', 'controller') THEN concat(kind, job_id)
                           WHEN rule = 'table' THEN concat_ws('|', kind, cause, code, device, raw)
                           ELSE trim(substr(raw, message_at + 1)) END) AS message
    FROM timed_events WHERE coalesce(node, '') IN (FROM in_several_logs)
)
FROM keyed WHERE message IN (SELECT message FROM keyed GROUP BY message HAVING min(log) <> max(log));

-- Lines that both have an uptime match on it. Every boot repeats its first seconds, so their wall times must agree too.
CREATE OR REPLACE TEMP TABLE copies AS
WITH gaps AS (
    SELECT *, coalesce(time > lag(time) OVER same
                       + CASE WHEN uptime < 600e6 THEN INTERVAL 2 MINUTE ELSE INTERVAL 1 DAY END, false) AS later_boot
    FROM maybe_copies WHERE uptime IS NOT NULL WINDOW same AS (PARTITION BY message, uptime ORDER BY time NULLS LAST, log, line)
),
boots AS (
    SELECT *, sum(later_boot::INTEGER) OVER (PARTITION BY message, uptime ORDER BY time NULLS LAST, log, line) AS boot
    FROM gaps
),
counted AS (SELECT *, row_number() OVER (PARTITION BY message, uptime, boot, log ORDER BY line) AS occurrence FROM boots)
SELECT record_id FROM counted
QUALIFY row_number() OVER (PARTITION BY message, uptime, boot, occurrence ORDER BY time IS NULL, log) > 1;

-- The rest match on wall time, to within a second, and pair off one to one. Those with an uptime are by now
-- known to differ from each other, so they count as a single log.
INSERT INTO copies
WITH remaining AS (
    SELECT *, CASE WHEN uptime IS NULL THEN log ELSE -1 END AS side, epoch_us(time) // 1000000 AS second
    FROM maybe_copies ANTI JOIN copies USING (record_id)
    WHERE message IN (SELECT message FROM maybe_copies WHERE uptime IS NULL)
),
gaps AS (
    SELECT *, coalesce(second - lag(second) OVER (PARTITION BY message ORDER BY second, side, log, line) > 1, true) AS apart
    FROM remaining
),
runs AS (
    SELECT *, CASE WHEN second IS NOT NULL
                   THEN sum(apart::INTEGER) OVER (PARTITION BY message ORDER BY second, side, log, line) END AS run
    FROM gaps
),
counted AS (
    SELECT *, row_number() OVER (PARTITION BY message, run, side ORDER BY second, log, line) AS in_run,
           row_number() OVER (PARTITION BY message, second, side ORDER BY log, line) AS in_second
    FROM runs
)
SELECT record_id FROM counted
WINDOW pair AS (PARTITION BY message, run, in_run ORDER BY vague, side)
QUALIFY row_number() OVER (PARTITION BY message, second, in_second ORDER BY vague, side) > 1
     OR row_number() OVER pair > 1 AND abs(second - first(second) OVER pair) <= 1;

-- A log may begin inside a record of several lines. That tail is no event of its own if another log has the
-- record's head and the tail adds nothing to it.
CREATE OR REPLACE TEMP TABLE tails AS
SELECT record_id, node, time, log, kind, cause, fatal, code, device, job_id, record, part
FROM timed_events JOIN rule_parts USING (rule) WHERE line <= 50 AND part > 1
  AND (source_id, line) IN (SELECT (source_id, min(line)) FROM record_events WHERE line <= 50 GROUP BY source_id, node);

INSERT INTO copies
SELECT tail.record_id
FROM tails tail JOIN (FROM timed_events JOIN rule_parts USING (rule)) head USING (node, record, kind, cause)
WHERE head.log <> tail.log AND head.part < tail.part AND tail.time BETWEEN head.time AND head.time + INTERVAL 10 SECOND
  AND head.fatal >= tail.fatal
  AND (coalesce(tail.code, head.code), coalesce(tail.device, head.device), coalesce(tail.job_id, head.job_id))
      IS NOT DISTINCT FROM (head.code, head.device, head.job_id);

-- A record's text stays in record_events; `raw` here is for events that have no such record.
CREATE OR REPLACE TABLE fact_events AS
SELECT record_id AS event_id, time, node, job_id, cluster, kind, code, device, cause, fatal, weak, rule, detail,
       source_id, line, NULL::VARCHAR AS raw
FROM timed_events ANTI JOIN copies USING (record_id) WHERE kind <> 'identity'
UNION ALL BY NAME
SELECT event_id, CASE WHEN stamped THEN time ELSE about END AS time, node, job_id, 'job_error' AS kind,
       cause, fatal, weak, rule, source_id, line, raw
FROM fact_job_errors
UNION ALL BY NAME
SELECT -(1::BIGINT << 50) - row_number() OVER () AS event_id, end_time AS time, job_id, cluster, 'requeue' AS kind, false AS fatal,
       false AS weak, 'controller' AS rule, source_id, line, 'Requeuing JobId=' || job_id AS raw
FROM controller_runs WHERE bare_requeue;

CREATE OR REPLACE TABLE fact_devices AS
SELECT node, device, detail AS identity, min(time) AS first_time, max(time) AS last_time
FROM timed_events WHERE kind = 'identity' GROUP BY ALL;

-- What can explain an ending or make an incident, with a storm cut to one row every ten seconds.
CREATE OR REPLACE TEMP TABLE node_faults AS
SELECT arg_min(event_id, (epoch_us(time)::HUGEINT << 64) + line) AS event_id, min(time) AS time,
       max(time) AS last_time, min(line) AS line,
       count(*) AS events, node, cluster, job_id, kind, device, cause, fatal, weak, rule, code, min(detail) AS detail
FROM fact_events
WHERE event_id > 0 AND time IS NOT NULL AND node IS NOT NULL AND (fatal OR kind IN ('boot', 'node_drain'))
GROUP BY node, cluster, job_id, kind, device, cause, fatal, weak, rule, code, epoch_us(time) // 10000000;

-- A weak Xid that follows an application's own on the same GPU is its echo, and takes its cause.
UPDATE node_faults SET cause = 'application'
WHERE event_id IN (
    SELECT event_id FROM (SELECT event_id, node, device, time FROM node_faults WHERE kind = 'xid' AND weak) t
    ASOF JOIN (SELECT node, device, time, max(last_time) AS last_time
               FROM node_faults WHERE kind = 'xid' AND cause = 'application' GROUP BY ALL) own
      ON own.node = t.node AND own.device = t.device AND own.time <= t.time
    WHERE t.time <= own.last_time + INTERVAL 1 MINUTE);

-- When a fault would have been logged, by node. A null node stands for every node.
CREATE OR REPLACE TABLE fact_coverage AS
SELECT CASE WHEN NOT every_node THEN coalesce(r.node, s.node) END AS node, source_id,
       min(utc(dated(first, first_year), zone_number)) AS first_time, max(utc(dated(last, first_year), zone_number)) AS last_time
FROM record_coverage r JOIN fact_sources s USING (source_id)
WHERE every_node OR coalesce(r.node, s.node) IS NOT NULL GROUP BY ALL;

CREATE OR REPLACE TABLE fact_inventory AS
SELECT DISTINCT r.node, utc(installed, zone_number) AS install_time, utc(retired, zone_number) AS retire_time
FROM record_installations r JOIN fact_sources USING (source_id);
