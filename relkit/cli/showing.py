"""Put a result where the user asked for it: data to standard output or a file, notes to standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from relkit.cli.options import Output
from relkit.cli.terminal import say
from relkit.model.errors import UsageError

if TYPE_CHECKING:
    from relkit.analysis.result import Result
    from relkit.api import Database
    from relkit.report.redaction import Redactor


_FORMAT_OF_SUFFIX = {".tsv": "tsv", ".json": "json", ".md": "markdown"}
_DOCUMENT_SUFFIXES = (".xlsx", ".html", ".pdf")


def _redactor(database: "Database | None") -> "Redactor":
    from relkit.report.redaction import Redactor

    return database._redactor() if database else Redactor(os.urandom(32), {})


@contextmanager
def destination(path: Path | None, database: "Database | None") -> Iterator[TextIO]:
    if path is None or str(path) == "-":
        yield sys.stdout
    else:
        from relkit.report.output import open_text

        with open_text(path, database._protected_paths() if database else ()) as stream:
            yield stream


def show(
    result: "Result",
    out: Output,
    database: "Database | None",
    name: str,
    detail: str | None = None,
    whole: bool = False,
) -> None:
    """Write a result's table or a detail. `name` picks the layout; `whole` lifts a terminal's row limit."""
    from relkit.report import layouts, tables

    if detail and detail not in result.details:
        raise UsageError(
            f"`relkit {name}` has no table {detail!r} here.",
            f"It has: {', '.join(result.details) or 'no others'}.",
        )
    redactor = _redactor(database) if out.redact else None
    suffix = out.output.suffix.lower() if out.output else ""
    frames = {f"{name}.{detail}": result.details[detail]} if detail else {name: result.table}
    form = out.format or (
        _FORMAT_OF_SUFFIX.get(suffix, "csv") if out.output else "table" if sys.stdout.isatty() else "csv"
    )
    as_document = suffix in _DOCUMENT_SUFFIXES and not out.format
    if (form == "table" or as_document) and not detail:
        frames |= {
            f"{name}.{key}": result.details[key]
            for key in layouts.SHOWN_BENEATH.get(name, ())
            if key in result.details
        }
    blocks = [
        layouts.table(key, redactor.frame(frame) if redactor else frame) for key, frame in frames.items()
    ]
    notes = [
        redactor.text(note) if redactor else note for note in filter(None, (result.missing, *result.notes))
    ]
    if out.output and as_document:
        from relkit.report import forms, output

        output.write_bytes(
            out.output,
            forms.render(layouts.document(name, blocks, notes), out.output),
            database._protected_paths() if database else (),
        )
        return
    with destination(out.output, database) as stream:
        for number, block in enumerate(blocks):
            if form == "table" and block.frame.is_empty() and (number or notes):
                continue
            if number:
                stream.write(f"\n{block.title}\n")
            limit = block.limit if form == "table" and not (whole or out.output) else None
            columns = block.columns if form == "table" else ()
            tables.write_table(block.frame, stream, form, columns=columns, limit=limit, command=block.command)
        stream.flush()
    if notes and form == "table" and not result.table.is_empty():
        say("")
    for note in notes:
        say(note, "plain" if note == result.missing else "note")
