"""Turn the messages of a node log into events, whatever container they came in."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

from relkit.model import clock
from relkit.model.clock import SECOND, Stamp
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Coverage, Event
from relkit.readers import envelopes, node_states, stamps
from relkit.readers.logfile import LogFile
from relkit.readers.signatures import IDENTITY, Finding, Rule, RuleBook

# Lines that date an uptime, and the first line of a boot, which ends the reach of those before it.
ANCHOR_KEYWORDS = ("audit(", "setting system clock", " TIME 1", " 0.000000]", ",0,0,-")
_ANCHOR = re.compile(
    r"audit\((\d{10}\.\d+):|setting system clock to .{0,30}\((\d{10})\)|PROCESSOR \S+ TIME (\d{10})"
)
_REPEATED = re.compile(r"message repeated \d+ times: \[ ?(?:\[ *\d+\.\d+\] )?")
_PREVIOUS_XID = re.compile(r"caused by previous Xid (\d+)")
_RECORD_SECONDS = 10  # the lines of one record come within this; an out-of-memory report is the slowest
_CHAIN_SECONDS = 60  # an Xid 45 or 154 belongs to an Xid at most this long before
_REBOOT_FALL = 60_000_000  # uptime falling by more is a new boot; less is disorder between processors
_LINE, _STAMP, _NODE, _KIND, _CAUSE, _FATAL, _RULE, _RAW, _MESSAGE_AT = range(9)
_CODE, _DEVICE, _WEAK, _JOB_ID, _UPTIME, _SECTION, _DETAIL, _CLUSTER = range(9, len(Event._fields))

Row = list[Any]  # an Event's fields, in order, which later lines may still amend


@dataclass(slots=True)
class Boot:
    """The lines of one node between two falls of its uptime."""

    node: str | None
    uptime: int  # of the last of them, in microseconds
    anchors: list[tuple[int, Stamp]]  # the uptime and time of some that have both

    def wall_time(self, uptime: int) -> Stamp | None:
        """By the nearest anchor, once they are sorted."""
        if not self.anchors:
            return None
        index = bisect_left(self.anchors, (uptime, 0))
        near = self.anchors[max(index - 1, 0) : index + 1]
        then, wall = min(near, key=lambda anchor: abs(anchor[0] - uptime))
        return stamps.plausible(clock.shifted(wall, (uptime - then) / 1e6))


def true_time(message: str) -> float | None:
    """The epoch seconds that a kernel message states."""
    match = _ANCHOR.search(message)
    return float(match[1] or match[2] or match[3]) if match else None


@lru_cache(maxsize=4096)
def _listening(rules: RuleBook, mask: int, program: str | None) -> list[Rule]:
    """The rules that a line's keywords announce, and that listen to the program that wrote it."""
    return [
        rule
        for rule in rules.candidates(mask)
        if program is None or program in (rule.programs or ("kernel",)) or "*" in rule.programs
    ]


class KernelMessages:
    """Matches rules, folds multi-line records into one event, and dates lines that have only an uptime."""

    def __init__(self, log: LogFile, rules: RuleBook, state: dict[str, Any] | None = None) -> None:
        self._log, self._rules = log, rules
        self.section = 0
        self._rows: list[Row] = []
        state = state or {"open": {}, "xids": {}}
        # By node and record: [part, time, row]. After a resume the rows are stored already, hence None.
        self._open: dict[str, list[Any]] = {key: [*value, None] for key, value in state["open"].items()}
        self._xids: dict[str, Any] = dict(state["xids"])  # by node: time, cause and fatality of the last Xid
        self._boots: list[Boot] = []
        self._latest_boot: dict[str | None, Boot] = {}  # by node
        self._undated: list[tuple[Row, Boot]] = []
        # A bug report holds one line in several logs; where one copy has both clocks, it dates the others.
        self._dated: dict[tuple[str | None, int], Stamp] = {}

    @property
    def resumable(self) -> bool:
        """A later line could date an earlier one, so a log with undated lines is read anew when it grows."""
        return not self._undated

    def state(self) -> dict[str, Any]:
        return {"open": {key: value[:2] for key, value in self._open.items()}, "xids": dict(self._xids)}

    def note_uptime(self, node: str | None, uptime: int, wall: Stamp | None) -> Boot:
        """Follow a node's boots, keep the line as an anchor if it has both clocks, and return its boot."""
        boot = self._latest_boot.get(node)
        if boot is None or (uptime < boot.uptime and (uptime < boot.uptime - _REBOOT_FALL or uptime == 0)):
            boot = self._latest_boot[node] = Boot(node, uptime, [])
            self._boots.append(boot)
        boot.uptime = uptime
        if wall is not None and (not boot.anchors or uptime - boot.anchors[-1][0] > 60_000_000):
            boot.anchors.append((uptime, wall))
        return boot

    def match(self, message: str, program: str | None, mask: int) -> tuple[Finding, int] | None:
        """The finding for a message, and where in the message its match begins."""
        for rule in _listening(self._rules, mask, program):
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
        if not found and program and program != "kernel":
            found, message_at = self._match_with_tag(raw, program, message_at, mask)
        if not found:
            return False
        rule, groups, code, device = found[0]
        cause = rule.cause
        time = stamp if stamp is not None else uptime and uptime * 8
        if rule.kind == "xid":
            cause = self._chained(rule, node or "", time, message)
        elif reason := groups.get("reason"):
            cause = node_states.cause_of_reason(self._rules, reason)
        row = [
            line, stamp, node, rule.kind, cause, rule.fatal is True, rule.id, raw, message_at, code, device,
            rule.weak, groups.get("job_id"), uptime, self.section, groups.get("detail"), None,
        ]  # fmt: skip
        boot = None
        if uptime is not None:
            boot = self.note_uptime(node, uptime, stamp)
            if self.section and stamp is not None:
                self._dated[node, uptime] = stamp
        if rule.record and self._folds(rule, groups, row, time):
            return True
        if stamp is None and boot:
            self._undated.append((row, boot))
        else:
            self._rows.append(row)
        return True

    def follow_xid(self, rule: Rule, node: str | None, stamp: Stamp, uptime: int | None) -> str | None:
        """The cause of an Xid whose event is made elsewhere, and which names no previous one."""
        if uptime is not None:
            self.note_uptime(node, uptime, stamp)
        return self._chained(rule, node or "", stamp, "")

    def _match_with_tag(
        self, raw: str, program: str, message_at: int, mask: int
    ) -> tuple[tuple[Finding, int] | None, int]:
        """Some templates drop `kernel:`, so that a message's first word, such as `NVRM:`, reads as a tag."""
        tag_at = raw.rfind(f"{program}:", 0, message_at)
        found = self.match(raw[tag_at:], "kernel", mask) if tag_at >= 0 else None
        # The kernel's wording further along the line is a quotation.
        if found and (found[1] == 0 or found[0].rule.site_pattern) and not envelopes.is_command(raw):
            return found, tag_at
        return None, message_at

    def _chained(self, rule: Rule, node: str, time: int | None, message: str) -> str | None:
        """The cause of an Xid. One that is not fatal never displaces a fatal one as the head of a chain."""
        if rule.fatal:
            self._xids[node] = time, rule.cause, True
            return rule.cause
        then, cause, fatal = self._xids.get(node, (None, None, False))
        in_chain = cause is not None and _within(then, time, _CHAIN_SECONDS)
        if not rule.inherits:
            if not (in_chain and fatal):
                self._xids[node] = time, rule.cause, False
            return rule.cause
        if "previous Xid" in message and (named := _PREVIOUS_XID.search(message)):
            return self._rules.cause_of_xid(named[1]) or rule.cause
        if not in_chain:
            return rule.cause
        self._xids[node] = time, cause, fatal  # tearing down thousands of channels takes minutes
        return str(cause)

    def _folds(self, rule: Rule, groups: dict[str, str | None], row: Row, time: int | None) -> bool:
        """Whether the line continues an open record, whose event it then amends."""
        tag = row[_DEVICE] if rule.record == "off-the-bus" else groups.get("key")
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
        for field in (_CODE, _DEVICE, _JOB_ID):
            first[field] = first[field] or row[field]
        if row[_DETAIL]:
            first[_DETAIL] = ", ".join(filter(None, (first[_DETAIL], row[_DETAIL])))[:MESSAGE_CHARACTERS]
        turns_fatal = row[_FATAL] and not first[_FATAL]
        first[_FATAL] |= row[_FATAL]
        reclassifies = rule.kind and (rule.kind, rule.cause) != (first[_KIND], first[_CAUSE])
        if reclassifies:
            for field in (_KIND, _CAUSE, _RULE, _WEAK):
                first[field] = row[field]
        if reclassifies or turns_fatal:  # the evidence must show the line that decided
            first[_RAW] = f"{first[_RAW]} … {row[_RAW][row[_MESSAGE_AT] :]}"[: 2 * MESSAGE_CHARACTERS]

    def flush(self, before_line: int | None = None) -> None:
        """Hand on the events that no later line can amend: all of them, or those before a line."""
        cut = len(self._rows)
        if before_line is not None:
            cut = bisect_left(self._rows, before_line, key=itemgetter(_LINE))
        ready, self._rows = self._rows[:cut], self._rows[cut:]
        self._log.add_rows(Event, [row for row in ready if row[_KIND]])

    def close(self) -> None:
        for row, boot in self._undated if self._dated else ():
            if wall := self._dated.get((row[_NODE], row[_UPTIME])):
                boot.anchors.append((row[_UPTIME], wall))
        for boot in self._boots:
            boot.anchors.sort()
        for row, boot in self._undated:
            row[_STAMP] = boot.wall_time(row[_UPTIME])
            self._rows.append(row)
        for boot in self._boots if self._undated else ():
            first, last = boot.wall_time(0), boot.wall_time(boot.uptime)
            if first is not None and last is not None:
                self._log.add(Coverage(0, boot.node, first, last))
        if lacking := sum(row[_STAMP] is None and row[_KIND] not in (None, IDENTITY) for row in self._rows):
            self._log.warn(
                f"{lacking} of its events have no time of day, so they explain no job. "
                "Collect `journalctl -k -o short-iso` instead."
            )
        self.flush()


def _within(then: int | None, now: int | None, seconds: int) -> bool:
    """Lines with no clock at all go by their order alone."""
    return then is None or now is None or abs(now - then) <= seconds * SECOND
