"""Pass frames to and from DuckDB without pyarrow."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

import polars as pl

from relkit.model.sandbox import ArrowStream
from relkit.store.connection import Connection


def query(connection: Connection, sql: str, parameters: Mapping[str, Any] | None = None) -> pl.DataFrame:
    frame = pl.DataFrame(connection.sql(sql, params=dict(parameters) if parameters else None))
    # DuckDB sums integers in 128 bits, which arrive as decimals.
    return frame.with_columns(pl.col(pl.Decimal(38, 0)).cast(pl.Int64))


def stage(connection: Connection, name: str, frame: pl.DataFrame) -> None:
    """Make a frame a temporary table. An Arrow stream can be scanned only once, so it is copied."""
    connection.register("staged_frame", ArrowStream(frame))
    connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM staged_frame")
    connection.unregister("staged_frame")


def script(path: Path, **constants: object) -> str:
    """The SQL in a file, with each `${name}` filled in. Constants come from the code, never from input."""
    return Template(path.read_text("utf-8")).safe_substitute(constants)
