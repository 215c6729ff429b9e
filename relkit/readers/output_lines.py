"""Take apart one line of a job's output: the launchers' prefixes, the stamp, and the message.

 1: [default2]:[rank6]:[E603 23:05:07.756757549 ProcessGroupNCCL.cpp:1895] MESSAGE
hgx-24: [2025-08-27 07:54:03,400] [INFO] [launch.py:319:sigkill_handler] MESSAGE
"""

import re
from typing import NamedTuple

from relkit.model.clock import Stamp
from relkit.readers import stamps

_PREFIXES = re.compile(
    r"\s*(?:(?:P\d+ +)?(?P<task>\d{1,6}): ?)?"
    r"(?:(?P<host>(?=[\w.-]*\d)[a-z0-9][a-z0-9_.-]*): (?!error: ))?"
    r"(?P<tee>\[[a-z_]+\d+\]:(?=\[rank|\[titan))?(?:\[rank(?P<rank>\d{1,7})\]: ?|\[[a-z_]+\d+\]:)?"
)
_FULL = re.compile(
    r"(?<!\d)(?:\d{4}[-/]\d\d[-/]\d\d[T _]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
    r"|(?P<slashed>\d\d/\d\d/\d{4} \d\d:\d\d:\d\d)"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d (?:[A-Z]{3,4} )?\d{4})"
    # glog has no year; PyTorch's C++ form also leaves the month unpadded, and its fraction is not the clock's.
    r"|(?<![\w])(?P<cpp>\[)?[IWEF](?P<month>\d\d?)(?P<day>\d\d) (?P<time>\d\d:\d\d:\d\d)(?P<fraction>\.\d+)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_HOST_IN_MESSAGE = re.compile(
    r"(?:^|\] )([\w.-]+):\d+:\d+ \[\d+\] |\bRank \d+, node ([\w.-]+),|^slurmstepd-([\w.-]+): |^[\d: .-]+\t([\w.-]+):\d+\t"
)
_RANK_IN_MESSAGE = re.compile(r"\b(?:Rank (\d{1,7}), node|on rank (\d{1,7}))")


class OutputLine(NamedTuple):
    number: int
    raw: str
    message: str  # the line without the launchers' prefixes
    stamp: Stamp | None
    task: int | None
    host: str | None
    rank: int | None


def stamp_in(message: str, day_first: bool = False) -> Stamp | None:
    match = _FULL.search(message, 0, 160)
    if not match:
        return None
    if not match["time"]:
        day_first = day_first or bool(match["slashed"] and stamps.day_first_evidence(match[0]))
        return stamps.plausible(stamps.parse(match[0].replace("_", " "), day_first))
    if not 1 <= int(match["month"]) <= 12:
        return None
    fraction = "" if match["cpp"] else match["fraction"]
    return stamps.parse(f"{_MONTHS[int(match['month']) - 1]} {match['day']} {match['time']}{fraction}")


def take_apart(number: int, raw: str, day_first: bool = False) -> OutputLine:
    prefixes = _PREFIXES.match(raw)
    assert prefixes
    message = raw[prefixes.end() :].lstrip()
    task, rank = prefixes["task"], prefixes["rank"]
    # Under `--tee` with `--role rank`, as torchtitan runs, the rank only looks global.
    rank = None if message.startswith("[titan") else rank
    stamp = stamp_in(message, day_first)
    return OutputLine(
        number,
        raw,
        message,
        stamp,
        int(task) if task else None,
        prefixes["host"],
        int(rank) if rank else None,
    )


def host_of(line: OutputLine) -> str | None:
    match = _HOST_IN_MESSAGE.search(line.message)
    return next(filter(None, match.groups())) if match else line.host


def rank_of(line: OutputLine) -> int | None:
    match = _RANK_IN_MESSAGE.search(line.message)
    return int(match[1] or match[2]) if match else line.rank
