"""Settle each source's zone, year, node and cluster, and define the SQL that turns its stamps into UTC.

This is the one place where local time becomes UTC. It runs on all sources at once, so a file ingested
today can date one ingested last month.
"""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import polars as pl

from relkit.correlate import zones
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
Year = tuple[int, str]  # the year of a source's first yearless stamp, and how it is known


def settle(connection: Connection) -> None:
    # In an order that does not depend on the order of ingests: `rank` breaks ties between copies.
    sources = sorted(contributions.known_sources(connection), key=lambda s: (s.path, -s.size, s.tail_digest))
    zone_of, year_of, cluster_of = (
        _zones(connection, sources),
        _years(connection, sources),
        _clusters(sources),
    )
    names = sorted({zone for zone, _ in zone_of.values()})
    rows = []
    for rank, source in enumerate(sources):
        zone, zone_basis = zone_of[source.source_id]
        words = "/".join(reversed(re.split(r"[/.!]", source.path.lower())))
        rows.append(
            (
                *(source.source_id, source.path, source.format, rank, zone, names.index(zone), zone_basis),
                *year_of.get(source.source_id, (None, None)),
                *(
                    source.node or source.path_node,
                    words,
                    bool(source.node),
                    cluster_of[source.source_id],
                    source.gpus_per_node,
                ),
            )
        )
    stage(connection, "clocks", pl.DataFrame(rows, schema=_SCHEMA, orient="row"))
    _define_macros(connection, names, [year for year, _ in year_of.values()])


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
    stated = {
        rotation.family(source.path): source.stated_cluster for source in sources if source.stated_cluster
    }
    return {
        source.source_id: source.stated_cluster
        or (stated and stated.get(rotation.family(source.path)))
        or source.cluster
        for source in sources
    }


def _years(connection: Connection, sources: list[Source]) -> dict[int, Year]:
    yearless = [source for source in sources if source.first_yearless]
    if not yearless:
        return {}
    job_starts, span = _job_times(connection)
    dated_jobs = {source.job_id: source for source in yearless if source.job_id and source.stated_year}
    families = defaultdict(list)
    for source in yearless:
        families[rotation.family(source.path) if source.format != "job-output" else source.source_id].append(
            source
        )
    years = {}
    for family in families.values():
        # Copying resets modification times; when they all but agree, the rotation suffixes give the order.
        copied = max(each.modified for each in family) - min(each.modified for each in family) < 86400
        family.sort(key=lambda each: (0 if copied else each.modified, rotation.age_order(each.path)))
        previous = None
        for source in family:
            assert source.first_yearless
            first = clock.as_written(source.first_yearless)
            if source.job_id in job_starts:
                year = (
                    min(
                        (clock.nearest_year(first, start) for start in job_starts[source.job_id]),
                        key=lambda each: min(
                            abs(clock.in_year(first, each) - start)
                            for start in job_starts[source.job_id or ""]
                        ),
                    ),
                    "its job",
                )
            elif source.format == "job-output" and (
                dated := source if source.stated_year else dated_jobs.get(source.job_id or "")
            ):
                year = dated.stated_year or 0, "stated"
            elif (
                previous
                and previous.year == source.year
                and (source.year or (not source.stated_year and years[previous.source_id][1] == "stated"))
            ):
                year = _following(previous, years[previous.source_id], first)
            elif source.year or source.stated_year:
                year = (source.year, "given") if source.year else (source.stated_year or 0, "stated")
            else:
                year = _guessed(source, span)
            years[source.source_id], previous = year, source
    return years


def _last_moment(source: Source, first_year: int) -> datetime:
    last = source.last_yearless or source.first_yearless or 0
    return clock.in_year(clock.as_written(last), first_year + clock.new_years_passed(last))


def _following(previous: Source, year: Year, first: datetime) -> Year:
    """The first year in which a log does not begin well before the one that was rotated away before it."""
    began = clock.in_year(clock.as_written(previous.first_yearless or 0), year[0])
    return year[0] + (clock.in_year(first, year[0]) < began - timedelta(days=60)), year[1]


def _guessed(source: Source, span: tuple[datetime, datetime] | None) -> Year:
    """The year that overlaps the jobs most, else the last that ends before the file was written."""
    first = clock.as_written(source.first_yearless or 0)
    written = datetime.fromtimestamp(min(max(source.modified, 4e8), 4e9), UTC).replace(
        tzinfo=None
    ) + timedelta(days=1)
    latest = next(year for year in range(written.year, 0, -1) if _last_moment(source, year) <= written)
    if span:
        margin = timedelta(days=7)

        def overlap(year: int) -> timedelta:
            return min(_last_moment(source, year), span[1] + margin) - max(
                clock.in_year(first, year), span[0] - margin
            )

        best = max(range(span[1].year + 1, span[0].year - 2, -1), key=overlap)
        if overlap(best) >= timedelta() and overlap(best) > overlap(latest):
            return best, "guessed from the jobs' dates"
    return latest, "guessed from the file's modification time"


def _job_times(
    connection: Connection,
) -> tuple[dict[str | None, list[datetime]], tuple[datetime, datetime] | None]:
    """Near enough for choosing a year: zones are ignored."""
    starts = f"""(
        SELECT job_id, make_timestamp(start >> 3) AS start, make_timestamp(coalesce("end", start) >> 3) AS "end" FROM record_jobs
        UNION ALL SELECT job_id, make_timestamp(stamp >> 3), make_timestamp(stamp >> 3) FROM record_job_marks
        WHERE mark = 'start' AND stamp & {clock.YEARLESS} = 0
    )"""
    by_job = connection.execute(
        f"SELECT job_id, list(start) FROM {starts} WHERE start IS NOT NULL "
        "AND job_id IN (SELECT job_id FROM record_sources WHERE first_yearless IS NOT NULL) GROUP BY job_id"
    ).fetchall()
    first, last = connection.execute(f'SELECT min(start), max("end") FROM {starts}').fetchall()[0]
    return dict(by_job), (first, last) if first and last else None


def _define_macros(connection: Connection, names: list[str], years: list[int]) -> None:
    """utc(stamp, zone_number) gives a TIMESTAMP. A stamp that may lack its year goes through dated() first."""
    spans = " UNION ALL ".join(
        f"SELECT source_id, least({', '.join(f'min({c})' for c in columns)}) AS first, "
        f"greatest({', '.join(f'max({c})' for c in columns)}) AS last, "
        f"bool_or({' OR '.join(f'{c} & {clock.LOCAL} > 0' for c in columns)}) AS local, "
        f"{'0' if table in ('coverage', 'segments') else 'count(*)'} AS records FROM record_{table} GROUP BY source_id"
        for table, columns in _STAMPS.items()
    )
    written = "make_timestamp(s >> 3)"
    years_on = f"y + (year({written}) - {clock.STAND_IN_YEAR} >> 2) - year({written})"
    with_year = f"epoch_us({written} + to_years(({years_on})::INTEGER)) * 8 + (s & 3)"
    dated = f"CASE WHEN s & {clock.YEARLESS} = 0 THEN s ELSE {with_year} END" if years else "s"
    connection.execute(
        f"""CREATE OR REPLACE TEMP MACRO dated(s, y) AS {dated};
        CREATE OR REPLACE TEMP TABLE source_spans AS
        SELECT source_id, min(dated(first, first_year)) AS first, max(dated(last, first_year)) AS last,
               bool_or(local) AS local, sum(records)::BIGINT AS records
        FROM ({spans}) JOIN clocks USING (source_id) GROUP BY source_id"""
    )
    first, last = connection.execute("SELECT min(first), max(last) FROM source_spans").fetchall()[0]
    margin = (
        366 * 86400 * bool(years)
    )  # a file that mixes full and yearless stamps has only a rough span here
    first, last = (first or 0) // clock.SECOND - margin, (last or 0) // clock.SECOND + margin
    offsets = " ".join(
        f"WHEN z = {number} THEN {zones.offset_sql(clock.find_zone(name), first, last)}"
        for number, name in enumerate(names)
        if name != "UTC"
    )
    ahead = f" - CASE WHEN s & {clock.LOCAL} = 0 THEN 0 {offsets} ELSE 0 END" if offsets else ""
    connection.execute(f"CREATE OR REPLACE TEMP MACRO utc(s, z) AS make_timestamp((s >> 3){ahead})")
