"""What output must not overwrite, and what it must not give away."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relkit.api import Database
    from relkit.report.redaction import Redactor


def protected_paths(database: "Database | None") -> list[str]:
    """The database and every file that was ingested into it."""
    from relkit.analysis import names

    if database is None:
        return []
    with database._connection() as connection:
        return [str(database.path), f"{database.path}.wal", *names.ingested_files(connection)]


def redactor_for(database: "Database | None") -> "Redactor":
    from relkit.analysis import names
    from relkit.report.redaction import Redactor

    key = os.environ.get("RELKIT_REDACT_KEY", "").encode()
    if database is None:
        return Redactor(key or os.urandom(32), {})
    with database._connection() as connection:
        # A file named with a space, or with no suffix, does not give itself away by its shape.
        files = names.ingested_files(connection)
        known = names.private_names(connection) | {"path": [*files, *map(os.path.basename, files)]}
        return Redactor(key or names.redaction_key(connection), known)
