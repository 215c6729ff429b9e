import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from relkit.report import charts
from relkit.report.charts.drawing import specification, svg
from tests.report import samples


@pytest.mark.parametrize(("chart", "frame"), samples.frames().items())
def test_no_rows_and_null_rows_draw_a_plain_notice(chart, frame):
    assert "Nothing to draw" in svg(chart(frame.clear()))
    assert "Nothing to draw" in svg(chart(frame.clear(2)))


def test_a_bucket_with_no_failure_is_a_lower_bound():
    points = specification(charts.mttf_by_size(samples.frames()[charts.mttf_by_size]))["layer"][-1]["data"][
        "values"
    ]
    assert (points[0]["series"], points[0]["mttf_hours"]) == ("no failure: lower bound", 1400)


def test_lanes_beyond_a_page_are_counted():
    frame = pl.DataFrame({"node": [f"n{n}" for n in range(50)], "episodes": 2})
    assert "The first 36 of 50 nodes" in svg(charts.lemons(frame))


def test_a_long_curve_is_thinned_and_keeps_its_dip():
    frame = pl.DataFrame({"x": range(50_000), "y": [0.1 if n == 31_337 else 0.9 for n in range(50_000)]})
    rows = specification(charts.curve(frame, "ETTR", y_title="ETTR"))["layer"][-1]["data"]["values"]
    assert len(rows) < 3000
    assert [row["x"] for row in rows if row["y"] == 0.1] == [31_337]


def test_time_axes_are_utc_in_any_zone():
    code = "from tests.report.samples import *; from relkit.report.charts.drawing import svg; print(ascii(svg(charts.cascade_timeline(frames()[charts.cascade_timeline]))))"
    drawn = subprocess.check_output(
        [sys.executable, "-c", code],
        env=os.environ | {"TZ": "Asia/Tokyo"},
        cwd=Path(__file__).parents[2],
        text=True,
    )
    assert "Mar 3 09:00" in drawn
