"""What interrupted the jobs: each interruption, and their causes by count and by cost."""

import polars as pl

from relkit.analysis import ledger
from relkit.analysis.absence import has_node_records, no_node_time
from relkit.analysis.published import TAXONOMIES
from relkit.analysis.result import Result, table
from relkit.analysis.stats.intervals import wilson
from relkit.analysis.study import NO_JOBS, Study, counted, figure
from relkit.model.errors import UsageError
from relkit.model.taxonomy import DOMAIN_OF

_COLUMNS = (
    "domain:text cause:text interruptions:int share share_low share_high gpu_hours_lost gpu_hours_hit "
    "low_confidence:int incidents:int"
)
_AGAINST = (
    "domain:text cause:text interruptions:int share share_low share_high published_interruptions:int "
    "published_share gpu_hours_lost"
)


def interruptions(study: Study, only_domains: bool = False) -> Result:
    """The view of that name, within the scope and in order of time."""
    frame = study.frame(
        "SELECT cluster, job_id, attempt, time, fault_time, domain, cause, node, confidence, evidence "
        "FROM fact_verdicts "
        "WHERE attempt_id IN (SELECT attempt_id FROM period_interruptions WHERE counts(cause) OR "
        f"{not only_domains}) "
        "ORDER BY time, job_id, attempt, cluster, evidence"
    )
    if not study.has_jobs:
        return Result(frame, missing=NO_JOBS)
    kind = f"{study.scope.domain_words} " if only_domains else ""
    return Result(frame, () if frame.height else (f"There are no {kind}interruptions in this period.",))


def taxonomy(study: Study, against: str | None = None, only_domains: bool = False) -> Result:
    """Causes, costliest first. With no jobs, the counts and shares are of incidents on nodes."""
    if against is not None and against not in TAXONOMIES:
        raise UsageError(f"--against {against!r} is not a published study.", f"Use {', '.join(TAXONOMIES)}.")
    ledger.need_losses(study)
    causes = study.frame(
        f"""SELECT cause, coalesce(interruptions, 0) AS interruptions, lost, hit, coalesce(unsure, 0),
                   coalesce(incidents, 0) AS incidents
        FROM (SELECT cause, count(*) AS interruptions, sum(gpu_hours_lost) AS lost,
                     sum(ran_seconds * gpus) / 3600 AS hit,
                     count(*) FILTER (confidence = 'low') AS unsure FROM losses GROUP BY cause)
        FULL JOIN (SELECT cause, count(*) AS incidents FROM period_incidents GROUP BY cause) USING (cause)
        WHERE (counts(cause) OR {not only_domains}) AND (interruptions > 0 OR {not study.has_jobs})
        ORDER BY round(lost, 6) DESC NULLS LAST, interruptions DESC, incidents DESC, cause"""
    )
    unit = "interruptions" if study.has_jobs else "incidents"
    missing = None if study.has_jobs or has_node_records(study) else no_node_time(study)
    if against:
        return Result(table(_AGAINST), missing=missing) if missing else _against(causes, unit, against)
    total, rows = int(causes[unit].sum()), []
    for cause, count, lost, hit, unsure, incidents in causes.iter_rows():
        share = wilson(count if study.has_jobs else incidents, total)
        known = count if study.has_jobs else None
        rows.append(
            (
                DOMAIN_OF[cause],
                cause,
                known,
                share.value,
                share.low,
                share.high,
                lost,
                hit,
                unsure if known else None,
                incidents,
            )
        )
    result = table(_COLUMNS, rows).with_columns(study.cost("gpu_hours_lost"))
    if missing:
        return Result(result, missing=missing)
    return Result(result, _notes(study, result, unit))


def _notes(study: Study, causes: pl.DataFrame, unit: str) -> tuple[str, ...]:
    total, unknown = int(causes[unit].sum()), int(causes.filter(domain="unknown")[unit].sum())
    if not total:
        return (f"There are no {unit} in this period.",)
    notes = [f"{counted(total, unit[:-1])}; the cause of {unknown:,} ({unknown / total:.1%}) is unknown."]
    if not study.has_jobs:
        return (
            *notes,
            "With no jobs ingested, shares are of incidents on nodes and what they cost is unknown.",
        )
    measured, sized, everything = study.row(
        "SELECT count(*) FILTER (measured), count(gpu_hours_lost), count(*) FROM losses "
        "WHERE list_contains($causes, cause)",
        causes=causes["cause"].to_list(),
    )
    if sized:
        notes.append(
            f"{figure(causes['gpu_hours_lost'].sum())} GPU-hours were lost: the work since the last "
            "save, and any hang. "
            f"That is measured for {measured:,} of them and assumes {ledger.assumption(study)} for the rest."
        )
    if sized < everything:
        notes.append(
            f"The loss leaves out {counted(everything - sized, 'interruption')} with no known GPU count or "
            "start; see `relkit doctor`."
        )
    return tuple(notes)


def _against(causes: pl.DataFrame, unit: str, name: str) -> Result:
    published = TAXONOMIES[name]
    theirs = published.by_cause()
    # The published counts are of unexpected interruptions of one supervised run.
    ours = {row["cause"]: row for row in causes.iter_rows(named=True) if DOMAIN_OF[row["cause"]] != "planned"}
    total, rows = sum(row[unit] for row in ours.values()), []
    for cause in dict.fromkeys([*theirs, *ours]):
        count = ours[cause][unit] if cause in ours else 0
        share, other = wilson(count, total), theirs.get(cause, 0)
        lost = ours[cause]["lost"] if cause in ours else None
        rows.append(
            (
                DOMAIN_OF[cause],
                cause,
                count,
                share.value,
                share.low,
                share.high,
                other,
                other / published.interruptions,
                lost,
            )
        )
    notes = (
        f"{counted(total, 'unplanned ' + unit[:-1])} here, against {published.interruptions} in "
        f"{published.title} ({published.source}).",
        "That was one supervised run; a shared cluster has far more user errors. --domain "
        "hardware,system leaves ours out.",
        *published.notes,
    )
    if not total:
        return Result(table(_AGAINST), missing=f"There are no unplanned {unit} to compare.")
    return Result(table(_AGAINST, rows), notes)
