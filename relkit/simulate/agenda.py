"""The simulated clock and what is due on it."""

import heapq
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import ParamSpec

P = ParamSpec("P")


class Agenda:
    def __init__(self, now: int) -> None:
        self.now = now
        self._due: list[tuple[int, int, Callable[[], None]]] = []
        self._order = count()

    def at(self, time: int, action: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        call: Callable[[], None] = partial(action, *args, **kwargs)
        heapq.heappush(self._due, (time, next(self._order), call))

    def run(self, until: int, after_each_second: Callable[[], None]) -> None:
        due = self._due
        while due and due[0][0] < until:
            self.now = due[0][0]
            while due and due[0][0] == self.now:
                heapq.heappop(due)[2]()
            after_each_second()
        self.now = until
