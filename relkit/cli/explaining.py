"""The command for three in the morning: why did this job die?"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from relkit.cli.app import command
from relkit.cli.options import Assumptions, Output, OutputFile, Redact, Rules, Store, Timezone, Year
from relkit.cli.showing import destination, show
from relkit.cli.site import setting
from relkit.cli.terminal import say
from relkit.model.errors import InputError, UsageError

if TYPE_CHECKING:
    from relkit.api import Database

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".xlsx")
_PACKED = ("", ".gz", ".zst", ".xz", ".bz2")
_STREAM = re.compile(r"(.+)\.(out|err)(?:\.(?:gz|zst|xz|bz2))?", re.DOTALL)
_FILE_SUFFIXES = (".out", ".err", ".log", ".txt", *_PACKED[1:])


@command("Find out what went wrong", "relkit explain 123456")
def explain(
    job: Annotated[
        str, Argument(metavar="JOB", help="A job id (123, 123_4), or its output file (slurm-123.out).")
    ],
    store: Store,
    assumed: Assumptions,
    attempt: Annotated[
        int | None, Option(metavar="N", min=1, help="Which attempt (default: the last interrupted).")
    ] = None,
    cluster: Annotated[str | None, Option(metavar="NAME", help="Where the id is on several.")] = None,
    price: Annotated[float | None, Option(metavar="AMOUNT", help="Of one GPU-hour, to show money.")] = None,
    timezone: Timezone = None,
    year: Year = None,
    rules: Rules = None,
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "markdown"] | None,
        Option(help="One row an attempt, not the screen.", rich_help_panel="Output", case_sensitive=False),
    ] = None,
    output: OutputFile = None,
    redact: Redact = False,
) -> None:
    """Say why a job died, what that cost, and which node to leave out of the restart.

    Given a job's output file it needs no database, and leaves none behind.
    """
    scope = {"price": setting("price", price), **vars(assumed)}
    out = Output(format, output, redact)
    if _is_file(job, store):
        reading = {
            "timezone": setting("timezone", timezone),
            "year": year,
            "rules": setting("rules", rules) or (),
        }
        with _scratch_database(job, reading, scope) as database:
            _answer(database, None, attempt, out)
        if os.path.exists(store.path):
            say(f"This is from the file alone. `relkit explain JOB_ID` adds what {store.path} holds.", "note")
        return
    if timezone or year or rules:
        raise UsageError(
            "--timezone, --year and --rules say how to read a file, and no file was named.",
            "Give them to `relkit ingest`.",
        )
    with store.open(cluster=cluster, **scope) as database:
        _answer(database, job, attempt, out)


def _is_file(job: str, store: Store) -> bool:
    """A folder called 123 is likelier to belong to job 123 than to be meant."""
    if job == "-" or (os.path.exists(job) and not os.path.isdir(job)):
        return not (job.isdigit() and os.path.exists(store.path))
    if os.path.isdir(job) and not job.isdigit():
        raise UsageError(f"{job} is a folder.", "Read it with `relkit ingest`, then explain a job by its id.")
    if job.endswith(_FILE_SUFFIXES):
        raise InputError(f"{job}: no such file.", "Check the path.")
    return False


@contextmanager
def _scratch_database(file: str, reading: dict[str, Any], scope: dict[str, Any]) -> Iterator["Database"]:
    from relkit import api

    files = [file]
    if match := _STREAM.fullmatch(file):
        other = f"{match[1]}.{'err' if match[2] == 'out' else 'out'}"
        files += [other + suffix for suffix in _PACKED if os.path.isfile(other + suffix)][:1]
    with TemporaryDirectory(prefix="relkit-") as folder:
        path = Path(folder, "job.duckdb")
        done = api.ingest(*files, db=path, **reading)
        for skipped in done.skipped:
            if skipped.refused:
                say(f"{skipped.path}: {skipped.reason}", "warning")
        with api.Database(path, **scope) as database:
            yield database


def _answer(database: "Database", job: str | None, attempt: int | None, out: Output) -> None:
    suffix = out.output.suffix.lower() if out.output else ""
    if out.format or suffix in _TABLE_SUFFIXES:
        show(database.explain(job, attempt=attempt), out, database, "explain", whole=True)
        return
    from relkit.report import forms

    # A path's pseudonym must not depend on where the command was run.
    document = database._explanation(job, attempt, "" if out.redact else os.path.join(os.getcwd(), ""))
    if out.redact:
        document = database._redactor().document(document)
    if out.output and suffix in forms.FORMS:
        database._write(document, out.output, setting("paper", None) or "a4")
    else:
        from relkit.report.forms import terminal

        with destination(out.output, database) as stream:
            terminal.show(document, stream, None if stream.isatty() else 80)
