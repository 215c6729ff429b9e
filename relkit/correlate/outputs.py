"""Tie each piece of job output to its attempt, and make attempts of output that no scheduler record covers.

A piece is a segment of an output file, or the rows that a table has for one job. The result is a set of time
windows for each piece: a row belongs to the attempt whose window holds its stamp.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from relkit.store.connection import Connection
from relkit.store.frames import script, stage

_SLACK = timedelta(seconds=150)
_SAME_END = timedelta(seconds=2)
_WRONG_ZONE = timedelta(hours=15)
_SAME_JOB = timedelta(days=30)  # output this far from every record of its id is another job's
_FIRST_NEW_ID = -(1 << 50)


class Piece(NamedTuple):
    piece_id: int
    job_id: str | None
    writer: str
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


class Window(NamedTuple):
    piece_id: int
    attempt_id: int
    from_time: datetime = datetime.min
    to_time: datetime = datetime.max
    is_default: bool = True  # rows with no stamp go here


class MadeAttempt(NamedTuple):
    """A piece, and the attempt that was made of it for want of a scheduler's record."""

    piece_id: int
    attempt_id: int
    job_key: int
    attempt: int


_WINDOW_TYPES = (pl.Int64(), pl.Int64(), pl.Datetime("us"), pl.Datetime("us"), pl.Boolean())
_MADE_TYPES = (pl.Int64(), pl.Int64(), pl.Int64(), pl.Int32())
_KNOWN_ATTEMPTS = """
    SELECT job_id, attempt_id, attempt, coalesce(start_time, until - INTERVAL 7 DAY) AS start, until
    FROM fact_attempts WHERE ran AND until IS NOT NULL AND job_id IN (SELECT job_id FROM pieces)
    ORDER BY start, until, cluster
"""


def place(connection: Connection) -> None:
    connection.execute(script(Path(__file__).with_name("pieces.sql")))
    attempts = defaultdict(list)
    for job_id, *attempt in connection.execute(_KNOWN_ATTEMPTS).fetchall():
        attempts[job_id].append(Attempt(*attempt))
    rows = connection.execute(
        f"SELECT {', '.join(Piece._fields)} FROM pieces ORDER BY job_id, writer, rank, source_id, segment"
    ).fetchall()
    windows: list[Window] = []
    made: list[MadeAttempt] = []
    new_ids = count(_FIRST_NEW_ID, -1)
    for _, group in groupby(map(Piece._make, rows), key=lambda piece: (piece.job_id, piece.writer)):
        pieces = list(group)
        known = attempts.get(pieces[0].job_id, [])
        orphans = [piece for piece in pieces if _is_orphan(piece, known)]
        covered = [piece for piece in pieces if not _is_orphan(piece, known)]
        for _, of_file in groupby(covered, key=lambda piece: piece.source_id):
            windows += _windows(list(of_file), known)
        stories = _stories([piece for piece in orphans if piece.segment >= 0])
        ids = [next(new_ids) for _ in stories]
        for number, (story, attempt_id) in enumerate(zip(stories, ids, strict=True), 1):
            made += [MadeAttempt(piece.piece_id, attempt_id, ids[0], number) for piece in story.pieces]
    windows += [Window(each.piece_id, each.attempt_id) for each in made]
    for name, table, schema in (
        ("piece_windows", windows, zip(Window._fields, _WINDOW_TYPES, strict=True)),
        ("output_attempts", made, zip(MadeAttempt._fields, _MADE_TYPES, strict=True)),
    ):
        stage(connection, name, pl.DataFrame(table, dict(schema), orient="row"))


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
        if piece.attempt or not piece.first or not piece.last or len(attempts) == 1:
            windows.append(Window(piece.piece_id, home.attempt_id))
            continue
        # A piece can run on into other attempts when nothing in it marks the restart.
        edges = _edges(attempts, index, _SLACK if piece.segment >= 0 else timedelta())
        for each, (start, end) in zip(attempts, pairwise(edges), strict=True):
            if each is home or (start <= piece.last and end > piece.first):
                windows.append(Window(piece.piece_id, each.attempt_id, start, end, is_default=each is home))
    return windows


def _edges(attempts: list[Attempt], home: int, slack: timedelta) -> list[datetime]:
    """Divide time at each attempt's start, giving the home attempt room for a clock that is off."""
    starts = [datetime.min, *(each.start for each in attempts[1:]), datetime.max]
    opens = starts[home] - slack if home else datetime.min
    closes = max(starts[home + 1], attempts[home].until + slack)
    before = [min(start, opens) for start in starts[:home]]
    after = [max(start, closes) for start in starts[home + 1 :]]
    return [*before, opens, *after]


def _homes(pieces: list[Piece], attempts: list[Attempt]) -> list[int | None]:
    """For each piece of one file, the index of the attempt that most of it belongs to."""
    homes: list[int | None] = []
    last = len(attempts) - 1
    for position, piece in enumerate(pieces):
        before, previous = homes[-1] if homes else None, pieces[position - 1]
        if piece.attempt:
            home = _numbered_home(piece, attempts)
        elif piece.first:
            home = _dated_home(piece, attempts, alone=len(pieces) == len(attempts) == 1 or piece.segment < 0)
            if before is not None and home == before and not previous.first and not previous.has_content:
                homes[-1] = None  # what the ranks of the attempt before wrote as they died
        elif before is not None and previous.first:
            home = before + 1 if previous.killed else min(before + 1, last)
        else:
            # A requeue truncates the file unless told to append, so count from the last attempt.
            home = max(len(attempts) - len(pieces) + position, 0)
        homes.append(home if home is not None and home <= last else None)
    return homes


def _numbered_home(piece: Piece, attempts: list[Attempt]) -> int | None:
    fits = [at for at, each in enumerate(attempts) if each.attempt == piece.attempt]
    if not piece.first:
        return max(fits, default=None)
    return max(fits, key=lambda at: _overlap(piece, attempts[at]), default=None)


def _dated_home(piece: Piece, attempts: list[Attempt], alone: bool) -> int | None:
    indexes = range(len(attempts))
    ended = [at for at in indexes if piece.killed and abs(attempts[at].until - piece.killed) <= _SAME_END]
    home = max(ended or indexes, key=lambda at: _overlap(piece, attempts[at]))
    # Output that fits no attempt is from one that the export lacks, unless a wrong zone explains it.
    return home if -_overlap(piece, attempts[home]) <= (_WRONG_ZONE if alone else 4 * _SLACK) else None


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
