"""Node logs as text: dmesg, kmsg, syslog, the journal, slurmd's log, and captures or sweeps of them.

Mar  4 10:11:12 gpu-017 kernel: [93603.620000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.
gpu-017: [Tue Mar  4 10:11:12 2025] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.

Only lines with a keyword are decoded. `clush -b`, `dmesg -H` and nvidia-bug-report give a line its meaning
through the lines before it, so in those every line is looked at.
"""

import re
from datetime import datetime
from functools import lru_cache

from relkit.model import clock, hosts
from relkit.model.clock import Stamp
from relkit.model.errors import InputError
from relkit.model.records import Coverage, ZoneClue
from relkit.readers import controller_messages, envelopes, kernel_messages, stamps
from relkit.readers.calendar import Calendar
from relkit.readers.envelopes import Envelope
from relkit.readers.logfile import Chunk, LogFile, decode
from relkit.readers.origins import SOURCE_CODE, looks_like_job_output
from relkit.readers.scanner import Scanner
from relkit.readers.signatures import RuleBook, load_rules

NAME = "node-log"
RANK = 70

_LEVELS = frozenset({"INFO", "DEBUG", "WARN", "WARNING", "ERROR", "CRITICAL", "-", "|"})
_KERNEL_STAMP = re.compile(r"[^\W\d_]|T.*,")
_DAEMON = re.compile(r"kernel|systemd.*|slurm\w+|sshd|CRON|crond|rsyslogd|chronyd|sudo|NVRM")
_SLURMD = re.compile(
    r"slurmd (?:version|started)|\] \[\d+\.(?:batch|extern|\d+)\] |Launching batch job|launch task "
)
_STRUCTURE = re.compile(
    r"(?m)^(?:-{15}\r?\n\S+(?: \(\d+\))?\r?\n-{15}|(?:\S+: )?\[ +\+\d+\.\d+\] )|nvidia-bug-report\.sh"
)
_HOST_SET = re.compile(r"(\S+)(?: \(\d+\))?")
_SECTION = re.compile(r"_{20,}|  (?:/\S+|journalctl .*):$")
_HOSTS_IN_CHUNK = re.compile(r"(?m)^(?:\S+ +){1,3}?([\w.-]+) [^\s:]+: |^([\w.-]+): ")
_NOT_NODES = frozenset({"localhost", "-", "(none)"})


def recognise(log: LogFile, lines: list[str]) -> bool:
    if lines[0].startswith("-- No entries --") or any(
        "nvidia-bug-report.sh Version" in line for line in lines
    ):
        return True
    if log.name.endswith(SOURCE_CODE):
        return False
    peeled = [(line, envelope) for line in lines if (envelope := envelopes.peel(line))]
    sure = sum(_is_node_line(line, envelope) for line, envelope in peeled)
    if looks_like_job_output(log.name):
        return len(lines) > 1 and sure > len(lines) / 2 if "slurm-" in log.name else sure > len(lines) / 2
    if sure or len(lines) == 1 < len(log.opening(2)):
        return bool(sure)
    rules = load_rules(log.options.rules)
    found = (rules.find("node", line) for line in lines if "grep" not in line)
    return any(finding and finding.rule.kind != "job_error" for finding in found)


def _is_node_line(line: str, envelope: Envelope) -> bool:
    stamp, host, program, uptime, _ = envelope
    if program == "slurmd" and not host:
        return bool(_SLURMD.search(line))
    if program == "kernel" and "kernel" not in line and not uptime:
        # A trainer's `[2025-03-04 10:11:12] step 5` has brackets too, but dmesg names the month.
        return bool(
            stamp
            and _KERNEL_STAMP.search(stamp)
            and not re.search(r"\d-\d\d-\d\d |/|[A-Z]{4}|^[IWE]\d", stamp)
        )
    if _DAEMON.fullmatch(program or ""):
        return True
    return bool(host and host not in _LEVELS and re.search(r"\[\d+\]: |^<\d+>1 ", line))


@lru_cache(maxsize=8)
def _scanner(rules: RuleBook, anchors: bool) -> Scanner:
    free = rules.first_free_bit
    others = dict.fromkeys(kernel_messages.ANCHOR_KEYWORDS if anchors else (), free)
    others |= {keyword: free << 1 + bit for bit, keyword in enumerate(controller_messages.KEYWORDS)}
    return Scanner(rules.masks("node", others))


def _stamp_of(line: str) -> Stamp | None:
    envelope = envelopes.peel(line)
    return stamps.plausible(stamps.parse(envelope[0])) if envelope and envelope[0] else None


def read(log: LogFile) -> None:
    _Reading(log).run()


class _Reading:
    def __init__(self, log: LogFile) -> None:
        self.log, self.rules = log, load_rules(log.options.rules)
        head = log.raw_head[:8192]
        hinted = b"-----" in head or b"  +" in head or b"nvidia-bug" in head
        self.every_line = hinted and bool(_STRUCTURE.search(log.head))
        state = None if self.every_line else log.resume()
        self.calendar = Calendar(log, _stamp_of, state and state["calendar"])
        self.kernel = kernel_messages.KernelMessages(log, self.rules, state and state["kernel"])
        self.controller = controller_messages.ControllerMessages(
            log, self.rules, self.calendar, state and state["controller"]
        )
        self.hosts: set[str | None] = set(state["hosts"]) if state else set()
        self.has_controller = bool(state and state["has_controller"])
        self.previous: tuple[int, Stamp | None, int | None, str | None] = (0, None, None, None)
        self.block: list[str | None] = [None]  # the hosts that a clush block or a bug report is about
        self.rules_seen = 0  # 1 between the two rules of a clush heading, 2 after its host list
        self.minute: Stamp | None = None  # the time of the line before, under `dmesg -H`
        self.written: datetime | None = None  # the date in a bug report's header

    def run(self) -> None:
        log = self.log
        for number, chunk in enumerate(log.chunks()):
            if chunk.offset and not self.every_line and self.kernel.resumable:
                state = {
                    "calendar": self.calendar.state(),
                    "kernel": self.kernel.state(),
                    "hosts": list(self.hosts),
                }
                state |= {"controller": self.controller.state(), "has_controller": self.has_controller}
                log.bookmark(chunk, state)
            self.calendar.begin(chunk)
            walled = self._survey(chunk, number)
            hits = _scanner(self.rules, self.every_line or not walled).hits(chunk)
            if self.every_line:
                self._read_every_line(chunk, hits)
            else:
                self._read_hits(hits)
            self.calendar.end()
            if not chunk.data.endswith((b"\n", b"\r")):
                self._check_last_line(chunk, hits)
            self.kernel.flush(chunk.first_line)
            self.controller.flush()
        if not self.kernel.resumable:
            log.source.resume = None
        self.kernel.close()
        self.calendar.close(self.written)
        first, last = self.calendar.first, self.calendar.last
        if first is not None and last is not None:
            end = log.line_count
            log.add_rows(Coverage, [Coverage(end, host, first, last) for host in self.hosts or {None}])
            if self.has_controller:
                log.add(Coverage(end, None, first, last, every_node=True))

    def _survey(self, chunk: Chunk, number: int) -> bool:
        """Learn hosts, zone and year from a few lines; return whether the lines carry a wall clock."""
        data = chunk.data
        opening = decode(data[:1024]).split("\n")[:2]
        closing = decode(data[-1024:]).split("\n")[-2:-1]
        walled, seen = False, set()
        for index, text in enumerate(opening + closing):
            if not (envelope := envelopes.peel(text)):
                continue
            stamp_text, host, _, uptime, _ = envelope
            stamp = stamps.plausible(stamps.parse(stamp_text)) if stamp_text else None
            walled |= stamp is not None
            seen.add(_node(host))
            if stamp is None and uptime and index == 0:
                self.kernel.note_uptime(_node(host), _microseconds(uptime), None)
            if stamp and stamp_text and index != 1 and (offset := stamps.utc_offset(stamp_text)) is not None:
                self.log.add(ZoneClue(chunk.first_line, stamp // clock.SECOND, offset))
        if len(seen | self.hosts) > 1 and number % 16 == 0:  # a central log: look for the quiet nodes too
            pairs = set(_HOSTS_IN_CHUNK.findall(decode(data[: 1 << 18])))
            seen |= {_node(host or prefix) for host, prefix in pairs if re.search(r"\d", host or prefix)}
        self.hosts |= seen
        if walled and number == 0 and (at := data.find(b"audit(", 0, 1 << 16)) >= 0:
            text = decode(data[data.rfind(b"\n", 0, at) + 1 : at + 40])
            stamp, epoch = _stamp_of(text), kernel_messages.true_time(text)
            if stamp is not None and epoch:
                self.calendar.note_true_time(chunk.first_line + data.count(b"\n", 0, at), stamp, epoch)
        return walled

    def _read_hits(self, hits: list[tuple[int, str, int]]) -> None:
        syslog, feed, complete = envelopes.SYSLOG.match, self.kernel.feed, self.calendar.complete
        last_text, last_host, stamp, node = None, None, None, None
        for line, raw, mask in hits:
            match = syslog(raw)
            if not match or match[3] != "kernel":
                self._read_line(line, raw, mask)
                continue
            text, host, _, uptime = match.groups()
            if text != last_text:
                last_text, stamp = text, stamps.plausible(stamps.parse(text))
                stamp = None if stamp is None else complete(line, stamp)
            if host != last_host:
                last_host, node = host, _node(host)
                self.hosts.add(node)
            since_boot = _microseconds(uptime) if uptime else None
            self.previous = line, stamp, since_boot, node
            feed(line, stamp, since_boot, node, "kernel", raw.rstrip("\r"), match.end(), mask)

    def _read_line(self, line: int, raw: str, mask: int, wall: Stamp | None = None) -> None:
        raw = raw.rstrip("\r")
        envelope = envelopes.peel(raw)
        if not envelope:
            self._read_bare_line(line, raw, mask)
            return
        text, host, program, uptime, at = envelope
        stamp = wall if wall is not None else stamps.plausible(stamps.parse(text)) if text else None
        stamp = None if stamp is None else self.calendar.complete(line, stamp)
        if program == "slurmctld":
            self.has_controller = True
            if stamp is not None:
                self.controller.feed(line, stamp, raw, at, mask // self.rules.first_free_bit >> 1)
            return
        since_boot = _microseconds(uptime) if uptime else None
        for node in [_node(host)] if host else self.block:
            self.hosts.add(node)
            self.previous = line, stamp, since_boot, node
            if since_boot is not None and mask & self.rules.first_free_bit and stamp is None:
                epoch = kernel_messages.true_time(raw)
                self.kernel.note_uptime(node, since_boot, stamps.plausible(clock.from_epoch(epoch or 0)))
            self.kernel.feed(line, stamp, since_boot, node, program, raw, at, mask)

    def _read_bare_line(self, line: int, raw: str, mask: int) -> None:
        """`dmesg -t`, or a further line of the message before it."""
        at = len(raw) - len(raw.lstrip())
        found = self.kernel.match(raw[at : at + 2000], None, mask)
        if not found or re.search(r"\be?grep\b|COMMAND=", raw):
            return
        before, stamp, uptime, node = self.previous
        if 0 < line - before <= 3 and (at or found[0].rule.part > 1):
            self.kernel.feed(line, stamp, uptime, node, None, raw, at, mask)
            return
        host = envelopes.bare_host(raw, found[1])
        for node in [_node(host)] if host else self.block:
            self.kernel.feed(line, None, None, node, None, raw, found[1] if host else at, mask)

    def _read_every_line(self, chunk: Chunk, hits: list[tuple[int, str, int]]) -> None:
        masks = {line: mask for line, _, mask in hits}
        for line, raw in enumerate(decode(chunk.data).split("\n"), chunk.first_line):
            raw = raw.rstrip("\r")
            wall = self._follow_structure(line, raw)
            if line in masks:
                self._read_line(line, raw, masks[line], wall)

    def _follow_structure(self, line: int, raw: str) -> Stamp | None:
        """Track blocks, sections and deltas. Returns the line's time if it has only a delta."""
        if raw == "-" * 15:
            self.rules_seen = 1 if self.rules_seen != 2 else 0
        elif self.rules_seen == 1:
            self.rules_seen = 2
            try:
                self.block = [*hosts.expand(match[1])] if (match := _HOST_SET.fullmatch(raw)) else self.block
            except InputError as error:
                self.log.reject(line, error.problem, raw)
        elif _SECTION.match(raw):
            self.kernel.section += 1
        elif raw.startswith("uname: Linux ") and len(words := raw.split()) > 2:
            self.block = [_node(words[2])]
        elif raw.startswith("Date: ") and not self.written and (stamp := stamps.parse(raw[6:])):
            self.written = None if stamp & clock.YEARLESS else clock.as_written(stamp)
        elif "[" in raw[:40] and (envelope := envelopes.peel(raw)) and (text := envelope[0]):
            if not text.startswith("+"):
                self.minute = stamps.parse(text)
            elif self.minute is not None:
                self.minute = stamps.plausible(clock.shifted(self.minute, min(float(text), 1e9)))
                return self.minute
        return None

    def _check_last_line(self, chunk: Chunk, hits: list[tuple[int, str, int]]) -> None:
        """A last line with no newline is whole if it reads as a fault, or has a stamp and sounds like none."""
        line, text = chunk.first_line + chunk.lines, decode(chunk.data.rpartition(b"\n")[2])
        envelope = envelopes.peel(text)
        if hits and hits[-1][0] == line:
            whole = self.kernel.match(text[envelope[4] if envelope else 0 :][:2000], None, hits[-1][2])
        else:
            whole = None
            if (envelope and "NVRM: X" not in text) or text.rstrip().endswith(("$", "#")):
                return
        if not whole and text.strip():
            self.log.reject(line, "the last line is cut short", text)


def _node(host: str | None) -> str | None:
    name = hosts.short_name(host) if host else None
    return None if name in _NOT_NODES else name


def _microseconds(seconds: str) -> int:
    return round(float(seconds) * 1e6)
