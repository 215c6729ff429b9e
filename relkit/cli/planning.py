"""Commands that say what to do."""

from dataclasses import replace
from typing import Annotated, Literal

from typer import Option

from relkit.cli.app import command
from relkit.cli.options import EachRecord, Output, Selection, sizes
from relkit.cli.showing import destination, show
from relkit.cli.site import setting
from relkit.cli.terminal import say
from relkit.model import hosts

GROUP = "Decide"
_OTHER = "Print this table in place of the main one."
_RATE, _JOB = "Failure rate (one of these; default: measured)", "The job (default: measured, else assumed)"


@command(GROUP, 'sbatch --exclude "$(relkit lemons --exclude)" train.sh')
def lemons(
    scope: Selection,
    out: Output,
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the N worst.")] = None,
    exclude: Annotated[
        bool, Option("--exclude", help="Print the lemons, or the --top N, as a host list.")
    ] = False,
    backtest: Annotated[
        bool, Option("--backtest", help="Say what pulling the worst would have saved.")
    ] = False,
    window: Annotated[
        str, Option(metavar="DURATION", help="The recent window; for a back-test, the one ranked on.")
    ] = "28d",
    horizon: Annotated[
        str, Option(metavar="DURATION", help="How long a back-test follows the pulled nodes.")
    ] = "28d",
) -> None:
    """Rank the nodes by how much more than their due they fail."""
    with scope.open() as database:
        if backtest:
            show(
                database.backtest(top=[top] if top else (), window=window, horizon=horizon),
                out,
                database,
                "backtest",
            )
            return
        result = database.lemons(window=window)
        head = result.table.head(top) if top else result.table
        if not exclude:
            show(replace(result, table=head), out, database, "lemons", whole=bool(top))
            return
        chosen = (
            head.filter((head["episodes"] > 0) | (head["verdict"] != "ok"))
            if top
            else head.filter(verdict="lemon")
        )
        chosen = database._redactor().frame(chosen) if out.redact else chosen
        with destination(out.output, database) as stream:
            print(hosts.compress(filter(hosts.is_plain, chosen["node"])), file=stream)
        if chosen.is_empty():
            say(result.missing or "No node is a lemon, so the list is empty.")


@command(GROUP, "relkit checkpoints --price 2.5")
def checkpoints(scope: Selection, out: Output) -> None:
    """Show how each run saved, and what the best interval would gain."""
    with scope.open() as database:
        show(database.checkpoints(), out, database, "checkpoints")


@command(GROUP, "relkit downtime --price 2.5 --table intervals")
def downtime(
    scope: Selection,
    out: Output,
    each_record: EachRecord = False,
    table: Annotated[Literal["summary", "intervals"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Show each node's outages, and the credit they are worth."""
    with scope.open(each_record=each_record) as database:
        show(database.downtime(), out, database, "downtime", table)


@command(GROUP, "relkit plan --gpus 16384 --rate 6.5 --save 1m --target 0.9")
def plan(
    scope: Selection,
    out: Output,
    gpus: Annotated[list[str] | None, Option(metavar="LIST", help="Job sizes, such as 1024,16384.")] = None,
    rate: Annotated[float | None, Option(help="Failures per 1,000 node-days.", rich_help_panel=_RATE)] = None,
    daily_probability: Annotated[
        float | None, Option(help="That one node fails in a day.", rich_help_panel=_RATE)
    ] = None,
    gpu_mttf: Annotated[
        str | None, Option(metavar="DURATION", help="Of one GPU.", rich_help_panel=_RATE)
    ] = None,
    mttf: Annotated[
        str | None, Option(metavar="DURATION", help="Of the job; needs no size.", rich_help_panel=_RATE)
    ] = None,
    save: Annotated[
        str | None, Option(metavar="DURATION", help="How long a save blocks.", rich_help_panel=_JOB)
    ] = None,
    write: Annotated[
        str | None,
        Option(metavar="DURATION", help="How long it goes on in the background.", rich_help_panel=_JOB),
    ] = None,
    restart: Annotated[
        str | None, Option(metavar="DURATION", help="From start to first step.", rich_help_panel=_JOB)
    ] = None,
    detection: Annotated[
        str | None, Option(metavar="DURATION", help="From fault to the job's end.", rich_help_panel=_JOB)
    ] = None,
    queue: Annotated[
        str | None, Option(metavar="DURATION", help="The wait for each restart.", rich_help_panel=_JOB)
    ] = None,
    interval: Annotated[
        str | None,
        Option(metavar="DURATION", help="Between saves (default: the best).", rich_help_panel=_JOB),
    ] = None,
    replicas: Annotated[
        int | None, Option(help="Data-parallel replicas, for dropping one.", rich_help_panel=_JOB)
    ] = None,
    repair: Annotated[str | None, Option(metavar="DURATION", help="The mean time to repair a node.")] = None,
    coverage: Annotated[
        float | None, Option(help="The share of time that spares must cover (default: 0.99).")
    ] = None,
    horizon: Annotated[
        str | None, Option(metavar="DURATION", help="Over which gains are counted (default: 30d).")
    ] = None,
    target: Annotated[float | None, Option(help="An ETTR; shows what would reach it.")] = None,
    table: Annotated[Literal["what_ifs", "target", "curve"] | None, Option(help=_OTHER)] = None,
) -> None:
    """Work out MTTF, checkpoint interval, ETTR and spares at any size.

    With a failure rate and no --db it uses the flags alone. Otherwise what is not given is measured
    from the database.
    """
    from relkit import api

    failure = {"rate": rate, "daily_probability": daily_probability, "gpu_mttf": gpu_mttf, "mttf": mttf}
    job = {
        "save": save,
        "write": write,
        "restart": restart,
        "detection": detection,
        "queue": queue,
        "interval": interval,
    }
    rest = {
        "replicas": replicas,
        "repair": repair,
        "coverage": coverage,
        "horizon": horizon,
        "target": target,
    }
    site = {name: setting(name, getattr(scope, name)) for name in ("gpus_per_node", "price")}
    inputs = failure | job | rest | site
    if any(value is not None for value in failure.values()) and not (scope.db and scope.db.exists()):
        show(api.plan(sizes(gpus, "--gpus"), **inputs), out, None, "plan", table)
    else:
        with scope.open() as database:
            show(database.plan(sizes(gpus, "--gpus"), **inputs), out, database, "plan", table)
