"""A connection and a scope, with the intermediate tables that several analyses share."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from relkit.analysis.scope import Scope
from relkit.correlate.runs import link_runs
from relkit.model.errors import InputError
from relkit.store import frames
from relkit.store.connection import Connection

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
HOUR, DAY = 3600, 86400
_SQL = Path(__file__).with_name("sql")
_EPOCH = datetime(1970, 1, 1)

NO_JOBS = (
    "No jobs have been ingested. Export them with `relkit collect`, or `sacct -a -D -X -P`, and ingest that."
)
NO_OUTPUT = (
    "No training logs or checkpoint records have been ingested. Ingest the jobs' output files (slurm-*.out)."
)
NO_FAULTS = (
    "No jobs and no node logs have been ingested. Ingest sacct output, or kern.log or dmesg from the nodes."
)


def epoch(moment: datetime) -> float:
    return (moment - _EPOCH).total_seconds()


def moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def counted(count: float | Decimal, noun: str, plural: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def figure(value: float | Decimal | None) -> str:
    """Three significant digits, for the sentences in notes."""
    return "unknown" if value is None else f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"


class Study:
    """`sql/scope.sql` defines the scope's views. The other files there make temporary tables."""

    def __init__(self, connection: Connection, scope: Scope) -> None:
        self.connection, self.scope = connection, scope
        self._made: set[str] = set()
        self._memo: dict[object, Any] = {}
        self._check_name("cluster", scope.cluster)
        self._check_name("partition", scope.partition)
        self.set(
            since=scope.since,
            until=scope.until,
            cluster=scope.cluster,
            partition=scope.partition,
            domains=list(scope.domains),
            interval=round(scope.interval),
            restart=round(scope.restart),
            each_record=scope.each_record,
        )
        self.need("scope")

    def within(self, **changes: Any) -> "Study":
        """A study of the same data under a changed scope, with temporary tables of its own."""
        scope = replace(self.scope, **changes)
        if scope == self.scope:
            return self
        if scope not in self._memo:
            self._memo[scope] = Study(self.connection.cursor(), scope)
        study: Study = self._memo[scope]
        return study

    def set(self, **values: object) -> None:
        """Give SQL a value, which it reads with getvariable()."""
        for name, value in values.items():
            self.connection.execute(f'SET VARIABLE "{name}" = ?', [value])

    def need(self, *names: str) -> None:
        """Run the files under sql/ that have not yet been run, and first those on their `-- needs:` line."""
        for name in names:
            if name not in self._made:
                self.run(name)

    def run(self, name: str, /, **constants: object) -> None:
        text = frames.script(_SQL / f"{name}.sql", **constants)
        self.need(*" ".join(re.findall(r"(?m)^-- needs: (.*)", text)).split())
        for table, wanted in re.findall(r"(?m)^-- runs: (\w+) where (.*)", text):
            link_runs(self.connection, table, wanted)
        self.connection.execute(text)
        self._made.add(name)

    def frame(self, sql: str, **parameters: Any) -> "pl.DataFrame":
        return frames.query(self.connection, sql, parameters)

    def rows(self, sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters or None).fetchall()

    def dicts(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        result = self.connection.execute(sql, parameters or None)
        names = [column[0] for column in result.description or ()]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, **parameters)]

    def row(self, sql: str, **parameters: Any) -> tuple[Any, ...]:
        return self.rows(sql, **parameters)[0]

    def value(self, sql: str, **parameters: Any) -> Any:
        return self.row(sql, **parameters)[0]

    @cached_property
    def has_jobs(self) -> bool:
        return bool(self.value("SELECT EXISTS (FROM fact_attempts)"))

    @cached_property
    def gpus_per_node(self) -> tuple[float, bool]:
        """The size of a node, and whether that is known and not assumed."""
        size = self.scope.gpus_per_node or self.value(
            "SELECT coalesce(mode(gpus // nodes ORDER BY gpus // nodes DESC) FILTER (nodes > 1 AND "
            "gpus >= 4 * nodes), "
            "max(gpus // nodes)) FROM scoped_attempts WHERE gpus > 0 AND nodes > 0"
        )
        return (size, True) if size else (8, False)

    def cost(self, gpu_hours: str) -> "pl.Expr":
        """Money for a column of GPU-hours; null without a price."""
        import polars as pl

        return (pl.col(gpu_hours) * pl.lit(self.scope.price, pl.Float64)).alias("cost")

    def _check_name(self, column: str, name: str | None) -> None:
        if name is None:
            return
        sources = " UNION SELECT cluster FROM fact_incidents UNION SELECT cluster FROM fact_sources"
        sql = f'SELECT DISTINCT "{column}" FROM fact_attempts{sources if column == "cluster" else ""}'
        known = sorted(row[0] for row in self.connection.execute(sql).fetchall() if row[0])
        if name not in known:
            close = get_close_matches(name, known, cutoff=0.4) or known[:10]
            raise InputError(
                f"No {column} is called {name!r}.",
                f"Did you mean {', '.join(close)}?" if close else f"The data names no {column}.",
            )


def once(compute: Callable[[Study], T]) -> Callable[[Study], T]:
    """Remember a result for the life of the study, since a report asks for some of them many times."""

    @wraps(compute)
    def remembered(study: Study) -> T:
        if compute not in study._memo:
            study._memo[compute] = compute(study)
        result: T = study._memo[compute]
        return result

    return remembered
