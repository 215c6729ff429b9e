"""What all charts share: colours, axes, data as JSON, and drawing Vega-Lite as SVG."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import polars as pl

from relkit.report import wording
from relkit.report.document import Chart
from relkit.report.plain import texts

Spec = dict[str, Any]
Row = dict[str, Any]

WIDTH, HEIGHT = 700, 230
# Blue against orange is safe for colour-blind readers, and the steps in lightness survive greyscale.
NAVY, BLUE, SKY = "#173f66", "#3d7fb8", "#a9cfea"
ORANGE, RUST, GREY = "#eda233", "#a8431a", "#8d96a0"
INK, SOFT = "#1c2530", "#5a6572"
MOST_LANES = 36
_DAY = 86_400_000

# vl-convert measures text in Liberation Sans, whose widths Arial shares; typst always has Libertinus.
_FONT = "Liberation Sans, Arial, Helvetica, Libertinus Serif, sans-serif"
_LABELS = {"labelFontSize": 11, "labelColor": INK, "titleFontSize": 11, "titleColor": SOFT}
_CONFIG = {
    "font": _FONT,
    "background": "transparent",
    "view": {"stroke": None},
    "axis": _LABELS
    | {"titleFontWeight": "normal", "titlePadding": 8, "labelLimit": 290, "labelSeparation": 8}
    | {"gridColor": "#e9ecef", "domainColor": GREY, "tickColor": GREY},
    "legend": _LABELS
    | {"orient": "top", "titleOrient": "left", "titleFontWeight": "normal", "offset": 10}
    | {"labelLimit": 290, "columnPadding": 12, "symbolOpacity": 1},
    "text": {"fontSize": 11, "color": INK},
    "aria": False,
}


def specification(chart: Chart) -> Spec:
    """The whole Vega-Lite specification of a chart."""
    spec = nothing() if chart.frame.is_empty() else chart.draw(chart.frame)
    size = {} if "hconcat" in spec else {"width": WIDTH, "autosize": {"type": "fit-x", "contains": "padding"}}
    return {"config": _CONFIG, "padding": {"left": 2, "right": 10, "top": 6, "bottom": 4}} | size | spec


def svg(chart: Chart) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(specification(chart), allowed_base_urls=[])


def nothing() -> Spec:
    mark = {"type": "text", "text": "Nothing to draw", "color": SOFT}
    return {"height": 30, "data": {"values": [{}]}, "mark": mark}


def records(frame: pl.DataFrame, *required: str, **optional: Any) -> list[Row]:
    """Rows for Vega. Those that lack a required value are left out; optional columns get their default.

    Times become milliseconds since 1970, which no local time zone can shift.
    """
    columns = {}
    for name in (*required, *(name for name in optional if name in frame)):
        column = frame[name]
        if column.dtype in (pl.Datetime, pl.Date):
            column = column.dt.epoch("ms")
        elif column.dtype.is_float() or column.dtype.is_decimal():
            column = column.cast(float).replace([math.inf, -math.inf], None).fill_nan(None)
        elif not (column.dtype.is_integer() or column.dtype == pl.Boolean):
            column = texts(column)
        columns[name] = column
    rows = pl.DataFrame(columns).drop_nulls(list(required)).to_dicts()
    return [optional | {name: value for name, value in row.items() if value is not None} for row in rows]


def layer(rows: list[Row], mark: str, encoding: Spec, **look: Any) -> Spec:
    return {"data": {"values": rows}, "mark": {"type": mark, **look}, "encoding": encoding}


def layers(height: int, *parts: Spec) -> Spec:
    drawn = [part for part in parts if part["data"]["values"]]
    return {"height": height, "layer": drawn} if drawn else nothing()


def having(rows: list[Row], *names: str) -> list[Row]:
    return [row for row in rows if all(row[name] is not None for name in names)]


def distinct(rows: list[Row], name: str) -> list[Any]:
    return list(dict.fromkeys(row[name] for row in rows))


def first_lanes(rows: list[Row], name: str, noun: str) -> tuple[list[Row], Spec]:
    """The rows of as many lanes as a page holds, and a title that owns up to the rest."""
    every = distinct(rows, name)
    if len(every) <= MOST_LANES:
        return rows, {}
    shown = set(every[:MOST_LANES])
    words = f"The first {MOST_LANES} of {wording.plural(len(every), noun)}"
    look = {"orient": "bottom", "anchor": "end", "fontSize": 11, "fontWeight": "normal", "color": SOFT}
    return [row for row in rows if row[name] in shown], {"title": {"text": words, **look}}


def lanes(rows: list[Row], name: str) -> Spec:
    """An axis of labels, in the order of the rows."""
    axis = {"ticks": False, "domain": False, "labelPadding": 8}
    scale = {"domain": distinct(rows, name)}
    return {"field": name, "type": "nominal", "title": None, "scale": scale, "axis": axis}


def amount(name: str, title: str, *, share: bool = False, **scale: Any) -> Spec:
    axis = {"format": ".3~%" if share else ",~r", "tickCount": 5}
    return {"field": name, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def logarithmic(name: str, title: str, values: Iterable[float], ticks: list[float] | None = None) -> Spec:
    sizes = [value for value in values if value > 0] or [1]
    low, high = min(sizes) / 1.5, max(sizes) * 1.5
    if ticks is None:
        steps = (1,) if high / low > 1000 else (1, 3) if high / low > 100 else (1, 2, 5)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [step * 10.0**power for power in powers for step in steps]
    axis = {"values": [tick for tick in ticks if low <= tick <= high], "format": ",~r", "labelOverlap": True}
    return amount(name, f"{title}, log scale", type="log", domain=[low, high], nice=False) | {
        "axis": axis | {"labelExpr": "format(datum.value, ',~r')"}
    }


def clock(name: str, times: Iterable[int], margin: int = 30_000) -> Spec:
    """A UTC axis over `times`, labelled as finely as their span needs."""
    instants = list(times) or [0]
    start, end = min(instants), max(instants)
    if start == end:
        start, end = start - margin, end + margin
    spans = ((600_000, "%H:%M:%S"), (7 * _DAY, "%b %-d %H:%M"), (400 * _DAY, "%b %-d"), (math.inf, "%b %Y"))
    pattern = next(pattern for longest, pattern in spans if end - start < longest)
    first, last = utc_day(start), utc_day(end)
    return {
        "field": name,
        "type": "temporal",
        "title": f"Time (UTC), {first}" + (f" to {last}" if last != first else ""),
        "scale": {"type": "utc", "domain": [start, end]},
        "axis": {"tickCount": 6, "labelExpr": f"utcFormat(datum.value, '{pattern}')", "labelOverlap": True},
    }


def utc_day(milliseconds: int) -> str:
    return wording.day(datetime.fromtimestamp(milliseconds / 1000, UTC))


def colours(name: str, palette: Mapping[str, str], rows: list[Row]) -> Spec:
    """Colour by a column, with a legend of the values that occur."""
    present = distinct(rows, name)
    domain = [key for key in palette if key in present] + [key for key in present if key not in palette]
    scale = {"domain": domain, "range": [palette.get(key, GREY) for key in domain]}
    return {"field": name, "type": "nominal", "title": None, "scale": scale}


def symbols(name: str, looks: Mapping[str, tuple[str, str]], rows: list[Row]) -> Spec:
    """Colour and shape together, so that neither alone has to tell the values apart."""
    return {
        channel: colours(name, {key: look[position] for key, look in looks.items()}, rows)
        for position, channel in enumerate(("color", "shape"))
    }
