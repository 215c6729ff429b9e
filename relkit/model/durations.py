"""Durations and sizes as people type them."""

import re

from relkit.model.errors import UsageError

_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*(sec|min|[smhdw])\s*"
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?", re.IGNORECASE)


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `10m`, `2h`, `3d` or `1h30m`. Only zero needs no unit."""
    cleaned = text.strip().lower()
    if cleaned == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_PART})+", cleaned):
        raise UsageError(f"{text!r} is not a duration.", "Give a number and a unit: 90s, 10m, 2h or 3d.")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, cleaned))


def parse_size(text: str) -> int:
    """Bytes in `500MB`, `2GB` or `2GiB`."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise UsageError(f"{text!r} is not a size.", "Give a number and a unit: 500MB or 2GB.")
    base = 1024 if match[3] else 1000
    return int(float(match[1]) * base ** ("kmgt".index(match[2].lower()) + 1))
