"""Open the database, to read or to write, and say plainly why when that cannot be done."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from relkit.model import sandbox
from relkit.model.errors import StoreError, UsageError
from relkit.store import versions

Connection = duckdb.DuckDBPyConnection

DEFAULT_PATH = Path("relkit.duckdb")
# Files in this version of DuckDB's own format open in every DuckDB from 1.2 on.
STORAGE_VERSION = "v1.2.0"
_DUCKDB_SHARE = 0.55  # of the memory limit; Python, polars and DuckDB's own overhead take the rest
_SMALLEST_LIMIT = 200_000_000


@dataclass(frozen=True)
class Resources:
    """Modest by default, since relkit mostly runs on a shared login node."""

    memory_bytes: int = 2_000_000_000
    threads: int = min(4, os.cpu_count() or 1)
    lock_wait_seconds: float = 10.0

    def __post_init__(self) -> None:
        if self.memory_bytes < _SMALLEST_LIMIT:
            raise UsageError("--memory-limit is too small to work in.", "Give 200MB or more.")


@contextmanager
def reading(path: Path, resources: Resources) -> Iterator[Connection]:
    """A read-only connection. It works on a read-only file, and any number can be open at once."""
    if not path.exists():
        raise StoreError(
            f"There is no database at {path}.", "Run `relkit ingest LOGDIR` first, or name one with --db."
        )
    _check_header(path)
    with (
        tempfile.TemporaryDirectory(prefix="relkit-") as scratch,
        _explained(path),
        _connect(path, resources, Path(scratch), read_only=True) as connection,
    ):
        versions.check(connection, path)
        yield connection


@contextmanager
def writing(path: Path, resources: Resources) -> Iterator[tuple[Connection, Path]]:
    """The one writer's connection and its scratch folder. A database made here and left empty is removed."""
    umask = os.umask(
        0o077
    )  # logs hold user names and paths, and so do the write-ahead log and the scratch files
    try:
        with _explained(path):
            created = not path.exists() and _create(path, resources)
            with reading(path, resources):
                pass  # a foreign, damaged or newer file is refused before anything could write to it
            if not os.access(path, os.W_OK):
                raise StoreError(
                    f"{path} is read-only.", "Make it writable, or name another database with --db."
                )
            scratch = path.absolute().with_name(f".{path.name}.scratch")
            with _connect(path, resources, scratch / "spill", read_only=False) as connection:
                shutil.rmtree(scratch, ignore_errors=True)  # what a killed writer left; we hold the lock now
                scratch.mkdir()
                try:
                    yield connection, scratch
                finally:
                    with suppress(duckdb.Error):
                        connection.rollback()
                    shutil.rmtree(scratch, ignore_errors=True)
                    with suppress(duckdb.Error):
                        if created and not connection.execute("FROM record_files LIMIT 1").fetchall():
                            path.unlink()
    finally:
        os.umask(umask)


def _create(path: Path, resources: Resources) -> bool:
    """Built under another name and linked into place, so that no kill can leave half a database."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = Path(folder, "new.duckdb")
        with _connect(draft, resources, Path(folder), read_only=False) as connection:
            versions.create(connection)
            connection.execute("CHECKPOINT")
        with suppress(FileNotFoundError):
            if not path.exists():  # the log of a deleted database must not be replayed into this one
                Path(f"{path}.wal").unlink()
        try:
            os.link(draft, path)
        except FileExistsError:
            return False
        except OSError:  # a file system without hard links
            draft.replace(path)
    return True


def _check_header(path: Path) -> None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(12)[8:] == b"DUCK":
                    return
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.", "Check its owner and mode.") from None
    raise StoreError(
        f"{path} is not a relkit database.", "It was left untouched. Name another file with --db."
    )


def _connect(path: Path, resources: Resources, scratch: Path, read_only: bool) -> Connection:
    config = sandbox.settings(resources.threads, int(resources.memory_bytes * _DUCKDB_SHARE))
    config["storage_compatibility_version"] = STORAGE_VERSION
    deadline = time.monotonic() + resources.lock_wait_seconds
    while True:
        try:
            connection = duckdb.connect(str(path.absolute()), read_only=read_only, config=config)
            break
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            if not re.search("Could not set lock|different configuration", str(error)):
                raise
            if time.monotonic() > deadline:
                raise StoreError(
                    f"{path} is locked by {_holder(str(error))}; gave up after {resources.lock_wait_seconds:g} s.",
                    "Run this again when that has finished, or wait longer with RELKIT_LOCK_WAIT=10m.",
                ) from None
            time.sleep(0.1)
    with suppress(
        duckdb.Error
    ):  # a connection that another thread opened has set these, and may have sealed them
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        connection.execute("SET temp_directory = '" + str(scratch).replace("'", "''") + "'")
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
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror or error
        raise StoreError(
            f"Cannot write beside {path}: {reason}.", f"{kept} Free some space, or use another --db."
        ) from None
    except (
        duckdb.IOException,
        duckdb.FatalException,
        duckdb.TransactionException,
        duckdb.SerializationException,
    ) as error:
        reason = sandbox.first_line(error)[:300]
        if re.search("No space|too large|quota|Could not write|Permission denied|Read-only", reason):
            raise StoreError(
                f"Cannot write {path}: {reason}", f"{kept} Free some space and run this again."
            ) from None
        raise StoreError(
            f"{path} is damaged, or from a newer DuckDB: {reason}",
            "It was left untouched. Restore it from a backup, or ingest the logs into a new --db.",
        ) from None
