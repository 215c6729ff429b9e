"""All that is on record about one node: what goes with a returned part."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from relkit.analysis import names
from relkit.analysis.lemons import lemons
from relkit.analysis.log_lines import SAME_FAULT, LogLine, among, clock_doubts, log_folder, log_lines
from relkit.analysis.result import table
from relkit.analysis.scope import Scope
from relkit.analysis.stats.intervals import rate_ratio
from relkit.analysis.study import Study, moment
from relkit.model import hosts

_MOST_LINES = 200
_COMPARISON = "rate_before rate_after rate_ratio rate_ratio_low rate_ratio_high"


@dataclass(frozen=True)
class Standing:
    """A node's row in `lemons`."""

    verdict: str
    rank: int
    of_nodes: int
    episodes: int
    expected_episodes: float
    q_value: float | None
    interruptions: int | None
    gpu_hours_lost: float | None


@dataclass(frozen=True)
class NodeHistory:
    node: str
    span: tuple[datetime, datetime] | None
    logged: tuple[datetime, datetime] | None  # what its own logs cover
    standing: Standing | None
    devices: pl.DataFrame
    faults: pl.DataFrame
    outages: pl.DataFrame
    repairs: pl.DataFrame  # rates are faults per 100 days in service
    lines: tuple[LogLine, ...]
    relapses: int
    unexplained: int  # incidents of unknown cause that the scope leaves out
    down_hours: float
    still_down: bool
    clock_doubts: tuple[str, ...]
    folder: str
    scope: Scope


def node_history(study: Study, typed: str) -> NodeHistory:
    node = _resolve(study, typed)
    study.set(node=node)
    study.run("node_history")
    faults = study.frame(
        """SELECT onset AS time, f.cause, relapse, interruptions, f.events, f.event_id, path AS source, line
           FROM own_faults f LEFT JOIN fact_events USING (event_id) LEFT JOIN fact_sources USING (source_id)
           ORDER BY onset"""
    )
    outages = study.frame(
        """SELECT start_time, end_time, (t1 - t0) / 3600 AS down_hours, o.cause, detail AS reason
           FROM own_outages o LEFT JOIN fact_events USING (event_id) ORDER BY start_time"""
    )
    # Every rank reports a job's death, so of a job's errors only those that convicted this node belong here.
    lines = log_lines(
        study,
        "node = $node AND in_period(time) AND kind NOT IN ('node_up', 'boot', 'preempt', 'requeue') "
        f"AND (event_id > 0 OR event_id IN {among(faults['event_id'])})",
        f"{SAME_FAULT}, CASE WHEN rule IN ('table', 'node-state') THEN detail END",
        _MOST_LINES,
        node=node,
    )
    span = study.frame("FROM span").rows()
    logged = study.row(
        "SELECT min(first_time), max(last_time) FROM fact_coverage WHERE node = $node", node=node
    )
    return NodeHistory(
        node=node,
        span=(moment(span[0][0]), moment(span[0][1])) if span else None,
        logged=(logged[0], logged[1]) if logged[0] else None,
        standing=standing(study, node),
        devices=study.frame("FROM own_devices ORDER BY fatal_lines DESC, other_lines DESC, device, uuid"),
        faults=faults.drop("event_id"),
        outages=outages,
        repairs=_repairs(study),
        lines=tuple(lines),
        relapses=int(faults["relapse"].sum()),
        unexplained=study.value(
            "SELECT count(*) FROM period_incidents "
            "WHERE node = $node AND domain_of(cause) = 'unknown' AND NOT counts(cause)",
            node=node,
        ),
        down_hours=study.value("SELECT coalesce(sum(planned_from - t0), 0) / 3600 FROM own_outages"),
        still_down=outages["end_time"].has_nulls(),
        clock_doubts=clock_doubts(study, {line.source for line in lines}),
        folder=log_folder(study),
        scope=study.scope,
    )


def standing(study: Study, node: str) -> Standing | None:
    ranked = lemons(study).table
    rows = ranked.filter(node=node).with_columns(of_nodes=ranked.height).to_dicts()
    return Standing(**{name: rows[0][name] for name in Standing.__annotations__}) if rows else None


def _resolve(study: Study, typed: str) -> str:
    """GPU-007.example.org and gpu7 both mean gpu-007, unless another node could be meant."""
    known, name = names.names_of(study.connection, "host"), hosts.short_name(typed)
    if name in known:
        return name
    alike = [each for each in known if _spelling(each) == _spelling(name)]
    if len(alike) != 1:
        raise names.not_found("node", name, alike or known, "relkit lemons")
    return alike[0]


def _spelling(name: str) -> list[str]:
    return [part.lstrip("0") for part in re.findall(r"[0-9]+|[^\W\d_]+", name)]


def _repairs(study: Study) -> pl.DataFrame:
    repairs = study.frame("FROM own_repairs ORDER BY returned_time")
    rows: list[tuple[Any, ...]] = []
    counts = repairs.select("faults_before", "days_before", "faults_after", "days_after")
    for before, days_before, after, days_after in counts.rows():
        ratio = rate_ratio(after, days_after, before, days_before)
        rates = (
            100 * count / days if days else None
            for count, days in ((before, days_before), (after, days_after))
        )
        rows.append((*rates, ratio.value, ratio.low, ratio.high))
    return repairs.hstack(table(_COMPARISON, rows))
