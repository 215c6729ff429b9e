"""The names that log rotation gives: `kern.log`, `kern.log.1`, `kern.log.2.gz`, `messages-20250310`."""

import re
from datetime import datetime

_COMPRESSION = re.compile(r"(?:\.(?:gz|bz2|xz|zstd?))+$", re.IGNORECASE)
_LAST_LETTERS = tuple("zZ2tTdD")  # of those suffixes; looking at one is far cheaper than the search
_NUMBERED = re.compile(r"\.(\d{1,3})$")
_DATED = re.compile(r"[-_.]((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?:-?\d+)?(?=(?:\.[A-Za-z]+)?$)")


def uncompressed(path: str) -> str:
    return _COMPRESSION.sub("", path) if path.endswith(_LAST_LETTERS) else path


def family(path: str) -> str:
    """The name that a log and all its rotated copies share."""
    return _DATED.sub("", _NUMBERED.sub("", uncompressed(path)))


def suffix_date(path: str) -> datetime | None:
    """The day in a rotation suffix. It dates the file's end."""
    match = _DATED.search(uncompressed(path))
    try:
        return datetime(int(match[1]), int(match[2]), int(match[3])) if match else None
    except ValueError:
        return None


def age_order(path: str) -> tuple[int, int]:
    """A key that sorts a family oldest first."""
    if day := suffix_date(path):
        return 0, day.toordinal()
    match = _NUMBERED.search(uncompressed(path))
    return (1, -int(match[1])) if match else (2, 0)
