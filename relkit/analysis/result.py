"""What every analysis returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl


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
