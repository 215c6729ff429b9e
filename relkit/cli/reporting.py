"""Commands that make a document."""

import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from relkit.cli.app import command
from relkit.cli.options import Assumptions, Redact, Selection
from relkit.cli.site import setting
from relkit.cli.terminal import progress_bar, say
from relkit.model.errors import InputError

if TYPE_CHECKING:
    from relkit.report.document import Document

_NARROW = "One thing instead of the period"

ReportFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write a .html, .pdf, .md, .xlsx or .txt file."),
]


@command("Find out what went wrong", "relkit report --since 2026-03-01 -o march.html")
def report(
    scope: Selection,
    assumed: Assumptions,
    output: ReportFile = None,
    paper: Annotated[
        Literal["a4", "letter"] | None, Option(help="Of a PDF (default: a4).", case_sensitive=False)
    ] = None,
    redact: Redact = False,
    job: Annotated[
        str | None, Option(metavar="ID", help="The postmortem of a job.", rich_help_panel=_NARROW)
    ] = None,
    node: Annotated[
        str | None,
        Option(metavar="NAME", help="The page to send with a returned part.", rich_help_panel=_NARROW),
    ] = None,
    cascade: Annotated[
        str | None, Option(metavar="ID", help="The postmortem of a cascade.", rich_help_panel=_NARROW)
    ] = None,
) -> None:
    """Report on a period: findings, actions and every analysis. Or write a postmortem."""
    with scope.open(**vars(assumed)) as database:
        if output is None or str(output) == "-":
            _print(database._document(job=job, node=node, cascade=cascade, redact=redact, brief=True))
        else:
            size = setting("paper", paper) or "a4"
            database.report(output, job=job, node=node, cascade=cascade, paper=size, redact=redact)
            say(f"Wrote {output}.")


@command("Try it out", "relkit demo -o demo.html")
def demo(
    output: ReportFile = None,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the logs and their database in this folder.")
    ] = None,
) -> None:
    """Simulate a small cluster, ingest its logs and show the report."""
    from relkit.api import Database, ingest
    from relkit.report import forms
    from relkit.simulate import write_sample

    file = None if str(output) == "-" else output
    brief = file is None or forms.form_of(file) == "text"
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relkit-demo-")))
        logs, path = folder / "logs", folder / "demo.duckdb"
        if path.exists():
            raise InputError(f"{path} already exists.", "Remove it, or give --keep another folder.")
        say("Simulating a cluster and reading its logs.", "note")
        try:
            write_sample(logs)
        except (ValueError, OSError) as error:
            raise InputError(f"Cannot write the simulated logs: {error}") from None
        with progress_bar() as progress:
            ingest(logs, db=path, progress=progress)
        database = stack.enter_context(Database(path))
        document = database._period_report(brief=brief, simulated=True, name_database=keep is not None)
        if file:
            database._write(document, file)
            say(f"Wrote {file}.")
        else:
            _print(document)
    say(_next_steps(path if keep else None))


def _print(document: "Document") -> None:
    from relkit.report.forms import terminal

    terminal.show(document, sys.stdout)
    sys.stdout.flush()


def _next_steps(kept: Path | None) -> str:
    if kept:
        database = f"--db {shlex.quote(str(kept))}"
        steps = [f"relkit {each} {database}" for each in ("interruptions", "lemons", "report -o report.html")]
    else:
        steps = [
            "relkit demo -o demo.html    # this report, with its charts",
            "relkit demo --keep demo     # keep the data, to try the other commands on it",
        ]
    steps.append("relkit ingest LOGDIR && relkit report    # your own cluster")
    return "\n  ".join(["\nThat data was simulated. Try next:", *steps])
