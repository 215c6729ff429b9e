"""Ingest: find what is new, read it, and store it with rebuilt facts in one transaction."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit import __version__
from relkit.ingestion import discovery
from relkit.ingestion.discovery import Found, Skipped
from relkit.model import rotation
from relkit.model.errors import InputError
from relkit.model.options import ReadOptions
from relkit.model.records import Source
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
    with writing(database, resources) as (connection, scratch):
        own = (database, f"{database}.wal", *options.rules, options.mapping or database, "relkit.toml")
        files, skipped = discovery.discover(paths, scratch, {os.path.realpath(path) for path in own})
        known = contributions.known_files(connection)
        changed, unchanged, usable = [], 0, 0
        for found in files:
            state = known.get(found.file)
            if state and state[1:5] == (*found[3:], digest):
                unchanged, usable = unchanged + bool(state.usable), usable + state.usable
                skipped += (
                    [Skipped(*each) for each in json.loads(state.skipped)] if state.skipped != "[]" else []
                )
            else:
                changed.append(found)
        stored = contributions.known_sources(connection) if changed else []
        outcomes = (
            _read(changed, stored, options, digest, scratch, resources, workers, scheduler, progress)
            if changed
            else []
        )
        read = [source for outcome in outcomes for source in outcome.sources]
        skipped += [
            each for outcome in outcomes for problems in outcome.skipped.values() for each in problems
        ]
        _refuse_if_due(usable + len(read), skipped, read, strict)
        replaced = 0
        if changed or not versions.is_current(connection):
            progress("Storing", 0, 0)
            connection.begin()
            versions.migrate(connection)
            replaced = _store(connection, changed, outcomes, stored, digest)
            if read or not versions.is_current(connection):
                from relkit.correlate.rebuild import rebuild

                progress("Correlating", 0, 0)
                rebuild(connection)
            connection.commit()
    return Ingestion(tuple(read), unchanged, tuple(sorted(skipped)), replaced)


def _digest(options: ReadOptions) -> str:
    """Changes with anything that could change what a file yields, so that the file is then read again."""
    digest = hashlib.blake2b(
        repr((__version__, replace(options, mapping=None, rules=()))).encode(), digest_size=8
    )
    for path in filter(None, (options.mapping, *options.rules)):
        try:
            digest.update(path.read_bytes())
        except OSError as error:
            raise InputError(
                f"{path}: {error.strerror}.", "Check the path given to --mapping or --rules."
            ) from None
    return digest.hexdigest()


def _read(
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
    from relkit.ingestion import executors, remote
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
    return (
        executors.run_in_pool(tasks(count), advance, count)
        if count > 1
        else executors.run_here(tasks(1), advance)
    )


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


def _store(
    connection: Connection,
    files: list[Found],
    outcomes: "list[Outcome]",
    stored: list[Source],
    digest: str,
) -> int:
    """Returns how many sources were replaced because their options changed."""
    by_id = {source.source_id: source for source in stored}
    resumed = {source_id: line for outcome in outcomes for source_id, line in outcome.resumed.items()}
    reread = {found.file for found in files}
    superseded = set()
    for source_id, path in (pair for outcome in outcomes for pair in outcome.contained):
        old = by_id[source_id]
        # Under another name it is the same log only if it has left the old name, as in a rotation.
        moved = old.options == digest and (old.file in reread or not os.path.exists(old.file))
        piped = old.file == discovery.STANDARD_INPUT and old.node is not None and old.options != digest
        if source_id not in resumed and not piped and (old.path == path or moved):
            superseded.add(source_id)
    contributions.remove_sources(connection, sorted(superseded))
    contributions.trim_sources(connection, resumed)
    sources = [source for outcome in outcomes for source in outcome.sources]
    contributions.add_sources(connection, sources)
    parts = defaultdict(list)
    for table, paths in (pair for outcome in outcomes for pair in outcome.parts.items()):
        parts[table] += paths
    for table, paths in parts.items():
        contributions.add_records(
            connection, table, paths, [each for outcome in outcomes for each in outcome.dropped]
        )
    usable: dict[str, int] = defaultdict(int)
    for source in sources:
        usable[source.file] += 1
    skipped = {file: problems for outcome in outcomes for file, problems in outcome.skipped.items()}
    # A file that could not be opened may be readable next time without having changed.
    settled = {
        found.file: found
        for found in files
        if not any("Cannot be read" in s.reason for s in skipped[found.file])
    }
    states = [
        FileState(file, *found[3:], digest, usable[file], json.dumps(skipped[file]))
        for file, found in settled.items()
    ]
    contributions.save_files(connection, states)
    return sum(by_id[source_id].options != digest for source_id in superseded)
