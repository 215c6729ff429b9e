"""A CSV, XLSX, JSON or Parquet table that already has the column names of a view.

job_id,operation,step,start_time,end_time,blocking_seconds,status
4411,save,1200,2025-03-04T10:11:12Z,2025-03-04T10:12:40Z,88,ok
"""

import re

from relkit.model.errors import InputError
from relkit.readers import any_table, views
from relkit.readers.logfile import LogFile
from relkit.readers.mapping import Mapping
from relkit.readers.tables import Header, column_key, find_header

NAME = "table"
RANK = 28


def _header(lines: list[str]) -> Header | None:
    likely = [line for line in lines[:60] if re.search(r"(?i)time|step", line)]
    return find_header(likely, lambda header: views.view_of(header.keys) is not None)


def recognise(log: LogFile, lines: list[str]) -> bool:
    if any_table.is_json(log):
        first_object = log.head.partition("}")[0]
        flat = first_object.count("{") == 1
        return flat and views.view_of(map(column_key, re.findall(r'"([^"]+)"\s*:', first_object))) is not None
    return any_table.is_parquet(log) or _header(lines) is not None


def read(log: LogFile) -> None:
    if not (any_table.is_json(log) or any_table.is_parquet(log)) and (header := _header(log.opening(60))):
        views.add_rows(log, views.view_of(header.keys) or "", any_table.text_frames(log, header))
        return
    with any_table.loaded(log, None) as sandbox:
        view = views.view_of(map(column_key, sandbox.table("file").columns))
        if not view:
            raise InputError("Its columns are not those of a view.", "Map them onto one with --mapping FILE.")
        views.add_rows(log, view, [Mapping(log.name, view, None, {}).apply(sandbox)])
