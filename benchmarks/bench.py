"""One run of the benchmarks: its folder, its scale, and the measurements that several rows share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.checks import check
from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, least, measure, tool
from benchmarks.syslogs import YEAR

# Runs longer than this vary little, and are not repeated.
_LONG_SECONDS = 8


class Bench:
    def __init__(self, folder: Path, scale: float, repeat: int) -> None:
        self.folder, self.inputs = folder, Inputs(folder / "inputs")
        self.outputs = folder / f"outputs-{os.getpid()}"
        self._scale, self._repeat = scale, repeat
        self._ingested: dict[Path, Cost] = {}

    def scaled(self, count: int) -> int:
        return max(round(count * self._scale), 1)

    def once(self, *command: str | Path) -> Cost:
        return measure(command, self.folder)

    def repeated(self, run: Callable[[], Cost]) -> Cost:
        costs = [run()]
        while len(costs) < self._repeat and costs[0].cpu_seconds < _LONG_SECONDS:
            costs.append(run())
        return least(costs)

    def run(self, *command: str | Path, makes: Path | None = None) -> Cost:
        def afresh() -> Cost:
            if makes:
                makes.unlink(missing_ok=True)
            return self.once(*command)

        return self.repeated(afresh)

    def python(self, code: str, *arguments: str | Path, makes: Path | None = None) -> Cost:
        return self.run(sys.executable, "-c", code, *arguments, makes=makes)

    @property
    def relkit(self) -> str:
        return tool("relkit", "Install it with: pip install .")

    def database(self, source: Path) -> Path:
        return self.outputs / f"{source.name}.duckdb"

    def ingest_command(self, source: Path) -> tuple[str | Path, ...]:
        return self.relkit, "ingest", source / "logs", "--year", str(YEAR), "--db", self.database(source)

    def ingest(self, source: Path, *options: str) -> Cost:
        """The cost of reading an input into a new database, whose rows are then checked."""
        if source not in self._ingested:
            cost = self.run(*self.ingest_command(source), *options, makes=self.database(source))
            check(self.database(source), source)
            self._ingested[source] = cost
        return self._ingested[source]

    def ask(self, source: Path, *arguments: str | Path) -> Cost:
        """The cost of a command on an input's database."""
        self.ingest(source)
        return self.run(self.relkit, *arguments, "--db", self.database(source))
