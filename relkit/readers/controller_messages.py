"""The messages of Slurm's controller, whether they come from its own log or from syslog.

sched: Allocate JobId=1041 NodeList=gpu-[004-007] #CPUs=128 Partition=train
requeue job JobId=1029 due to failure of node gpu-002
update_node: node gpu-006 state set to DOWN
"""

import re
from collections.abc import Callable
from typing import Any

from relkit.model import hosts
from relkit.model.clock import Stamp
from relkit.model.errors import InputError
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Event, JobMark
from relkit.readers import node_states
from relkit.readers.calendar import Calendar
from relkit.readers.logfile import LogFile
from relkit.readers.signatures import RuleBook

_JOB = r"(?:JobI[dD]=|job )(\d+(?:_\d+|_\[[^\]]*\]|_\*|\+\d+)?)(?:\((\d+)\))?(?: SLUID=\S+)?"
# Keyword, pattern and method. The keywords are for the byte scanner.
_MESSAGES = (
    (
        "NodeList=",
        rf"(?:Allocate|_slurm_rpc_allocate_resources) {_JOB} NodeList=(\S+)(?:.* Partition=(\S+))?",
        "_allocate",
    ),
    ("Started JobId", rf"Started {_JOB}(?: in (\S+))? on (\S+)", "_backfill"),
    ("WEXITSTATUS", rf"job_complete: {_JOB} .*?WEXITSTATUS (\d{{1,5}})", "_exit"),
    ("WTERMSIG", rf"job_complete: {_JOB} .*?WTERMSIG (\d{{1,5}})", "_signal"),
    ("OOM failure", rf"job_complete: {_JOB} OOM failure", "_out_of_memory"),
    ("by interactive user", rf"job_complete: {_JOB} cancelled by interactive user", "_interrupt"),
    ("per user/system request", rf"job_complete: requeue {_JOB} per user/system request", "_self_requeue"),
    ("Time limit exhausted", rf"Time limit exhausted for {_JOB}", "_time_limit"),
    ("time limit reached", rf"inactivity time limit reached for {_JOB}", "_time_limit"),
    (
        "Security violation",
        rf"Security violation, (?:REQUEST_KILL_JOB|JOB_CANCEL) RPC for {_JOB}",
        "_refusal",
    ),
    ("REQUEST_KILL_JOB", rf"REQUEST_KILL_JOB {_JOB} uid \d+\b(?! routed)", "_cancel"),
    (" node failure", rf"{_JOB} (?:cancelled by|due to) node failure", "_unnamed_node"),
    ("on DOWN node", rf"Killing {_JOB} on DOWN node (\S+)", "_node_kill"),
    ("due to failure of node", rf"requeue (?:job )?{_JOB} due to failure of node (\S+)", "_node_requeue"),
    ("on failed node", rf"Killing {_JOB} on failed node (\S+)", "_node_kill"),
    ("missing from batch node", rf"Batch {_JOB} missing from batch node (\S+)", "_node_kill"),
    (
        "preempted JobId",
        rf"preempted {_JOB} (?:has been (?:requeued|killed)|had to be killed)(?:.*? for {_JOB})?",
        "_preempt",
    ),
    ("Requeuing JobId", rf"Requeuing {_JOB}", "_requeuing"),
    ("setting DOWN", r"Nodes (\S+) not responding, setting DOWN", "_lost"),
    (
        "unexpectedly rebooted",
        r"Node (\S+) unexpectedly rebooted(?: boot_time=(\d+) last response=(\d+))?",
        "_rebooted",
    ),
    ("reason set to", r"update_node: node (\S+) reason set to: (.*)", "_reason"),
    (
        "draining the node",
        r"((?:[Pp]rolog|epilog).*?) on (?:node )?([^\s,]+), draining the node",
        "_script_failed",
    ),
    ("state set to", r"(?:update_node|drain_nodes): node (\S+) state set to (\w+)", "_state"),
    ("Setting node", r"Setting node (\S+) state to (\w+)(?: with reason: ?(.*))?", "_invalid"),
    ("returned to service", r"[Nn]ode (\S+) returned to service", "_returned"),
    ("started on cluster", r"started on cluster ([^\s(]+)", "_cluster"),
)
KEYWORDS = tuple(keyword for keyword, _, _ in _MESSAGES)
_PATTERNS = [(re.compile(pattern).search, method) for _, pattern, method in _MESSAGES]

Match = re.Match[str]


class ControllerMessages:
    def __init__(
        self, log: LogFile, rules: RuleBook, calendar: Calendar, state: dict[str, Any] | None
    ) -> None:
        self._log, self._rules, self._calendar = log, rules, calendar
        self._reasons: dict[str, str] = dict(state or {})  # set on one line, used by the state line after it
        self._handlers: dict[int, list[tuple[Callable[..., Match | None], Callable[[Match], None]]]] = {}
        self._marks: list[JobMark] = []
        self._line, self._stamp, self._raw, self._at = 0, 0, "", 0

    def state(self) -> dict[str, Any]:
        return dict(self._reasons)

    def feed(self, line: int, stamp: Stamp, raw: str, message_at: int, mask: int) -> None:
        """`mask` has a bit for each of KEYWORDS that the line holds."""
        if mask not in self._handlers:
            found = (pair for bit, pair in enumerate(_PATTERNS) if mask >> bit & 1)
            self._handlers[mask] = [(search, getattr(self, method)) for search, method in found]
        for search, handle in self._handlers[mask]:
            if match := search(raw, message_at, 100_000):
                self._line, self._stamp, self._raw, self._at = line, stamp, raw, message_at
                try:
                    handle(match)
                except InputError as error:
                    self._log.reject(line, error.problem, raw)
                return

    def flush(self) -> None:
        self._log.add_rows(JobMark, self._marks)
        self._marks = []

    def _mark(self, match: Match, mark: str, state: str | None = None, **fields: Any) -> None:
        self._marks.append(JobMark(self._line, self._stamp, match[1], mark, state, match[2], **fields))

    def _event(
        self, kind: str, node: str | None, cause: str | None, job_id: str, detail: str | None = None
    ) -> None:
        raw = self._raw[:MESSAGE_CHARACTERS]
        event = Event(self._line, self._stamp, node, kind, cause, False, "controller", raw, self._at)
        self._log.add(event._replace(job_id=job_id, detail=detail))

    def _start(self, match: Match, nodes: str, partition: str | None) -> None:
        if nodes != "(null)":
            if "[" in nodes:
                hosts.check(nodes)
            self._mark(match, "start", hosts=nodes, partition=partition)

    def _allocate(self, match: Match) -> None:
        self._start(match, match[3], match[4])

    def _backfill(self, match: Match) -> None:
        self._start(match, match[4], match[3])

    def _exit(self, match: Match) -> None:
        self._mark(match, "end", "COMPLETED" if match[3] == "0" else "FAILED", exit_code=int(match[3]))

    def _signal(self, match: Match) -> None:
        if match[3] == "126":  # no signal: an interactive job was cancelled
            self._mark(match, "end", "CANCELLED")
        else:
            self._mark(match, "end", "FAILED", signal=int(match[3]))

    def _out_of_memory(self, match: Match) -> None:
        self._mark(match, "amend", "OUT_OF_MEMORY")

    def _interrupt(self, match: Match) -> None:
        self._mark(match, "cancel", "CANCELLED")

    def _self_requeue(self, match: Match) -> None:
        self._mark(match, "amend", "REQUEUED")

    def _time_limit(self, match: Match) -> None:
        self._mark(match, "end", "TIMEOUT")

    def _refusal(self, match: Match) -> None:
        self._mark(match, "refused")

    def _cancel(self, match: Match) -> None:
        self._mark(match, "cancel", "CANCELLED")

    def _node_kill(self, match: Match) -> None:
        self._mark(match, "end", "NODE_FAIL", failed_node=hosts.short_name(match[3]))

    def _unnamed_node(self, match: Match) -> None:
        self._mark(match, "amend", "NODE_FAIL")

    def _node_requeue(self, match: Match) -> None:
        self._node_kill(match)
        self._event("requeue", hosts.short_name(match[3]), None, match[1])

    def _preempt(self, match: Match) -> None:
        self._mark(match, "end", "PREEMPTED", preemptor=match[3])
        self._event("preempt", None, "preemption", match[1], match[3])

    def _requeuing(self, match: Match) -> None:
        self._mark(match, "requeue", "REQUEUED")

    def _node_events(self, nodes: str, state: str, reason: str | None, detail: str | None = None) -> None:
        raw = self._raw[:MESSAGE_CHARACTERS]
        for node in hosts.expand(nodes):
            why = self._reasons.pop(node, "") if reason is None else reason
            if state in ("IDLE", "RESUME", "ALLOCATED", "MIXED"):
                event: Event | None = node_states.up_event(self._line, self._stamp, node, raw)
            else:
                text = f"{raw} (reason: {why})" if why and reason is None else raw
                event = node_states.state_event(self._rules, self._line, self._stamp, node, state, why, text)
            if event:
                self._log.add(event._replace(message_at=self._at, detail=detail or event.detail))

    def _lost(self, match: Match) -> None:
        self._node_events(match[1], "DOWN", "Not responding")

    def _rebooted(self, match: Match) -> None:
        if match[2]:
            self._calendar.note_true_time(self._line, self._stamp, float(match[2]), early_by=600)
        self._node_events(
            match[1], "DOWN", "Node unexpectedly rebooted", match[3] and f"last response={match[3]}"
        )

    def _reason(self, match: Match) -> None:
        self._reasons.update(dict.fromkeys(hosts.expand(match[1]), match[2].strip()[:500]))

    def _script_failed(self, match: Match) -> None:
        self._reasons[hosts.short_name(match[2])] = match[1]

    def _state(self, match: Match) -> None:
        self._node_events(match[1], match[2], None)

    def _invalid(self, match: Match) -> None:
        self._node_events(match[1], match[2], match[3] or "")

    def _returned(self, match: Match) -> None:
        self._node_events(match[1], "IDLE", None)

    def _cluster(self, match: Match) -> None:
        self._log.source.stated_cluster = self._log.source.stated_cluster or match[1]
