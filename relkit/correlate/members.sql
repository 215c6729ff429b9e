-- Every job record with the attempt that it describes, for merging.sql.

DROP TABLE repeated;

CREATE OR REPLACE TEMP VIEW member_rows AS
SELECT r.* EXCLUDE (hosts), list_id, coalesce(m.attempt_id, row_id) AS attempt_id, coalesce(m.job_key, row_id) AS job_key,
       coalesce(m.attempt, 1) AS attempt, m.shared, m.next_time
FROM job_rows r LEFT JOIN memberships m USING (row_id) LEFT JOIN host_list_texts USING (hosts);

-- With several slices it is stored in their order, so that each reads only its own rows and not all of them again.
CREATE OR REPLACE TEMP ${kind} shared_rows AS
SELECT * EXCLUDE (row_id, shared), (hash(attempt_id) % ${slices})::INTEGER AS slice FROM member_rows WHERE shared ${order};
