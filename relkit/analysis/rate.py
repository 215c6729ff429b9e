"""The failure rate over time, and between two periods or two sets of nodes."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl

from relkit.analysis.absence import no_node_time
from relkit.analysis.exposure import Exposure, block_edges, exposure, fleet_rate, scaled, tally
from relkit.analysis.names import check_nodes
from relkit.analysis.result import Result, table
from relkit.analysis.stats import intervals, regression
from relkit.analysis.study import DAY, Study, counted, epoch, figure, moment
from relkit.model.errors import UsageError

PERIODS = {"week": "1w", "month": "1mo", "quarter": "1q", "all": ""}
_RATE = (
    "period_start:time period_end:time node_days failures:int per_1000_node_days per_1000_node_days_low "
    "per_1000_node_days_high per_1000_gpu_hours unknown_failures:int mean_gap_hours basis:text"
)
_TREND = "verdict:text factor_per_30_days factor_per_30_days_low factor_per_30_days_high p_value"
_COMPARISON = (
    "group:text failures:int node_days per_1000_node_days per_1000_node_days_low per_1000_node_days_high "
    "base:text base_failures:int base_node_days base_per_1000_node_days base_per_1000_node_days_low "
    "base_per_1000_node_days_high rate_ratio rate_ratio_low rate_ratio_high p_value verdict:text"
)
NO_CHANGE = "no detectable change"


def rate(study: Study, by: str = "week") -> Result:
    """Failures per 1,000 node-days in each period. `details["trend"]` says whether the rate is moving."""
    if by not in PERIODS:
        raise UsageError(f"--by {by!r} is not a period.", f"Use {', '.join(PERIODS)}.")
    found = exposure(study)
    if not found or not found.total_node_days:
        return Result(table(_RATE), details={"trend": table(_TREND)}, missing=no_node_time(study))
    edges = _edges(found, PERIODS[by])
    times = found.failures["time"].to_numpy()
    gpus, gpus_known = study.gpus_per_node
    rows = []
    periods = zip(
        pairwise(edges),
        found.node_days(edges),
        tally(times, edges),
        tally(found.unknown_times, edges),
        strict=True,
    )
    for (start, end), days, count, unknown in periods:
        estimate = fleet_rate(study) if by == "all" else intervals.rate_interval(count, days)
        distinct = np.unique(times[(times >= start) & ((times < end) | (end == found.end))])
        gap = float(np.diff(distinct).mean()) / 3600 if len(distinct) > 1 else None
        per_gpu_hours = scaled(estimate, 1000 / 24 / gpus)[0] if gpus_known else None
        rows.append(
            (
                moment(start),
                moment(end),
                days,
                count,
                *scaled(estimate, 1000),
                per_gpu_hours,
                unknown,
                gap,
                found.basis,
            )
        )
    trend, verdict = _trend(found)
    notes = [_overall(study, found), verdict, *found.notes]
    if by != "all":
        notes.append(
            "Each period's interval is the exact Poisson one; faults that come in bursts vary more than that."
        )
    if not gpus_known:
        notes.append("For a rate per 1,000 GPU-hours, give --gpus-per-node.")
    return Result(table(_RATE, rows), tuple(notes), {"trend": trend})


def _edges(found: Exposure, every: str) -> list[float]:
    if not every:
        return [found.start, found.end]
    first = pl.Series([moment(found.start)]).dt.truncate(every)[0]
    inner = map(epoch, pl.datetime_range(first, moment(found.end), every, eager=True))
    return [found.start, *(edge for edge in inner if found.start < edge < found.end), found.end]


def _overall(study: Study, found: Exposure) -> str:
    value, low, high = map(figure, scaled(fleet_rate(study), 1000))
    count, days = found.failures.height, found.total_node_days
    sentence = (
        f"{counted(count, study.scope.domain_words + ' failure')} in {figure(days)} node-days: "
        f"{value} per 1,000 (95% interval {low} to {high})."
    )
    if unknown := len(found.unknown_times):
        sentence += (
            f" The {unknown:,} of unknown cause would raise it to {figure(1000 * (count + unknown) / days)}."
        )
    if found.end - found.start < 24.5 * DAY:
        sentence += " The period is too short to see the rate wander, so the interval assumes a steady one."
    return sentence


def _trend(found: Exposure) -> tuple[pl.DataFrame, str]:
    edges = block_edges(found.start, found.end)
    middles = (edges[:-1] + edges[1:] - 2 * found.start) / 2 / (30 * DAY)
    fit = regression.rate_trend(tally(found.failures["time"], edges), found.node_days(edges), middles)
    if fit.slope is None or fit.low is None or fit.high is None:
        return table(
            _TREND, [("untested", None, None, None, None)]
        ), f"No trend was tested: {_lower(fit.untested)}"
    factor, low, high = (float(np.exp(min(each, 50))) for each in (fit.slope, fit.low, fit.high))
    verdict = "rising" if fit.low > 0 else "falling" if fit.high < 0 else NO_CHANGE
    sentence = f"Trend: {verdict} (×{factor:.2f} every 30 days, 95% interval {low:.2f} to {high:.2f})."
    return table(_TREND, [(verdict, factor, low, high, fit.p_value)]), sentence


def _lower(reason: str | None) -> str:
    reason = (reason or "too little data").rstrip(".")
    return f"{reason[0].lower()}{reason[1:]}."


def compare(study: Study, split: datetime | None = None, nodes: Sequence[str] = ()) -> Result:
    """The rate after `split` against the rate before it, or that of `nodes` against the rest."""
    if (split is None) == (not nodes):
        raise UsageError("Say what to compare.", "Give either --split DATE or --nodes LIST.")
    found = exposure(study)
    if not found or not found.total_node_days:
        return Result(table(_COMPARISON), missing=no_node_time(study))
    failures, notes = found.failures, list(found.notes)
    sides: list[tuple[str, float, float, np.ndarray | None, pl.Expr]]
    if split:
        cut = epoch(split)
        if not found.start < cut < found.end:
            span = f"{moment(found.start):%Y-%m-%d %H:%M} to {moment(found.end):%Y-%m-%d %H:%M}"
            raise UsageError(
                f"--split {split:%Y-%m-%d %H:%M} is outside the data.", f"The data runs from {span}."
            )
        sides = [
            ("after", cut, found.end, None, pl.col("time") >= cut),
            ("before", found.start, cut, None, pl.col("time") < cut),
        ]
    else:
        check_nodes(nodes, found.nodes, study.scope.fleet_size if found.unseen_nodes else None)
        named = set(nodes)
        chosen = np.isin(found.numbers, [number for number, node in enumerate(found.nodes) if node in named])
        among = pl.col("node").is_in(list(named))
        rest = ~chosen & ((found.numbers >= 0) | (found.basis == "in_service"))
        sides = [
            ("these nodes", found.start, found.end, chosen, among),
            ("the rest", found.start, found.end, rest, ~among),
        ]
        if unnamed := failures["node"].null_count():
            notes.append(f"Neither side counts the {counted(unnamed, 'failure')} with no known node.")
        notes.append(
            "If these nodes were chosen because they failed often, the ratio is too high; see "
            "`lemons --backtest`."
        )
    counts, days, blocks = [], [], []
    for _, start, end, mask, condition in sides:
        times = failures.filter(condition)["time"]
        counts.append(len(times))
        days.append(float(found.node_days([start, end], mask)[0]))
        edges = block_edges(start, end)
        blocks.append((tally(times, edges), found.node_days(edges, mask)))
    if nodes:  # named nodes that no log mentions were among the unseen, and served throughout
        quiet = len(set(nodes) - set(found.nodes)) * (found.end - found.start) / DAY
        days = [days[0] + quiet, max(days[1] - quiet, 0)]
    drift = _pooled_drift(blocks)
    phi = intervals.dispersion(drift)
    ratio = intervals.rate_ratio(counts[0], days[0], counts[1], days[1], phi)
    verdict = (
        "higher"
        if (ratio.low or 0) > 1
        else "lower"
        if ratio.high is not None and ratio.high < 1
        else NO_CHANGE
        if all(days)
        else "untested"
    )
    row: list[object] = []
    for (label, *_), count, exposed in zip(sides, counts, days, strict=True):
        row += [label, count, exposed, *scaled(intervals.rate_interval(count, exposed, phi), 1000)]
    row += [ratio.value, ratio.low, ratio.high, ratio.p_value, verdict]
    notes.insert(
        0,
        f"{verdict.capitalize()}: {counted(counts[0], 'failure')} in {figure(days[0])} node-days "
        f"({sides[0][0]}) "
        f"against {counts[1]:,} in {figure(days[1])} ({sides[1][0]}).",
    )
    if drift is None and any(counts):
        notes.append(
            "The periods are too short to see the rate wander, so the interval assumes a steady one."
        )
    return Result(table(_COMPARISON, [row]), tuple(notes))


def _pooled_drift(sides: list[tuple[np.ndarray, np.ndarray]]) -> float | None:
    """One dispersion from each side's counts and node-days by block; the larger alone would often be luck.

    `phi_time` pays for one side's few degrees of freedom. Pooled, there are more, and less to pay.
    """
    total, degrees = 0.0, 0
    for counts, days in sides:
        if (phi := intervals.phi_time(counts, days)) is not None:
            own = int(np.count_nonzero(days)) - 1
            total, degrees = total + own * phi / intervals.student_quantile(own) ** 2, degrees + own
    return total / degrees * intervals.student_quantile(degrees) ** 2 if degrees else None
