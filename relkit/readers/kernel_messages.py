"""Turn the messages of a node log into events, whatever container they came in."""

import re
from bisect import bisect_left
from collections import defaultdict
from typing import Any

from relkit.model import clock
from relkit.model.clock import SECOND, Stamp
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Coverage, Event
from relkit.readers import node_states, stamps
from relkit.readers.logfile import LogFile
from relkit.readers.signatures import Finding, Rule, RuleBook

ANCHOR_KEYWORDS = ("audit(", "setting system clock", " TIME 1")
_ANCHOR = re.compile(
    r"audit\((\d{10}\.\d+):|setting system clock to .{0,30}\((\d{10})\)|PROCESSOR \S+ TIME (\d{10})"
)
_REPEATED = re.compile(r"message repeated \d+ times: \[ ?(?:\[ *\d+\.\d+\] )?")
_RECORD_SECONDS = 10  # the lines of one record come within this; an out-of-memory report is the slowest
_CHAIN_SECONDS = 60  # an Xid 45 or 154 belongs to an Xid at most this long before
_REBOOT_SECONDS = 60  # uptime falling by more is a new boot; less is disorder between processors
_FIELD = {name: index for index, name in enumerate(Event._fields)}
_STAMP, _NODE, _UPTIME, _DETAIL = (_FIELD[name] for name in ("stamp", "node", "uptime", "detail"))

Row = list[Any]  # an Event that later lines may still amend


def true_time(message: str) -> float | None:
    """The epoch seconds that a kernel message states."""
    match = _ANCHOR.search(message)
    return float(match[1] or match[2] or match[3]) if match else None


class KernelMessages:
    """Matches rules, folds multi-line records into one event, and dates lines that have only an uptime."""

    def __init__(self, log: LogFile, rules: RuleBook, state: dict[str, Any] | None = None) -> None:
        self._log, self._rules = log, rules
        self.section = 0
        self._rows: list[Row] = []
        state = state or {"open": {}, "xids": {}}
        # By node and record: [part, time, row]. After a resume the rows are stored already, hence None.
        self._open: dict[str, list[Any]] = {key: [*value, None] for key, value in state["open"].items()}
        self._xids: dict[str, Any] = dict(state["xids"])  # by node: time and cause of the last Xid
        self._boots: dict[str | None, tuple[int, int]] = {}  # by node: boot number and last uptime
        self._anchors: dict[tuple[str | None, int], list[tuple[int, Stamp]]] = defaultdict(list)
        self._undated: list[tuple[Row, int]] = []
        self._last_uptimes: dict[tuple[str | None, int], int] = {}

    @property
    def resumable(self) -> bool:
        """A later line could date an earlier one, so a log with undated lines is read anew when it grows."""
        return not self._undated

    def state(self) -> dict[str, Any]:
        return {"open": {key: value[:2] for key, value in self._open.items()}, "xids": dict(self._xids)}

    def note_uptime(self, node: str | None, uptime: int, wall: Stamp | None) -> int:
        """Follow a node's boots, keep the line as an anchor if it has both clocks, and return its boot."""
        boot, before = self._boots.get(node, (0, 0))
        boot += uptime < before - _REBOOT_SECONDS * 1_000_000
        self._boots[node] = boot, uptime
        self._last_uptimes[node, boot] = uptime
        if wall is not None:
            anchors = self._anchors[node, boot]
            if not anchors or uptime - anchors[-1][0] > 60_000_000:
                anchors.append((uptime, wall))
        return boot

    def match(self, message: str, program: str | None, mask: int) -> tuple[Finding, int] | None:
        """The finding for a message, and where in the message its match begins."""
        for rule in self._rules.candidates(mask):
            programs = rule.programs
            if (
                (program == "kernel" and not programs)
                or program is None
                or program in programs
                or "*" in programs
            ):
                if match := rule.search(message):
                    return self._rules.finding(rule, match), match.start()
        return None

    def feed(
        self,
        line: int,
        stamp: Stamp | None,
        uptime: int | None,
        node: str | None,
        program: str | None,
        raw: str,
        message_at: int,
        mask: int,
    ) -> bool:
        """Whether a rule matched. A program of None means that the line does not say."""
        raw = raw[:MESSAGE_CHARACTERS]
        message = raw[message_at:]
        if message.startswith("message repeated") and (repeat := _REPEATED.match(message)):
            message = message[repeat.end() :].removesuffix("]")
        found = self.match(message, program, mask)
        if not found and program and program != "kernel" and (tag := raw.rfind(program, 0, message_at)) >= 0:
            # Some templates drop `kernel:`, so that `NVRM:` reads as the program. A quotation starts later.
            found, message_at = self.match(raw[tag:], "kernel", mask), tag
            found = found if found and found[1] == 0 else None
        if not found:
            return False
        rule, groups, code, device = found[0]
        cause = rule.cause
        time = stamp if stamp is not None else uptime and uptime * 8
        if rule.kind == "xid":
            if rule.inherits:
                cause = self._inherited(node, time, message) or cause
            elif rule.fatal:
                self._xids[node or ""] = time, cause
        elif reason := groups.get("reason"):
            cause = node_states.cause_of_reason(self._rules, reason)
        row = [
            line,
            stamp,
            node,
            rule.kind,
            cause,
            rule.fatal is True,
            rule.id,
            raw,
            message_at,
            code,
            device,
        ]
        row += (rule.weak, groups.get("job_id"), uptime, self.section, groups.get("detail"), None)
        boot = 0 if uptime is None else self.note_uptime(node, uptime, stamp)
        if rule.record and self._folds(rule, groups, row, time):
            return True
        if stamp is None and uptime is not None:
            self._undated.append((row, boot))
        else:
            self._rows.append(row)
        return True

    def _inherited(self, node: str | None, time: int | None, message: str) -> str | None:
        if named := re.search(r"caused by previous Xid (\d+)", message):
            return self._rules.cause_of_xid(named[1])
        then, cause = self._xids.get(node or "", (None, None))
        return cause if _within(then, time, _CHAIN_SECONDS) else None

    def _folds(self, rule: Rule, groups: dict[str, str | None], row: Row, time: int | None) -> bool:
        """Whether the line continues an open record, whose event it then amends."""
        tag = row[_FIELD["device"]] if rule.record == "off-the-bus" else groups.get("key")
        key = f"{row[_NODE]}/{self.section}/{rule.record}/{tag}"
        part, then, first = self._open.get(key, (None, None, None))
        repeats = rule.echo or ("key" in groups and rule.part > 1)
        if part is None or not _within(then, time, _RECORD_SECONDS) or not (repeats or rule.part > part):
            self._open[key] = [rule.part, time, row]
            return False
        self._open[key] = [max(part, rule.part), time, first]
        if first and not rule.echo:
            self._amend(first, rule, row)
        return True

    @staticmethod
    def _amend(first: Row, rule: Rule, row: Row) -> None:
        for name in ("code", "device", "job_id"):
            first[_FIELD[name]] = first[_FIELD[name]] or row[_FIELD[name]]
        if row[_DETAIL]:
            first[_DETAIL] = ", ".join(filter(None, (first[_DETAIL], row[_DETAIL])))
        first[_FIELD["fatal"]] |= row[_FIELD["fatal"]]
        if rule.kind and (rule.kind, rule.cause) != (first[_FIELD["kind"]], first[_FIELD["cause"]]):
            for name in ("kind", "cause", "rule", "weak"):
                first[_FIELD[name]] = row[_FIELD[name]]
            first[_FIELD["raw"]] += " … " + row[_FIELD["raw"]][row[_FIELD["message_at"]] :]

    def flush(self, before_line: int | None = None) -> None:
        """Hand on the events that no later line can amend: all of them, or those before a line."""
        cut = (
            len(self._rows)
            if before_line is None
            else bisect_left(self._rows, before_line, key=lambda r: r[0])
        )
        ready, self._rows = self._rows[:cut], self._rows[cut:]
        self._log.add_rows(Event, [row for row in ready if row[3]])

    def close(self) -> None:
        for row, boot in self._undated:
            row[_STAMP] = self._wall_time(row[_NODE], boot, row[_UPTIME])
            self._rows.append(row)
        for (node, boot), uptime in self._last_uptimes.items() if self._undated else ():
            first, last = self._wall_time(node, boot, 0), self._wall_time(node, boot, uptime)
            if first is not None and last is not None:
                self._log.add(Coverage(0, node, first, last))
        if lacking := sum(row[_STAMP] is None and bool(row[3]) for row in self._rows):
            self._log.warn(
                f"{lacking} of its events have no time of day, so they explain no job. "
                "Collect `journalctl -k -o short-iso` instead."
            )
        self.flush()

    def _wall_time(self, node: str | None, boot: int, uptime: int) -> Stamp | None:
        anchors = self._anchors.get((node, boot))
        if not anchors:
            return None
        index = bisect_left(anchors, (uptime, 0))
        then, wall = min(anchors[max(index - 1, 0) : index + 1], key=lambda anchor: abs(anchor[0] - uptime))
        return stamps.plausible(clock.shifted(wall, (uptime - then) / 1e6))


def _within(then: int | None, now: int | None, seconds: int) -> bool:
    """Lines with no clock at all go by their order alone."""
    return then is None or now is None or abs(now - then) <= seconds * SECOND
