"""Why one job ended: the verdict on each of its attempts, and for one of them the whole case."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from relkit.analysis import ledger
from relkit.analysis.evidence import Case, Verdict, weigh
from relkit.analysis.job_lookup import ask_for
from relkit.analysis.log_lines import LogLine, among, log_folder
from relkit.analysis.study import HOUR, Study
from relkit.model import hosts, taxonomy
from relkit.model.errors import InputError


@dataclass(frozen=True)
class Save:
    """A checkpoint. One that is known only from being loaded has no time and no source."""

    step: int | None
    time: datetime | None
    source: str | None
    line: int | None


@dataclass(frozen=True)
class Cost:
    """One part of a loss: rollback, hang, queue or restart."""

    part: str
    seconds: int
    gpu_hours: float | None
    measured: bool


@dataclass(frozen=True)
class Attempt(Verdict):
    job_key: int
    job_id: str | None
    attempt: int
    cluster: str | None
    name: str | None
    user: str | None
    ran: bool
    nodes: int | None
    gpus: int | None
    submit_time: datetime | None
    preemptor: str | None
    format: str  # of the source that records it
    last_step: int | None
    next_id: int | None
    next_job_id: str | None
    next_attempt: int | None
    next_start: datetime | None
    next_step: int | None
    save: Save | None
    broken_save: Save | None  # begun after the last durable one, and never finished
    costs: tuple[Cost, ...]

    @property
    def exclude(self) -> str | None:
        """The node to leave out of the restart."""
        blamed = self.node and taxonomy.is_fault(self.cause) and hosts.is_plain(self.node)
        return self.node if blamed else None

    def gpu_hours(self, *parts: str) -> float | None:
        known = [cost.gpu_hours for cost in self.costs if cost.part in parts and cost.gpu_hours is not None]
        return sum(known) if known else None


@dataclass(frozen=True)
class History:
    """A culprit's other faults, and what became of it after this one."""

    earlier: tuple[tuple[datetime, str], ...]  # onset and cause
    later: int
    since: datetime | None  # when the records begin
    out_at: datetime | None
    back_at: datetime | None


@dataclass(frozen=True)
class Explanation:
    attempt: Attempt
    attempts: tuple[Attempt, ...]  # of the same job, or of all the tasks of an array
    namesakes: tuple[Attempt, ...]  # the last attempt of each unrelated job with the same id
    case: Case
    history: History | None
    assumption: str
    price: float | None
    folder: str  # holds every source


def explanation(study: Study, job: str | None, number: int | None = None) -> Explanation:
    """The case for attempt `number`, by default the last interrupted. With no `job`, for the latest job."""
    ask_for(study, job)
    found = asked_attempts(study)
    latest = found[-1]
    if job is not None and len({each.job_id for each in found}) > 1:
        own = [each for each in found if each.cluster == latest.cluster]
    else:
        own = [each for each in found if each.job_key == latest.job_key]
    kept = {each.job_key for each in own}
    namesakes = {each.job_key: each for each in found if each.job_key not in kept}
    return explain_attempt(study, choose(own, number), own, tuple(namesakes.values()))


def explain_attempt(
    study: Study, chosen: Attempt, attempts: list[Attempt], namesakes: tuple[Attempt, ...] = ()
) -> Explanation:
    case, history = weigh(study, chosen), _history(study, chosen)
    assumption, folder = ledger.assumption(study), log_folder(study)
    return Explanation(
        chosen, tuple(attempts), namesakes, case, history, assumption, study.scope.price, folder
    )


def asked_attempts(study: Study) -> list[Attempt]:
    """The attempts in the temporary table `asked`, oldest first. It leaves the ledger `asked` behind."""
    ledger.build_ledger(study, "asked", "attempt_id IN (SELECT attempt_id FROM asked)")
    study.run("explained")
    rows = study.dicts(
        "FROM explained ORDER BY coalesce(start_time, end_time, submit_time) NULLS FIRST, job_id, attempt"
    )
    marks = (row[name] for row in rows for name in ("save", "broken_save", "kill"))
    sources = among({mark["source_id"] for mark in marks if mark})
    paths = dict(study.rows(f"SELECT source_id, path FROM fact_sources WHERE source_id IN {sources}"))
    return [_attempt(row, paths) for row in rows]


def _attempt(row: dict[str, Any], paths: dict[int, str]) -> Attempt:
    for name in ("save", "broken_save"):
        save = row[name]
        row[name] = save and Save(save["step"], save["time"], paths.get(save["source_id"]), save["line"])
    if kill := row["kill"]:
        text = kill["raw"] or ""
        row["kill"] = LogLine(text, text, paths[kill["source_id"]], kill["line"], row["end_time"])
    row["costs"] = tuple(
        Cost(part, seconds, row["gpus"] and seconds * row["gpus"] / HOUR, row.get(f"{part}_measured", True))
        for part in ("rollback", "hang", "queue", "restart")
        if (seconds := row[f"{part}_seconds"]) is not None
    )
    text = _record(row)
    row["record"] = LogLine(text, text, row["source"], row["line"], row["end_time"])
    return Attempt(**{field.name: row[field.name] for field in fields(Attempt)})


def _record(row: dict[str, Any]) -> str:
    """An accounting record is kept as fields, so its line restates them."""
    state, detail = row["state"] or "", row["detail"] or ""
    if row["format"] == "job-output":
        return detail or ("the output ends in an error" if state else "the output records no end")
    told = bool(state) and detail.startswith(state)
    words = (
        row["job_id"] and f"JobID={row['job_id']}",
        state and f"State={detail if told else state}",
        row["exit_code"] is not None
        and state != "OUT_OF_MEMORY"
        and f"ExitCode={row['exit_code']}:{row['signal'] or 0}",
        row["failed_node"] and f"FailedNode={row['failed_node']}",
        not told and detail,
    )
    return " ".join(word for word in words if word)


def choose(attempts: list[Attempt], number: int | None) -> Attempt:
    numbered = [each for each in attempts if number in (None, each.attempt)]
    if not numbered:
        most = max(each.attempt for each in attempts)
        raise InputError(
            f"The job has no attempt {number}.",
            f"Its attempts are 1 to {most}." if most > 1 else "It has only attempt 1.",
        )
    interrupted = [each for each in numbered if each.cause]
    if len({each.job_id for each in numbered}) > 1:
        # Of an array's tasks, one that failed says more than the many cancelled after it.
        interrupted = [each for each in interrupted if each.domain != "planned"] or interrupted
    return (interrupted or [each for each in numbered if each.ran] or numbered)[-1]


def _history(study: Study, attempt: Attempt) -> History | None:
    when = attempt.fault_time or attempt.until
    if not (attempt.node and when):
        return None
    others = study.rows(
        """SELECT onset, cause FROM fact_incidents
           WHERE node = $node AND is_fault(cause) AND NOT coalesce(cluster <> $cluster::VARCHAR, false)
             AND incident_id NOT IN (SELECT incident_id FROM fact_incident_victims WHERE attempt_id = $id)
             AND $when NOT BETWEEN start_time AND end_time ORDER BY onset""",
        node=attempt.node,
        cluster=attempt.cluster,
        id=attempt.attempt_id,
        when=when,
    )
    out_at, back_at = study.row(
        """SELECT min(start_time), arg_min_null(end_time, start_time) FROM fact_outages
           WHERE node = $node AND start_time <= $until + INTERVAL 15 MINUTE
             AND NOT coalesce(end_time < $when, false)""",
        node=attempt.node,
        until=attempt.until or when,
        when=when,
    )
    earlier = tuple((onset, cause) for onset, cause in others if onset < when)
    since = study.value("SELECT min(first_time) FROM fact_sources")
    return History(earlier, len(others) - len(earlier), since, out_at, back_at)
