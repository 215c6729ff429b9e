"""Settle each source's zone, year, node and cluster, and define the SQL that turns its stamps into UTC.

This is the one place where local time becomes UTC. It runs on all sources at once, so a file ingested
today can date one ingested last month.
"""

import re
from collections import defaultdict

import polars as pl

from relkit.correlate import years, zones
from relkit.model import clock, rotation
from relkit.model.records import Source
from relkit.store import contributions
from relkit.store.connection import Connection
from relkit.store.frames import stage

# Every stamp column that can hold a source's earliest or latest time.
_STAMPS = {
    "jobs": ("submit", "start", '"end"'),
    "job_parts": ("start", '"end"'),
    "job_marks": ("stamp",),
    "events": ("stamp",),
    "checkpoints": ("start", '"end"'),
    "steps": ("stamp",),
    "segments": ("first", "last"),
    "coverage": ("first", "last"),
    "installations": ("installed", "retired"),
}
_SCHEMA = {
    "source_id": pl.Int64,
    "path": pl.String,
    "format": pl.String,
    "rank": pl.Int32,
    "zone": pl.String,
    "zone_number": pl.Int32,
    "zone_basis": pl.String,
    "first_year": pl.Int32,
    "year_basis": pl.String,
    "node": pl.String,
    "path_words": pl.String,
    "given_node": pl.Boolean,
    "cluster": pl.String,
    "gpus_per_node": pl.Int32,
}


def settle(connection: Connection) -> None:
    # In an order that does not depend on the order of ingests: `rank` breaks ties between copies.
    sources = sorted(contributions.known_sources(connection), key=lambda s: (s.path, -s.size, s.tail_digest))
    zone_of = _zones(connection, sources)
    year_of = years.settle(connection, sources)
    cluster_of = _clusters(sources)
    names = sorted({zone for zone, _ in zone_of.values()})
    rows = []
    for rank, source in enumerate(sources):
        zone, zone_basis = zone_of[source.source_id]
        first_year, year_basis = year_of.get(source.source_id, (None, None))
        words = "/".join(reversed(re.split(r"[/.!]", source.path.lower())))
        node, cluster = source.node or source.path_node, cluster_of[source.source_id]
        rows.append(
            (
                *(source.source_id, source.path, source.format, rank, zone, names.index(zone), zone_basis),
                *(first_year, year_basis, node, words, bool(source.node), cluster, source.gpus_per_node),
            )
        )
    stage(connection, "clocks", pl.DataFrame(rows, schema=_SCHEMA, orient="row"))
    _define_dated(connection, bool(year_of))
    _define_utc(connection, names, bool(year_of))


def _zones(connection: Connection, sources: list[Source]) -> dict[int, tuple[str, str]]:
    clues: dict[int, list[tuple[int, int]]] = defaultdict(list)
    if any(source.timezone is None for source in sources):
        for source_id, *clue in connection.execute(
            "SELECT source_id, epoch_seconds, offset_seconds FROM record_zone_clues"
        ).fetchall():
            clues[source_id].append((clue[0], clue[1]))
    shared = zones.revealed_zone(clue for each in clues.values() for clue in each)
    witness = next((source.path.rpartition("/")[2] for source in sources if source.source_id in clues), None)
    settled = {}
    for source in sources:
        if source.timezone:
            settled[source.source_id] = source.timezone, "given"
        elif shared:
            settled[source.source_id] = shared, f"revealed by {witness}"
        elif own := zones.revealed_zone(clues.get(source.source_id, ())):
            settled[source.source_id] = own, "revealed by the file itself"
        else:
            settled[source.source_id] = "UTC", "assumed"
    return settled


def _clusters(sources: list[Source]) -> dict[int, str | None]:
    """A controller names its cluster only when it starts, so rotated logs take the name from their family."""
    stated = {rotation.family(each.path): each.stated_cluster for each in sources if each.stated_cluster}

    def cluster_of(source: Source) -> str | None:
        of_family = stated.get(rotation.family(source.path)) if stated else None
        return source.stated_cluster or of_family or source.cluster

    return {source.source_id: cluster_of(source) for source in sources}


def _span_of(table: str, columns: tuple[str, ...]) -> str:
    first = ", ".join(f"min({column})" for column in columns)
    last = ", ".join(f"max({column})" for column in columns)
    local = " OR ".join(f"{column} & {clock.LOCAL} > 0" for column in columns)
    records = "0" if table in ("coverage", "segments") else "count(*)"
    return (
        f"SELECT source_id, least({first}) AS first, greatest({last}) AS last, bool_or({local}) AS local, "
        f"{records} AS records FROM record_{table} GROUP BY source_id"
    )


def _define_dated(connection: Connection, any_yearless: bool) -> None:
    """dated(stamp, first_year) gives a stamp its year. With it, source_spans has each source's ends."""
    spans = " UNION ALL ".join(_span_of(table, columns) for table, columns in _STAMPS.items())
    written = "make_timestamp(s >> 3)"
    years_on = f"y + (year({written}) - {clock.STAND_IN_YEAR} >> 2) - year({written})"
    with_year = f"epoch_us({written} + to_years(({years_on})::INTEGER)) * 8 + (s & 3)"
    dated = f"CASE WHEN s & {clock.YEARLESS} = 0 THEN s ELSE {with_year} END" if any_yearless else "s"
    connection.execute(
        f"""CREATE OR REPLACE TEMP MACRO dated(s, y) AS {dated};
        CREATE OR REPLACE TEMP TABLE source_spans AS
        SELECT source_id, min(dated(first, first_year)) AS first, max(dated(last, first_year)) AS last,
               bool_or(local) AS local, sum(records)::BIGINT AS records
        FROM ({spans}) JOIN clocks USING (source_id) GROUP BY source_id"""
    )


def _define_utc(connection: Connection, names: list[str], any_yearless: bool) -> None:
    """utc(stamp, zone_number) gives a TIMESTAMP. A stamp that may lack its year goes through dated first."""
    first, last = connection.execute("SELECT min(first), max(last) FROM source_spans").fetchall()[0]
    margin = 366 * 86400 if any_yearless else 0  # the span of full and yearless stamps mixed is only rough
    first, last = (first or 0) // clock.SECOND - margin, (last or 0) // clock.SECOND + margin
    offsets = " ".join(
        f"WHEN z = {number} THEN {zones.offset_sql(clock.find_zone(name), first, last)}"
        for number, name in enumerate(names)
        if name != "UTC"
    )
    ahead = f" - CASE WHEN s & {clock.LOCAL} = 0 THEN 0 {offsets} ELSE 0 END" if offsets else ""
    connection.execute(f"CREATE OR REPLACE TEMP MACRO utc(s, z) AS make_timestamp((s >> 3){ahead})")
