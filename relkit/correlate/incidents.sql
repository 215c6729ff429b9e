-- One incident is one fault on one node: its lines, the deaths of its jobs and its outage, chained by short gaps.
-- A return to service ends the chain, so a relapse a minute later is a new incident.

CREATE OR REPLACE TEMP TABLE incident_parts AS
WITH parts AS (
    SELECT node, cluster, time AS start_time, last_time AS end_time, cause, events, event_id, line, true AS is_fault_line
    FROM node_faults WHERE fatal
    UNION ALL BY NAME
    SELECT i.node, a.cluster, least(fault_time, a.until) AS start_time, a.until AS end_time, i.cause, attempt_id, i.event_id,
           coalesce(i.event_id < 0, false)::BIGINT AS events, true AS is_fault_line
    FROM fact_interruptions i JOIN fact_attempts a USING (attempt_id)
    WHERE i.node IS NOT NULL AND is_fault(i.cause) AND a.until IS NOT NULL
    UNION ALL BY NAME
    SELECT node, start_time, coalesce(end_time, 'infinity') AS end_time, opening.cause AS cause, 0 AS events,
           false AS is_fault_line, true AS is_outage
    FROM fact_outages
),
ordered AS (
    SELECT *, row_number() OVER node_order AS position, max(end_time) OVER earlier AS end_before,
           max(CASE WHEN is_outage THEN end_time END) OVER earlier AS returned_at
    FROM parts
    WINDOW node_order AS (PARTITION BY node ORDER BY start_time, is_outage NULLS LAST, line NULLS LAST, end_time, cause),
           earlier AS (node_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT *, sum(coalesce(start_time - ${incident_gap} > end_before
                       OR start_time > returned_at AND returned_at >= end_before, end_before IS NULL)::INTEGER)
          OVER (PARTITION BY node ORDER BY position) AS number
FROM ordered;

CREATE OR REPLACE TABLE fact_incidents AS
WITH gathered AS (
    SELECT node, number, max(cluster) AS cluster, min(start_time) FILTER (is_fault_line) AS start_time,
           max(CASE WHEN end_time < 'infinity' THEN end_time ELSE start_time END) AS end_time, sum(events)::BIGINT AS events,
           count(attempt_id) AS interruptions, arg_min(cause, position) = 'maintenance' AS planned,
           -- A specific fault outranks a lost node, and the first of a chain its echoes.
           first({cause: coalesce(cause, 'unknown'), event_id: event_id}
                 ORDER BY CASE WHEN cause = 'node_lost' THEN 1 WHEN is_fault(cause) THEN 0
                               WHEN cause = 'maintenance' THEN 2 WHEN domain_of(cause) = 'user' THEN 4
                               ELSE 3 END, position) FILTER (is_fault_line) AS lead,
           min(start_time) FILTER (is_fault_line AND is_fault(cause)) AS first_fault
    FROM incident_parts GROUP BY node, number HAVING bool_or(is_fault_line)
)
-- Rebooting a node that is down for maintenance loses nothing.
SELECT row_number() OVER (ORDER BY start_time, node, number) AS incident_id, node, number, cluster,
       start_time, end_time, events, interruptions,
       coalesce(first_fault, start_time) AS onset, lead.event_id AS event_id,
       CASE WHEN planned AND lead.cause = 'node_lost' AND interruptions = 0 THEN 'maintenance' ELSE lead.cause END AS cause
FROM gathered;

CREATE OR REPLACE TABLE fact_incident_victims AS
SELECT attempt_id, incident_id FROM incident_parts JOIN fact_incidents USING (node, number) WHERE attempt_id IS NOT NULL;

-- An outage whose reason says nothing takes the cause of the fault that led to it.
UPDATE fact_outages o SET opening = {event_id: o.opening.event_id, cause: i.cause}
FROM incident_parts p JOIN fact_incidents i USING (node, number)
WHERE is_outage AND p.node = o.node AND p.start_time = o.start_time AND o.opening.cause = 'unknown'
  AND is_fault(i.cause) AND i.cause <> 'node_lost' AND i.onset <= o.start_time + ${clock_slack};
