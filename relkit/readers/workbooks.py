"""Turn each sheet of an XLSX workbook into CSV, so that the table readers need know only text."""

import csv
import io
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from relkit.model import limits
from relkit.model.errors import InputError

_CELLS = 50_000_000


def sheets(archive: zipfile.ZipFile, file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    too_large = InputError("The workbook is too large to read whole.", "Save its table as CSV.")
    if sum(entry.file_size for entry in archive.infolist()) > limits.WHOLE_FILE_BYTES:
        raise too_large
    file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name)
            if (sheet.total_height + 1) * (sheet.total_width + 1) > _CELLS:
                raise too_large
            text = io.StringIO()
            writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerows(map(_cell_text, row) for row in sheet.to_python(skip_empty_area=False))
            yield name, text.getvalue().encode()
    except CalamineError as error:
        raise InputError(f"The workbook is damaged ({error}).", "Save it again, or as CSV.") from error


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        # A cell holds days as a float, so a whole second can come back a hair early.
        value += timedelta(microseconds=500)
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, date):
        return f"{value.isoformat()}T00:00:00"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
