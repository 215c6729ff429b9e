"""Node logs in which a line takes its host or its time from the lines before it.

`clush -b` heads each block with a host list between two rules, `dmesg -H` prints the time since the line
before, and nvidia-bug-report names host and date in its header and then copies several logs.
"""

import re
from datetime import datetime

from relkit.model import clock, hosts
from relkit.model.clock import Stamp
from relkit.model.errors import InputError
from relkit.readers import envelopes, stamps
from relkit.readers.logfile import LogFile
from relkit.readers.scanner import Hint

_RULE = "-" * 15
_SIGNS = re.compile(
    rf"(?m)^(?:{_RULE}\r?\n\S+(?: \(\d+\))?\r?\n{_RULE}|(?:\S+: )?(?:kern +:\w+ *: )?\[ *\+\d+\.\d+\] )"
    r"|nvidia-bug-report\.sh"
)
_HINT = Hint(b"-----", b" +", b"nvidia-bug")  # saves decoding most heads
_HOST_SET = re.compile(r"(\S+)(?: \(\d+\))?")
_SECTION = re.compile(r"_{20,}|  (?:/\S+|journalctl .*):$")


def is_capture(log: LogFile) -> bool:
    return _HINT.is_in(log.raw_head[:16384]) and bool(_SIGNS.search(log.head))


class Capture:
    """What the lines so far say about the next one."""

    def __init__(self, log: LogFile) -> None:
        self._log = log
        self.nodes: list[str | None] = [None]  # those that a clush block or a bug report is about
        self.section = 0
        self.written: datetime | None = None  # the date in a bug report's header
        self._rules_seen = 0  # 1 after the first rule of a clush heading, 2 after its host list
        self._times: dict[str | None, Stamp | None] = {}  # by pdsh prefix: the time of the line before

    def follow(self, line: int, raw: str) -> Stamp | None:
        """Take in a line. Returns its time if it prints only a delta."""
        if raw == _RULE:
            self._rules_seen = 0 if self._rules_seen == 2 else 1
        elif self._rules_seen == 1:
            self._rules_seen = 2
            self._begin_block(line, raw)
        elif _SECTION.match(raw):
            self.section += 1
        elif raw.startswith("uname: Linux ") and len(words := raw.split()) > 2:
            self.nodes = [envelopes.node_name(words[2])]
        elif raw.startswith("Date: ") and not self.written:
            stamp = stamps.plausible(stamps.parse(raw.removeprefix("Date: ")))
            if stamp and not stamp & clock.YEARLESS:
                self.written = clock.as_written(stamp)
        elif "[" in raw[:80] and (envelope := envelopes.peel(raw)) and envelope[0]:
            return self._advance(envelope[1], envelope[0])
        return None

    def _begin_block(self, line: int, raw: str) -> None:
        if match := _HOST_SET.fullmatch(raw):
            self._times.clear()
            try:
                self.nodes = [*hosts.expand(match[1])]
            except InputError as error:
                self._log.reject(line, error.problem, raw)
                self.nodes = [None]

    def _advance(self, host: str | None, text: str) -> Stamp | None:
        if not re.fullmatch(r"\+\d{1,9}\.\d+", text):
            self._times[host] = stamps.plausible(stamps.parse(text))
            return None
        before = self._times.get(host)
        self._times[host] = before and stamps.plausible(clock.shifted(before, float(text)))
        return self._times[host]
