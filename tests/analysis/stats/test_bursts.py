import numpy as np
from pytest import approx

from relkit.analysis.stats.bursts import find_bursts

WEEK = 7 * 86400
MONDAY = 1_741_564_800


def history(generator, weeks=13):
    weekly = generator.poisson(91 * generator.gamma(4, 1 / 4, weeks))
    onsets = MONDAY + WEEK * np.repeat(np.arange(weeks), weekly) + generator.integers(0, WEEK, weekly.sum())
    return onsets, np.arange(len(onsets))


def test_a_planted_burst_is_found_whatever_the_week_names_or_order():
    onsets, nodes = history(np.random.default_rng(0))
    onsets[:8] = MONDAY + 3 * WEEK + 5000 + 20 * np.arange(8)
    (burst,) = find_bursts(onsets, nodes)
    assert (burst.members, burst.size, burst.peak, burst.p_value) == (tuple(range(8)), 8, 8, 0.001)

    def summary(onsets, nodes):
        return [(found.size, found.p_value) for found in find_bursts(onsets, nodes, significance=0.9)]

    onsets[8:12] = MONDAY + 5 * WEEK + np.arange(4)
    assert 0.001 < summary(onsets, nodes)[1][1] < 0.9
    assert summary(onsets, nodes) == summary(onsets[::-1] + 57 * WEEK, [f"gpu{node}" for node in nodes])


def test_a_drifting_rate_raises_few_bursts():
    generator = np.random.default_rng(1)
    assert np.mean([bool(find_bursts(*history(generator), draws=59)) for _ in range(200)]) <= 0.05


def test_p_for_a_pair_is_the_chance_of_meeting():
    (pair,) = find_bursts(
        [MONDAY, MONDAY + 600], ["a", "b"], (MONDAY, MONDAY + 6000), significance=1 / 2, draws=9999
    )
    assert pair.p_value == approx(1 - 0.9**2, abs=0.015)


def test_repeats_of_one_node_count_once():
    span, onsets = (MONDAY, MONDAY + WEEK), MONDAY + 9000 + np.arange(12)
    assert find_bursts(onsets, ["a"] * 12, span) == ()
    (burst,) = find_bursts(onsets, list("abcd") * 3, span)
    assert (burst.size, burst.peak, len(burst.members)) == (4, 4, 12)


def test_a_rolling_outage_is_one_burst():
    (burst,) = find_bursts(MONDAY + 9000 + 60 * np.arange(30), np.arange(30), (MONDAY, MONDAY + WEEK))
    assert (burst.size, burst.peak) == (30, 11)


def test_a_burst_that_ends_the_data_just_after_midnight_on_monday_is_found():
    onsets = [MONDAY - WEEK, MONDAY - 9000, *range(MONDAY + 1, MONDAY + 7)]
    assert [burst.size for burst in find_bursts(onsets, range(8))] == [6]


def test_too_little_data_has_no_bursts():
    assert (
        find_bursts([], []) == find_bursts([5, None], ["a", "b"]) == find_bursts([5, 5, 5], [1, 2, 3]) == ()
    )
