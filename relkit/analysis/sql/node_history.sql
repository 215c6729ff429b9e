-- needs: fleet
-- One node's faults, outages, repairs and devices in the period. The variable `node` names it.

CREATE OR REPLACE TEMP TABLE own_outages AS FROM period_outages WHERE node = getvariable('node');

-- As for lemons, a relapse is a fault within a day of the node's return to service after an earlier one.
CREATE OR REPLACE TEMP TABLE own_faults AS
WITH faults AS (FROM period_incidents WHERE node = getvariable('node') AND counts(cause)),
returns AS (SELECT end_time FROM fact_outages WHERE node = getvariable('node') AND end_time IS NOT NULL)
SELECT f.*, coalesce(onset <= r.end_time + INTERVAL 1 DAY AND r.end_time > min(onset) OVER (), false) AS relapse
FROM faults f ASOF LEFT JOIN returns r ON r.end_time <= f.onset;

-- All the node's service before each return from an unplanned outage, against all of it after.
CREATE OR REPLACE TEMP TABLE own_repairs AS
WITH repairs AS (
    SELECT end_time AS returned_time, cause, t1 AS returned FROM own_outages WHERE seconds(end_time) <= t1 AND cause <> 'maintenance'
),
served AS (
    SELECT returned, sum(greatest(least(t1, returned) - t0, 0)) / 86400 AS days_before, sum(greatest(t1 - greatest(t0, returned), 0)) / 86400 AS days_after
    FROM (SELECT DISTINCT returned FROM repairs), (SELECT t0, t1 FROM service WHERE node = getvariable('node')) GROUP BY returned
)
SELECT returned_time, r.cause, count(onset) FILTER (onset <= returned_time) AS faults_before, coalesce(days_before, 0) AS days_before,
       count(onset) FILTER (onset > returned_time) AS faults_after, coalesce(days_after, 0) AS days_after,
       epoch(min(onset) FILTER (onset > returned_time) - returned_time) / 3600 AS next_fault_hours
FROM repairs r LEFT JOIN served USING (returned) LEFT JOIN own_faults ON true
GROUP BY returned_time, r.cause, served.days_before, served.days_after;

-- A slot may hold one board after another, so an event belongs to the one last seen there, or else the first.
CREATE OR REPLACE TEMP TABLE own_devices AS
WITH boards AS (
    SELECT device, nullif(regexp_extract(identity, 'GPU-[0-9a-fA-F-]+'), '') AS uuid,
           nullif(max(regexp_extract(identity, 'Serial Number: (\w+)', 1)), '') AS serial, min(first_time) AS first_time
    FROM fact_devices WHERE node = getvariable('node') GROUP BY ALL
),
tenures AS (
    SELECT *, CASE WHEN row_number() OVER slot > 1 THEN first_time - INTERVAL 1 MINUTE END AS fitted,
           lead(first_time) OVER slot - INTERVAL 1 MINUTE AS replaced
    FROM boards WINDOW slot AS (PARTITION BY device ORDER BY first_time, uuid)
),
logged AS (
    SELECT device, time, fatal AND is_fault(cause) AS grave FROM fact_events
    WHERE node = getvariable('node') AND device IS NOT NULL AND in_period(time)
)
SELECT coalesce(t.device, l.device) AS device, uuid, serial, count(*) FILTER (grave) AS fatal_lines,
       count(*) FILTER (NOT grave) AS other_lines, max(time) FILTER (grave) AS last_fault_time
FROM tenures t FULL JOIN logged l
  ON l.device = t.device AND NOT coalesce(l.time < fitted, false) AND NOT coalesce(l.time >= replaced, false)
GROUP BY ALL;
