"""Commands that measure reliability."""

from typing import Annotated, Literal

from typer import Option

from relkit.cli.app import command
from relkit.cli.options import Assumptions, EachRecord, Output, Selection, sizes
from relkit.cli.showing import show

GROUP = "Measure"
_OTHER = "Print this table in place of the main one."


@command(GROUP, "relkit rate --by month")
def rate(
    scope: Selection,
    out: Output,
    by: Annotated[
        Literal["week", "month", "quarter", "all"], Option(help="The length of a period.")
    ] = "week",
    each_record: EachRecord = False,
    table: Annotated[Literal["trend"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show failures per 1,000 node-days over time."""
    with scope.open(each_record=each_record) as database:
        show(database.rate(by=by), out, database, "rate", table)


@command(GROUP, "relkit compare --split 2026-03-01")
def compare(
    scope: Selection,
    out: Output,
    split: Annotated[
        str | None, Option(metavar="DATE", help="The rate after this UTC date against the rate before.")
    ] = None,
    nodes: Annotated[
        str | None, Option(metavar="LIST", help="The rate of a host list against the rest.")
    ] = None,
) -> None:
    """Compare the rates of two periods, or two sets of nodes."""
    with scope.open() as database:
        show(database.compare(split=split, nodes=nodes), out, database, "compare")


@command(GROUP, "relkit mttf --gpus 16384")
def mttf(
    scope: Selection,
    out: Output,
    gpus: Annotated[list[str] | None, Option(metavar="LIST", help="Project to these sizes.")] = None,
    table: Annotated[Literal["size_law"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show the mean time to failure by job size."""
    with scope.open() as database:
        show(database.mttf(gpus=sizes(gpus, "--gpus")), out, database, "mttf", table)


@command(GROUP, "relkit ettr --min-gpus 256")
def ettr(
    scope: Selection,
    assumed: Assumptions,
    out: Output,
    min_gpus: Annotated[
        int | None, Option(min=0, help="Also runs this large, with or without records.")
    ] = None,
    min_hours: Annotated[
        float | None, Option(min=0, help="Also runs this long, with or without records.")
    ] = None,
    window: Annotated[str, Option(metavar="DURATION", help="The window of the sliding ETTR.")] = "1d",
    table: Annotated[Literal["cluster", "sliding", "intervals"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show where each run's time went, and its effective training time."""
    with scope.open(**vars(assumed)) as database:
        show(
            database.ettr(min_gpus=min_gpus, min_hours=min_hours, window=window), out, database, "ettr", table
        )


@command(GROUP, "relkit recovery --table failures")
def recovery(
    scope: Selection,
    assumed: Assumptions,
    out: Output,
    table: Annotated[Literal["chains", "failures"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show the time to detect, restart and catch up after a failure."""
    with scope.open(**vars(assumed)) as database:
        show(database.recovery(), out, database, "recovery", table)


@command(GROUP, "relkit hazard --table survival")
def hazard(
    scope: Selection,
    out: Output,
    each_record: EachRecord = False,
    table: Annotated[Literal["survival", "weibull"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show the failure rate by time since repair, and by age."""
    with scope.open(each_record=each_record) as database:
        show(database.hazard(), out, database, "hazard", table)


@command(GROUP, "relkit jobs --partition train")
def jobs(scope: Selection, out: Output) -> None:
    """Show the workload by size and by final state."""
    with scope.open() as database:
        show(database.jobs(), out, database, "jobs")
