"""The version of the file format, and the way from each older one to the current.

To change the format: raise FORMAT_VERSION, change schema.sql, add the statements that bring the version
before it up to date to MIGRATIONS, and store a database of the new version under tests/store/released/.
A change to the facts alone needs only an empty migration, since every upgrade rebuilds them.
"""

import os
from pathlib import Path

import duckdb

from relkit.model.errors import StoreError

FORMAT_VERSION = 1
MIGRATIONS: dict[int, str] = {}  # by the version that they upgrade from


def create(connection: duckdb.DuckDBPyConnection) -> None:
    schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
    stamp = f"INSERT INTO relkit_format VALUES ({FORMAT_VERSION}, '{os.urandom(32).hex()}')"
    connection.execute(f"BEGIN; {schema}; {stamp}; COMMIT")


def stored_version(connection: duckdb.DuckDBPyConnection) -> int:
    return int(connection.execute("SELECT version FROM relkit_format").fetchall()[0][0])


def check(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    try:
        version = stored_version(connection)
    except (duckdb.CatalogException, duckdb.BinderException, IndexError):
        raise StoreError(
            f"{path} is a DuckDB database, but not relkit's.",
            "It was left untouched. Name another file with --db.",
        ) from None
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} is from a newer relkit (format {version}; this one reads up to {FORMAT_VERSION}).",
            "It was left untouched. Upgrade relkit.",
        )


def is_current(connection: duckdb.DuckDBPyConnection) -> bool:
    """False for an older format, and for a new database whose first ingest was killed."""
    try:
        connection.execute("FROM fact_sources LIMIT 0")
    except duckdb.CatalogException:
        return False
    return stored_version(connection) == FORMAT_VERSION


def migrate(connection: duckdb.DuckDBPyConnection) -> None:
    """Bring the records up to date, inside the caller's transaction."""
    for version in range(stored_version(connection), FORMAT_VERSION):
        connection.execute(f"{MIGRATIONS[version]}; UPDATE relkit_format SET version = {version + 1}")
