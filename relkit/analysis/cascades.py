"""Failures that spread: preemptions set off by a restart, faults with a shared cause, and crash loops."""

from itertools import count

import polars as pl

from relkit.analysis import ledger
from relkit.analysis.absence import has_node_records, no_node_time
from relkit.analysis.episodes import episodes
from relkit.analysis.result import Result
from relkit.analysis.study import Study, counted, once
from relkit.store.frames import stage


@once
def _find(study: Study) -> None:
    study.connection.execute(
        "CREATE OR REPLACE TEMP TABLE preemption_members AS SELECT attempt_id, attempt_id AS root_id, "
        "NULL::BIGINT AS parent_id, "
        "0 AS depth, NULL::VARCHAR AS link FROM fact_interruptions WHERE is_fault(cause)"
    )
    study.need("restarts")
    for depth in count():
        if not study.value("SELECT count(*) FROM preemption_members WHERE depth = $depth", depth=depth):
            break
        study.run("preemptions", depth=depth)
    bursts = episodes(study).filter(pl.col("burst").is_not_null())
    stage(
        study.connection,
        "burst_incidents",
        bursts.select("burst", "burst_p_value", "incident_id", "node", "time", "cause"),
    )
    ledger.need_losses(study)
    study.run("cascades")


def cascades(study: Study) -> Result:
    """One row a cascade, costliest first. `details["members"]` has one row for each attempt in them."""
    # Found over all the data, so that a cascade keeps its id and its members whatever the period.
    # Preemption crosses partitions, so a partition's cascades are those that touch it, each shown whole.
    whole = study.within(since=None, until=None, partition=None)
    _find(whole)
    period = {"since": study.scope.since, "until": study.scope.until, "partition": study.scope.partition}
    within = (
        "time >= coalesce($since::TIMESTAMP, '-infinity') AND time < coalesce($until::TIMESTAMP, 'infinity') "
        "AND ($partition::VARCHAR IS NULL OR cascade_id IN (SELECT cascade_id FROM cascade_members "
        'JOIN fact_attempts a USING (attempt_id) WHERE a."partition" = $partition::VARCHAR))'
    )
    heads = whole.frame(
        f"SELECT * EXCLUDE (root_id) FROM cascade_heads WHERE {within} "
        "ORDER BY round(gpu_hours_lost, 6) DESC NULLS LAST, nodes DESC, time, cascade_id",
        **period,
    )
    members = whole.frame(
        "SELECT * EXCLUDE (root_id, attempt_id) FROM cascade_members WHERE cascade_id IN (SELECT "
        f"cascade_id FROM cascade_heads WHERE {within}) "
        "ORDER BY cascade_id, depth, time, job_id, attempt",
        **period,
    )
    result = heads.drop("one_stamp").with_columns(study.cost("gpu_hours_lost"))
    details = {"members": members.drop("flat_gpu_hours")}
    if not study.has_jobs and not has_node_records(study):
        return Result(result, details=details, missing=no_node_time(study))
    return Result(result, _notes(study, heads, members), details)


def _notes(study: Study, heads: pl.DataFrame, members: pl.DataFrame) -> tuple[str, ...]:
    found = dict(heads["kind"].value_counts().iter_rows())
    notes = [
        f"{counted(found.get('preemption', 0), 'preemption cascade')}, "
        f"{counted(found.get('shared_cause', 0), 'shared cause')} and "
        f"{counted(found.get('crash_loop', 0), 'crash loop')}."
    ]
    victims = members.filter(pl.col("depth") > 0, kind="preemption")
    if victims.height and study.scope.partition:
        notes.append("A cascade that touches this partition is shown whole, with its jobs in others.")
    elif victims.height:
        ledger.need_losses(study)
        lost, flat, preempted = study.row(
            "SELECT sum(gpu_hours_lost) FILTER (is_fault(cause)), sum(least(ran_seconds, 1800) * gpus "
            "/ 3600) FILTER (is_fault(cause)), "
            "count(*) FILTER (cause = 'preemption') FROM losses"
        )
        second, second_flat = victims["gpu_hours_lost"].sum(), victims["flat_gpu_hours"].sum()
        if lost and flat:
            notes.append(
                f"Restarts after a fault preempted {counted(victims.height, 'attempt')}: "
                f"{second / (second + lost):.1%} of all "
                f"that faults cost ({second_flat / (second_flat + flat):.1%} under Meta's flat 30 "
                "minutes a job)."
            )
        if preempted > victims.height:
            notes.append(
                "First starts, and restarts after something else, caused the other "
                f"{counted(preempted - victims.height, 'preemption')}."
            )
        if inferred := victims.filter(link="inferred").height:
            notes.append(
                f"{inferred:,} of the victims are inferred from nodes and times; slurmctld.log "
                "would name them."
            )
    if polled := heads["one_stamp"].sum():
        notes.append(
            f"In {polled:,} of the shared causes every node has the same stamp. That may be one "
            "poll or one day's "
            "bookkeeping, and not one fault."
        )
    if not study.has_jobs:
        notes.append("With no jobs ingested, only shared causes can be found.")
    return tuple(notes)
