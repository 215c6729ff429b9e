"""Open the database, to read or to write, and say plainly why when that cannot be done."""

import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from relkit.model import sandbox
from relkit.model.errors import StoreError, UsageError
from relkit.store import versions

Connection = duckdb.DuckDBPyConnection

DEFAULT_PATH = Path("relkit.duckdb")
# Files in this version of DuckDB's own format open in every DuckDB from 1.2 on.
STORAGE_VERSION = "v1.2.0"
_DUCKDB_SHARE = 0.45  # of the memory limit; Python, polars and DuckDB's own overhead take the rest
# Trying these compressions on every column costs a quarter of a write. Parts are read once, and rows that
# wait to be written only take memory.
_FOR_WRITING = (
    "SET disabled_compression_methods = 'fsst,rle,zstd'; "
    "SET enable_external_file_cache = false; SET write_buffer_row_group_count = 1"
)
_APPENDING_BYTES = 120_000_000
_SMALLEST_LIMIT = 200_000_000
_HEADER_BYTES = 3 * 4096
_FILE_ERRORS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
    duckdb.SerializationException,
)
_RESTORE = "It was left untouched. Restore it from a backup, or ingest the logs into a new --db."


@dataclass(frozen=True)
class Resources:
    """Modest by default, since relkit mostly runs on a shared login node."""

    memory_bytes: int = 2_000_000_000
    threads: int = min(4, os.cpu_count() or 1)
    lock_wait_seconds: float = 10.0

    def __post_init__(self) -> None:
        if self.memory_bytes < _SMALLEST_LIMIT:
            raise UsageError("--memory-limit is too small to work in.", "Give 200MB or more.")


class _MissingError(StoreError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"There is no database at {path}.", "Run `relkit ingest LOGDIR` first, or name one with --db."
        )


@contextmanager
def reading(path: Path, resources: Resources) -> Iterator[Connection]:
    """A read-only connection. It works on a read-only file, and any number can be open at once."""
    with (
        tempfile.TemporaryDirectory(prefix="relkit-") as spill,
        _explained(path),
        _checked(path, resources, Path(spill)) as connection,
    ):
        yield connection


@contextmanager
def writing(path: Path, resources: Resources, create: bool = False) -> Iterator[tuple[Connection, Path]]:
    """The one writer's connection and its scratch folder. A database made here and left empty is removed."""
    real = Path(os.path.realpath(path))
    if "?" in str(real):  # DuckDB takes it for the query of a URL, and would misplace its write-ahead log
        raise StoreError(f"Cannot write {real}, since its path has a '?'.", "Name another file with --db.")
    scratch = real.with_name(f".{real.name}.scratch")
    with _private_files(), _explained(path):
        connection, created = _open_to_write(path, resources, scratch, create)
        with connection:
            try:
                shutil.rmtree(scratch, ignore_errors=True)  # what a killed writer left; the lock is ours now
                scratch.mkdir(exist_ok=True)
                yield connection, scratch
            finally:
                with suppress(duckdb.Error):
                    connection.rollback()
                shutil.rmtree(scratch, ignore_errors=True)
                with suppress(duckdb.Error):
                    if created and not connection.execute("FROM record_sources LIMIT 1").fetchall():
                        real.unlink()


@contextmanager
def appending(connection: Connection, resources: Resources) -> Iterator[None]:
    """While rows are only added, DuckDB would fill its memory with blocks that it has already written.

    And its threads would each gather a share of a frame, only to copy the shares together.
    """
    usual = _duckdb_bytes(resources)
    connection.execute(f"SET memory_limit = '{min(usual, _APPENDING_BYTES)}B'; SET threads = 1")
    yield  # after a failure the connection is closed
    connection.execute(f"SET memory_limit = '{usual}B'; SET threads = {resources.threads}")


@contextmanager
def _private_files() -> Iterator[None]:
    """Logs hold user names and paths, and so do the database, its write-ahead log and the scratch files."""
    umask = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(umask)


def _open_to_write(path: Path, resources: Resources, scratch: Path, create: bool) -> tuple[Connection, bool]:
    while True:
        created = create and not os.path.exists(path) and _create(path, resources, scratch)
        try:
            if not created:  # a foreign, damaged or newer file is refused before anything could write to it
                with _checked(path, resources, scratch / "spill"):
                    pass
            for needed, named in ((path, path), (scratch.parent, f"The folder of {path}")):
                if not os.access(needed, os.W_OK):
                    raise StoreError(
                        f"{named} is read-only.", "Make it writable, or name another database with --db."
                    )
            return _connect(path, resources, scratch / "spill", read_only=False), created
        except _MissingError:
            if not create:  # else a first ingest that we waited for found nothing, and removed its database
                raise


def _create(path: Path, resources: Resources, scratch: Path) -> bool:
    """Built under another name and linked into place, so that no kill can leave half a database."""
    real = Path(os.path.realpath(path))
    draft = scratch / f"new-{os.urandom(8).hex()}.duckdb"
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        with duckdb.connect(str(draft), config=_settings(resources)) as connection:
            versions.create(connection)
            connection.execute("CHECKPOINT")
        if real.exists():
            return False
        # The log of a deleted database must not be replayed into this one.
        Path(f"{real}.wal").unlink(missing_ok=True)
        _put_in_place(draft, real)
    except (OSError, duckdb.Error):
        if os.path.exists(real):  # another first ingest was quicker, and may have swept the draft away
            return False
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    return True


def _put_in_place(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:  # a file system without hard links
        draft.replace(path)


@contextmanager
def _checked(path: Path, resources: Resources, spill: Path) -> Iterator[Connection]:
    _check_header(path)
    with _connect(path, resources, spill, read_only=True) as connection:
        versions.check(connection, path)
        _check_length(connection, path)
        yield connection


def _check_length(connection: Connection, path: Path) -> None:
    """DuckDB notices a file that was cut short only when a query reaches the part that is missing."""
    [(needed,)] = connection.execute(
        f"SELECT {_HEADER_BYTES} + max(block_size * used_blocks) FROM pragma_database_size()"
    ).fetchall()
    if (size := path.stat().st_size) < needed:
        raise StoreError(f"{path} is damaged: it is cut short at {size:,} of {needed:,} bytes.", _RESTORE)


def _check_header(path: Path) -> None:
    try:
        if stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                if file.read(12)[8:] == b"DUCK":
                    return
    except FileNotFoundError:
        raise _MissingError(path) from None
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.", "Check its owner and mode.") from None
    raise StoreError(
        f"{path} is not a relkit database.", "It was left untouched. Name another file with --db."
    )


def _duckdb_bytes(resources: Resources) -> int:
    return int(resources.memory_bytes * _DUCKDB_SHARE)


def _settings(resources: Resources) -> dict[str, Any]:
    settings = sandbox.settings(resources.threads, _duckdb_bytes(resources))
    return settings | {"storage_compatibility_version": STORAGE_VERSION}


def _connect(path: Path, resources: Resources, spill: Path, read_only: bool) -> Connection:
    patience = resources.lock_wait_seconds
    deadline = time.monotonic() + patience
    while True:
        if not path.exists():  # DuckDB would make a blank one
            raise _MissingError(path)
        try:
            connection = duckdb.connect(os.path.realpath(path), read_only, _settings(resources))
            break
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            if not re.search("Could not set lock|different configuration", str(error)):
                raise
            if time.monotonic() > deadline:
                raise StoreError(
                    f"{path} is locked by {_holder(str(error))}; gave up after {patience:g} s.",
                    "Run this again when that has finished, or wait longer with RELKIT_LOCK_WAIT=10m.",
                ) from None
            time.sleep(0.1)
    # A connection that another thread opened has set these, and may have sealed them.
    with suppress(duckdb.Error):
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        connection.execute("SET temp_directory = '" + str(spill).replace("'", "''") + "'")
        if not read_only:
            connection.execute(_FOR_WRITING)
    return connection


def _holder(message: str) -> str:
    match = re.search(r"PID (\d+)\)?(?: by user ([\w.-]*\w))?", message)
    if not match:
        return "another connection"
    command = ""
    with suppress(OSError):
        words = Path(f"/proc/{match[1]}/cmdline").read_text(errors="replace").split("\0")
        command = " (" + " ".join(word.rpartition("/")[2] for word in words if word)[:100] + ")"
    return f"process {match[1]}{command}" + (f" of user {match[2]}" if match[2] else "")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    kept = "All that was stored before is kept."
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise StoreError(
            "The memory limit was reached.", f"{kept} Raise it with --memory-limit 8GB."
        ) from None
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB's client passes on Ctrl-C
            raise KeyboardInterrupt from None
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror or error
        raise StoreError(
            f"Cannot write beside {path}: {reason}.", f"{kept} Free some space, or use another --db."
        ) from None
    except duckdb.Error as error:
        reason = sandbox.first_line(error)
        if not isinstance(error, _FILE_ERRORS) and "Corrupt database" not in reason:
            raise
        if re.search("No space|too large|quota|Could not write|Permission denied|Read-only", reason):
            raise StoreError(
                f"Cannot write {path}: {reason}", f"{kept} Free some space and run this again."
            ) from None
        raise StoreError(f"{path} is damaged, or from a newer DuckDB: {reason}", _RESTORE) from None
