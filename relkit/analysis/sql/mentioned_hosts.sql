-- Hosts that a job's output names in passing. With no scheduler records, nothing else knows them.

WITH lines AS (
    SELECT raw FROM fact_job_errors UNION SELECT kill.raw FROM fact_training
    UNION SELECT detail FROM fact_attempts WHERE origin = 5
)
SELECT DISTINCT lower(unnest(flatten([
    regexp_extract_all(raw, '(?:JOB|STEP) \S+ ON ([\w-]+)', 1),  -- a kill line
    regexp_extract_all(raw, '([A-Za-z][\w-]*)(?:\.[\w.-]+)?:\d+:\d+ \[', 1),  -- NCCL's prefix
    regexp_extract_all(raw, '^([A-Za-z][\w-]*\d[\w-]*)(?:\.[\w.-]+)?: ', 1),  -- pdsh's prefix
    regexp_extract_all(raw, '(?:srun: error: |slurmstepd-)([\w-]+): (?:tasks? |error)', 1),
    regexp_extract_all(raw, '\b(?:[Nn]ode|[Hh]ost(?:name)?|peer)[ :=]+([A-Za-z][\w-]*\d[\w-]*)', 1)
]))) FROM lines
