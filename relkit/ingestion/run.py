"""Ingest: find what is new, read it, and store it with rebuilt facts in one transaction."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.ingestion import discovery
from relkit.ingestion.discovery import Found, Skipped
from relkit.model import rotation
from relkit.model.errors import InputError
from relkit.model.options import ReadOptions
from relkit.model.records import Source
from relkit.model.version import VERSION
from relkit.store import contributions, versions
from relkit.store.connection import Connection, Resources, writing
from relkit.store.contributions import FileState

if TYPE_CHECKING:
    from relkit.ingestion.tasks import Outcome

# Called with the stage's name, the bytes just read, and the bytes to read in all.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Ingestion:
    """What one ingest did."""

    read: tuple[Source, ...]
    unchanged: int
    skipped: tuple[Skipped, ...]
    read_differently: int = 0  # files stored before with other options, whose rows were replaced


def ingest(
    paths: Sequence[str | Path],
    database: Path,
    options: ReadOptions,
    resources: Resources,
    *,
    strict: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = lambda *_: None,
) -> Ingestion:
    discovery.check_exist(paths)
    options = replace(
        options,
        mapping=options.mapping and options.mapping.absolute(),
        rules=tuple(p.absolute() for p in options.rules),
    )
    digest = _digest(options)
    with writing(database, resources, create=True) as (connection, scratch):
        outdated = not versions.is_current(connection)
        connection.begin()
        versions.migrate(connection)
        wal = Path(f"{os.path.realpath(database)}.wal")
        own = [database, wal, Path("relkit.toml"), *_option_files(options)]
        files, skipped = discovery.discover(paths, scratch, own)
        changed, unchanged = _sort_out(files, contributions.known_files(connection), digest)
        stored: list[Source] = []
        outcomes: list[Outcome] = []
        if changed:
            if stored := contributions.known_sources(connection):
                contributions.verify(connection)
            outcomes = _read(
                connection, changed, stored, options, digest, scratch, resources, workers, scheduler, progress
            )
        read = [source for outcome in outcomes for source in outcome.sources]
        skipped += _skipped_parts(unchanged, outcomes)
        still_usable = sum(state.usable > 0 for state in unchanged)
        _refuse_if_due(still_usable + len(read), skipped, read, strict)
        replaced = 0
        if changed or outdated:
            from relkit.correlate.rebuild import rebuild
            from relkit.ingestion.storing import store

            progress("Storing", 0, 0)
            replaced = store(connection, changed, outcomes, stored, digest)
            if read or outdated:
                progress("Correlating", 0, 0)
                rebuild(connection)
            connection.commit()
    return Ingestion(tuple(read), still_usable, tuple(sorted(skipped)), replaced)


def _option_files(options: ReadOptions) -> list[Path]:
    return [path for path in (options.mapping, *options.rules) if path]


def _sort_out(
    files: list[Found], known: dict[str, FileState], digest: str
) -> tuple[list[Found], list[FileState]]:
    """The files to read, and what is known of those that need no reading."""
    changed, unchanged = [], []
    for found in files:
        state = known.get(found.file)
        if state and state[1:5] == (*found.signature, digest):
            unchanged.append(state)
        else:
            changed.append(found)
    return changed, unchanged


def _skipped_parts(unchanged: list[FileState], outcomes: "list[Outcome]") -> list[Skipped]:
    before = [
        Skipped(*each) for state in unchanged if state.skipped != "[]" for each in json.loads(state.skipped)
    ]
    return before + [
        each for outcome in outcomes for problems in outcome.skipped.values() for each in problems
    ]


def _digest(options: ReadOptions) -> str:
    """Changes with anything that could change what a file yields, so that the file is then read again."""
    digest = hashlib.blake2b(
        repr((VERSION, replace(options, mapping=None, rules=()))).encode(), digest_size=8
    )
    for path in _option_files(options):
        try:
            digest.update(path.read_bytes())
        except OSError as error:
            raise InputError(
                f"{path}: {error.strerror}.", "Check the path given to --mapping or --rules."
            ) from None
    return digest.hexdigest()


def _read(
    connection: Connection,
    files: list[Found],
    stored: list[Source],
    options: ReadOptions,
    digest: str,
    scratch: Path,
    resources: Resources,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> "list[Outcome]":
    # Imported here so that an ingest with nothing to do never loads the readers.
    from relkit.ingestion import executors, remote, storing
    from relkit.ingestion.tasks import IDS_PER_TASK, Task
    from relkit.readers.mapping import load_mapping
    from relkit.readers.signatures import load_rules

    load_rules(options.rules)  # a mistake in either is the command's, not each file's
    if options.mapping:
        load_mapping(options.mapping)
    total = sum(found.size for found in files)
    first_task = max((source.source_id for source in stored), default=0) // IDS_PER_TASK + 1
    by_file = defaultdict(list)
    for source in stored:
        by_file[rotation.family(source.file)].append(source)

    def tasks(count: int) -> list[Task]:
        made = []
        for number, group in enumerate(executors.share_out(files, count), first_task):
            priors = defaultdict(list)
            for family in {rotation.family(found.file) for found in group} if stored else ():
                for source in by_file[family]:
                    priors[rotation.family(source.path)].append(source)
            made.append(Task(group, dict(priors), options, digest, number * IDS_PER_TASK, scratch))
        return made

    def advance(count: int) -> None:
        progress("Reading", count, total)

    if scheduler:
        with remote.dask_workers(scheduler) as (count, run):
            return run(tasks(count), advance)
    count = min(workers or executors.default_workers(files, resources.memory_bytes), len(files))
    if count > 1:
        return executors.run_in_pool(tasks(count), advance, count)
    return [storing.read_here(connection, resources, task, advance) for task in tasks(1)]


def _refuse_if_due(usable: int, skipped: list[Skipped], read: list[Source], strict: bool) -> None:
    problems = [each for each in skipped if each.reason != "empty" or not usable]
    if strict:
        damaged = (source for source in read if source.rejected)
        problems += [
            Skipped(each.path, f"{each.rejected:,} of its lines cannot be read", True) for each in damaged
        ]
    if usable and not (strict and problems):
        return
    problems.sort(key=lambda each: (not each.refused, each.path))
    listed = "".join(f"\n  {each.path}: {each.reason}" for each in problems[:10])
    listed += f"\n  and {len(problems) - 10:,} more" if len(problems) > 10 else ""
    if usable:
        raise InputError(
            f"Nothing was stored, because of --strict:{listed}\n", "Mend these, or leave out --strict."
        )
    remedy = "" if problems and problems[0].refused else _WHAT_IS_READ
    raise InputError(f"Nothing usable was found{':' if listed else '.'}{listed}\n", remedy)


_WHAT_IS_READ = (
    "relkit reads scheduler accounting, node logs, job output and checkpoint records. "
    "For a table with other columns, use --mapping FILE."
)
