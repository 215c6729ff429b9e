"""Make the tables that need wide sorts and aggregates a slice of the jobs at a time.

DuckDB cannot spill all the state of those, so each slice is small enough to fit in memory.
"""

from pathlib import Path

from relkit.store.connection import Connection
from relkit.store.frames import script

# By SQL file: what it makes, the rows that go into it, and the bytes of memory to allow for each of them.
_TABLES = {
    "controller_runs": ("TEMP TABLE", "controller_runs", "record_job_marks", 700),
    "memberships": ("TEMP TABLE", "memberships", "repeated", 700),
    "merging": ("TABLE", "fact_attempts", "memberships WHERE shared AND row_id = attempt_id", 3500),
}


def run_in_slices(connection: Connection, name: str, **constants: object) -> None:
    kind, table, rows, row_bytes = _TABLES[name]
    [(count, memory)] = connection.execute(
        f"SELECT count(*), parse_formatted_bytes(current_setting('memory_limit')) FROM {rows}"
    ).fetchall()
    path, slices = Path(__file__).with_name(f"{name}.sql"), count * row_bytes // memory + 1
    for number in range(slices):
        into = f"INSERT INTO {table}" if number else f"CREATE OR REPLACE {kind} {table} AS"
        connection.execute(script(path, into=into, slice=number, slices=slices, **constants))
