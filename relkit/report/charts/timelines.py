"""Charts with a lane for each run, job or node, and time across."""

import polars as pl

from relkit.report import wording
from relkit.report.charts import drawing as d
from relkit.report.charts.drawing import Spec
from relkit.report.document import Chart

# Colour and height: waiting is thin and waste is tall, so the parts differ in outline as well.
_PARTS = {
    "productive": (d.SKY, 14),
    "checkpoint": (d.NAVY, 14),
    "startup": (d.BLUE, 14),
    "lost": (d.RUST, 22),
    "detection": (d.ORANGE, 22),
    "queue": (d.GREY, 6),
    "held": ("#c3c9d0", 3),
}
_MANY_SAVES = 100
_WEEK = 7 * 86_400_000


def run_timeline(frame: pl.DataFrame, title: str = "Where the time went", caption: str = "") -> Chart:
    """Columns: start_time, end_time, part (held, queue, startup, productive, checkpoint, lost or
    detection); optionally lane, the name of a run or attempt."""
    return Chart(title, frame, _run_timeline, caption)


def _run_timeline(frame: pl.DataFrame) -> Spec:
    rows, cut = d.first_lanes(d.records(frame, "start_time", "end_time", "part", lane=""), "lane", "lane")
    x = d.clock("start_time", (row[name] for row in rows for name in ("start_time", "end_time")))
    parts = d.distinct(rows, "part")
    heights = {part: _PARTS.get(part, (d.GREY, 14))[1] for part in parts}
    if sum(row["part"] == "checkpoint" for row in rows) > _MANY_SAVES:
        heights["checkpoint"] = 3  # PDF viewers widen each to a pixel, which would hide the work between
    looks = {part: colour for part, (colour, _) in _PARTS.items()}
    place = {"x": x, "x2": {"field": "end_time"}, "y": d.lanes(rows, "lane")}
    place["color"] = d.colours("part", looks, rows) | {"legend": {"symbolType": "square", "symbolSize": 150}}
    count = len(d.distinct(rows, "lane"))
    lane = 30 if count <= 20 else 18
    bars = [
        d.layer(
            [row for row in rows if row["part"] == part],
            "bar",
            place,
            height=height * lane / 30,
            minBandSize=0,
        )
        for part, height in heights.items()
    ]
    return cut | d.layers(lane * count, *bars)


def cascade_timeline(frame: pl.DataFrame, title: str = "How the failure spread", caption: str = "") -> Chart:
    """Columns: lane (a job), depth (0 is the failed attempt), end_time; optionally start_time. A lane
    may hold several attempts. Lanes are ordered by depth, then time."""
    return Chart(title, frame, _cascade_timeline, caption)


def _cascade_timeline(frame: pl.DataFrame) -> Spec:
    rows = d.records(frame, "lane", "depth", "end_time", start_time=None)
    rows, cut = d.first_lanes(sorted(rows, key=lambda row: (row["depth"], row["end_time"])), "lane", "job")
    looks = {
        "the failure": (d.RUST, "diamond"),
        "depth 1": (d.NAVY, "circle"),
        "depth 2": (d.BLUE, "square"),
        "depth 3 or more": (d.GREY, "triangle-up"),
    }
    ends = d.distinct(rows, "end_time") or [0]
    # Jobs run for days and a cascade takes minutes, so the view opens shortly before the first end.
    opening = min(ends) - max(max(ends) - min(ends), 600_000) // 2
    for row in rows:
        row["series"] = list(looks)[min(row["depth"], 3)]
    ran = [row | {"start_time": max(row["start_time"], opening)} for row in d.having(rows, "start_time")]
    x = d.clock("end_time", [*ends, *d.distinct(ran, "start_time")])
    place = {"x": x, "y": d.lanes(rows, "lane")}
    return cut | d.layers(
        18 * len(d.distinct(rows, "lane")),
        d.layer(ran, "rule", place | {"x2": {"field": "start_time"}}, color=d.SKY, strokeWidth=5),
        d.layer(rows, "point", place | d.symbols("series", looks, rows), filled=True, size=95, opacity=1),
    )


def fault_map(frame: pl.DataFrame, title: str = "Faults by node and week", caption: str = "") -> Chart:
    """Columns: node, week (its first day), faults. Worst nodes first; weeks with none may be absent."""
    return Chart(title, frame, _fault_map, caption)


def _fault_map(frame: pl.DataFrame) -> Spec:
    rows = d.records(frame, "node", "week", "faults")
    starts = d.distinct(rows, "week") or [0]
    first, weeks = min(starts), (max(starts) - min(starts)) // _WEEK + 1
    rows, cut = d.first_lanes(rows, "node", "node")
    y, count = d.lanes(rows, "node"), len(d.distinct(rows, "node"))
    days = [d.utc_day(first + week * _WEEK) for week in range(weeks)]
    axis = {"values": days[:: weeks // 7 + 1], "labelAngle": 0, "domain": False, "labelOverlap": True}
    x = {
        "field": "day",
        "type": "ordinal",
        "title": "Week beginning (UTC)",
        "scale": {"domain": days},
        "axis": axis,
    }
    shades = {"1": d.SKY, "2": "#6aa5d4", "3–4": "#2f6ea5", "5 or more": "#102c48"}
    cells = [
        row
        | {"day": days[(row["week"] - first) // _WEEK], "words": wording.count(row["faults"])}
        | {"shade": list(shades)[sum(row["faults"] >= least for least in (2, 3, 5))]}
        for row in rows
        if row["faults"] > 0
    ]
    place = {"x": x, "y": y}
    fill = d.colours("shade", shades, cells) | {"title": "Faults", "legend": {"symbolType": "square"}}
    ink = {"condition": {"test": "datum.faults >= 3", "value": "white"}, "value": d.INK}
    ground = [{"node": node} for node in d.distinct(rows, "node")]
    return cut | d.layers(
        17 * count,
        d.layer(ground, "rect", {"y": y}, color="#f4f6f8", stroke="white"),
        d.layer(cells, "rect", place | {"fill": fill}, stroke="white"),
        d.layer(
            cells if weeks <= 30 else [],
            "text",
            place | {"text": {"field": "words"}, "color": ink},
            fontSize=10,
        ),
    )
