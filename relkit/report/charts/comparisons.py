"""Charts that set named things side by side."""

from functools import partial

import polars as pl

from relkit.report import wording
from relkit.report.charts import drawing as d
from relkit.report.charts.drawing import Spec
from relkit.report.columns import Column
from relkit.report.document import Chart

_DOMAINS = {"hardware": d.NAVY, "system": d.BLUE, "user": d.ORANGE, "planned": d.SKY, "unknown": d.GREY}
_VERDICTS = {"lemon": (d.RUST, "diamond"), "suspect": (d.ORANGE, "square"), "ok": (d.BLUE, "circle")}
_LANE = 20
_BESIDE = {"align": "left", "dx": 5}


def causes(frame: pl.DataFrame, title: str = "Interruptions by cause", caption: str = "") -> Chart:
    """Columns: cause, interruptions or incidents; optionally domain, gpu_hours_lost. Drawn in order."""
    counted = "interruptions" if "interruptions" in frame else "incidents"
    measures = [name for name in (counted, "gpu_hours_lost") if name in frame]
    measures = [name for name in measures if frame[name].is_not_null().any()]
    bars: list[Column | str] = [Column("cause", format="label"), *measures]
    return Chart(title, frame, partial(_causes, measures=measures), caption, bars)


def _causes(frame: pl.DataFrame, measures: list[str]) -> Spec:
    rows = d.records(frame, "cause", domain="unknown", **dict.fromkeys(measures))
    # The domain is also written out, since five colours cannot all be told apart in grey.
    for row in rows:
        row["cause"] = wording.label(row["cause"])
        if "domain" in frame and row["domain"] != row["cause"]:
            row["cause"] += f" · {row['domain']}"
    panels = []
    for position, name in enumerate(measures):
        values: list[d.Row] = [
            row | {"size": row[name] or 0, "words": wording.number(row[name])} for row in rows
        ]
        top = max((row["size"] for row in values), default=0) or 1
        x = d.amount("size", wording.label(name, capital=True), domain=[0, top * 1.28], nice=False)
        x["axis"] |= {"tickCount": 3, "tickMinStep": 1}
        place = {"x": x, "y": d.lanes(rows, "cause") | ({"axis": None} if position else {})}
        colour = d.colours("domain", _DOMAINS, rows) | {"legend": None}
        bars = d.layer(values, "bar", place | {"color": colour}, height=13)
        words = d.layer(values, "text", place | {"text": {"field": "words"}}, **_BESIDE)
        panels.append(d.layers(_LANE * len(rows), bars, words) | {"width": 510 // len(measures)})
    return {"hconcat": panels, "spacing": 24} if panels else d.nothing()


def paired_shares(
    frame: pl.DataFrame,
    title: str = "This site against published shares",
    caption: str = "",
    *,
    names: tuple[str, str] = ("This site", "Published"),
) -> Chart:
    """Columns: label, share, published_share; optionally share_low, share_high."""
    bars = ("label", Column("share", names[0]), Column("published_share", names[1]))
    return Chart(title, frame, partial(_paired_shares, names=names), caption, bars)


def _paired_shares(frame: pl.DataFrame, names: tuple[str, str]) -> Spec:
    rows = d.records(frame, "label", share=None, published_share=None, share_low=None, share_high=None)
    values: list[d.Row] = [row | {"series": names[0]} for row in rows] + [
        row | {"series": names[1], "share": row["published_share"], "share_low": None, "share_high": None}
        for row in rows
    ]
    for row in values:
        row |= {"end": row["share_high"] or row["share"] or 0, "words": wording.percent(row["share"])}
    top = max((row["end"] for row in values), default=0) or 1
    x = d.amount("share", "Share of interruptions", share=True, domain=[0, min(top * 1.15, 1.12)], nice=False)
    y = d.lanes(rows, "label")
    y["scale"] |= {"paddingInner": 0.25}
    place = {"y": y, "yOffset": {"field": "series", "scale": {"domain": list(names)}}}
    colour = d.colours("series", dict(zip(names, (d.BLUE, d.ORANGE), strict=True)), values)
    interval = place | {"x": x | {"field": "share_low"}, "x2": {"field": "share_high"}}
    return d.layers(
        40 * len(rows),
        d.layer(d.having(values, "share"), "bar", place | {"x": x, "color": colour}),
        d.layer(d.having(values, "share_low", "share_high"), "rule", interval, color=d.INK),
        d.layer(values, "text", place | {"x": x | {"field": "end"}, "text": {"field": "words"}}, **_BESIDE),
    )


def lemons(
    frame: pl.DataFrame, title: str = "Fault episodes, observed and expected", caption: str = ""
) -> Chart:
    """Columns: node, episodes, expected_episodes; optionally verdict. Give the worst nodes first."""
    return Chart(title, frame, _lemons, caption)


def _lemons(frame: pl.DataFrame) -> Spec:
    rows, cut = d.first_lanes(
        d.records(frame, "node", "episodes", expected_episodes=None, verdict="ok"), "node", "node"
    )
    expected = d.having(rows, "expected_episodes")
    points = [row | {"episodes": row["expected_episodes"], "series": "expected"} for row in expected]
    points += [row | {"series": f"observed: {row['verdict']}"} for row in rows]
    looks = {f"observed: {row['verdict']}": (d.BLUE, "circle") for row in rows}
    looks |= {f"observed: {verdict}": look for verdict, look in _VERDICTS.items()}
    looks["expected"] = (d.INK, "M-0.2,-1H0.2V1H-0.2Z")
    x = d.amount("episodes", "Fault episodes")
    place = {"x": x, "y": d.lanes(rows, "node")}
    return cut | d.layers(
        17 * len(rows),
        d.layer(expected, "rule", place | {"x2": {"field": "expected_episodes"}}, color=d.GREY),
        d.layer(points, "point", place | d.symbols("series", looks, points), filled=True, size=85, opacity=1),
    )


def hazard_bands(
    frame: pl.DataFrame,
    title: str = "Failure rate by age",
    caption: str = "",
    *,
    unit: str = "Failures per 1,000 node-days",
    reference: float | None = None,
) -> Chart:
    """Columns: label, value; optionally value_low, value_high. `reference` draws a dashed line."""
    bars = ("label", Column("value", unit, "number"))
    return Chart(title, frame, partial(_hazard_bands, unit=unit, reference=reference), caption, bars)


def _hazard_bands(frame: pl.DataFrame, unit: str, reference: float | None) -> Spec:
    rows = d.records(frame, "label", value=None, value_low=None, value_high=None)
    x, y = d.amount("value", unit), d.lanes(rows, "label")
    interval = {"x": x | {"field": "value_low"}, "x2": {"field": "value_high"}, "y": y}
    level = [] if reference is None else [{"value": reference}]
    return d.layers(
        24 * len(rows),
        d.layer(level, "rule", {"x": x}, color=d.SOFT, strokeDash=[4, 3]),
        d.layer(d.having(rows, "value_low", "value_high"), "rule", interval, color=d.BLUE, strokeWidth=2),
        d.layer(d.having(rows, "value"), "circle", {"x": x, "y": y}, color=d.NAVY, size=70, opacity=1),
    )
