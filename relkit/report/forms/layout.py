"""A document as plain data with its tables worded and its charts drawn, for the HTML and PDF templates."""

import re
from dataclasses import asdict
from typing import Any

import polars as pl

from relkit.report import document as doc
from relkit.report import grid
from relkit.report.charts.drawing import svg
from relkit.report.unseen import visible

# The width of a printed page, in digits of the tables' type.
PAGE_WIDTH = 112
_NARROW, _WIDE = re.compile(r"[ .,:;()\[\]|/!'ijlftr-]"), re.compile(r"[A-Z%&mw@∞]")


def lay_out(document: doc.Document) -> dict[str, Any]:
    sections = [
        {
            "title": visible(section.title),
            "empty": visible(section.empty),
            "blocks": [_block(block) for block in section.content],
        }
        for section in document.sections
        if section.title or section.content
    ]
    return {"title": visible(document.title), "subtitle": visible(document.subtitle), "sections": sections}


def _block(block: doc.Block) -> dict[str, Any]:
    fields: dict[str, Any]
    if isinstance(block, doc.Table):
        fields = _table(block)
    elif isinstance(block, doc.Chart):
        fields = {"title": visible(block.title), "caption": visible(block.caption), "svg": svg(block)}
    elif isinstance(block, doc.Evidence):
        lines = [{"place": line.place, "remark": line.remark, "text": line.text} for line in block.items]
        fields = _visible({"items": lines})
    else:
        fields = _visible(asdict(block))
    return {"kind": type(block).__name__.lower(), **fields}


def _visible(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _visible(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_visible(item) for item in data]
    return visible(data) if isinstance(data, str) else data


def _table(table: doc.Table) -> dict[str, Any]:
    columns = grid.cells(table)
    widths = grid.fit(columns, PAGE_WIDTH, _printed_width)
    return {
        "title": visible(table.title),
        "rows": len(columns[0].values),
        "columns": [
            {
                "heading": column.heading,
                "numeric": column.numeric,
                "values": column.values,
                "intervals": column.intervals,
                "interval_width": max(map(_printed_width, column.intervals), default=0),
                "value_width": max(map(_printed_width, column.values), default=0),
                "width": widths.get(column.name),
                "order": _order(table.frame[column.name].head(len(column.values))),
            }
            for column in columns
        ],
        "left_out": grid.left_out(columns, widths),
        "rest": grid.rest(table),
        "command": visible(table.command),
    }


def _order(column: pl.Series) -> list[int | None]:
    """Ranks, by which a browser sorts "45 min" before "3 h". Text sorts as it reads and needs none."""
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return []
    return (column.fill_nan(None) if column.dtype.is_float() else column).rank("dense").to_list()


def _printed_width(text: str) -> float:
    """A generous estimate for a sans-serif face, in digits."""
    foreign = sum(char > "\u2e7f" for char in text)
    return len(text) - 0.4 * len(_NARROW.findall(text)) + 0.45 * len(_WIDE.findall(text)) + foreign + 0.5
