"""What every part of the report on a period shares: its commands, its names and its length."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time

import polars as pl

from relkit.analysis.result import Result
from relkit.analysis.scope import Scope
from relkit.analysis.stats.intervals import Estimate
from relkit.report import layouts, wording
from relkit.report.document import Block, Chart, Note, Paragraph, Section, Table

_TAKE_ASSUMPTIONS = ("report", "taxonomy", "cascades", "ettr")
_HEAD, _BRIEF_HEAD = 10, 5


@dataclass(frozen=True)
class Style:
    """`brief` is for a terminal: shorter tables, no pictures, and method left to each command.
    `private` turns a name of some kind into what may be shown. `said` are notes that stand elsewhere."""

    scope: Scope
    database: str | None = None
    brief: bool = False
    private: Callable[[str, str], str] = lambda _, name: name
    said: Sequence[str] = ()

    def command(self, name: str, *arguments: str) -> str:
        """A command with the flags that give it this report's scope."""
        scope, usual = self.scope, Scope()
        flags = {
            "since": scope.since and stamp(scope.since),
            "until": scope.until and stamp(scope.until),
            "cluster": scope.cluster and self.private("cluster", scope.cluster),
            "partition": scope.partition,
            "domain": ",".join(scope.domains) if scope.domains != usual.domains else None,
            "fleet-size": scope.fleet_size,
            "gpus-per-node": scope.gpus_per_node,
            "price": None if scope.price is None else f"{scope.price:.12g}",
        }
        for assumed in ("interval", "restart") if name in _TAKE_ASSUMPTIONS else ():
            if (seconds := getattr(scope, assumed)) != getattr(usual, assumed):
                flags[assumed] = f"{seconds:.12g}s" if seconds % 60 else f"{seconds / 60:.12g}m"
        flags["db"] = self.database
        words = [word for flag, value in flags.items() if value for word in (f"--{flag}", str(value))]
        return shlex.join(["relkit", name, *arguments, *words])

    def nodes(self, names: Iterable[str], limit: int = 4) -> str:
        return wording.series((self.private("host", name) for name in names), limit=limit)

    def table(
        self, layout: str, frame: pl.DataFrame, *command: str, title: str = "", head: int | None = None
    ) -> Table:
        """`command` defaults to the layout's name."""
        limit = head or (_BRIEF_HEAD if self.brief else _HEAD)
        # One more row takes no more room than saying that there is one.
        shown = layouts.table(layout, frame, limit + (frame.height == limit + 1))
        return replace(shown, title=title or shown.title, command=self.command(*command or (layout,)))

    def section(self, title: str, result: Result, *blocks: Block | None, lead: int = 1) -> Section:
        """A result's first `lead` notes, the blocks, and its other notes in small print."""
        if result.missing:
            return Section(title, empty=result.missing)
        notes = [note for note in result.notes if note not in self.said]
        shown = [block for block in blocks if block and not (self.brief and _is_picture(block))]
        small = "" if self.brief else " ".join(notes[lead:])
        return Section(title, [Paragraph(" ".join(notes[:lead])), *shown, Note(small)])


def _is_picture(block: Block) -> bool:
    return isinstance(block, Chart)


def stamp(moment: datetime) -> str:
    """As --since takes it."""
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat()


def interval(estimate: Estimate, lead: str = "95% interval") -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{lead} {wording.span(wording.number(estimate.low), wording.number(estimate.high))}"
