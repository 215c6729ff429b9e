"""Tie each piece of job output to its attempt, and make attempts of output that no scheduler record covers.

A piece is a segment of an output file, or the rows that a table has for one job. The result is a set of time
windows for each piece: a row belongs to the attempt whose window holds its stamp.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from relkit.store.connection import Connection
from relkit.store.frames import script, stage

_SLACK = timedelta(seconds=150)
_WRONG_ZONE = timedelta(hours=15)
_SAME_JOB = timedelta(days=30)  # output this far from every record of its id is another job's
_FIRST_NEW_ID = -(1 << 50)


class Piece(NamedTuple):
    piece_id: int
    job_id: str | None
    source_id: int
    segment: int  # -1 for a table's rows
    attempt: int  # 0 unless a table states it
    first: datetime | None
    last: datetime | None
    state: str | None
    killed: datetime | None
    has_content: bool
    ends_in_error: bool


class Attempt(NamedTuple):
    attempt_id: int
    attempt: int
    start: datetime
    until: datetime


@dataclass
class _Story:
    """The pieces, from `.out` and `.err`, that make one attempt."""

    pieces: list[Piece] = field(default_factory=list)

    def takes(self, piece: Piece) -> bool:
        if any(each.source_id == piece.source_id for each in self.pieces):
            return False
        killed = min((each.killed for each in self.pieces if each.killed), default=None)
        if not killed or not piece.first:
            return True
        return piece.first <= killed and (not piece.killed or abs(piece.killed - killed) <= _SLACK)


Window = tuple[
    int, int, datetime, datetime, bool
]  # piece, attempt, from, to, and whether unstamped rows go here


def place(connection: Connection) -> None:
    connection.execute(script(Path(__file__).with_name("pieces.sql")))
    attempts = defaultdict(list)
    for job_id, *attempt in connection.execute(
        "SELECT job_id, attempt_id, attempt, coalesce(start_time, until - INTERVAL 7 DAY) AS start, until FROM fact_attempts "
        "WHERE ran AND until IS NOT NULL AND job_id IN (SELECT job_id FROM pieces) ORDER BY start, until, cluster"
    ).fetchall():
        attempts[job_id].append(Attempt(*attempt))
    rows = connection.execute(
        f"SELECT {', '.join(Piece._fields)} FROM pieces ORDER BY job_id, rank, segment"
    ).fetchall()
    windows: list[Window] = []
    made: list[tuple[int, int, int, int]] = []
    new_ids = count(_FIRST_NEW_ID, -1)
    for _, group in groupby(map(Piece._make, rows), key=lambda piece: piece.job_id or piece.source_id):
        pieces = list(group)
        known = attempts.get(pieces[0].job_id, [])
        orphans = [piece for piece in pieces if _is_orphan(piece, known)]
        for _, of_file in groupby(
            (piece for piece in pieces if piece not in orphans), key=lambda each: each.source_id
        ):
            windows += _windows(list(of_file), known)
        stories = _stories([piece for piece in orphans if piece.segment >= 0])
        ids = [next(new_ids) for _ in stories]
        for number, (story, attempt_id) in enumerate(zip(stories, ids, strict=True), 1):
            made += [(piece.piece_id, attempt_id, ids[0], number) for piece in story.pieces]
            windows += [
                (piece.piece_id, attempt_id, datetime.min, datetime.max, True) for piece in story.pieces
            ]
    schema = {"piece_id": pl.Int64, "attempt_id": pl.Int64}
    times = {"from_time": pl.Datetime("us"), "to_time": pl.Datetime("us"), "is_default": pl.Boolean}
    stage(connection, "piece_windows", pl.DataFrame(windows, schema | times, orient="row"))
    stage(
        connection,
        "output_attempts",
        pl.DataFrame(made, schema | {"job_key": pl.Int64, "attempt": pl.Int32}, orient="row"),
    )


def _overlap(piece: Piece, attempt: Attempt) -> timedelta:
    """Negative where they are apart."""
    assert piece.first and piece.last
    return min(piece.last, attempt.until) - max(piece.first, attempt.start)


def _is_orphan(piece: Piece, attempts: list[Attempt]) -> bool:
    return not attempts or bool(piece.first and all(_overlap(piece, each) < -_SAME_JOB for each in attempts))


def _windows(pieces: list[Piece], attempts: list[Attempt]) -> list[Window]:
    windows = []
    for piece, index in zip(pieces, _homes(pieces, attempts), strict=True):
        if index is None:
            continue
        home = attempts[index]
        if piece.attempt or not piece.first or len(attempts) == 1:
            windows.append((piece.piece_id, home.attempt_id, datetime.min, datetime.max, True))
            continue
        # A piece can run on into other attempts when nothing in it marks the restart.
        slack = _SLACK if piece.segment >= 0 else timedelta()
        edges = [datetime.min, *(each.start for each in attempts[1:]), datetime.max]
        edges[index] = edges[index] - slack if index else edges[index]
        edges[index + 1] = max(edges[index + 1], home.until + slack)
        edges = [
            min(edge, edges[index]) if at < index else max(edge, edges[index + 1]) if at > index else edge
            for at, edge in enumerate(edges)
        ]
        assert piece.last
        for each, start, end in zip(attempts, edges, edges[1:], strict=False):
            if each is home or (start <= piece.last and end > piece.first):
                windows.append((piece.piece_id, each.attempt_id, start, end, each is home))
    return windows


def _homes(pieces: list[Piece], attempts: list[Attempt]) -> list[int | None]:
    """For each piece of one file, the index of the attempt that most of it belongs to."""
    homes: list[int | None] = []
    for position, piece in enumerate(pieces):
        before = homes[-1] if homes else None
        if piece.attempt:
            fits = [at for at, each in enumerate(attempts) if each.attempt == piece.attempt]
            home = max(
                fits, key=lambda at: _overlap(piece, attempts[at]) if piece.first else at, default=None
            )
        elif piece.first:
            ended = [
                at
                for at, each in enumerate(attempts)
                if piece.killed and abs(each.until - piece.killed) <= timedelta(seconds=2)
            ]
            home = max(ended or range(len(attempts)), key=lambda at: _overlap(piece, attempts[at]))
            # Output that fits no attempt is from one that the export lacks, unless a wrong zone explains it.
            alone = len(pieces) == len(attempts) == 1 or piece.segment < 0
            home = (
                home if _overlap(piece, attempts[home]) >= -(_WRONG_ZONE if alone else 4 * _SLACK) else None
            )
        elif before is not None and pieces[position - 1].first:
            home = before + (pieces[position - 1].killed is not None)
        else:
            # A requeue truncates the file unless told to append, so count from the last attempt.
            home = max(len(attempts) - len(pieces) + position, 0)
        homes.append(home if home is not None and home < len(attempts) else None)
    return homes


def _stories(pieces: list[Piece]) -> list[_Story]:
    stories: list[_Story] = []
    # Dated pieces first, in order; an undated one joins the last story that has nothing of its file.
    for piece in sorted(pieces, key=lambda each: (each.first is None, each.first or datetime.min)):
        if not piece.first and piece.segment > 0 and not piece.has_content:
            continue  # what the dying ranks wrote after the kill line
        candidates = stories[-1:] if piece.first else reversed(stories)
        story = next((each for each in candidates if each.takes(piece)), None)
        if not story and (piece.first or piece.has_content or piece.ends_in_error):
            stories.append(story := _Story())
        if story:
            story.pieces.append(piece)
    return stories
