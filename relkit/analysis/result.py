"""What every analysis returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

_TYPES: dict[str, Any] = {
    "int": pl.Int64,
    "float": pl.Float64,
    "text": pl.String,
    "time": pl.Datetime("us"),
    "bool": pl.Boolean,
    "list": pl.List(pl.String),
}


@dataclass(frozen=True)
class Result:
    """One table, with what a reader must know to trust it.

    `table` has the same columns every time. `notes` are whole sentences: counts, assumptions and
    caveats. `details` holds further tables by name. When the data for the analysis is absent,
    `table` is empty and `missing` says what to ingest.
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    missing: str | None = None


def table(columns: str, rows: Iterable[Sequence[Any]] = ()) -> pl.DataFrame:
    """A frame whose columns are spelled `name:type`; with no type a column is float."""
    pairs = (column.partition(":") for column in columns.split())
    schema = {name: _TYPES[kind or "float"] for name, _, kind in pairs}
    return pl.DataFrame(list(rows), schema, orient="row", strict=False)
