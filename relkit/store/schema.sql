-- Format version 1. These tables hold what the files said, and may be the only copy of it: a change to them
-- needs a migration. Tables named fact_* and all views are rebuilt from them. Columns that hold a stamp
-- are BIGINT in the encoding of relkit/model/clock.py.

CREATE TABLE relkit_format (
    version INTEGER NOT NULL,
    redaction_key VARCHAR NOT NULL  -- random, so that pseudonyms cannot be reversed by trying likely names
);

-- What is known of each file on disk, so that an unchanged one is not opened again.
CREATE TABLE record_files (
    file VARCHAR, size BIGINT, modified_ns BIGINT, changed_ns BIGINT, options VARCHAR,
    usable INTEGER, skipped VARCHAR  -- JSON: [path, reason] for each part of it that was not read
);

CREATE TABLE record_sources (
    source_id BIGINT, path VARCHAR, file VARCHAR, modified DOUBLE, format VARCHAR, options VARCHAR,
    size BIGINT, head_digest VARCHAR, tail_digest VARCHAR, resume VARCHAR, records BIGINT, rejected BIGINT,
    warnings VARCHAR[], timezone VARCHAR, year INTEGER, cluster VARCHAR, stated_cluster VARCHAR, node VARCHAR,
    path_node VARCHAR, gpus_per_node INTEGER, job_id VARCHAR, first_yearless BIGINT, last_yearless BIGINT,
    stated_year INTEGER
);

-- Columns that differ from row to row, or are mostly empty, are not compressed: trying costs much time and
-- saves little disk.
CREATE TABLE record_jobs (
    source_id BIGINT, line BIGINT, origin TINYINT, job_id VARCHAR USING COMPRESSION uncompressed, state VARCHAR,
    start BIGINT USING COMPRESSION uncompressed, "end" BIGINT USING COMPRESSION uncompressed,
    submit BIGINT USING COMPRESSION uncompressed, eligible BIGINT USING COMPRESSION uncompressed, cluster VARCHAR,
    raw_id VARCHAR USING COMPRESSION uncompressed, name VARCHAR USING COMPRESSION uncompressed,
    "user" VARCHAR USING COMPRESSION uncompressed,
    account VARCHAR USING COMPRESSION uncompressed, "partition" VARCHAR, qos VARCHAR, exit_code BIGINT, signal BIGINT,
    elapsed BIGINT USING COMPRESSION uncompressed, nodes BIGINT, gpus BIGINT, no_gpus_listed BOOLEAN,
    hosts VARCHAR USING COMPRESSION uncompressed, failed_node VARCHAR USING COMPRESSION uncompressed, restarts BIGINT,
    detail VARCHAR USING COMPRESSION uncompressed
);

CREATE TABLE record_job_parts (
    source_id BIGINT, line BIGINT, "group" VARCHAR, part VARCHAR, job_id VARCHAR, name VARCHAR, state VARCHAR,
    precedence INTEGER, node VARCHAR, start BIGINT, "end" BIGINT, submit BIGINT, gpus BIGINT, account VARCHAR,
    "partition" VARCHAR, exit_code BIGINT, cause VARCHAR, detail VARCHAR
);

CREATE TABLE record_job_marks (
    source_id BIGINT, line BIGINT, stamp BIGINT, job_id VARCHAR, mark VARCHAR, state VARCHAR, raw_id VARCHAR,
    exit_code BIGINT, signal BIGINT, hosts VARCHAR, "partition" VARCHAR, failed_node VARCHAR, preemptor VARCHAR
);

CREATE TABLE record_events (
    record_id BIGINT, source_id BIGINT, line BIGINT, stamp BIGINT, node VARCHAR, kind VARCHAR, cause VARCHAR,
    fatal BOOLEAN, rule VARCHAR, raw VARCHAR USING COMPRESSION uncompressed, message_at INTEGER, code VARCHAR,
    device VARCHAR, weak BOOLEAN, job_id VARCHAR, uptime BIGINT, section INTEGER, detail VARCHAR, cluster VARCHAR
);

CREATE TABLE record_job_errors (
    source_id BIGINT, line BIGINT, segment INTEGER, job_id VARCHAR, stamp BIGINT, stamped BOOLEAN,
    not_after BIGINT, role VARCHAR, cause VARCHAR, weak BOOLEAN, rule VARCHAR, node VARCHAR, rank BIGINT,
    step_follows BOOLEAN, waited_seconds DOUBLE, raw VARCHAR
);

CREATE TABLE record_checkpoints (
    source_id BIGINT, line BIGINT, segment INTEGER, job_id VARCHAR, operation VARCHAR, step BIGINT,
    start BIGINT, "end" BIGINT, blocking_seconds DOUBLE, status VARCHAR, attempt BIGINT, raw VARCHAR
);

CREATE TABLE record_steps (
    source_id BIGINT, line BIGINT, segment INTEGER, job_id VARCHAR, stamp BIGINT, step BIGINT,
    step_seconds DOUBLE, loss DOUBLE, mfu DOUBLE, attempt BIGINT
);

CREATE TABLE record_segments (
    source_id BIGINT, line BIGINT, segment INTEGER, job_id VARCHAR, first BIGINT, last BIGINT, state VARCHAR,
    killed BIGINT, last_line BIGINT, raw VARCHAR, training_began BIGINT, resumed_step BIGINT, gpus BIGINT,
    has_steps BOOLEAN
);

CREATE TABLE record_coverage (
    source_id BIGINT, line BIGINT, node VARCHAR, first BIGINT, last BIGINT, every_node BOOLEAN
);

CREATE TABLE record_zone_clues (source_id BIGINT, line BIGINT, epoch_seconds BIGINT, offset_seconds INTEGER);

CREATE TABLE record_installations (source_id BIGINT, line BIGINT, node VARCHAR, installed BIGINT, retired BIGINT);

CREATE TABLE record_rejections (source_id BIGINT, line BIGINT, reason VARCHAR, text VARCHAR);
