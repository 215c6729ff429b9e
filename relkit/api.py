"""The public Python interface. Every command is one call here; docs/python.md describes it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from relkit.analysis.scope import Scope
from relkit.ingestion import run, upkeep
from relkit.ingestion.run import Ingestion, Progress
from relkit.model import hosts
from relkit.model.clock import naive_utc, parse_moment
from relkit.model.durations import parse_duration, parse_size
from relkit.model.errors import UsageError
from relkit.model.options import ReadOptions
from relkit.model.taxonomy import FAULT_DOMAINS, parse_domains
from relkit.store.connection import DEFAULT_PATH, Connection, Resources

if TYPE_CHECKING:
    import polars as pl

    from relkit.analysis.result import Result
    from relkit.analysis.study import Study
    from relkit.report.document import Document
    from relkit.report.redaction import Redactor

StrPath = str | PathLike[str]
Duration = str | float  # "10m", or seconds
Moment = str | datetime  # UTC unless it has an offset

_PLAN_DURATIONS = (
    "gpu_mttf",
    "mttf",
    "save",
    "write",
    "restart",
    "detection",
    "queue",
    "interval",
    "repair",
    "horizon",
)


def _seconds(duration: Duration) -> float:
    return parse_duration(duration) if isinstance(duration, str) else float(duration)


def _moment(moment: Moment | None, flag: str) -> datetime | None:
    return parse_moment(moment, flag) if isinstance(moment, str) else moment and naive_utc(moment)


def _resources(memory_limit: str | None, lock_wait: Duration | None) -> Resources:
    resources = Resources(memory_bytes=parse_size(memory_limit)) if memory_limit else Resources()
    return resources if lock_wait is None else replace(resources, lock_wait_seconds=_seconds(lock_wait))


def _analysis(module: str, name: str) -> Callable[..., "Result"]:
    """Loaded when first used, so that a command pays only for the libraries it needs."""
    function: Callable[..., Result] = getattr(import_module(f"relkit.analysis.{module}"), name)
    return function


def ingest(
    *paths: StrPath,
    db: StrPath = DEFAULT_PATH,
    timezone: str | None = None,
    year: int | None = None,
    node: str | None = None,
    cluster: str | None = None,
    gpus_per_node: int | None = None,
    columns: Sequence[str] = (),
    date_order: str | None = None,
    mapping: StrPath | None = None,
    rules: Sequence[StrPath] = (),
    strict: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    memory_limit: str | None = None,
    lock_wait: Duration | None = None,
    progress: Progress | None = None,
) -> Ingestion:
    """Read files, folders and archives into a database, which is made if need be."""
    options = ReadOptions(
        timezone=timezone,
        year=year,
        node=node,
        cluster=cluster,
        gpus_per_node=gpus_per_node,
        columns=tuple(columns),
        date_order=date_order,
        mapping=Path(mapping) if mapping else None,
        rules=tuple(map(Path, rules)),
    )
    return run.ingest(
        [str(path) for path in paths],
        Path(db),
        options,
        _resources(memory_limit, lock_wait),
        strict=strict,
        workers=workers,
        scheduler=scheduler,
        progress=progress or (lambda *_: None),
    )


def forget(
    *paths: StrPath,
    db: StrPath = DEFAULT_PATH,
    memory_limit: str | None = None,
    lock_wait: Duration | None = None,
) -> list[str]:
    """Remove all that some files or folders contributed. Returns the paths of the sources removed."""
    return upkeep.forget([str(path) for path in paths], Path(db), _resources(memory_limit, lock_wait))


def plan(gpus: Sequence[int] = (), **inputs: Duration | None) -> "Result":
    """A plan from figures alone. Keywords are the flags of `relkit plan`: `rate=6.5, save="5m"`."""
    from relkit.analysis.plan import PlanInputs

    return _analysis("plan", "plan")(PlanInputs(**_plan_inputs(inputs)), gpus)


def _plan_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in inputs.items() if value is not None}
    return {name: _seconds(value) if name in _PLAN_DURATIONS else value for name, value in given.items()}


class Database:
    """The analyses of one database, within a scope. It holds no lock between calls, except inside `with`."""

    def __init__(
        self,
        path: StrPath = DEFAULT_PATH,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        cluster: str | None = None,
        partition: str | None = None,
        fleet_size: int | None = None,
        gpus_per_node: int | None = None,
        domain: str | Sequence[str] | None = None,
        price: float | None = None,
        each_record: bool = False,
        interval: Duration = "1h",
        restart: Duration = "5m",
        memory_limit: str | None = None,
        lock_wait: Duration | None = None,
    ) -> None:
        self.path = Path(path)
        self._resources = _resources(memory_limit, lock_wait)
        self._domain_given = domain is not None
        self._scope = Scope(
            since=_moment(since, "--since"),
            until=_moment(until, "--until"),
            cluster=cluster,
            partition=partition,
            fleet_size=fleet_size,
            gpus_per_node=gpus_per_node,
            domains=FAULT_DOMAINS if domain is None else parse_domains(domain),
            price=price,
            each_record=each_record,
            interval=_seconds(interval),
            restart=_seconds(restart),
        )
        self._held: tuple[Any, Study] | None = None

    def __enter__(self) -> Self:
        """Keep the database open, so that several calls see the same data and share their work."""
        context = self._study()
        self._held = context, context.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        if self._held:
            (context, _), self._held = self._held, None
            context.__exit__(*error)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if self._held:
            yield self._held[1].connection
        else:
            with upkeep.opened(self.path, self._resources) as connection:
                yield connection

    @contextmanager
    def _study(self) -> Iterator["Study"]:
        from relkit.analysis.study import Study

        with self._connection() as connection:
            yield self._held[1] if self._held else Study(connection, self._scope)

    def _run(self, module: str, name: str, *arguments: Any) -> "Result":
        with self._study() as study:
            return _analysis(module, name)(study, *arguments)

    def sql(self, query: str) -> "pl.DataFrame":
        """One read-only query over the views."""
        from relkit.analysis import stored

        with self._connection() as connection:
            return stored.sql(connection, query)

    def sources(self, *, rejected: bool = False) -> "Result":
        """The files that were read, or the lines of them that could not be."""
        with self._connection() as connection:
            return _analysis("stored", "sources")(connection, rejected)

    def doctor(self) -> "Result":
        """Gaps in the data, their effect, and the commands that fill them."""
        return self._run("doctor", "doctor")

    def explain(self, job: str | int | None, *, attempt: int | None = None) -> "Result":
        """One row for each attempt of a job: its cause, evidence, last checkpoint and losses.

        The id of an array means all its tasks, and None every job, as for a database of one output file.
        """
        return self._run("attempts_table", "explain", None if job is None else str(job), attempt)

    def _explanation(self, job: str | None, attempt: int | None, here: str) -> "Document":
        from relkit.analysis.explain import explanation
        from relkit.report.pages.explanation import screen

        with self._study() as study:
            return screen(explanation(study, job, attempt), here)

    def _postmortem(
        self, job: str | int | None = None, node: str | None = None, cascade: str | None = None
    ) -> "Document":
        """The postmortem of a job or a cascade, or the page for a node."""
        with self._study() as study:
            if node is not None:
                from relkit.analysis.node_history import node_history
                from relkit.report.pages.node import node_page

                return node_page(node_history(study, node))
            from relkit.analysis import postmortem
            from relkit.report.pages.postmortem import postmortem_page

            if cascade is not None:
                return postmortem_page(postmortem.of_cascade(study, cascade))
            return postmortem_page(postmortem.of_job(study, str(job)))

    def interruptions(self) -> "Result":
        """Every attempt that ended early; only those in `domain`, if one was given."""
        return self._run("taxonomy", "interruptions", self._domain_given)

    def taxonomy(self, *, against: str | None = None) -> "Result":
        """Causes by count and cost; with `against="llama3"`, beside the published ones."""
        return self._run("taxonomy", "taxonomy", against, self._domain_given)

    def mttf(self, *, gpus: Sequence[int] = ()) -> "Result":
        """Mean time to failure by job size, projected to `gpus`."""
        return self._run("mttf", "mttf", gpus)

    def rate(self, *, by: str = "week") -> "Result":
        """Failures per 1,000 node-days by week, month, quarter or all."""
        return self._run("rate", "rate", by)

    def compare(self, *, split: Moment | None = None, nodes: str | None = None) -> "Result":
        """The rate after a date against before it, or of a host list against the rest."""
        return self._run("rate", "compare", _moment(split, "--split"), hosts.expand(nodes or ""))

    def ettr(
        self, *, min_gpus: int | None = None, min_hours: float | None = None, window: Duration = "1d"
    ) -> "Result":
        """Each run's wall time in parts, and its effective training time ratio."""
        return self._run("ettr", "ettr", min_gpus, min_hours, _seconds(window))

    def cascades(self) -> "Result":
        """Preemption cascades, shared causes and crash loops."""
        return self._run("cascades", "cascades")

    def lemons(self, *, window: Duration = "28d") -> "Result":
        """Every node, worst first."""
        return self._run("lemons", "lemons", _seconds(window))

    def backtest(
        self, *, top: Sequence[int] = (), window: Duration = "28d", horizon: Duration = "28d"
    ) -> "Result":
        """What pulling the top nodes would have saved, out of sample."""
        return self._run("backtest", "backtest", top, _seconds(window), _seconds(horizon))

    def jobs(self) -> "Result":
        """The workload by size and by final state."""
        return self._run("jobs", "jobs")

    def checkpoints(self) -> "Result":
        """How each run saved, and what the best interval would have gained."""
        return self._run("checkpoints", "checkpoints")

    def recovery(self) -> "Result":
        """Time to detect, restart and regain the lost step."""
        return self._run("recovery", "recovery")

    def hazard(self) -> "Result":
        """The failure rate by time since repair, by age of the attempt and by age of the hardware."""
        return self._run("hazard", "hazard")

    def downtime(self) -> "Result":
        """Outages by node, with maintenance apart."""
        return self._run("downtime", "downtime")

    def anomalies(self) -> "Result":
        """Slow stretches, hangs, loss spikes and NaNs."""
        return self._run("anomalies", "anomalies")

    def plan(self, gpus: Sequence[int] = (), **inputs: Duration | None) -> "Result":
        """Like `relkit.plan`, with each input that is not given measured from the data."""
        return self._run("measured_plan", "measured_plan", gpus, _plan_inputs(inputs))

    def report(
        self,
        path: StrPath,
        *,
        job: str | None = None,
        node: str | None = None,
        cascade: str | None = None,
        paper: str = "a4",
        redact: bool = False,
    ) -> None:
        """Write the report on the period, or on one job, node or cascade. The suffix picks the form."""
        from relkit.report import forms, output

        brief = forms.form_of(path) == "text"
        output.check_output(path, self._protected_paths())
        document = self._document(job=job, node=node, cascade=cascade, redact=redact, brief=brief)
        self._write(document, path, paper)

    def _protected_paths(self) -> list[str]:
        """What output must not overwrite: the database and every file that was ingested into it."""
        from relkit.analysis import names

        with self._connection() as connection:
            return [str(self.path), f"{self.path}.wal", *names.ingested_files(connection)]

    def _redactor(self) -> "Redactor":
        from relkit.analysis import names
        from relkit.report.redaction import Redactor

        with self._connection() as connection:
            return Redactor(names.redaction_key(connection), names.private_names(connection))

    def _write(self, document: "Document", path: StrPath, paper: str = "a4") -> None:
        from relkit.report import forms, output

        output.write_bytes(path, forms.render(document, path, paper=paper), self._protected_paths())

    def _document(
        self, *, job: str | None, node: str | None, cascade: str | None, redact: bool, brief: bool
    ) -> "Document":
        subjects = sum(each is not None for each in (job, node, cascade))
        if subjects > 1:
            raise UsageError("A report has one subject.", "Give only one of --job, --node and --cascade.")
        redactor = self._redactor() if redact else None
        if subjects:
            document = self._postmortem(job=job, node=node, cascade=cascade)
        else:
            document = self._period_report(brief=brief, redactor=redactor)
        return redactor.document(document) if redactor else document

    def _period_report(
        self,
        *,
        brief: bool,
        simulated: bool = False,
        name_database: bool = True,
        redactor: "Redactor | None" = None,
    ) -> "Document":
        from relkit.analysis.overview import overview
        from relkit.report.pages.overview import compose

        with self._study() as study:
            found = overview(study)
        database = str(self.path) if name_database and self.path != Path(DEFAULT_PATH) else None
        return compose(found, database=database, brief=brief, simulated=simulated, redactor=redactor)
