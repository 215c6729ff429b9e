"""Peel a node log's line: wrapper (pdsh, grep), then container (stamp, host, program), then message.

gpu-017: [Tue Mar  4 10:11:12 2025] MSG
dumps/gpu-017/kern.log:903:Mar  4 10:11:12 gpu-017 kernel: [93603.620000] MSG
<4>1 2025-03-04T10:11:12.51Z gpu-017 kernel - - - MSG
4,2391,5120448213,-;MSG
"""

import re
from functools import lru_cache

from relkit.model import rotation
from relkit.model.hosts import short_name

# Stamp text, host, program, uptime in seconds, and where the message begins. A plain tuple, for storms.
Envelope = tuple[str | None, str | None, str | None, str | None, int]

_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_TRADITIONAL = r"(?:[^\W\d_]{3,9}\.?| ?\d\d?[月월]) {1,2}\d\d? (?:\d{4} )?\d\d:\d\d:\d\d(?:\.\d+)?"
_JOURNAL_FULL = r"[^\W\d_]{2,3} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d (?:[A-Z]{3,4}|[+-]\d{2,4})"
_UPTIME = r"(?:\[ *(\d{1,10}\.\d+)\] ?)?(?:\[ *[TC]\d+\] )?"
_PROGRAM = r"([^\s:\[\]]+)(?:\[\d+\])?: ?"

# The commonest shape by far, kept apart so that a storm costs one match a line.
SYSLOG = re.compile(
    rf"(?:<\d+>)?({_ISO}|{_TRADITIONAL}|{_JOURNAL_FULL}|\d{{10}}\.\d+) "
    rf"(?:([^\s:\[\]]+) (?:[a-z0-9]+\.[a-z]+ )?)?{_PROGRAM}{_UPTIME}"
)
_RFC5424 = re.compile(rf"<\d+>1 (\S+) (\S+) (\S+) \S+ \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+) \ufeff? ?{_UPTIME}")
_KMSG = re.compile(r"\d+,\d+,(\d{1,16}),[^;]*;")
_LEVEL = r"(?:kern +:\w+ *: |<\d+>)?"
_DMESG_UPTIME = re.compile(
    rf"{_LEVEL}\[ *(\d{{1,10}}\.\d+)(?: <[ \d.]+>)?\] ?(?:\[ *[TC]\d+\] )?(?:(\S+) kernel: )?"
)
_DMESG_WALL = re.compile(
    rf"{_LEVEL}(?:\[ *([^\]<]{{0,40}}?\d[:時时시] ?\d\d[^\]<]{{0,40}}?|\+\d+\.\d+)(?: <[ \d.]+>)?\]"
    rf"|(\d{{4}}-\d\d-\d\dT[\d:]{{8}},\d+[+-][\d:]+)) ?(?:\[ *[TC]\d+\] )?"
)
_BARE = re.compile(rf"kern +:\w+ *: |<\d+>(?![\d<])|\s*kernel: ?{_UPTIME}")
_SLURM_DAEMON = re.compile(rf"\[({_ISO})\] ")
_GREP = re.compile(r"([^\s:]*[/.][^\s:]*|messages|syslog|dmesg):(?:\d+:)?(?! )|\d+:(?! )")
_PDSH = re.compile(r"([A-Za-z0-9][\w.-]*): ")
_QUOTATION = re.compile(r"[\s>]+")  # as a ticket or a mail leaves a pasted line
_EMBEDDED = re.compile(rf"({_TRADITIONAL}|{_ISO}) (?:\S*[/@])?(\S+) (kernel): {_UPTIME}")
_ANY_ISO = r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| UTC| ?[+-]\d\d:?\d\d)?"
_LEVEL_WORDS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRIT|CRITICAL|FATAL"
_STAMPED = re.compile(
    rf"\[?({_ANY_ISO}|{_TRADITIONAL})\]?[\s,;|]+(?:\[?(?i:{_LEVEL_WORDS})\]?[\s,;|:]+)?"
    rf"(?:\[?(?:host=|node=)?([A-Za-z][A-Za-z.-]*\d[A-Za-z0-9.-]*)\]?:?[\s,;|]+)?{_UPTIME}"
)
_COMMAND = re.compile(r"\b[ez]?grep\b|COMMAND=|CMD \(")
_NOT_NODES = frozenset({"localhost", "-", "|", "(none)", *_LEVEL_WORDS.lower().split("|")})
_GENERIC = re.compile(
    r"(?<![a-z0-9])(?:dmesg|kern(?:el)?|messages|syslog|journal(?:ctl)?|kmsg|slurmd|nvidia-bug-report"
    r"|nvidia-smi|ipmi(?:tool)?|sel|elist|logs?|dumps?|xids?(?:[-_]?\d{2,3}(?!\d))?|iso|raw|rfc\d{4}"
    r"|utf-?\d+|[a-z](?=$))(?![a-z0-9])"
)
_HOST_LIKE = re.compile(r"(?=.*[a-z])(?=.*\d)[a-z0-9_-]+")
_DATE = re.compile(
    r"(?:19|20)\d\d[-_]?[01]\d(?:[-_]?[0-3]\d)?(?:[t_-]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?z?)?(?!\d)"
)
_NOT_HOSTS = re.compile(
    r"(?:boot|part|day|week|run|try|copy|export|backup|batch|incident|ticket|job|v|q)[-_]?\d+|bz2|7z"
)


def contained(line: str, at: int = 0) -> Envelope | None:
    """The envelope of a line that starts with a known container."""
    if match := SYSLOG.match(line, at) or _RFC5424.match(line, at):
        return match[1], match[2], match[3], match[4], match.end()
    if match := _DMESG_UPTIME.match(line, at):
        return None, match[2], "kernel", match[1], match.end()
    if match := _SLURM_DAEMON.match(line, at):
        return match[1], None, "slurmd", None, match.end()
    if match := _DMESG_WALL.match(line, at):
        return match[1] or match[2], None, "kernel", None, match.end()
    if match := _KMSG.match(line, at):
        return None, None, "kernel", f"{int(match[1]) / 1e6:.6f}", match.end()
    if match := _BARE.match(line, at):
        return None, None, "kernel", match[1], match.end()
    return None


@lru_cache(maxsize=8)  # a file's first and last lines are asked about several times
def peel(line: str) -> Envelope | None:
    """The envelope of a line, through its wrappers. A host on the line beats one in a wrapper."""
    at, outer_host = 0, None
    for _ in range(4):
        if envelope := contained(line, at):
            return envelope if envelope[1] or not outer_host else (envelope[0], outer_host, *envelope[2:])
        if match := _PDSH.match(line, at):
            outer_host = match[1]
        elif match := _GREP.match(line, at):
            outer_host = outer_host or host_in_path(match[1] or "")
        elif not (match := _QUOTATION.match(line, at)):
            break
        at = match.end()
    if " kernel: " in line and not is_command(line) and (match := _EMBEDDED.search(line, 0, 300)):
        return match[1], match[2], match[3], match[4], match.end()
    return None


def stamped(line: str) -> Envelope | None:
    """The envelope of a line in no known container that starts with a stamp, and perhaps a host."""
    match = _STAMPED.match(line)
    return (match[1], match[2], None, match[3], match.end()) if match else None


def host_after_stamp(line: str) -> str | None:
    """The host in `STAMP gpu-017: MSG`, which syslog's shape reads as a program."""
    match = _STAMPED.match(line)
    return match[2] if match and match[2] and re.search(r"\d\d|-\d", match[2]) else None


def is_command(line: str) -> bool:
    """Whether a line records someone looking for a fault, and so only quotes it."""
    return bool(_COMMAND.search(line))


def node_name(host: str | None) -> str | None:
    name = short_name(host) if host else None
    return None if not name or name in _NOT_NODES else name


def bare_host(line: str, message_at: int) -> str | None:
    """The host in the wrapper of a line with no container, as `pdsh dmesg -t` gives."""
    if (match := _PDSH.match(line, 0, message_at)) and re.search(r"\d", match[1]):
        return match[1]
    match = _GREP.match(line, 0, message_at)
    return host_in_path(match[1] or "") if match else None


@lru_cache(maxsize=4096)
def host_in_path(path: str) -> str | None:
    """The nearest part of a path that has a letter and a digit once generic words and dates are gone."""
    for part in reversed(rotation.family(path).lower().split("/")):
        for piece in _DATE.sub("", part).split("."):
            name = _GENERIC.sub("", piece).strip("-_ ")
            if _HOST_LIKE.fullmatch(name) and not _NOT_HOSTS.fullmatch(name):
                return short_name(name)
    return None
