"""Which part of the data an analysis looks at, and what it is told about the site."""

import math
from dataclasses import dataclass
from datetime import datetime

from relkit.model.errors import UsageError
from relkit.model.taxonomy import FAULT_DOMAINS


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Times are naive UTC, `since` inclusive and `until` exclusive. Durations are in seconds."""

    since: datetime | None = None
    until: datetime | None = None
    cluster: str | None = None
    partition: str | None = None
    fleet_size: int | None = None
    gpus_per_node: int | None = None
    domains: tuple[str, ...] = FAULT_DOMAINS
    price: float | None = None
    each_record: bool = False  # count every fatal record, as published studies of fault tables do
    # Assumed for jobs with no checkpoint records.
    interval: float = 3600.0
    restart: float = 300.0

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise UsageError("--since is not before --until.", "Swap them, or widen the period.")
        for flag, count in (("--fleet-size", self.fleet_size), ("--gpus-per-node", self.gpus_per_node)):
            if count is not None and not 0 < count <= 1_000_000:
                raise UsageError(f"{flag} {count} is out of range.", "Give a count of 1 or more.")
        if self.price is not None and not 0 <= self.price < math.inf:
            raise UsageError(f"--price {self.price} is out of range.", "Give the price of one GPU-hour.")
        if not 0 < self.interval < 1e9 or not 0 <= self.restart < 1e9:
            raise UsageError("--interval or --restart is out of range.", "Give a duration such as 30m.")

    @property
    def domain_words(self) -> str:
        """Such as "hardware or system"."""
        return " or ".join(filter(None, (", ".join(self.domains[:-1]), *self.domains[-1:])))
