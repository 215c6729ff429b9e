"""The BMC's event log, from `ipmitool sel elist` or `sel list`. The faults are in rules/ipmi.toml.

   5 | 03/17/2025 | 23:48:05 | Memory DIMM_B2 | Uncorrectable ECC | Asserted
gpu-081:    2 |  Pre-Init  |0000000021| System Event | Timestamp Clock Sync | Asserted
"""

import re
from collections import defaultdict
from typing import NamedTuple

from relkit.readers import json_messages, stamps
from relkit.readers.kernel_messages import KernelMessages
from relkit.readers.logfile import LogFile
from relkit.readers.origins import looks_like_job_output
from relkit.readers.signatures import load_rules
from relkit.readers.sweeps import WRAPPER, swept_lines

NAME = "ipmi-sel"
RANK = 20

# `ipmitool -c` and spreadsheets put other separators between the same cells.
_ENTRY = (
    r'[ "]*[0-9a-fA-F]{1,4}[ "]*(?P<gap>[|,;\t])[ "]*(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|Pre-Init)[ "]*'
    r'(?P=gap)[ "]*(?P<time>\d\d?:\d\d[^|,;\t"]{0,20}|\d{10})[ "]*(?P=gap) *'
)
_BARE_ENTRY, _WRAPPED_ENTRY = re.compile(_ENTRY), re.compile(WRAPPER + _ENTRY)
_EMPTY = "SEL has no entries"


class _Entry(NamedTuple):
    line: int
    date: str
    time: str
    raw: str
    message_at: int


def recognise(log: LogFile, lines: list[str]) -> bool:
    found = any(
        line.endswith(_EMPTY) or ("sserted" in line and _WRAPPED_ENTRY.match(line)) for line in lines[:50]
    )
    return found and not looks_like_job_output(log.name)


def read(log: LogFile) -> None:
    entries: dict[str | None, list[_Entry]] = defaultdict(list)
    for line, nodes, text, at in swept_lines(log):
        entry = _BARE_ENTRY.match(text, at)
        if entry and not (log.is_cut_at(line) and "sserted" not in text):
            message = text[entry.end() :].replace('"', "")
            if entry["gap"] != "|":
                message = message.replace(entry["gap"], " | ")
            for node in nodes:
                entries[node].append(
                    _Entry(line, entry["date"], entry["time"], text[: entry.end()] + message, entry.end())
                )
        elif re.search(r"sserted|\| *\d+[/.]", text) and "grep" not in text:
            log.reject(line, "not a whole entry of the event log", text)
    rules = load_rules(log.options.rules)
    kernel, scanner = KernelMessages(log, rules), json_messages.scanner(rules)
    shown = {node: _shown_order(own) for node, own in entries.items()}
    # Nodes may run different builds of ipmitool, so a node's own dates speak first.
    agreed = set(shown.values()) - {None}
    for node, own in entries.items():
        day_first = {"dmy": True, "mdy": False}.get(log.options.date_order or "", shown[node])
        if day_first is None:
            day_first = bool(next(iter(agreed))) if len(agreed) == 1 else _likely_order(log, own)
        for line, date, time, raw, at in own:
            for _, mask in json_messages.lines_with_keywords(scanner, raw[at:]):
                written = None if date == "Pre-Init" else stamps.parse(f"{date} {time}", day_first)
                if written is None and date != "Pre-Init":
                    log.reject(line, "its date cannot be read in this order of day and month", raw)
                else:
                    kernel.feed(line, stamps.plausible(written), None, node, "ipmitool", raw, at, mask)
    kernel.flush()


def _shown_order(entries: list[_Entry]) -> bool | None:
    dates = (entry.date for entry in entries if stamps.has_open_order(entry.date))
    return next((order for order in map(stamps.day_first_evidence, dates) if order is not None), None)


def _likely_order(log: LogFile, entries: list[_Entry]) -> bool:
    """Month first, as ipmitool long printed it, unless only the other order keeps the entries in sequence."""
    dates = [entry.date for entry in entries if stamps.has_open_order(entry.date)]
    by_month, by_day = ([stamps.parse(date, day_first) or 0 for date in dates] for day_first in (False, True))
    day_first = by_month != sorted(by_month) and by_day == sorted(by_day)
    if by_month != by_day:
        taken, other = ("day", "mdy") if day_first else ("month", "dmy")
        log.warn(
            f"Its dates are ambiguous, since no day is above 12. They were read {taken} first. "
            f"If that is wrong, ingest it again with --date-order {other}."
        )
    return day_first
