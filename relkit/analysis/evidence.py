"""The case for one verdict: the lines that support it, those set aside, and where nobody was looking.

The verdict itself is made in correlate/interruptions.sql. This only gives reasons from the same facts.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from operator import attrgetter

from relkit.analysis.log_lines import SAME_FAULT, LogLine, among, log_lines
from relkit.analysis.study import Study
from relkit.model import taxonomy

_LATE = timedelta(minutes=5)  # a fault may be logged this long after the end that it caused
_TOGETHER = timedelta(minutes=5)
_FAILURES = ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY")
_AFTERMATH_KINDS = ("xid", "sxid", "node_down", "node_drain", "health_check")
_SCHEDULER_KINDS = ("node_down", "node_drain", "node_up", "boot", "preempt", "requeue")


@dataclass(frozen=True)
class Verdict:
    """How an attempt ended. One that was not interrupted has no cause."""

    attempt_id: int
    state: str | None
    start_time: datetime | None
    end_time: datetime | None
    until: datetime | None
    list_id: int | None
    event_id: int | None
    fault_time: datetime | None
    last_progress: datetime | None
    domain: str | None
    cause: str | None
    node: str | None
    confidence: str | None
    watched: bool | None
    has_output: bool
    record: LogLine
    kill: LogLine | None


@dataclass(frozen=True)
class SetAside:
    """Lines of one kind that did not decide the verdict, and why not."""

    lines: tuple[LogLine, ...]
    reason: str

    @property
    def nodes(self) -> list[str]:
        return sorted({line.node for line in self.lines if line.node})


@dataclass(frozen=True)
class Case:
    first: LogLine | None  # the line that decided; None when the scheduler's record did
    supporting: tuple[LogLine, ...]  # from the culprit, about the same fault
    echoes: tuple[LogLine, ...]  # the job's other errors as it died
    set_aside: tuple[SetAside, ...]  # gravest first
    lines: tuple[LogLine, ...]  # everything logged on its nodes and in its output
    doubt: str  # why the confidence is no higher
    nodes: tuple[str, ...]
    clear: int  # how many of them have a log, and no fault in it
    unlogged: tuple[str, ...]  # nodes with no log for the attempt's time
    cut_short: tuple[str, ...]  # nodes whose log stops before the attempt did
    struck_too: tuple[str, ...]  # other nodes, anywhere, with the same fault within five minutes


def weigh(study: Study, verdict: Verdict) -> Case:
    listed = study.column(
        f"SELECT unnest(node_list) FROM fact_host_lists WHERE list_id IN {among([verdict.list_id])}"
    )
    nodes = listed or ([verdict.node] if verdict.node else [])
    roles = study.rows(
        f"SELECT event_id, role, node_inferred FROM fact_job_errors WHERE attempt_id = {verdict.attempt_id}"
    )
    errors = {event_id: (role, inferred) for event_id, role, inferred in roles}
    lines = _lines(study, verdict, nodes, list(errors))
    first = next((line for line in lines if line.event_id == verdict.event_id), None)
    if first:
        first, lines = _with_repeats(first, lines)
    supporting, echoes, aside = [], [], defaultdict(list)
    for line in lines:
        if line is first:
            continue
        if line.kind == "job_error" and line.fatal:
            echoes.append(line)
        elif _supports(line, verdict):
            supporting.append(line)
        elif line.kind not in _SCHEDULER_KINDS or (line.fatal and line.cause != "maintenance"):
            aside[_why_not(line, verdict), line.kind, line.rule, line.code].append(line)
    set_aside = [SetAside(tuple(group), key[0]) for key, group in aside.items()]
    set_aside.sort(key=lambda each: (not each.lines[0].fatal, -len(each.lines)))
    role, inferred = errors.get(verdict.event_id, (None, False))
    unlogged, cut_short = _coverage(study, verdict, nodes)
    troubled = {
        line.node for line in lines if line.fatal and line.kind != "job_error" and not _is_users(line)
    }
    return Case(
        first,
        tuple(supporting),
        tuple(echoes),
        tuple(set_aside),
        tuple(lines),
        _doubt(verdict, first, lines, role, inferred) if verdict.confidence in ("low", "medium") else "",
        tuple(nodes),
        len(set(nodes) - troubled - {verdict.node, *unlogged, *cut_short}),
        unlogged,
        cut_short,
        _struck_too(study, verdict),
    )


def _lines(study: Study, verdict: Verdict, nodes: list[str], errors: list[int]) -> list[LogLine]:
    start, end = verdict.start_time, verdict.until
    first = among([verdict.event_id])
    return log_lines(
        study,
        f"event_id IN {among([verdict.event_id, *errors])} OR event_id > 0 "
        "AND time BETWEEN $start::TIMESTAMP AND $end::TIMESTAMP "
        "AND node IN (SELECT unnest($nodes::VARCHAR[]))",
        # Earlier repeats are kept apart: one that the job survived must not stand for one that it did not.
        "CASE WHEN event_id > 0 THEN node END, kind, rule, code, device, cause, fatal, "
        f"time >= $fault::TIMESTAMP, event_id IN {first}",
        start=start or (end and end - timedelta(minutes=35)),
        end=end and end + _LATE,
        nodes=nodes,
        fault=verdict.fault_time or end,
    )


def _with_repeats(first: LogLine, lines: list[LogLine]) -> tuple[LogLine, list[LogLine]]:
    """The deciding line is fetched on its own. Fold into it the later lines that say the same."""
    signature = attrgetter(*SAME_FAULT.split(", "))
    same = [each for each in lines if signature(each) == signature(first) and not _before(each, first)]
    last = max((each.last_time for each in same if each.last_time), default=None)
    whole = replace(first, repeats=sum(each.repeats for each in same), last_time=last)
    return whole, [whole if each is first else each for each in lines if each is first or each not in same]


def _is_users(line: LogLine) -> bool:
    return taxonomy.DOMAIN_OF.get(line.cause or "") == "user"


def _before(line: LogLine, other: LogLine) -> bool:
    return bool(line.time and other.time and line.time < other.time)


def _supports(line: LogLine, verdict: Verdict) -> bool:
    onset = verdict.fault_time or verdict.until
    if not (onset and line.time and line.time >= onset - timedelta(minutes=1)) or line.kind == "job_error":
        return False
    if verdict.node:
        return line.node == verdict.node and (
            line.fatal or line.cause == verdict.cause or line.kind in _AFTERMATH_KINDS
        )
    return line.fatal and line.cause == verdict.cause


def _why_not(line: LogLine, verdict: Verdict) -> str:
    onset = verdict.fault_time
    if line.kind == "job_error":
        return "the job went on"
    if not line.fatal:
        return "not fatal"
    if not _may_have_stopped(line, verdict):
        return "the job made progress afterwards"
    if line.time and verdict.end_time and line.time > verdict.end_time:
        return "after the job had ended"
    if not verdict.cause:
        return "the job went on"
    if line.time and onset and line.time >= onset:
        return "not before the first fault"
    if _is_users(line):
        return "a program's error, not tied to this ending"
    if line.weak:
        return "jobs often survive it"
    return "outranked, but not disproved"


def _doubt(
    verdict: Verdict, first: LogLine | None, lines: list[LogLine], role: str | None, inferred: bool
) -> str:
    faults = [
        each for each in lines if each.fatal and each.kind != "job_error" and taxonomy.is_fault(each.cause)
    ]
    if not first:
        return _doubt_of_record(verdict, bool(faults))
    if first.kind == "job_error":
        return _doubt_of_error(verdict, first, role, inferred)
    if _is_users(first):
        return "the line is on one of its nodes, but may be another job's"
    rivals = [each for each in faults if each.node != first.node and _may_have_stopped(each, verdict)]
    if any(each.time and first.time and abs(each.time - first.time) <= _TOGETHER for each in rivals):
        return "other nodes failed within five minutes, and their clocks cannot say which was first"
    if first.weak:
        return "jobs often survive this fault"
    if rivals:
        return "another of its nodes had a fault too"
    if first.kind in _SCHEDULER_KINDS:
        return "the node's state changed at about that time, but no log shows the fault itself"
    if first.time and verdict.end_time and first.time > verdict.end_time:
        return "the fault was logged after the job had ended"
    if any(each.kind == "job_error" and each.fatal and _is_users(each) for each in lines):
        return "the job's output also has an error of its own"
    if not verdict.last_progress:
        return "no step log shows that the job stopped at that moment"
    return "the fault fits in time, but nothing ties it to the job directly"


def _may_have_stopped(line: LogLine, verdict: Verdict) -> bool:
    last = line.last_time or line.time
    return not (last and verdict.last_progress and verdict.last_progress > last)


def _doubt_of_record(verdict: Verdict, faults: bool) -> str:
    if verdict.cause == "application":
        return "only its exit status is on record; the program is suspected because no fault was logged"
    if verdict.cause == "node_lost":
        return "only the job's state says so, and a node set down by hand looks the same"
    if verdict.domain != "planned":
        return "no log says why it ended"
    if faults:
        return "one of its nodes had a fault, on which the job may have been hanging"
    return "it requeued itself on a signal, which is usually but not always the time limit's"


def _doubt_of_error(verdict: Verdict, first: LogLine, role: str | None, inferred: bool) -> str:
    if role == "symptom" or first.rule == "job-killed":
        return "this is a symptom, and no log shows what set it off"
    if first.cause == "node_lost":
        return "the job's output says that the node was lost, but nothing says how"
    if role == "ambiguous":
        return "a bug and a hardware fault can both give this error"
    if inferred and verdict.node:
        return "the node is inferred from the rank's number"
    if first.rule == "job-exception":
        return "no known signature matches this exception, and a fault elsewhere can raise one"
    if taxonomy.is_fault(first.cause) and not verdict.node:
        return "only the job's output shows the fault, and it does not say where that was"
    if verdict.state not in _FAILURES:
        return f"the job ended as {verdict.state}, which this error alone would not explain"
    return "this error can have other causes"


def _coverage(study: Study, verdict: Verdict, nodes: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A quiet node writes little, so a log counts if it comes within a day of the end."""
    if not verdict.until:
        return tuple(nodes), ()
    reach = dict(
        study.rows(
            """SELECT node, max(last_time) FROM fact_coverage
               WHERE node IN (SELECT unnest($nodes::VARCHAR[])) AND first_time <= $until + INTERVAL 5 MINUTE
                 AND last_time >= least($start::TIMESTAMP, $until - INTERVAL 1 DAY) GROUP BY node""",
            nodes=nodes,
            start=verdict.start_time,
            until=verdict.until,
        )
    )
    onset = min(verdict.fault_time or verdict.until, verdict.until) - _LATE
    return (
        tuple(node for node in nodes if node not in reach),
        tuple(node for node in nodes if node in reach and reach[node] < onset and node != verdict.node),
    )


def _struck_too(study: Study, verdict: Verdict) -> tuple[str, ...]:
    if not taxonomy.is_fault(verdict.cause):
        return ()
    return tuple(
        study.column(
            """SELECT DISTINCT node FROM fact_incidents
               WHERE cause = $cause AND node IS DISTINCT FROM $node::VARCHAR
                 AND abs(epoch(onset - $when::TIMESTAMP)) <= $together ORDER BY node""",
            together=_TOGETHER.total_seconds(),
            cause=verdict.cause,
            node=verdict.node,
            when=verdict.fault_time or verdict.until,
        )
    )
