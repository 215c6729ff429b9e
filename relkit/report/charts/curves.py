"""Charts of one quantity against another."""

import math
from functools import partial
from itertools import cycle

import polars as pl

from relkit.report import wording
from relkit.report.charts import drawing as d
from relkit.report.charts.drawing import Spec
from relkit.report.columns import Column
from relkit.report.document import Chart

_MEASURED, _BOUND, _PROJECTED = "measured, with interval", "no failure: lower bound", "projected"
_DASH = "M-1.4,-0.18H-0.2V0.18H-1.4ZM0.2,-0.18H1.4V0.18H0.2Z"
_MTTF_LOOKS = {_MEASURED: (d.NAVY, "circle"), _BOUND: (d.BLUE, "triangle-up"), _PROJECTED: (d.RUST, _DASH)}
_LINES = ((d.NAVY, [1, 0]), (d.RUST, [6, 3]), (d.BLUE, [2, 2]), (d.ORANGE, [8, 3, 2, 3]), (d.GREY, [12, 4]))
_RATE = "Failures per 1,000 node-days"
_MOST_POINTS = 2000


def mttf_by_size(
    frame: pl.DataFrame, title: str = "Mean time to failure by job size", caption: str = ""
) -> Chart:
    """Columns: gpus, or gpus_min and gpus_max; optionally mttf_hours, mttf_low_hours, mttf_high_hours,
    projected_mttf_hours. A row with a low bound alone is a bucket with no failure; a row with a
    projection alone carries the line to a size not yet run."""
    return Chart(title, frame, _mttf_by_size, caption)


def _mttf_by_size(frame: pl.DataFrame) -> Spec:
    hours = ("mttf_hours", "mttf_low_hours", "mttf_high_hours", "projected_mttf_hours")
    optional = dict.fromkeys(("gpus", "gpus_min", "gpus_max", *hours))
    rows = d.records(frame.with_row_index("row"), "row", **optional)
    for row in rows:
        row |= {name: None for name in optional if (row[name] or 0) <= 0}
        ends = [row[name] for name in ("gpus_min", "gpus_max") if row[name]]
        row["gpus"] = row["gpus"] or (math.sqrt(ends[0] * ends[-1]) if ends else None)
    rows = d.having(rows, "gpus")
    sizes = d.distinct(rows, "gpus")
    step = 2 if sizes and max(sizes) / min(sizes) > 2000 else 1
    x = d.logarithmic("gpus", "Job size (GPUs)", sizes, [2**power for power in range(0, 25, step)])
    y = d.logarithmic("mttf_hours", "MTTF (hours)", (row[name] or 0 for row in rows for name in hours))
    points = [
        row
        | {
            "mttf_hours": row["mttf_hours"] or row["mttf_low_hours"],
            "series": _MEASURED if row["mttf_hours"] else _BOUND,
        }
        for row in rows
        if row["mttf_hours"] or row["mttf_low_hours"]
    ]
    line = [
        row | {"mttf_hours": row["projected_mttf_hours"], "series": _PROJECTED}
        for row in d.having(rows, "projected_mttf_hours")
    ]
    place = {"x": x, "y": y}
    looks = d.symbols("series", _MTTF_LOOKS, points + line)
    interval = {"x": x, "y": y | {"field": "mttf_low_hours"}, "y2": {"field": "mttf_high_hours"}}
    return d.layers(
        d.HEIGHT + 30,
        d.layer(line, "line", place, color=d.RUST, strokeDash=[6, 4], strokeWidth=1.5),
        d.layer(d.having(rows, *hours[:3]), "rule", interval, color=d.NAVY, strokeWidth=1.5),
        d.layer(
            points + (line if len(line) == 1 else []), "point", place | looks, filled=True, size=75, opacity=1
        ),
    )


def rate_over_time(frame: pl.DataFrame, title: str = "Failure rate over time", caption: str = "") -> Chart:
    """Columns: period_start, period_end, per_1000_node_days; optionally per_1000_node_days_low and _high."""
    bars = (Column("period_start", format="date"), Column("per_1000_node_days", _RATE))
    return Chart(title, frame, _rate_over_time, caption, bars)


def _rate_over_time(frame: pl.DataFrame) -> Spec:
    rate, low, high = "per_1000_node_days", "per_1000_node_days_low", "per_1000_node_days_high"
    # Each period stands alone, so one with no exposure is a gap and not a line through zero.
    rows = d.records(frame, "period_start", "period_end", rate, **{low: None, high: None})
    x = d.clock("period_start", (row[name] for row in rows for name in ("period_start", "period_end")))
    across, y = {"x": x, "x2": {"field": "period_end"}}, d.amount(rate, _RATE)
    bands = [row | {"series": "interval"} for row in d.having(rows, low, high)]
    levels = [row | {"series": "rate"} for row in rows]
    across["color"] = d.colours("series", {"rate": d.NAVY, "interval": d.SKY}, bands + levels)
    return d.layers(
        d.HEIGHT,
        d.layer(bands, "rect", across | {"y": y | {"field": low}, "y2": {"field": high}}, opacity=0.7),
        d.layer(levels, "rule", across | {"y": y}, strokeWidth=2.5),
    )


def ettr_by_interval(
    frame: pl.DataFrame, title: str = "Expected ETTR by checkpoint interval", caption: str = ""
) -> Chart:
    """Columns: interval_minutes, expected_ettr; optionally series (a line each) and mark (words for a
    point, such as "best" or "now")."""
    return Chart(title, frame, _ettr_by_interval, caption)


def _ettr_by_interval(frame: pl.DataFrame) -> Spec:
    rows = d.records(frame, "interval_minutes", "expected_ettr", series="", mark=None)
    rows = [row for row in rows if row["interval_minutes"] > 0]
    x = d.logarithmic(
        "interval_minutes", "Checkpoint interval (minutes)", d.distinct(rows, "interval_minutes")
    )
    floor = max(0, math.floor(min(d.distinct(rows, "expected_ettr"), default=0) * 10 - 0.2) / 10)
    place = {"x": x, "y": d.amount("expected_ettr", "Expected ETTR", share=True, domain=[floor, 1])}
    marked = sorted(d.having(rows, "mark"), key=lambda row: row["interval_minutes"])
    for row in marked:
        row["words"] = f"{row['mark']}: {wording.minutes(row['interval_minutes'])}"
    words = place | {"text": {"field": "words"}}
    return d.layers(
        d.HEIGHT,
        _lines(rows, place, "linear"),
        d.layer(marked, "circle", place, color=d.INK, size=55, opacity=1),
        # Above and below in turn, since the best interval and the present one are often close.
        d.layer(marked[::2], "text", words, dy=-12),
        d.layer(marked[1::2], "text", words, dy=15, dx=-4, align="right"),
    )


def curve(
    frame: pl.DataFrame,
    title: str,
    caption: str = "",
    *,
    x_title: str = "",
    y_title: str,
    step: bool = False,
    share: bool = True,
) -> Chart:
    """A Kaplan-Meier curve (`step`), a sliding ETTR, or any other line. Titles carry the units.

    Columns: x (a number or a time), y; optionally y_low, y_high, series (a line each).
    """
    return Chart(
        title, frame, partial(_curve, x_title=x_title, y_title=y_title, step=step, share=share), caption
    )


def _curve(frame: pl.DataFrame, x_title: str, y_title: str, step: bool, share: bool) -> Spec:
    if frame.height > _MOST_POINTS:
        frame = _thinned(frame)
    rows = d.records(frame, "x", "y", y_low=None, y_high=None, series="")
    x = d.clock("x", d.distinct(rows, "x")) if frame["x"].dtype.is_temporal() else d.amount("x", x_title)
    y = d.amount("y", y_title, share=share)
    if share and all(0 <= row["y"] <= 1 for row in rows):
        y["scale"] = {"domain": [0, 1]}
    shape = "step-after" if step else "linear"
    band = {"x": x, "y": y | {"field": "y_low"}, "y2": {"field": "y_high"}, "detail": {"field": "series"}}
    return d.layers(
        d.HEIGHT,
        d.layer(d.having(rows, "y_low", "y_high"), "area", band, color=d.SKY, opacity=0.5, interpolate=shape),
        _lines(rows, {"x": x, "y": y}, shape),
    )


def _thinned(frame: pl.DataFrame) -> pl.DataFrame:
    """The ends and extremes of each pixel's worth of points, so that no dip is lost."""
    x, y = pl.col("x").to_physical().cast(float), pl.col("y")
    pixel = ((x - x.min()) / (x.max() - x.min()) * d.WIDTH).floor()
    group = [pixel, *(["series"] if "series" in frame else [])]
    at = pl.int_range(pl.len())
    kept = (at == 0) | (at == pl.len() - 1) | (at == y.arg_min()) | (at == y.arg_max())
    return frame.sort("x").filter(kept.over(group))


def _lines(rows: list[d.Row], place: Spec, shape: str) -> Spec:
    names = d.distinct(rows, "series")
    looks = dict(zip(names, cycle(_LINES)))
    colour = d.colours("series", {name: look[0] for name, look in looks.items()}, rows)
    dash = colour | {"scale": {"domain": names, "range": [look[1] for look in looks.values()]}}
    legend = {
        "symbolType": "stroke",
        "symbolSize": 500,
        "columns": 2 if max(map(len, map(str, names)), default=0) > 16 else 5,
    }
    key = {"legend": None if names == [""] else legend}
    if len(rows) == len(names):
        dots = colour | (key if names == [""] else {})
        return d.layer(rows, "circle", place | {"color": dots}, size=60, opacity=1)
    encoding = place | {"color": colour | key, "strokeDash": dash | key}
    return d.layer(rows, "line", encoding, interpolate=shape, strokeWidth=2)
