"""How long each node was out of service, with overlaps merged and maintenance apart."""

import numpy as np
import polars as pl

from relkit.analysis.absence import EMPTY_PERIOD
from relkit.analysis.exposure import scaled
from relkit.analysis.result import Result, table
from relkit.analysis.stats import intervals, spares
from relkit.analysis.study import HOUR, Study, counted, figure

_SUMMARY = (
    "nodes:int days outages:int down_node_days maintenance_node_days availability mean_nodes_down "
    "most_nodes_down:int "
    "repairs:int median_repair_hours median_repair_low_hours median_repair_high_hours "
    "mean_repair_hours gpu_hours"
)
_MISSING = (
    "No outages are on record. Ingest `sacctmgr -P show event` or slurmctld.log, or map a table of repairs."
)


def fleet_size(study: Study) -> int:
    study.need("fleet")
    return max(study.scope.fleet_size or 0, int(study.value("SELECT count(*) FROM fleet_nodes")))


def repair_hours(study: Study) -> np.ndarray:
    """The length of each unplanned outage that began in the period and has ended."""
    study.need("fleet")
    outages = (
        "(SELECT node, start_time, opening.cause AS cause, CASE WHEN counts('maintenance') THEN end_time "
        "ELSE least(end_time, planned_from) END AS end_time FROM fact_outages WHERE end_time IS NOT NULL)"
    )
    return study.frame(
        "SELECT epoch(end_time - start_time) / 3600 AS hours FROM "
        f"{'fact_repairs' if study.scope.each_record else outages} "
        "SEMI JOIN fleet_nodes USING (node) WHERE end_time IS NOT NULL AND in_period(start_time) "
        "AND (cause IS DISTINCT FROM 'maintenance' OR counts(cause))"
    )["hours"].to_numpy()


def nodes_out(study: Study, share: tuple[float, float] = (0, 1)) -> spares.NodesOut | None:
    """How many nodes were out at once, unplanned, over a part of the period."""
    study.need("fleet")
    outages = study.frame(
        "SELECT t0, CASE WHEN counts('maintenance') THEN t1 ELSE planned_from END AS t1 FROM period_outages"
    )
    if outages.is_empty():
        return None
    start, end = study.row("FROM span")
    window = (start + (end - start) * each for each in share)
    return spares.nodes_out(outages["t0"].to_numpy(), outages["t1"].to_numpy(), *window)


def downtime(study: Study) -> Result:
    """One row a node, most down first. Details: `summary` (the fleet) and `intervals` (each outage)."""
    study.need("fleet")
    gpus, gpus_known = study.gpus_per_node
    each = study.frame(
        """SELECT o.node, moment(t0) AS start_time,
                  CASE WHEN seconds(end_time) <= t1 THEN moment(t1) END AS end_time,
                  (planned_from - t0) / 3600 AS down_hours,
                  (t1 - planned_from) / 3600 AS maintenance_hours, o.cause,
                  down_hours * $gpus AS gpu_hours, coalesce(detail, message) AS reason, source, line
           FROM period_outages o LEFT JOIN fact_event_lines USING (event_id) ORDER BY o.node, t0""",
        gpus=float(gpus),
    ).with_columns(study.cost("gpu_hours"))
    start, end = study.row("FROM span") if each.height else (0, 1)
    hours, down, planned = max(end - start, 1) / HOUR, pl.col("down_hours"), pl.col("maintenance_hours")
    unplanned = pl.col("cause") != "maintenance"
    result = (
        each.group_by("node")
        .agg(
            outages=unplanned.sum().cast(pl.Int64),
            down_hours=down.sum(),
            maintenance_hours=planned.sum(),
            availability=(1 - down.sum() / (hours - planned.sum())).fill_nan(None),
            median_repair_hours=down.filter(unplanned, pl.col("end_time").is_not_null()).median(),
            longest_hours=down.max(),
            top_cause=pl.col("cause").sort_by("down_hours", "start_time").last(),
            still_down=pl.col("end_time").is_null().any(),
            gpu_hours=pl.col("gpu_hours").sum(),
        )
        .sort(-down.round(9), -planned.round(9), "node")
        .with_columns(study.cost("gpu_hours"))
    )
    if each.is_empty():
        summary = table(_SUMMARY).with_columns(study.cost("gpu_hours"))
        recorded = study.value("SELECT EXISTS (FROM fact_outages)")
        watched = study.value("SELECT EXISTS (FROM span)")
        quiet = "No node was down in this period." if watched else EMPTY_PERIOD
        return Result(
            result,
            details={"summary": summary, "intervals": each},
            missing=quiet if recorded else _MISSING,
        )
    nodes, repairs, out = fleet_size(study), repair_hours(study), nodes_out(study)
    lost, serviced = float(each["down_hours"].sum()), float(each["maintenance_hours"].sum())
    availability = 1 - lost / (nodes * hours - serviced) if nodes * hours > serviced else None
    availability = availability if end > start else None
    median, mean = intervals.median_interval(repairs), float(repairs.mean()) if len(repairs) else None
    row = (
        *(
            nodes,
            hours / 24,
            result["outages"].sum(),
            lost / 24,
            serviced / 24,
            availability,
            out and out.mean,
            out and out.peak,
        ),
        *(len(repairs), *scaled(median, 1), mean, lost * gpus),
    )
    notes = [
        f"{counted(result['outages'].sum(), 'unplanned outage')} cost {figure(lost / 24)} node-days, or "
        f"{figure(lost * gpus)} GPU-hours at "
        f"{'' if gpus_known else 'an assumed '}{gpus:g} GPUs a "
        f"node{'' if gpus_known else ' (--gpus-per-node)'}. "
        f"Maintenance took {figure(serviced / 24)} more, which is not counted."
    ]
    if availability is not None:
        notes.append(
            f"Availability outside maintenance was {availability:.2%} over {counted(nodes, 'node')} and "
            f"{figure(hours / 24)} days."
        )
    if mean is not None:
        notes.append(
            f"{counted(len(repairs), 'repair')} took a median of {figure(median.value)} h and a mean of "
            f"{figure(mean)} h."
        )
    if still := result["still_down"].sum():
        notes.append(
            f"Downtime runs to the end of the period for {counted(still, 'outage')} still open then. "
            "Check these before any claim."
        )
    if not study.has_jobs and not study.scope.fleet_size:
        notes.append(
            "Nodes that were never down may be in no log, which would make availability too low. "
            "Give --fleet-size."
        )
    if study.scope.fleet_size and study.scope.fleet_size < nodes:
        notes.append(
            f"--fleet-size is {study.scope.fleet_size:,}, but the data names {nodes:,} nodes; the "
            "larger is used."
        )
    notes.append("A drained node counts from the order to drain, though its last job may have run on.")
    summary = table(_SUMMARY, [row]).with_columns(study.cost("gpu_hours"))
    return Result(result, tuple(notes), {"summary": summary, "intervals": each})
