"""The report on a period."""

from dataclasses import replace
from datetime import timedelta

from relkit.analysis.overview import Overview
from relkit.report import wording as w
from relkit.report.document import Block, Bullets, Command, Document, Note, Paragraph, Section
from relkit.report.pages import overview_analyses, overview_findings
from relkit.report.pages.overview_style import Style
from relkit.report.redaction import Redactor

_SHORT = timedelta(days=3)


def compose(
    overview: Overview,
    *,
    database: str | None = None,
    brief: bool = False,
    simulated: bool = False,
    redactor: Redactor | None = None,
) -> Document:
    """`database` goes into the commands. `redactor` hides the names that sentences are built around, which
    it could not tell from words afterwards; the caller still redacts the whole document."""
    style = Style(overview.scope, database, brief, said=overview.exposure_notes)
    if redactor:
        style = replace(style, database=None, private=redactor.pseudonym)
    cluster = overview.scope.cluster
    title = "Reliability report" + (f": {style.private('cluster', cluster)}" if cluster else "")
    sections = [
        overview_findings.summary(overview, style),
        overview_findings.change(overview),
        overview_findings.actions(overview, style),
        *overview_analyses.sections(overview, style),
        _gaps(overview, style),
        _assumptions(overview, style, simulated),
    ]
    return Document(title + (": a simulated cluster" if simulated else ""), _subtitle(overview), sections)


def _subtitle(overview: Overview) -> str:
    totals, parts = overview.totals, []
    if totals.start and totals.end:
        short = totals.end - totals.start < _SHORT
        ends = (f"{each:%Y-%m-%d %H:%M}" if short else w.day(each) for each in (totals.start, totals.end))
        parts.append(" to ".join(ends) + " UTC")
    if overview.scope.partition:
        parts.append(f"partition {overview.scope.partition}")
    counts = ((totals.nodes, "node"), (totals.jobs, "job"), (totals.gpu_hours, "GPU-hour"))
    return " · ".join([*parts, *(w.plural(amount, noun) for amount, noun in counts if amount)])


def _gaps(overview: Overview, style: Style) -> Section:
    blocks: list[Block] = []
    for severity, gap, effect, command in overview.doctor.table.iter_rows():
        text = f"{gap} {effect}"
        blocks.append(Paragraph(text) if severity == "note" else Note(text, "warning"))
        blocks += [] if style.brief else [Command(command or "")]
    if style.brief and blocks:
        blocks.append(Command(style.command("doctor"), "For the commands that fill these gaps:"))
    return Section("Data gaps", [*blocks, Paragraph(" ".join(overview.doctor.notes))])


def _assumptions(overview: Overview, style: Style, simulated: bool) -> Section:
    first, *others = overview.assumptions
    blocks: list[Block] = [Bullets([first, *overview.exposure_notes, *others])]
    if simulated:
        blocks.append(Command("relkit demo", "All of this data is simulated. To reproduce this report:"))
    elif style.brief:
        label = "To reproduce this report, with its charts and the notes on method:"
        blocks.append(Command(style.command("report") + " -o report.html", label))
    else:
        blocks.append(Command(style.command("report"), "To reproduce this report:"))
    return Section("Assumptions", blocks)
