"""One collection: choose the period, cut it into slices, export each and move the bookmark."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from relkit.collect import queries, site
from relkit.collect.bookmark import Bookmark
from relkit.collect.commands import CollectError, Commands, RefusedError, locate, quote
from relkit.collect.folder import Series, claim, scratch_file
from relkit.model.errors import UsageError

FIRST_RUN_SECONDS = 30 * 86400
MIN_SLICE_SECONDS = 10
# A requeued job that is cancelled during its delay (two minutes by default) has Eligible after
# End, and sacct shows it only to a window that holds both. So neighbouring slices overlap.
_SEAM_SECONDS = 5 * 60
# A busy controller always has a few messages on their way.
_NOTABLE_BACKLOG = 100


@dataclass(frozen=True)
class Slice:
    """A slice that has just been exported: the `number`th, from 1, of `count`."""

    number: int
    count: int
    since: datetime
    until: datetime
    files: tuple[Path, ...]


@dataclass(frozen=True)
class Collection:
    """The period that was read, and the new files; there are none if Slurm had nothing new."""

    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    since: datetime
    until: datetime


def collect(
    folder: Path,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    slice_seconds: float = 86400,
    timeout_seconds: float = 600,
    pause_seconds: float = 1,
    cluster: str | None = None,
    on_slice: Callable[[Slice], None] | None = None,
) -> Collection:
    """Export jobs and node events into `folder`, by default from where the last run stopped until now.

    Times without a zone are UTC. `timeout_seconds` is for each command, and `pause_seconds` is the
    rest that slurmdbd gets between slices. After a CollectError the finished slices stay.
    """
    _check_options(slice_seconds, timeout_seconds, cluster)
    locate("sacct")
    locate("sacctmgr")
    commands = Commands(timeout_seconds)
    try:
        with claim(folder, commands.remarks):
            run = _Run(folder, commands, cluster, _epoch(since), _epoch(until))
            windows = _windows(run.start, run.end, int(slice_seconds))
            files: list[Path] = []
            for number, (start, end) in enumerate(windows, 1):
                if number > 1:
                    time.sleep(pause_seconds)
                written = run.export(start, end)
                files += written
                if on_slice:
                    on_slice(Slice(number, len(windows), _moment(start), _moment(end), written))
            run.finish()
    except OSError as error:
        raise CollectError(
            f"Cannot keep exports in {folder}: {error.strerror or error}.",
            "Check its permissions and free space, or choose another folder with --exports.",
        ) from error
    warnings = tuple(dict.fromkeys([*run.warnings(), *commands.remarks]))
    return Collection(tuple(files), warnings, _moment(run.start), _moment(run.end))


class _Run:
    def __init__(
        self, folder: Path, commands: Commands, cluster: str | None, since: int | None, until: int | None
    ) -> None:
        self._folder, self._commands, self._cluster, self._since = folder, commands, cluster, since
        suffix = f"-{cluster}" if cluster else ""
        self._series = {kind: Series(folder, kind + suffix) for kind in ("sacct", "events")}
        self._bookmark_path = folder / f".collect{suffix}.json"
        self._bookmark = Bookmark.load(self._bookmark_path)
        self._now = int(time.time())
        self._fields = queries.job_fields(commands)
        if cluster:
            site.check_cluster(commands, cluster)
        self._hidden = site.hidden_from_caller(commands)
        self._events_refused = "events" in self._hidden
        self._backlog = site.controller_backlog(commands, cluster)
        self._horizon = self._bookmark.horizon(self._now, backlog=self._backlog > 0)
        self.end = self._now if until is None else min(until, self._now)
        self.start = self._choose_start()

    def _choose_start(self) -> int:
        bookmark = self._bookmark
        if self._since is not None:
            if self._since >= self.end:
                raise UsageError(
                    f"--since ({_say(self._since)}) is not before the end of the period ({_say(self.end)}).",
                    "Give an earlier --since.",
                )
            reached = bookmark.unfinished_until if bookmark.unfinished_since == self._since else None
            if reached is None or reached >= self.end:
                return self._since
            return max(self._since, reached - _SEAM_SECONDS)
        if bookmark.hidden_since is not None and not self._hidden:
            # The caller has been given access since: fetch what the earlier runs could not see.
            bookmark.settled_until, bookmark.hidden_since = bookmark.hidden_since, None
        if bookmark.settled_until is None:
            return self.end - FIRST_RUN_SECONDS
        if bookmark.settled_until - _SEAM_SECONDS >= self.end:
            raise UsageError(
                f"{self._folder} is already collected up to {_say(bookmark.settled_until)}, "
                f"which is after {_say(self.end)}.",
                "Give --since to read an earlier period again.",
            )
        return bookmark.settled_until - _SEAM_SECONDS

    def export(self, start: int, end: int) -> tuple[Path, ...]:
        files = [self._keep(queries.jobs(start, end, self._cluster, self._fields), start, end)]
        if not self._events_refused:
            try:
                files.append(self._keep(queries.node_events(start, end, self._cluster), start, end))
            except RefusedError:
                self._events_refused = True
        bookmark = self._bookmark
        bookmark.advance(start, end, self._horizon)
        if self._hidden and (bookmark.hidden_since is None or start < bookmark.hidden_since):
            bookmark.hidden_since = start
        if self._since is not None:
            bookmark.unfinished_since, bookmark.unfinished_until = self._since, end
        bookmark.save(self._bookmark_path)
        return tuple(file for file in files if file)

    def _keep(self, query: queries.Query, start: int, end: int) -> Path | None:
        with scratch_file(self._folder) as answer:
            self._commands.run(query.arguments, answer)
            answer.seek(0)
            first_line = answer.readline(4096)
            if not first_line.startswith(query.header):
                name = query.arguments[0]
                printed = quote(first_line.decode(errors="replace")) or "nothing"
                raise CollectError(
                    f"{name} did not print the table that was asked for. It printed: {printed}",
                    f"Check that the {name} on PATH is Slurm's own, not a wrapper that changes its output.",
                )
            return self._series[query.kind].add(answer, start, end)

    def finish(self) -> None:
        self._bookmark.finish(self._now)
        self._bookmark.save(self._bookmark_path)

    def warnings(self) -> list[str]:
        user = site.caller()
        grant = f"An administrator can lift this with `sacctmgr modify user {user} set AdminLevel=Operator`."
        warnings = []
        if "jobs" in self._hidden:
            warnings.append(
                f"PrivateData=jobs hides other users' jobs from {user}: the exports hold only the jobs of "
                f"{user} and of accounts that {user} coordinates, so figures will not describe the cluster. "
                + grant
            )
        if self._events_refused:
            warnings.append(
                f"PrivateData=events hides node events from {user}, so drains, outages and their reasons "
                f"were not collected. {grant}"
            )
        if self._backlog >= _NOTABLE_BACKLOG:
            warnings.append(
                f"slurmctld has {self._backlog:,} records that slurmdbd has not received, so the latest "
                "jobs are missing. A later run will collect them."
            )
        return warnings


def _check_options(slice_seconds: float, timeout_seconds: float, cluster: str | None) -> None:
    if slice_seconds < MIN_SLICE_SECONDS:
        raise UsageError(
            f"--slice must be at least {MIN_SLICE_SECONDS}s.", "Try 1d, or 6h on a busy cluster."
        )
    if timeout_seconds <= 0:
        raise UsageError("--timeout must be more than zero.", "Try 10m.")
    # The name goes into arguments and file names; to sacct, `all` means every cluster.
    if cluster is not None and (cluster == "all" or not re.fullmatch(r"\w[\w.-]*", cluster, re.ASCII)):
        raise UsageError(
            f"{cluster!r} is not the name of one cluster.",
            "Run once for each name that `sacctmgr show cluster` lists.",
        )


def _windows(start: int, end: int, width: int) -> list[tuple[int, int]]:
    """Overlapping windows, none wider than `width`, which may be all that MaxQueryTimeRange allows."""
    seam = min(_SEAM_SECONDS, width // 2)
    starts = range(start, max(end - seam, start + 1), width - seam)
    return [(begin, min(begin + width, end)) for begin in starts]


def _epoch(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    # To Slurm, time 0 means "not given", and earlier times wrap around.
    return max(86400, int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))


def _moment(epoch: int) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)


def _say(epoch: int) -> str:
    return f"{_moment(epoch):%Y-%m-%dT%H:%M:%SZ}"
