"""The page that goes with a returned part."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from relkit.analysis.log_lines import LogLine
from relkit.analysis.node_history import NodeHistory
from relkit.analysis.result import table
from relkit.model.taxonomy import DOMAIN_OF
from relkit.report import document as doc
from relkit.report import wording as w
from relkit.report.columns import Column
from relkit.report.pages import explanation_words as say
from relkit.report.pages.explanation import quoted
from relkit.report.pages.postmortem_parts import blameless, provenance, verdict

_MOST_ROWS, _MOST_LINES = 50, 25
_CAUSE = Column("cause", format="label")
_GRAVE, _PROGRAMS, _HARMLESS = "Faults that stop a job", "Errors of programs, not of the node", "Not fatal"
_STATE_KINDS = ("node_down", "node_drain")


def node_page(found: NodeHistory) -> doc.Document:
    period = f"{w.day(found.span[0])} to {w.day(found.span[1])}. " if found.span else ""
    sections = [
        doc.Section("Summary", list(_summary(found))),
        doc.Section(
            "Devices", list(_devices(found)), "No log names one. Ingest its kern.log or `nvidia-smi -q`."
        ),
        doc.Section("Codes", list(_codes(found)), "No error is on record."),
        doc.Section("Faults", [_faults(found)], "None is on record."),
        doc.Section("Outages", [_outages(found)], "None is on record. `sacctmgr -P show event` lists them."),
        doc.Section("Before and after each repair", list(_repairs(found)), "No repair is on record."),
        doc.Section("Raw lines", list(_lines(found)), "None."),
        doc.Section("Data gaps and assumptions", list(_gaps(found))),
    ]
    return doc.Document(f"Fault record of node {found.node}", f"{period}All times are UTC.", sections)


def _summary(found: NodeHistory) -> Iterator[doc.Block]:
    faults, standing, node = found.faults, found.standing, say.node(found.node)
    text = f"No fault is on record for {node}."
    if faults.height:
        causes = faults["cause"].value_counts().sort("count", "cause", descending=[True, False]).rows()
        kinds = w.series((f"{count:,} {w.label(cause)}" for cause, count in causes), limit=4)
        last = w.moment(faults["time"][-1])
        text = f"The record of {node} has {w.plural(faults.height, 'fault')} ({kinds}), the last at {last}."
    if found.unexplained:
        text += f" Not counted: {w.plural(found.unexplained, 'incident')} of unknown cause."
    if standing:
        text += f" The node is {verdict(standing)}."
    yield doc.Paragraph(text + (" It was out of service when last seen." if found.still_down else ""))
    figures = [doc.Figure("Faults", w.count(faults.height), w.plural(found.relapses, "relapse"))]
    if found.outages.height:
        figures.append(doc.Figure("Out of service", w.hours(found.down_hours), "maintenance apart"))
    if standing and standing.interruptions is not None:
        figures.append(doc.Figure("Attempts ended", w.count(standing.interruptions)))
    if standing and standing.gpu_hours_lost:
        price = found.scope.price
        cost = "" if price is None else f"cost {w.money(standing.gpu_hours_lost * price)}"
        figures.append(doc.Figure("GPU-hours lost", w.number(standing.gpu_hours_lost), cost))
    yield doc.Figures(figures)


def _devices(found: NodeHistory) -> Iterator[doc.Block]:
    columns: list[Column | str] = [
        Column("device", "PCI address or device"),
        Column("uuid", priority=1),
        Column("serial", priority=1),
        Column("fatal_lines", priority=1),
        "other_lines",
    ]
    yield doc.Table(found.devices, columns, limit=_MOST_ROWS)


def _gravity(line: LogLine) -> str:
    return _PROGRAMS if DOMAIN_OF.get(line.cause or "") == "user" else _GRAVE if line.fatal else _HARMLESS


def _codes(found: NodeHistory) -> Iterator[doc.Block]:
    errors = [line for line in found.lines if line.kind not in _STATE_KINDS or line.rule == "table"]
    priorities = {"what": 1, "device": 1, "lines": 1, "first_time": 3, "last_time": 2, "action": 1}
    for title in (_GRAVE, _PROGRAMS, _HARMLESS):
        lines = sorted((line for line in errors if _gravity(line) == title), key=lambda line: -line.repeats)
        rows = [
            (
                blameless(say.meaning(each)),
                each.device,
                each.repeats,
                each.time,
                each.last_time,
                each.action or None,
            )
            for each in lines
        ]
        frame = table("what:text device:text lines:int first_time:time last_time:time action:text", rows)
        shown = {
            name: rank
            for name, rank in priorities.items()
            if frame[name].count() and (title == _GRAVE or name != "action")
        }
        yield doc.Table(
            frame, [Column(name, priority=rank) for name, rank in shown.items()], title, _MOST_ROWS
        )
    if any(line.kind == "xid" and _gravity(line) == _GRAVE for line in errors):
        yield doc.Note("The action for an Xid is NVIDIA's, from its catalogue.")


def _faults(found: NodeHistory) -> doc.Table:
    frame = found.faults.with_columns(
        pl.col("source").str.strip_prefix(found.folder).map_elements(blameless, pl.String),
        relapse=pl.when("relapse").then(pl.lit("yes")).otherwise(pl.lit("no")),
    )
    columns: list[Column | str] = ["time", _CAUSE, Column("relapse", priority=1)]
    if found.standing and found.standing.interruptions is not None:
        columns.append(Column("interruptions", "Attempts ended"))
    return doc.Table(frame, [*columns, "source", "line"], limit=_MOST_ROWS)


def _outages(found: NodeHistory) -> doc.Table:
    frame = found.outages.with_columns(pl.col("reason").map_elements(blameless, pl.String))
    reason = Column("reason", priority=1) if frame["reason"].count() else _CAUSE
    return doc.Table(
        frame, ["start_time", "end_time", Column("down_hours", format="hours"), reason], limit=_MOST_ROWS
    )


def _repairs(found: NodeHistory) -> Iterator[doc.Block]:
    if found.repairs.is_empty():
        return
    columns = [
        Column("returned_time", "Back in service (UTC)"),
        Column("next_fault_hours", "Next fault after", "hours", priority=1),
        Column("faults_before"),
        Column("faults_after"),
        Column("rate_before", format="number", priority=1),
        Column("rate_after", format="number", priority=1),
        Column("rate_ratio", "After ÷ before (95%)"),
    ]
    yield doc.Table(found.repairs, columns, limit=_MOST_ROWS)
    yield doc.Note(
        "A repair is a return from an unplanned outage; the logs do not say what was done. Rates are faults "
        "per 100 days in service, over all the time before and all the time after. The time before ends in "
        "a fault, which flatters the repair. An interval that includes 1 shows no detectable change."
    )


def _lines(found: NodeHistory) -> Iterator[doc.Block]:
    gravest = sorted(found.lines, key=lambda line: (_gravity(line) != _GRAVE, line.kind in _STATE_KINDS))[
        :_MOST_LINES
    ]
    lines = []
    for line in (each for each in found.lines if each in gravest):
        quote = quoted(line, found.folder, w.moment(line.time))
        lines.append(replace(quote, text=blameless(quote.text), source=blameless(quote.source or "")))
    yield doc.Evidence(lines)
    if lines:
        rest = len(found.lines) - len(lines)
        more = f" {rest:,} lesser kinds are left out; the view `events` has every line." if rest else ""
        yield doc.Note(f"The first line of each kind, as it was logged.{more}")


def _gaps(found: NodeHistory) -> Iterator[doc.Block]:
    gaps = ["No log of the node's own was ingested, so faults are known only from other records."]
    if found.logged:
        gaps = [f"The node's own logs run from {w.moment(found.logged[0])} to {w.moment(found.logged[1])}."]
    gaps.append(
        f"A fault is one incident with a {w.series(found.scope.domains, 'or')} cause, however many lines it "
        "wrote. A relapse comes within 24 h of a return to service. An episode is a fault with its relapses; "
        "one that other nodes shared does not count towards a lemon."
    )
    yield doc.Bullets([*gaps, *found.clock_doubts])
    yield from provenance("--node", found.node, found.scope, blameless(found.folder))
