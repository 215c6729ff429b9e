"""Episodes and bursts: faults counted so that relapses and shared causes do not pass for independent ones."""

import numpy as np
import polars as pl

from relkit.analysis.stats.bursts import find_bursts
from relkit.analysis.study import DAY, Study, once


@once
def episodes(study: Study) -> pl.DataFrame:
    """The period's incidents in the scope's domains, in order of time.

    An incident `begins` an episode unless it comes within 24 hours in service of the one that began the
    node's last. `burst` numbers the episodes that struck more nodes at once than chance would.
    """
    study.need("busy")
    incidents = study.frame(
        """WITH returns AS (
            SELECT node, seconds(end_time) AS time,
                   sum(seconds(end_time) - seconds(start_time))
                       OVER (PARTITION BY node ORDER BY start_time) AS down
            FROM fact_outages WHERE end_time IS NOT NULL)
        SELECT f.*, (f.time - coalesce(down, 0))::BIGINT AS service_time,
               r.time AS returned, domain_of(cause) AS domain
        FROM node_failures f ASOF LEFT JOIN returns r ON r.node = f.node AND r.time < f.time
        WHERE counts(cause) AND f.node IS NOT NULL ORDER BY f.time, f.node"""
    )
    began: dict[str, int] = {}
    begins = []
    for node, clock in incidents.select("node", "service_time").iter_rows():
        begins.append(node not in began or clock - began[node] > DAY)
        if begins[-1]:
            began[node] = clock
    incidents = incidents.with_columns(begins=pl.Series(begins, dtype=pl.Boolean)).with_row_index("position")
    onsets = incidents.filter("begins", ~pl.col("domain").is_in(["planned", "user"]))
    burst, p_value = np.full(incidents.height, np.nan), np.full(incidents.height, np.nan)
    if onsets.height > 1:
        start, end = study.row("FROM span")
        times, positions = onsets["time"].to_numpy(), onsets["position"].to_numpy()
        span = (min(start, times[0]), max(end, times[-1]))
        for number, found in enumerate(find_bursts(times, onsets["number"].to_numpy(), span), 1):
            members = positions[list(found.members)]
            burst[members], p_value[members] = number, found.p_value
    return incidents.drop("position").with_columns(
        burst=pl.Series(burst).fill_nan(None).cast(pl.Int64), burst_p_value=pl.Series(p_value).fill_nan(None)
    )
