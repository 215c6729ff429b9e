"""Change a database without reading logs: forget sources, and bring an older format up to date."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from relkit.ingestion.discovery import STANDARD_INPUT, printable
from relkit.model.errors import InputError
from relkit.model.records import Source
from relkit.store import contributions, versions
from relkit.store.connection import Connection, Resources, reading, writing


@contextmanager
def opened(database: Path, resources: Resources) -> Iterator[Connection]:
    """A read-only connection to current facts. An older file is upgraded in a copy, and left as it is."""
    with reading(database, resources) as connection:
        if versions.is_current(connection):
            yield connection
            return
        with tempfile.TemporaryDirectory(prefix="relkit-") as folder:
            copy = Path(shutil.copyfile(database, Path(folder, "upgraded.duckdb")))
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{os.path.realpath(database)}.wal", f"{copy}.wal")
            with writing(copy, resources) as (writer, _), _changing(writer):
                pass
            with reading(copy, resources) as upgraded:
                yield upgraded


def forget(paths: Sequence[str | Path], database: Path, resources: Resources) -> list[str]:
    """Remove all that files, folders or archive members contributed. Returns the paths removed."""
    with writing(database, resources) as (connection, _), _changing(connection):
        sources = contributions.known_sources(connection)
        chosen: dict[int, Source] = {}
        for path in paths:
            names = _spellings(str(path))
            below = tuple(name.rstrip("/") + mark for name in names for mark in ("/", "!/"))
            matches = {
                each.source_id: each for each in sources if each.path in names or each.path.startswith(below)
            }
            if not matches:
                raise InputError(
                    f"{path} is not a source of {database}, so nothing was removed.",
                    "`relkit sources` lists them.",
                )
            chosen |= matches
        contributions.remove_sources(connection, list(chosen))
        contributions.forget_files(connection, [source.file for source in chosen.values()])
    return sorted({source.path for source in chosen.values()})


def _spellings(path: str) -> set[str]:
    if path in ("-", STANDARD_INPUT):
        return {STANDARD_INPUT}
    folder, name = os.path.split(os.path.abspath(path))
    return {
        printable(each)
        for each in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path), path)
    }


@contextmanager
def _changing(connection: Connection) -> Iterator[None]:
    from relkit.correlate.rebuild import rebuild

    connection.begin()
    versions.migrate(connection)
    yield
    rebuild(connection)
    connection.commit()
