"""A section of the report on a period for each analysis."""

from dataclasses import replace

import polars as pl

from relkit.analysis.overview import Overview
from relkit.report import charts
from relkit.report import wording as w
from relkit.report.document import Block, Chart, Note, Paragraph, Section
from relkit.report.pages.overview_style import Style

_CHARTED_CAUSES = _CHARTED_NODES = 12
_COMPARED_CAUSES = 7
_LANES_A_DEPTH = 10
_MOST_SPANS = 4000
_WHOLE = 40
_CLOCKS = {
    "since_repair": "time since repair",
    "attempt_age": "age of the attempt",
    "hardware_age": "age of the hardware",
}
# A period with less exposure than this share of the usual has an interval that dwarfs the rest.
_SLIVER = 0.1


def sections(overview: Overview, style: Style) -> list[Section]:
    parts = (
        *(_causes, _rate, _mttf, _lemons, _ettr, _checkpoints, _recovery),
        *(_cascades, _anomalies, _downtime, _hazard, _plan, _jobs),
    )
    return [part(overview, style) for part in parts]


def _causes(overview: Overview, style: Style) -> Section:
    causes = overview.taxonomy.table
    top = causes.head(_CHARTED_CAUSES)
    cut = f"The first {top.height} of {causes.height} causes." if causes.height > top.height else ""
    if not overview.has_jobs:
        chart = charts.causes(top.select("domain", "cause", "incidents"), "Incidents by cause", cut)
    else:
        sized = top if top["gpu_hours_lost"].sum() else top.drop("gpu_hours_lost")
        chart = charts.causes(sized, caption=cut)
    blocks: list[Block] = [chart, style.table("taxonomy", causes, head=8 if style.brief else None)]
    if not style.brief:
        blocks.append(style.table("costliest", overview.costliest, title="The costliest failures"))
        blocks.append(_published(overview.published))
    return style.section("Causes", overview.taxonomy, *blocks)


def _published(shares: pl.DataFrame) -> Chart:
    top = shares.head(_COMPARED_CAUSES)
    caption = (
        "Shares of hardware and system causes only, here and in the Llama 3 405B run (arXiv 2407.21783). "
        "That was one supervised job, and its causes map only roughly onto these."
    )
    labelled = top.with_columns(pl.Series("label", map(w.label, top["cause"]), pl.String))
    return charts.paired_shares(labelled, "The commonest causes, beside Llama 3's", caption)


def _rate(overview: Overview, style: Style) -> Section:
    periods, days = overview.rate.table, pl.col("node_days")
    solid = periods.filter(days >= _SLIVER * days.median(), days > 0)
    left_out = periods.filter(days > 0).height - solid.height
    caption = f"Not drawn, for too little node-time: {w.plural(left_out, 'period')}." if left_out else ""
    chart = charts.rate_over_time(solid, f"Failure rate by {overview.rate_by}", caption)
    table = style.table("rate", periods.filter(days > 0).reverse(), "rate", "--by", overview.rate_by, head=5)
    if not overview.totals.failures:
        return style.section("Failure rate", overview.rate)
    return style.section("Failure rate", overview.rate, chart if solid.height > 1 else None, table, lead=2)


def _mttf(overview: Overview, style: Style) -> Section:
    sizes = overview.mttf.table
    if overview.totals.under_a_day:
        sizes = sizes.filter(basis="observed")
    # Each bucket is drawn at the mean size of its jobs, which is the size that its projection is for.
    mean = (pl.col("mean_nodes") * overview.totals.gpus_per_node).clip("gpus_min", "gpus_max")
    drawn = sizes.filter(pl.col("gpus_max") > 0).with_columns(gpus=mean)
    chart = charts.mttf_by_size(drawn) if drawn.height > 1 else None
    table = style.table("mttf", sizes, head=_WHOLE)
    if not (sizes["basis"] == "observed").any():
        table = style.table("mttf", sizes.select("gpus_max", pl.col("^projected_.*$")))
    return style.section("Time to failure", overview.mttf, chart, table, lead=2)


def _lemons(overview: Overview, style: Style) -> Section:
    nodes, test = overview.lemons.table, overview.backtest
    struck = nodes.filter((pl.col("episodes") > 0) | (pl.col("verdict") != "ok"))
    if struck.is_empty():
        return style.section("Lemons", replace(overview.lemons, notes=_without_order(overview.lemons.notes)))
    blocks: list[Block] = [charts.lemons(struck.head(_CHARTED_NODES)), style.table("lemons", nodes)]
    silent = nodes.filter(verdict="suspect", episodes=0)["node"]
    if len(silent):
        why = "Suspected with no fault on record, for turning up in many unexplained failures of large jobs"
        blocks.append(Paragraph(f"{why}: {style.nodes(silent)}."))
    if overview.fault_map["week"].n_unique() > 1:
        caption = "The nodes with most faults. Relapses and faults with a shared cause count here too."
        blocks.append(charts.fault_map(overview.fault_map, caption=caption))
    if (nodes["verdict"] != "ok").any() and not style.brief:
        title = "Back-test: pulling the worst nodes"
        blocks.append(style.table("backtest", test.table, "lemons", "--backtest", title=title))
        blocks.append(Note(test.missing or " ".join(test.notes)))
    return style.section("Lemons", overview.lemons, *blocks)


def _without_order(notes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(note.removesuffix(" The order below may be chance.") for note in notes)


def _ettr(overview: Overview, style: Style) -> Section:
    result, command = overview.ettr, ["ettr"]
    blocks: list[Block | None] = []
    if overview.long_runs:
        gpus, hours = overview.long_runs
        command += [*(["--min-gpus", str(gpus)] if gpus else []), "--min-hours", str(hours)]
        size = f" and {w.plural(gpus, 'GPU')}" if gpus else ""
        warning = (
            "No run in this period has checkpoint or step records, so this is an estimate for runs of at "
            f"least {hours:,} hours{size}, on assumed checkpoints. Ingest the jobs' output files to "
            "measure it."
        )
        blocks.append(Note(warning, "warning"))
    blocks += [_timeline(overview), style.table("ettr", result.table, *command)]
    if not style.brief:
        blocks.append(style.table("ettr.cluster", result.details["cluster"], *command))
    return style.section("Effective training time", result, *blocks)


def _timeline(overview: Overview) -> Chart | None:
    """The largest run, an attempt a lane. Assumed losses have no place in time, so those are not drawn."""
    if overview.ettr.missing or overview.long_runs:
        return None
    run = overview.ettr.table.row(0, named=True)
    spans = overview.ettr.details["intervals"].filter(run_id=run["run_id"])
    caption = f"Only its first {_MOST_SPANS:,} stretches are drawn." if spans.height > _MOST_SPANS else ""
    lanes = spans.head(_MOST_SPANS).with_columns(lane=pl.format("{} try {}", "job_id", "attempt"))
    return charts.run_timeline(lanes, f"Where the time went in the run of job {run['first_job_id']}", caption)


def _checkpoints(overview: Overview, style: Style) -> Section:
    result = overview.checkpoints
    notes = ("How each run saved. The gain from its best interval is expected, not measured.", *result.notes)
    table = style.table("checkpoints", result.table)
    return style.section("Checkpoints", replace(result, notes=notes), table)


def _recovery(overview: Overview, style: Style) -> Section:
    result = overview.recovery
    stages = style.table("recovery", result.table.filter(pl.col("failures") > 0))
    chains = style.table("recovery.chains", result.details["chains"], "recovery", "--table", "chains")
    return style.section("Recovery", result, stages, None if style.brief else chains)


def _cascades(overview: Overview, style: Style) -> Section:
    result = overview.cascades
    if result.table.is_empty() and not result.missing:
        kinds = "preemption cascade, shared cause or crash loop" if overview.has_jobs else "shared cause"
        return Section("Cascades", empty=f"No {kinds} was found.")
    chart = None
    spread = result.table.filter(kind="preemption").sort("depth", descending=True, maintain_order=True)
    for name, attempts in spread.head(1)["cascade_id", "attempts"].iter_rows():
        members = result.details["members"].filter(cascade_id=name)
        drawn = members.filter(pl.int_range(pl.len()).over("depth") < _LANES_A_DEPTH).head(3 * _LANES_A_DEPTH)
        lanes = drawn.select("depth", "start_time", end_time="time", lane=pl.format("job {}", "job_id"))
        cut = f"{drawn.height} of its {attempts:,} attempts are drawn. " if drawn.height < attempts else ""
        caption = f"{cut}Its postmortem: {style.command('report', '--cascade', name)}"
        chart = charts.cascade_timeline(lanes, f"Preemption cascade {name}", caption)
    table = style.table("cascades", result.table)
    return style.section("Cascades", result, table, chart, lead=len(result.notes) if style.brief else 2)


def _anomalies(overview: Overview, style: Style) -> Section:
    result = overview.anomalies
    # What logs cannot show stays in sight in the brief form too.
    limits = Note(result.notes[-1]) if style.brief and result.table.height and result.notes else None
    return style.section("Anomalies", result, style.table("anomalies", result.table), limits)


def _downtime(overview: Overview, style: Style) -> Section:
    result = overview.downtime
    return style.section("Downtime", result, style.table("downtime", result.table), lead=3)


def _hazard(overview: Overview, style: Style) -> Section:
    title, result = "When failures come", overview.hazard
    if not result.missing and not result.table["failures"].sum():
        return Section(title, empty="No failure has a known age. " + " ".join(_ingest_hints(result.notes)))
    blocks: list[Block] = []
    for clock, words in _CLOCKS.items():
        bands = result.table.filter(clock=clock)
        if bands["failures"].sum() and bands.height > 1:
            rates = bands.select(
                label="band",
                value="per_1000_node_days",
                value_low="per_1000_node_days_low",
                value_high="per_1000_node_days_high",
            )
            caption = "The dashed line is the rate over the whole period." if clock != "attempt_age" else ""
            reference = overview.totals.rate.value if caption else None
            blocks.append(
                charts.hazard_bands(rates, f"Failure rate by {words}", caption, reference=reference)
            )
    curve = result.details["survival"].filter(clock="since_repair")
    if curve.height > 1 and not overview.totals.under_a_day:
        points = curve.select(
            x=pl.col("age_hours") / 24, y="survival", y_low="survival_low", y_high="survival_high"
        )
        axes = {"x_title": "Days since repair", "y_title": "Share with no new fault"}
        blocks.append(charts.curve(points, "Nodes still sound after a repair", step=True, share=True, **axes))
    if style.brief:
        blocks.append(Paragraph(f"The rates by age: {style.command('hazard')}"))
    else:
        blocks.append(style.table("hazard", result.table, head=_WHOLE))
    tests = sum("failures came in" in note for note in result.notes)
    notes = sorted(result.notes, key=lambda note: "failures came in" not in note)
    return style.section(title, replace(result, notes=tuple(notes)), *blocks, lead=tests)


def _ingest_hints(notes: tuple[str, ...]) -> list[str]:
    return [note for note in notes if "ingest" in note][:1]


def _plan(overview: Overview, style: Style) -> Section:
    result = overview.plan
    if result.missing:
        return style.section("Planning", result)
    blocks: list[Block] = [style.table("plan", result.table)]
    size = result.table["gpus"][0]
    curve = (
        result.details["curve"].filter(gpus=size).with_columns(mark=pl.when("is_best").then(pl.lit("best")))
    )
    title = f"Expected ETTR by checkpoint interval, for {w.plural(size, 'GPU')}"
    blocks.append(charts.ettr_by_interval(curve, title))
    what_ifs = result.details["what_ifs"].filter(pl.col("ettr_gain") > 0, gpus=size)
    if not style.brief:
        title = f"What if, for a job of {w.plural(size, 'GPU')} over 30 days"
        ranked = what_ifs.drop("gpus").sort("ettr_gain", descending=True, maintain_order=True)
        blocks.append(style.table("plan.what_ifs", ranked, "plan", "--table", "what_ifs", title=title))
    lead = (
        "What a job of each size can expect at this rate of failure, if it saves at its best interval. "
        "Sizes that have not run here are projections"
    )
    lead += f"; `{style.command('plan')}` says which inputs are assumed." if style.brief else "."
    return style.section("Planning", replace(result, notes=(lead, *result.notes)), *blocks)


def _jobs(overview: Overview, style: Style) -> Section:
    result = overview.jobs
    if result.missing:
        return style.section("Workload", result)
    sizes, states = (result.table.filter(pl.col("by") == each) for each in ("size", "state"))
    if style.brief:
        return style.section("Workload", result, Paragraph(f"By size and state: {style.command('jobs')}"))
    by_size = style.table("jobs", sizes, title="By size", head=_WHOLE)
    return style.section("Workload", result, by_size, style.table("jobs", states, title="By final state"))
