"""Read a text log of one node or many: give each line that holds a keyword its time, node and program."""

import re
from functools import lru_cache
from typing import Any

from relkit.model import clock
from relkit.model.clock import Stamp
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Coverage, Event, ZoneClue
from relkit.readers import controller_messages, envelopes, kernel_messages, stamps
from relkit.readers.calendar import Calendar
from relkit.readers.captures import Capture, is_capture
from relkit.readers.envelopes import Envelope, node_name
from relkit.readers.logfile import Chunk, LogFile, decode
from relkit.readers.scanner import Hint, Hit, Scanner
from relkit.readers.signatures import RuleBook, load_rules
from relkit.readers.xid_storms import XidStorm, is_storm

# Begins with a newline, which `re` finds far faster than the start of a line.
_HOSTS_IN_CHUNK = re.compile(r"\n(?:(?:\S+ +){1,3}?([\w.-]+) [^\s:]+: |([\w.-]+): )")
_CENSUS_EVERY = 16  # chunks of a central log, to find the nodes that never report a fault
_LINES_IN_MESSAGE = 50
_AUDIT = Hint(b"audit(")


@lru_cache(maxsize=8)
def _scanner(rules: RuleBook, anchors: bool) -> Scanner:
    """Above the rules' bits: one for the lines that date an uptime, then one for each controller message."""
    free = rules.first_free_bit
    others = dict.fromkeys(kernel_messages.ANCHOR_KEYWORDS if anchors else (), free)
    others |= {keyword: free << bit for bit, keyword in enumerate(controller_messages.KEYWORDS, 1)}
    return Scanner(rules.masks("node", others))


def _stamp(text: str | None) -> Stamp | None:
    return stamps.plausible(stamps.parse(text)) if text else None


def _stamp_of(line: str) -> Stamp | None:
    envelope = envelopes.peel(line) or envelopes.stamped(line)
    return _stamp(envelope[0]) if envelope else None


def _microseconds(seconds: str) -> int:
    return round(float(seconds) * 1e6)


class NodeLines:
    """Only lines with a keyword are decoded, unless the file is a capture, where every line counts."""

    def __init__(self, log: LogFile) -> None:
        self._log, self._rules = log, load_rules(log.options.rules)
        self._capture, self._every_line = Capture(log), is_capture(log)
        state = (None if self._every_line else log.resume()) or {}
        self._calendar = Calendar(log, _stamp_of, state.get("calendar"))
        self._kernel = kernel_messages.KernelMessages(log, self._rules, state.get("kernel"))
        self._controller = controller_messages.ControllerMessages(
            log, self._rules, self._calendar, state.get("controller")
        )
        self._nodes: set[str | None] = set(state.get("hosts", ()))
        self._has_controller: bool = state.get("has_controller", False)
        self._chunk = Chunk(b"", 1, 0, 0, 0)
        self._chunk_lines: list[bytes] = []  # split only if a line needs those before it

    def _state(self) -> dict[str, Any]:
        return {
            "calendar": self._calendar.state(),
            "kernel": self._kernel.state(),
            "controller": self._controller.state(),
            "hosts": list(self._nodes),
            "has_controller": self._has_controller,
        }

    def read(self) -> None:
        for number, chunk in enumerate(self._log.chunks()):
            if chunk.offset and not self._every_line and self._kernel.resumable:
                self._log.bookmark(chunk, self._state)
            self._read_chunk(number, chunk)
        self._close()

    def _read_chunk(self, number: int, chunk: Chunk) -> None:
        self._chunk, self._chunk_lines = chunk, []
        self._calendar.begin(chunk)
        has_wall_clock = self._survey(chunk)
        if len(self._nodes) > 1 and number % _CENSUS_EVERY == 0:
            self._take_census(chunk)
        if has_wall_clock and number == 0:
            self._look_for_true_time(chunk)
        scanner = _scanner(self._rules, self._every_line or not has_wall_clock)
        if self._every_line:
            self._read_every_line(chunk, scanner.hits(chunk))
        elif is_storm(chunk, self._rules):
            storm = XidStorm(chunk, self._rules, scanner, self._kernel)
            self._log.add_frame(Event, storm.events(self._calendar, self._read_hits))
            self._nodes.update(storm.nodes)
        else:
            self._read_hits(scanner.hits(chunk))
        self._calendar.end()
        if not chunk.data.endswith((b"\n", b"\r")):
            self._check_last_line(chunk, scanner.hits(chunk))
        self._kernel.flush(chunk.first_line)
        self._controller.flush()

    def _close(self) -> None:
        log = self._log
        if not self._kernel.resumable:
            log.source.resume = None
        self._kernel.close()
        self._calendar.close(self._capture.written)
        first, last = self._calendar.first, self._calendar.last
        if first is not None and last is not None:
            end = log.line_count
            log.add_rows(Coverage, [Coverage(end, node, first, last) for node in self._nodes or {None}])
            if self._has_controller:
                log.add(Coverage(end, None, first, last, every_node=True))

    def _survey(self, chunk: Chunk) -> bool:
        """Learn nodes and zone from a chunk's edges; return whether its lines carry a wall clock."""
        opening = decode(chunk.data[:1024]).split("\n")[:2]
        closing = decode(chunk.data[-1024:]).split("\n")[-2:-1]
        has_wall_clock = False
        for index, line in enumerate(opening + closing):
            if not (envelope := envelopes.peel(line)):
                continue
            text, host, _, uptime, _ = envelope
            node, stamp = node_name(host), _stamp(text)
            self._nodes.add(node)
            if text and stamp:
                has_wall_clock = True
                if index != 1 and (offset := stamps.utc_offset(text)) is not None:
                    self._log.add(ZoneClue(chunk.first_line, stamp // clock.SECOND, offset))
            elif uptime and index == 0:
                self._kernel.note_uptime(node, _microseconds(uptime), None)
        return has_wall_clock

    def _take_census(self, chunk: Chunk) -> None:
        sample = "\n" + decode(chunk.data[: 1 << 18])
        names = {host or prefix for host, prefix in _HOSTS_IN_CHUNK.findall(sample)}
        self._nodes |= {node_name(name) for name in names - self._nodes if re.search(r"\d", name)}

    def _look_for_true_time(self, chunk: Chunk) -> None:
        data = chunk.data
        if _AUDIT.is_in(data[: 1 << 16]):
            at = data.find(b"audit(")
            text = decode(data[data.rfind(b"\n", 0, at) + 1 : at + 40])
            stamp, epoch = _stamp_of(text), kernel_messages.true_time(text)
            if stamp is not None and epoch:
                self._calendar.note_true_time(chunk.first_line + data.count(b"\n", 0, at), stamp, epoch)

    def _read_hits(self, hits: list[Hit]) -> None:
        """Kernel lines in syslog are by far the commonest, and take a shorter path."""
        syslog, feed, complete = envelopes.SYSLOG.match, self._kernel.feed, self._calendar.complete
        last_text, stamp = None, None
        node_of: dict[str | None, str | None] = {}
        for line, raw, mask in hits:
            match = syslog(raw)
            if not match or match[3] != "kernel":
                self._read_line(line, raw.rstrip("\r"), mask)
                continue
            text, host, _, uptime = match.groups()
            if text != last_text:
                last_text, stamp = text, stamps.plausible(stamps.parse(text))
                stamp = None if stamp is None else complete(line, stamp)
            if host not in node_of:
                node_of[host] = node_name(host)
                self._nodes.add(node_of[host])
            since_boot = round(float(uptime) * 1e6) if uptime else None
            feed(line, stamp, since_boot, node_of[host], "kernel", raw.rstrip("\r"), match.end(), mask)

    def _read_every_line(self, chunk: Chunk, hits: list[Hit]) -> None:
        masks = {line: mask for line, _, mask in hits}
        for line, text in enumerate(decode(chunk.data).split("\n"), chunk.first_line):
            raw = text.rstrip("\r")
            wall = self._capture.follow(line, raw)
            if line in masks:
                self._kernel.section = self._capture.section
                self._read_line(line, raw, masks[line], wall)

    def _read_line(self, line: int, raw: str, mask: int, wall: Stamp | None = None) -> None:
        envelope = envelopes.peel(raw) or self._envelope_of_bare_line(line, raw, mask)
        if not envelope:
            return
        text, host, program, uptime, at = envelope
        stamp = wall or _stamp(text)
        stamp = None if stamp is None else self._calendar.complete(line, stamp)
        free = self._rules.first_free_bit
        if program == "slurmctld":
            self._has_controller = True
            if stamp is not None:
                self._controller.feed(line, stamp, raw, at, mask // free >> 1)
            if not self._rules.has_site_node_rules:
                return
        if not host and program != "kernel" and self._rules.has_site_node_rules:
            host = envelopes.host_after_stamp(raw)
        since_boot = _microseconds(uptime) if uptime else None
        for node in [node_name(host)] if host else self._capture.nodes:
            self._nodes.add(node)
            if since_boot is not None and stamp is None and mask & free:
                anchor = stamps.plausible(clock.from_epoch(kernel_messages.true_time(raw) or 0))
                self._kernel.note_uptime(node, since_boot, anchor)
            self._kernel.feed(line, stamp, since_boot, node, program, raw, at, mask)

    def _envelope_of_bare_line(self, line: int, raw: str, mask: int) -> Envelope | None:
        """A line of `dmesg -t`, of a program's own log, or a further line of the message before it."""
        indent = len(raw) - len(raw.lstrip())
        envelope = envelopes.stamped(raw)
        at = envelope[4] if envelope else indent
        found = self._kernel.match(raw[at : at + MESSAGE_CHARACTERS], None, mask)
        if not found or envelopes.is_command(raw):
            return None
        if envelope:
            return envelope
        finding, offset = found
        if (indent or finding.rule.part > 1) and (opening := self._opening_envelope(line)):
            return (*opening[:4], indent)
        host = envelopes.bare_host(raw, indent + offset)
        return None, host, None, None, indent + offset if host else indent

    def _opening_envelope(self, line: int) -> Envelope | None:
        self._chunk_lines = self._chunk_lines or self._chunk.data.split(b"\n")
        index = line - self._chunk.first_line
        before = reversed(self._chunk_lines[max(index - _LINES_IN_MESSAGE, 0) : index])
        for data in before:
            if envelope := envelopes.peel(decode(data[:MESSAGE_CHARACTERS])):
                return envelope
            if not data.startswith((b" ", b"\t", b"NVRM: ")):
                break
        return None

    def _check_last_line(self, chunk: Chunk, hits: list[Hit]) -> None:
        """A last line with no newline is whole if it reads as a fault, or is stamped and sounds like none."""
        line, text = chunk.first_line + chunk.lines, decode(chunk.data.rpartition(b"\n")[2])
        envelope = envelopes.peel(text) or envelopes.stamped(text)
        is_prompt = text.rstrip().endswith(("$", "#"))
        if not text.strip() or is_prompt or (envelope and "NVRM: X" not in text):
            return
        message = text[envelope[4] if envelope else 0 :][:MESSAGE_CHARACTERS]
        if not (hits and hits[-1][0] == line and self._kernel.match(message, None, hits[-1][2])):
            self._log.reject(line, "the last line is cut short", text)
