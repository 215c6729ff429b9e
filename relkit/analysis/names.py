"""The names in a database: to suggest one for a mistyped name, and to hide them all."""

import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from relkit.model.errors import InputError
from relkit.store.connection import Connection

_NAMES = {
    "user": 'SELECT "user" FROM fact_attempts',
    "account": "SELECT account FROM fact_attempts",
    "job name": "SELECT name FROM fact_attempts",
    "host": "FROM fact_scheduled_nodes UNION SELECT node FROM fact_events UNION SELECT node FROM "
    "fact_coverage "
    "UNION SELECT failed_node FROM fact_attempts UNION SELECT node FROM fact_inventory UNION SELECT "
    "node FROM fact_sources",
    "cluster": "SELECT cluster FROM fact_attempts UNION SELECT cluster FROM fact_events UNION SELECT cluster "
    "FROM fact_sources",
}


def names_of(connection: Connection, kind: str) -> list[str]:
    rows = connection.execute(
        f"SELECT DISTINCT name FROM ({_NAMES[kind]}) AS names(name) WHERE name IS NOT NULL"
    )
    return [row[0] for row in rows.fetchall()]


def ingested_files(connection: Connection) -> list[str]:
    files = connection.execute("SELECT file FROM record_files UNION SELECT file FROM record_sources")
    return [row[0] for row in files.fetchall()]


def private_names(connection: Connection) -> dict[str, list[str]]:
    # A file named with a space, or with no suffix, does not give itself away by its shape.
    files = ingested_files(connection)
    paths = [*files, *map(os.path.basename, files)]
    known = {kind: names_of(connection, kind) for kind in _NAMES} | {"path": paths}
    mentioned = (Path(__file__).with_name("sql") / "mentioned_hosts.sql").read_text("utf-8")
    known["host"] += [row[0] for row in connection.execute(mentioned).fetchall()]
    return known


def redaction_key(connection: Connection) -> bytes:
    """The user's, for the same pseudonyms across databases; else the database's own."""
    if key := os.environb.get(b"RELKIT_REDACT_KEY"):
        return key
    return bytes.fromhex(connection.execute("SELECT redaction_key FROM relkit_format").fetchall()[0][0])


def not_found(kind: str, name: str, known: Iterable[str], listing: str) -> InputError:
    close = get_close_matches(name, list(known), n=4, cutoff=0.5)
    return InputError(
        f"The data has no {kind} {name!r}.",
        f"Did you mean {', '.join(close)}?" if close else f"`{listing}` lists them.",
    )


def check_nodes(nodes: Sequence[str], known: Sequence[str], fleet_size: int | None = None) -> None:
    """With a fleet size, nodes that no log mentions may be named beside one that is known."""
    unknown = sorted(set(nodes) - set(known))
    if unknown and (len(unknown) == len(set(nodes)) or len(unknown) > (fleet_size or 0) - len(known)):
        raise not_found("node", unknown[0], known, "relkit lemons")
