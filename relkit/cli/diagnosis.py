"""Commands that say what went wrong."""

from typing import Annotated, Literal

from typer import Option

from relkit.cli.app import command
from relkit.cli.options import Assumptions, Output, Selection
from relkit.cli.showing import show

GROUP = "Find out what went wrong"


@command(GROUP, "relkit interruptions --domain hardware --since 2026-03-01")
def interruptions(scope: Selection, out: Output) -> None:
    """List every attempt that ended early, with cause, culprit and evidence."""
    with scope.open() as database:
        show(database.interruptions(), out, database, "interruptions")


@command(GROUP, "relkit taxonomy --against llama3")
def taxonomy(
    scope: Selection,
    assumed: Assumptions,
    out: Output,
    against: Annotated[
        Literal["llama3"] | None, Option(help="Set the causes beside a published study's.")
    ] = None,
) -> None:
    """Rank the causes by the GPU-hours they cost."""
    with scope.open(**vars(assumed)) as database:
        show(database.taxonomy(against=against), out, database, "taxonomy")


@command(GROUP, "relkit cascades --members")
def cascades(
    scope: Selection,
    assumed: Assumptions,
    out: Output,
    members: Annotated[bool, Option("--members", help="One row for each attempt in a cascade.")] = False,
) -> None:
    """Find preemption cascades, shared causes and crash loops."""
    with scope.open(**vars(assumed)) as database:
        show(database.cascades(), out, database, "cascades", "members" if members else None)


@command(GROUP, "relkit anomalies")
def anomalies(scope: Selection, out: Output) -> None:
    """Find slow stretches, hangs, loss spikes and NaNs in training logs."""
    with scope.open() as database:
        show(database.anomalies(), out, database, "anomalies")
