"""Where the next collection starts. Times are epoch seconds.

slurmctld queues its records while slurmdbd is away and hands them over later, under their true
times. So a period that was read is not yet done with. It is *settled* once it has been read
again, a while after a moment when slurmdbd was known to be up, with nothing left in the queue.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from relkit.collect.commands import CollectError
from relkit.collect.folder import replace_privately

SETTLING_SECONDS = 30 * 60
# However long the gap between runs, no more than this is read twice.
MAX_UNSETTLED_SECONDS = 2 * 86400


@dataclass
class Bookmark:
    settled_until: int | None = None
    answered_at: int | None = None  # slurmdbd was up then; the time up to it settles next
    hidden_since: int | None = None  # PrivateData has kept records out of the exports from then on
    # A run with an explicit start that did not finish: that start, and how far it came.
    unfinished_since: int | None = None
    unfinished_until: int | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            values = json.loads(path.read_bytes())
            bookmark = cls(**values)
            if not all(value is None or type(value) is int for value in values.values()):
                raise ValueError("a time is not a whole number")
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError) as error:
            raise CollectError(
                f"{path}, which says where collection stopped, is damaged.",
                "Delete it and run again with --since; what is collected twice counts once.",
            ) from error
        return bookmark

    def save(self, path: Path) -> None:
        with replace_privately(path) as file:
            file.write(json.dumps(asdict(self), indent=2).encode() + b"\n")

    def horizon(self, now: int, *, backlog: bool) -> int:
        """The latest time that a run beginning `now` can settle."""
        oldest = now - MAX_UNSETTLED_SECONDS
        if backlog:
            return oldest
        if self.answered_at is None:
            return now - SETTLING_SECONDS
        if now - self.answered_at >= SETTLING_SECONDS:
            return max(oldest, self.answered_at)
        return oldest

    def advance(self, start: int, end: int, horizon: int) -> None:
        """Note that `start` to `end` was read. A period beyond a gap moves nothing, or the gap would stay."""
        if self.settled_until is None:
            self.settled_until = start
        if start <= self.settled_until:
            self.settled_until = max(self.settled_until, min(end, horizon))

    def finish(self, now: int) -> None:
        self.unfinished_since = self.unfinished_until = None
        if self.answered_at is None or self.answered_at <= (self.settled_until or 0):
            self.answered_at = now
