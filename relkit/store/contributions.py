"""What each file contributed: list it, add to it, and take it away."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from relkit.model.records import TABLE_OF, Source
from relkit.store import frames
from relkit.store.connection import Connection


class FileState(NamedTuple):
    file: str
    size: int
    modified_ns: int
    changed_ns: int
    options: str
    usable: int = 0
    skipped: str = "[]"


def known_files(connection: Connection) -> dict[str, FileState]:
    return {row[0]: FileState(*row) for row in connection.execute("FROM record_files").fetchall()}


def known_sources(connection: Connection) -> list[Source]:
    names = ", ".join(field.name for field in fields(Source))
    return [Source(*row) for row in connection.execute(f"SELECT {names} FROM record_sources").fetchall()]


def verify(connection: Connection) -> None:
    """Read every record, so that DuckDB checks each block's checksum before anything is added to them."""
    for table in TABLE_OF.values():
        connection.execute(f"SELECT max(hash(*COLUMNS(*))) FROM record_{table}").fetchall()


def sources_with_fine_clocks(connection: Connection, source_ids: Sequence[int]) -> set[int]:
    """Those with an event timed to a fraction of a second, which no second machine would have written too."""
    rows = connection.execute(
        f"SELECT DISTINCT source_id FROM record_events WHERE source_id IN ({_ids(source_ids)}) "
        "AND (uptime % 1000000 > 0 OR (stamp >> 3) % 1000000 > 0)"
    )
    return {source_id for (source_id,) in rows.fetchall()}


def save_files(connection: Connection, files: Sequence[FileState]) -> None:
    forget_files(connection, [state.file for state in files])
    frames.append_rows(connection, "record_files", FileState._fields, files)


def forget_files(connection: Connection, files: Sequence[str]) -> None:
    connection.execute(
        "DELETE FROM record_files WHERE file IN (SELECT unnest(?::JSON::VARCHAR[]))", [json.dumps(files)]
    )


def add_sources(connection: Connection, sources: Sequence[Source]) -> None:
    names = [field.name for field in fields(Source)]
    frames.append_rows(connection, "record_sources", names, list(map(attrgetter(*names), sources)))


def add_records(connection: Connection, table: str, parts: Sequence[Path], dropped: Iterable[int]) -> None:
    """Load Parquet parts, but for the rows of sources whose reading failed midway."""
    numbered = ", (SELECT coalesce(max(record_id), 0) FROM record_events) + row_number() OVER () AS record_id"
    connection.execute(
        f"INSERT INTO record_{table} BY NAME SELECT *{numbered if table == 'events' else ''} "
        f"FROM read_parquet(?, hive_partitioning = false) WHERE source_id NOT IN ({_ids(dropped)})",
        [[_literal_path(part) for part in parts]],
    )


def _literal_path(path: Path) -> str:
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))


def remove_sources(connection: Connection, source_ids: Sequence[int]) -> None:
    for table in ("sources", *TABLE_OF.values()) if source_ids else ():
        connection.execute(f"DELETE FROM record_{table} WHERE source_id IN ({_ids(source_ids)})")


def trim_sources(connection: Connection, from_lines: dict[int, int]) -> None:
    """Make way for the tails of logs that were read on from a bookmark."""
    if not from_lines:
        return
    cuts = ", ".join(f"({source_id}, {line})" for source_id, line in from_lines.items())
    connection.execute(f"DELETE FROM record_sources WHERE source_id IN ({_ids(from_lines)})")
    for table in TABLE_OF.values():
        connection.execute(
            f"DELETE FROM record_{table} r USING (VALUES {cuts}) AS cut(source_id, line) "
            "WHERE r.source_id = cut.source_id AND r.line >= cut.line"
        )


def _ids(source_ids: Iterable[int]) -> str:
    return ", ".join(map(str, (-1, *source_ids)))
