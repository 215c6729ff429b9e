"""The site's time zone, and each node's error on it."""

from datetime import datetime
from zoneinfo import ZoneInfo

from relkit.simulate.dice import Dice
from relkit.simulate.history import History, Node


class Clocks:
    def __init__(self, history: History) -> None:
        scenario = history.scenario
        self._zone = ZoneInfo(scenario.timezone)
        dice, skew = Dice(scenario.seed, "clocks"), scenario.clock_skew_seconds
        self.offsets = {node: dice.between(-skew, skew) for node in history.nodes}

    def local(self, time: int, node: Node | None = None) -> datetime:
        """The time as a node sees it, or with none as the controller does, whose clock is right."""
        return datetime.fromtimestamp(time + (self.offsets[node] if node else 0), self._zone)

    def stamp(self, time: int, node: Node | None = None, separator: str = "T") -> str:
        return self.local(time, node).isoformat(separator)[:19]
