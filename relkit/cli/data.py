"""Commands that fill the database and look into it."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from relkit.cli import summary
from relkit.cli.app import command
from relkit.cli.options import Output, Rules, Selection, Store, Timezone, Year
from relkit.cli.showing import show
from relkit.cli.site import setting, site_rules
from relkit.cli.terminal import progress_bar, say
from relkit.model.errors import InputError

GROUP = "Get the logs in"


@command(GROUP, "relkit ingest logs/ --timezone Europe/Berlin")
def ingest(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Files, folders, archives, or - for standard input.")
    ],
    store: Store,
    timezone: Timezone = None,
    year: Year = None,
    node: Annotated[str | None, Option(metavar="NAME", help="The node of lines that name none.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="NAME", help="The cluster of records that name none.")
    ] = None,
    gpus_per_node: Annotated[
        int | None, Option(metavar="N", help="For jobs whose GPU count is not recorded.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B,C", help="The columns of sacct output with no header.")
    ] = None,
    date_order: Annotated[Literal["mdy", "dmy"] | None, Option(help="For dates such as 03/04/2025.")] = None,
    mapping: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file that maps any table onto a view.")
    ] = None,
    rules: Rules = None,
    strict: Annotated[
        bool, Option("--strict", help="Store nothing if any file or line cannot be read.")
    ] = False,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that read (default: by size, at most 4).")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read on the workers of a dask scheduler.")
    ] = None,
) -> None:
    """Read logs into the database.

    Files are recognised by their content. Reading the same data again changes nothing.
    """
    from relkit import api

    with progress_bar() as progress:
        done = api.ingest(
            *paths,
            db=store.path,
            timezone=setting("timezone", timezone),
            year=year,
            node=node,
            cluster=cluster,
            gpus_per_node=setting("gpus_per_node", gpus_per_node),
            columns=[name.strip() for name in columns.split(",")] if columns else (),
            date_order=setting("date_order", date_order),
            mapping=mapping,
            rules=site_rules(rules),
            strict=strict,
            workers=setting("workers", workers),
            scheduler=scheduler,
            progress=progress,
            **store.limits,
        )
    summary.tell(done, store)


@command(GROUP, "relkit collect --since 2026-01-01")
def collect(
    store: Store,
    exports: Annotated[
        Path | None, Option(metavar="DIR", help="Where to keep the exports (default: beside the database).")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="From this UTC date (default: where the last run stopped).")
    ] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Up to this UTC date (default: now).")] = None,
    length: Annotated[
        str, Option("--slice", metavar="DURATION", help="How much time one query asks for.")
    ] = "1d",
    timeout: Annotated[str, Option(metavar="DURATION", help="How long one query may take.")] = "10m",
    cluster: Annotated[
        str | None, Option(metavar="NAME", help="Ask for this cluster, not the local one.")
    ] = None,
    no_ingest: Annotated[bool, Option("--no-ingest", help="Only write the exports.")] = False,
) -> None:
    """Export jobs and node events from a live Slurm, and ingest them.

    It only reads, and goes on from its last export, so one cron line keeps a database current.
    """
    from relkit import collect as slurm
    from relkit.model.clock import parse_moment
    from relkit.model.durations import parse_duration

    folder = exports or store.path.with_name(f"{store.path.stem}-exports")
    with progress_bar() as progress:
        done = slurm.collect(
            folder,
            since=parse_moment(since, "--since") if since else None,
            until=parse_moment(until, "--until") if until else None,
            slice_seconds=parse_duration(length),
            timeout_seconds=parse_duration(timeout),
            cluster=cluster,
            on_slice=lambda piece: progress("Asking Slurm", 1, piece.count) if progress else None,
        )
    say(
        f"Exported {done.since:%Y-%m-%d %H:%M} to {done.until:%Y-%m-%d %H:%M} UTC into {folder}; new "
        f"files: {len(done.files)}."
    )
    for warning in done.warnings:
        say(warning, "warning")
    if not no_ingest and any(folder.glob("*.gz")):
        ingest([str(folder)], store)


@command(GROUP, "relkit sources --rejected")
def sources(
    store: Store,
    out: Output,
    rejected: Annotated[bool, Option("--rejected", help="List the lines that could not be read.")] = False,
) -> None:
    """List the files that were read."""
    database = store.open()
    show(database.sources(rejected=rejected), out, database, "sources --rejected" if rejected else "sources")


@command(GROUP, "relkit doctor")
def doctor(scope: Selection, out: Output) -> None:
    """Show gaps in the data, their effect, and how to fill them."""
    with scope.open() as database:
        show(database.doctor(), out, database, "doctor")


@command(GROUP, "relkit forget logs/wrong-cluster/")
def forget(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files or folders, as ingested.")],
    store: Store,
) -> None:
    """Remove all that some files contributed."""
    from relkit import api

    removed = api.forget(*paths, db=store.path, **store.limits)
    say(f"Removed {removed[0]}." if len(removed) == 1 else f"Removed {len(removed):,} sources.")


@command(GROUP, "relkit rules kern.log --rules site.toml")
def rules(
    store: Store,
    out: Output,
    file: Annotated[Path | None, Argument(help="Show what the signatures find in this file.")] = None,
    rules: Rules = None,
) -> None:
    """List the fault signatures, or try them on a file."""
    from relkit.analysis.result import Result
    from relkit.readers import trial

    site_files = site_rules(rules)
    frame = trial.try_rules(file, site_files) if file else trial.list_rules(site_files)
    show(
        Result(frame),
        out,
        store.open() if out.redact and store.path.exists() else None,
        "rules FILE" if file else "rules",
    )
    if failures := trial.check_samples(site_files):
        raise InputError(
            "\n  ".join(["Some rules fail their own samples:", *failures]) + "\n",
            "Mend their keywords or patterns.",
        )


@command(GROUP, 'relkit sql "SELECT code, count(*) FROM events GROUP BY 1"')
def sql(
    query: Annotated[str, Argument(help="One SELECT. Times are UTC.")], store: Store, out: Output
) -> None:
    """Run a read-only query.

    The views are attempts, events, checkpoints, progress, incidents, interruptions, outages, inventory,
    sources and rejected_lines.
    """
    from relkit.analysis.result import Result

    database = store.open()
    show(Result(database.sql(query)), out, database, "sql QUERY")
