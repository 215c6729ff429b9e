"""Time zones as SQL, and the zone that a set of observed offsets points to."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from relkit.model.clock import SECOND, SECOND_PASS

_DAY = 86400
# Many zones keep the same clock. Naming a familiar one makes the summary easier to check.
_FAMILIAR = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Europe/London"),
    *("Europe/Berlin", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"),
)


def _offset(zone: tzinfo, epoch: int) -> int:
    offset = datetime.fromtimestamp(epoch, UTC).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def revealed_zone(clues: Iterable[tuple[int, int]]) -> str | None:
    """A zone that had each offset at each moment, or None if the clues disagree."""
    distinct = set(clues)
    offsets = {offset for _, offset in distinct}
    if len(offsets) == 1:
        offset = offsets.pop()
        return (
            f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
            if offset
            else "UTC"
        )
    if len(offsets) != 2 or max(offsets) - min(offsets) > 3600:
        return None

    def fits(name: str) -> bool:
        return all(_offset(ZoneInfo(name), epoch) == offset for epoch, offset in distinct)

    return next(filter(fits, _FAMILIAR), None) or next(filter(fits, sorted(available_timezones())), None)


def offset_sql(zone: tzinfo, first: int, last: int) -> str:
    """SQL for the microseconds by which the local stamp `s` is ahead of UTC, between two epochs."""
    changes = []
    if isinstance(zone, ZoneInfo):
        for day in range(first - 2 * _DAY, last + 2 * _DAY, _DAY):
            low, high = day, day + _DAY
            before, after = _offset(zone, low), _offset(zone, high)
            if before != after:
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if _offset(zone, middle) == before else (low, middle)
                changes.append((high, before, after))
    return _search(changes, _offset(zone, last + 3 * _DAY if changes else first))


def _search(changes: Sequence[tuple[int, int, int]], otherwise: int) -> str:
    if not changes:
        return f"{otherwise * 1_000_000}::BIGINT"
    middle = len(changes) // 2
    moment, before, after = changes[middle]
    # A repeated hour keeps the old offset on its first pass and takes the new one on its second.
    first_pass, second_pass = (moment + max(before, after)) * SECOND, (moment + after) * SECOND
    edge = (
        f"CASE WHEN s & {SECOND_PASS} = 0 THEN {first_pass} ELSE {second_pass} END"
        if before > after
        else first_pass
    )
    earlier, later = _search(changes[:middle], before), _search(changes[middle + 1 :], after)
    return f"CASE WHEN s < {edge} THEN {earlier} ELSE {later} END"
