from datetime import UTC, datetime, timedelta

import pytest

from relkit.model import clock
from relkit.model.errors import UsageError


def test_an_offset_is_applied_and_a_bare_time_is_marked_local():
    assert clock.from_datetime(datetime.fromisoformat("2025-03-04T12:11:12+02:00")) == clock.from_epoch(
        1741083072
    )
    assert clock.from_datetime(datetime(2025, 3, 4, 10, 11, 12)) == clock.from_epoch(1741083072) + clock.LOCAL


def test_a_yearless_stamp_takes_the_nearest_year():
    known = clock.from_datetime(datetime(2024, 12, 31, 23, 59))
    yearless = clock.from_datetime(datetime(clock.STAND_IN_YEAR, 1, 1, 0, 1)) + clock.YEARLESS
    assert (clock.seconds_between(known, yearless), clock.seconds_between(yearless, known)) == (120, -120)


def test_zones():
    new_york = clock.find_zone("america/new_york")
    assert [clock.is_repeated(datetime(2024, 11, 3, hour, 30), new_york) for hour in range(3)] == [
        False,
        True,
        False,
    ]
    assert clock.find_zone("-03:30").utcoffset(None) == -timedelta(hours=3.5)
    assert clock.find_zone("Z") is UTC
    with pytest.raises(UsageError, match="Europe/Berlin"):
        clock.find_zone("berlin")


def test_moments_in_options_are_utc():
    assert clock.parse_moment("2025-03-04T10:00+02:00", "--since") == datetime(2025, 3, 4, 8)
    with pytest.raises(UsageError, match="--since"):
        clock.parse_moment("last week", "--since")
