"""One run of the benchmarks: its folder, its scale, and the commands that several rows time."""

import os
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from benchmarks.checks import check
from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, least, measure, tool
from benchmarks.syslogs import YEAR

# No further round begins once a row has taken this much CPU.
_ENOUGH_SECONDS = 100

Run = Callable[[], Cost]


class Bench:
    def __init__(self, folder: Path, scale: float, repeat: int) -> None:
        self.folder, self.inputs = folder, Inputs(folder / "inputs")
        self.outputs = folder / f"outputs-{os.getpid()}"
        self._scale, self._repeat = scale, repeat
        self._checked: set[Path] = set()

    def scaled(self, count: int) -> int:
        return max(round(count * self._scale), 1)

    def in_turn(self, *runs: Run, most: int | None = None) -> list[Cost]:
        """Each runs as often as the others, and in turn, so that a slow spell meets all of them alike."""
        rounds, repeat = [[run() for run in runs]], min(most or self._repeat, self._repeat)
        while len(rounds) < repeat and sum(cost.cpu_seconds for cost in chain(*rounds)) < _ENOUGH_SECONDS:
            rounds.append([run() for run in runs])
        return [least(costs) for costs in zip(*rounds, strict=True)]

    def once(self, *command: str | Path) -> Cost:
        return measure(command, self.folder)

    def command(self, *command: str | Path, makes: Path | None = None) -> Run:
        def afresh() -> Cost:
            if makes:
                makes.unlink(missing_ok=True)
            return self.once(*command)

        return afresh

    def python(self, code: str, *arguments: str | Path, makes: Path | None = None) -> Run:
        return self.command(sys.executable, "-c", code, *arguments, makes=makes)

    @property
    def relkit(self) -> str:
        return tool("relkit", "Install it with: pip install .")

    def database(self, source: Path) -> Path:
        return self.outputs / f"{source.name}.duckdb"

    def ingest_command(self, source: Path) -> tuple[str | Path, ...]:
        return self.relkit, "ingest", source / "logs", "--year", str(YEAR), "--db", self.database(source)

    def ingest(self, source: Path, *options: str) -> Run:
        """Reads an input into a new database, whose rows are checked the first time."""

        def checked() -> Cost:
            cost = self.command(*self.ingest_command(source), *options, makes=self.database(source))()
            if source not in self._checked:
                check(self.database(source), source)
                self._checked.add(source)
            return cost

        return checked

    def ask(self, source: Path, *arguments: str | Path) -> Run:
        """A command on an input's database, which is made first if need be."""

        def asked() -> Cost:
            if source not in self._checked:
                self.ingest(source)()
            return self.once(self.relkit, *arguments, "--db", self.database(source))

        return asked
