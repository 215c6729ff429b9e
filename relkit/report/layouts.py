"""Which columns of each result a person sees first, on a terminal and in a report."""

from collections.abc import Sequence

import polars as pl

from relkit.report.columns import Column as C
from relkit.report.document import Document, Note, Section, Table

_RATE = C("per_1000_node_days", "Per 1,000 node-days")
_CAUSE = C("cause", format="label", priority=1)
_COST = C("cost", priority=2)

# By command, or by command.detail. A table that is not here shows all its columns.
LAYOUTS: dict[str, Sequence[C | str]] = {
    "interruptions": (
        "job_id",
        C("attempt", "Try"),
        "time",
        _CAUSE,
        "node",
        "confidence",
        "domain",
        "evidence",
    ),
    "taxonomy": (
        *(
            _CAUSE,
            C("domain", priority=2),
            C("interruptions", "Count", priority=1),
            "share",
            C("published_share", "Published", priority=1),
        ),
        *(C("gpu_hours_lost", "GPU-h lost", priority=1), _COST, C("incidents", priority=3)),
    ),
    "costliest": (
        *("job_id", C("attempt", "Try"), "time", _CAUSE, "node", "confidence", "gpus"),
        *(C("gpu_hours_lost", "GPU-h lost", priority=1), _COST),
    ),
    "mttf": (
        *(
            C("gpus_max", "Max GPUs"),
            C("attempts", priority=3),
            C("hours", priority=3),
            C("failures", priority=1),
            C("mttf_hours", "MTTF (h)"),
        ),
        *(
            C("projected_mttf_hours", "Projected (h)", priority=1),
            C("mttf_with_unknown_hours", "With unknown (h)", priority=4),
        ),
    ),
    "mttf.size_law": ("verdict", C("exponent", format="number"), "failures"),
    "rate.trend": ("verdict", C("factor_per_30_days", "Factor every 30 days", "number"), "p_value"),
    "rate": (
        *(C("period_start", "From", "date"), "node_days", C("failures", priority=1), _RATE),
        *(C("unknown_failures", "Unknown"), C("per_1000_gpu_hours", "Per 1,000 GPU-h", priority=3)),
    ),
    "compare": (
        *(
            "group",
            C("failures", priority=3),
            _RATE,
            "base",
            C("base_per_1000_node_days", "Base rate", "number", priority=1),
        ),
        *("rate_ratio", "verdict"),
    ),
    "ettr": (
        *(
            C("first_job_id", "Run"),
            C("name", priority=3),
            "gpus",
            C("attempts", "Tries"),
            C("wall_hours", priority=1),
            "ettr",
        ),
        *(
            C("lost_hours", priority=2),
            C("detection_hours", "Hung (h)"),
            C("checkpoint_hours", "Saves (h)"),
            C("queue_hours", priority=3),
        ),
        *(
            C("startup_hours", "Start (h)", priority=3),
            C("expected_ettr", "Expected", priority=4),
            C("effective_mfu", "MFU × ETTR", priority=4),
            "basis",
        ),
    ),
    "ettr.cluster": (C("part", format="label"), "gpu_hours", "share"),
    "ettr.intervals": (
        *(C("run_id", priority=3), "job_id", C("attempt", "Try"), C("part", priority=1)),
        *(C("start_time", priority=1), C("end_time", priority=1), C("gpus", priority=4)),
    ),
    "cascades": (
        *(
            "cascade_id",
            C("kind", format="label", priority=1),
            C("time", priority=2),
            _CAUSE,
            C("root_node", "Node", priority=3),
        ),
        *(C("nodes", priority=3), "jobs", C("gpu_hours_lost", "GPU-h lost", priority=1), _COST),
    ),
    "cascades.members": (
        "cascade_id",
        "job_id",
        C("attempt", "Try"),
        "depth",
        "time",
        _CAUSE,
        C("gpu_hours_lost", "GPU-h lost"),
    ),
    "lemons": (
        *(
            C("rank", "#"),
            "node",
            "verdict",
            C("episodes", priority=1),
            C("expected_episodes", "Expected", priority=1),
        ),
        *(
            C("relative_risk", "Risk"),
            C("q_value", "q", priority=3),
            C("top_cause", format="label"),
            C("last_episode_time", "Last", "date"),
        ),
        *(
            C("recent_episodes", "Recent", priority=3),
            C("relapses", priority=4),
            C("unexplained_failures", "Unexplained", priority=4),
        ),
    ),
    "backtest": (
        *(
            "top",
            C("episodes", "Later episodes", priority=3),
            C("expected_episodes", "Due", priority=3),
            C("failures_avoided", format="number", priority=1),
        ),
        *(
            C("large_job_interruptions_avoided", "Large jobs spared", "number"),
            C("gpu_hours_saved", "GPU-h saved"),
            _COST,
        ),
        *(C("capacity_share", "Capacity"), "verdict"),
    ),
    "jobs": (
        C("group", "Size or state"),
        "jobs",
        C("job_share", "Of jobs"),
        "attempts",
        "gpu_hours",
        C("gpu_hour_share", "Of GPU-hours"),
    ),
    "checkpoints": (
        *(
            C("first_job_id", "Run"),
            C("name", priority=4),
            "saves",
            C("failed_saves", "Failed"),
            C("interval_minutes", priority=1),
        ),
        *(
            C("blocking_seconds", priority=1),
            C("load_seconds", priority=3),
            C("best_interval_minutes", "Best", priority=1),
        ),
        *(C("gpu_hours_gained", "GPU-h gain"), _COST),
    ),
    "recovery": (
        C("stage", "Time to"),
        "restart",
        "failures",
        C("median_minutes", format="number", priority=1),
        C("mean_minutes", format="number"),
        C("p90_minutes", "90th percentile (min)", "number"),
    ),
    "recovery.failures": (
        *("job_id", C("attempt", "Try", priority=4), C("time", priority=2), _CAUSE, C("node", priority=3)),
        *(C("gpus", priority=4), C("restart", "By", priority=3)),
        *(C(f"{stage}_minutes", format="number", priority=1) for stage in ("detect", "restart", "regain")),
    ),
    "hazard.weibull": (C("shape", format="number"), "scale_hours", "gaps"),
    "downtime.summary": (
        *("nodes", C("days", priority=3), "outages", C("down_node_days", "Node-days down"), "availability"),
        *(C("most_nodes_down", "Most down"), C("median_repair_hours", priority=1)),
        *(C("mean_repair_hours", priority=3), C("gpu_hours", "GPU-h"), _COST),
    ),
    "recovery.chains": (
        "restart",
        "chains",
        "attempts",
        C("success_share", "Succeeded", priority=1),
        "longest",
        "median_gap_minutes",
    ),
    "hazard": (C("clock", format="label"), C("band", "Age", priority=1), "node_days", "failures", _RATE),
    "downtime": (
        *(
            "node",
            "outages",
            C("down_hours", priority=1),
            C("maintenance_hours", "Maint. (h)"),
            "availability",
        ),
        *(C("top_cause", format="label", priority=3), C("gpu_hours", "GPU-h"), C("cost", priority=1)),
    ),
    "downtime.intervals": (
        "node",
        C("start_time", priority=1),
        "end_time",
        "down_hours",
        _CAUSE,
        C("reason", priority=3),
        _COST,
    ),
    "anomalies": (
        *(
            C("kind", format="label"),
            "job_id",
            C("start_time", priority=3),
            C("first_step", "Step", priority=3),
        ),
        *(C("gpu_hours_lost", "GPU-h lost"), C("node", priority=2), C("finding", priority=1)),
    ),
    "plan": (
        *("gpus", C("mttf_hours", "MTTF (h)"), C("daily_failure_probability", "Fails in a day")),
        *(
            C("young_interval_minutes", "Young (min)", "number", priority=3),
            C("best_interval_minutes", "Best interval (min)", "number", priority=1),
        ),
        *(
            C("interval_minutes", "Interval used (min)", "number", priority=4),
            C("expected_ettr", "Expected ETTR", priority=1),
            C("spares", priority=1),
        ),
    ),
    "plan.what_ifs": (
        *("gpus", C("what_if", format="label", priority=1), C("assumption", priority=3)),
        *(C("expected_ettr", "ETTR", priority=1), C("gpu_hours_gained", "GPU-h gain", priority=1)),
        C("money_gained", "Worth", "money"),
    ),
    "sources": ("path", "format", "records", "rejected", "first_time", "last_time"),
    "rules": ("id", "kind", _CAUSE, "fatal", C("about", priority=1), C("origin", priority=3)),
    "doctor": ("severity", C("gap", priority=1), C("effect", priority=1), C("command", priority=1)),
}
SHOWN_BENEATH = {"ettr": ("cluster",), "recovery": ("chains",), "plan": ("what_ifs", "target")}
_TITLES = {
    "ettr.cluster": "All runs together",
    "recovery.chains": "Retry chains",
    "plan.what_ifs": "What if",
    "plan.target": "To reach the target",
}
_HEADS = {
    "lemons": 15,
    "interruptions": 50,
    "cascades": 25,
    "downtime": 25,
    "ettr": 25,
    "checkpoints": 25,
    "anomalies": 25,
}
_SCREENFULS = 500


def table(name: str, frame: pl.DataFrame, limit: int | None = None) -> Table:
    """A result's table as people see it. A column with nothing in it is left out."""
    columns = [C(column) if isinstance(column, str) else column for column in LAYOUTS.get(name, ())]

    def has_values(column: C) -> bool:
        stem = column.name.removesuffix("_hours")
        names = [each for each in (column.name, f"{stem}_low_hours") if each in frame]
        return column.name in frame and (frame.is_empty() or any(frame[each].count() for each in names))

    command, _, detail = name.replace("backtest", "lemons --backtest").partition(".")
    rest = f"relkit {command}{f' --table {detail}' if detail else ''} --format csv"
    shown = [column for column in columns if has_values(column)]
    return Table(frame, shown, _TITLES.get(name, ""), limit or _HEADS.get(name, _SCREENFULS), rest)


def document(name: str, tables: Sequence[Table], notes: Sequence[str]) -> Document:
    """One command's result as a document, for `-o FILE.xlsx` and its like."""
    return Document(f"relkit {name}", "Times are UTC.", [Section(name, [*tables, *map(Note, notes)])])
