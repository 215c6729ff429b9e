import pytest

from relkit.model.durations import parse_duration, parse_size
from relkit.model.errors import UsageError


def test_durations_and_sizes():
    assert [parse_duration(text) for text in ("0", "90s", "1h30m", "1.5 D")] == [0, 90, 5400, 129_600]
    assert [parse_size(text) for text in ("500MB", "2GiB")] == [500_000_000, 2_147_483_648]


@pytest.mark.parametrize("parse", [parse_duration, parse_size])
@pytest.mark.parametrize("text", ["10", "-1h", "", "soon"])
def test_a_unit_is_needed(parse, text):
    with pytest.raises(UsageError, match="a number and a unit"):
        parse(text)
