"""Merge each attempt's records into one row of fact_attempts, as many at a time as fit in memory."""

from pathlib import Path

from relkit.store.connection import Connection
from relkit.store.frames import script

# DuckDB cannot spill all the state of so wide an aggregate.
_BYTES_PER_MERGE = 4000


def merge(connection: Connection) -> None:
    [(merges, memory)] = connection.execute(
        "SELECT count(*), parse_formatted_bytes(current_setting('memory_limit')) "
        "FROM memberships WHERE shared AND row_id = attempt_id"
    ).fetchall()
    slices = merges * _BYTES_PER_MERGE // memory + 1
    for number in range(slices):
        into = "INSERT INTO fact_attempts" if number else "CREATE OR REPLACE TABLE fact_attempts AS"
        connection.execute(script(Path(__file__).with_suffix(".sql"), into=into, slice=number, slices=slices))
