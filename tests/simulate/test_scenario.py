import math

import pytest

from relkit.simulate import Scenario


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"nodes": 0}, "nodes"),
        ({"days": 2.5}, "days must be a whole number"),
        ({"rate": -1}, "rate"),
        ({"rate": math.nan}, "rate"),
        ({"missing_node_logs": 20}, "missing_node_logs"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"timezone": ""}, "timezone"),
        ({"start": "5 January"}, "start"),
        ({"nodes": 8, "lemons": 7}, "too few"),
        ({"checkpoint_minutes": 10}, "checkpoint_minutes"),
        ({"rate_change_factor": 2}, "rate_change_day"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(ValueError, match=named):
        Scenario(**settings)


def test_clean_can_plant_one_thing_back():
    scenario = Scenario.clean(seed=7, lemons=1)
    assert (scenario.seed, scenario.lemons, scenario.rack_outages, scenario.silent_rate) == (7, 1, 0, 0)
