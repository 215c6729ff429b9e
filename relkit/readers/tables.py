"""Find a table in a file and cut it into frames of text, however it was printed, saved or typed.

Three layouts: fixed width under a row of dashes; delimited with CSV quoting, as spreadsheets save; and
delimited with no quoting at all, as sacct prints, where a free-text cell may hold delimiters and line breaks.
"""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from relkit.model import limits
from relkit.readers.logfile import Chunk, LogFile, decode
from relkit.readers.scanner import Scanner

LINE = "_line"
_CHUNK_BYTES = 16 << 20
_LINES_IN_RECORD = 200
_UNIT = "\x1f"  # stands in for a delimiter of several characters
_NAME = r"[^\W\d][\w .()/%-]*"
_DASHES = re.compile(r" *-+(?: +-+)+ *")
_NOISE = re.compile(r"sacct(?:mgr)?: |\[?[\w.-]+@[\w.-]+[^|]{0,80}[$#] |\$ |sep=.$|[\s|,;:\"-]*$|#")

csv.field_size_limit(limits.LINE_BYTES)


def column_key(name: str) -> str:
    """Column names match whatever their letter case, spaces and underscores."""
    return re.sub(r"[\s_\"'\ufeff-]+", "", name).lower()


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    delimiter: str | None  # None for fixed width
    text: str = ""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(column_key, self.names))


@lru_cache(maxsize=64)
def parse_header(line: str) -> Header | None:
    """Read a line as a row of column names. The delimiter is whatever separates them."""
    text = line.strip(" \r\ufeff")
    if not text or text.endswith(":") or re.search(r"[$#] sacct|\d\d:\d\d", text):
        return None
    gaps = [gap.strip(' "') for gap in re.split(_NAME, text)[1:-1]]
    delimiter = max(("|", "\t", ";", ","), key=text.count)
    if len(set(gaps)) == 1 and gaps[0] and "\t" not in gaps[0]:
        delimiter = gaps[0]
    if delimiter not in text:
        return Header(tuple(text.split()), None, line)
    if len(delimiter) == 1 and '"' in text:
        cells = next(csv.reader([text.replace("\r", "")], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = text.split(delimiter)
    return Header(tuple(cell.strip() for cell in cells), delimiter, line)


def find_header(lines: list[str], accepts: Callable[[Header], bool], word: str = "") -> Header | None:
    """The first header among some lines. It must hold `word`, which saves parsing most lines."""
    headers = (parse_header(line) for line in lines[:60] if word in line.lower())
    return next((header for header in headers if header and accepts(header)), None)


@dataclass(frozen=True)
class Dialect:
    """What a format knows about its own tables. Columns go by `column_key`."""

    accepts: Callable[[Header], bool]
    word: str  # every header holds it, so that one repeated in mid-file is found cheaply
    wanted: frozenset[str] | None = None
    shapes: Mapping[str, str] = field(default_factory=dict)  # patterns that pin cells in a ragged row
    free_text: frozenset[str] = frozenset()
    rare_shapes: Mapping[str, str] = field(default_factory=dict)  # tried only when the usual ones do not fit


def read_table(log: LogFile, dialect: Dialect, header: Header | None = None) -> Iterator[pl.DataFrame]:
    """Frames of trimmed text with nulls for empty cells, named by column key, plus the line number."""
    scanner = Scanner({dialect.word: 1})
    cutter = _Cutter(log, dialect, header) if header else None
    for chunk in log.chunks(_CHUNK_BYTES):
        data, line = (
            chunk.data.replace(b"\r\n", b"\n") if b"\r" in chunk.data else chunk.data,
            chunk.first_line,
        )
        for number, text, _ in scanner.hits(chunk):
            found = parse_header(text[:20_000])
            if not found or not dialect.accepts(found):
                continue
            *before, _, data = (data if data.endswith(b"\n") else data + b"\n").split(
                b"\n", number - line + 1
            )
            if cutter:
                yield from cutter.cut(Chunk(b"\n".join([*before, b""]), line, len(before), 0, 0))
                yield from cutter.close()
            cutter, line = _Cutter(log, dialect, found), number + 1
        if cutter and data:
            yield from cutter.cut(chunk._replace(data=data, first_line=line))
    if cutter:
        yield from cutter.close()


class _Cutter:
    """Cuts the rows under one header."""

    def __init__(self, log: LogFile, dialect: Dialect, header: Header) -> None:
        self._log, self._dialect, self._header = log, dialect, header
        self._count = len(header.names)
        # Of two columns with one name, the first counts.
        wanted = ((key, index) for index, key in enumerate(header.keys) if key)
        self._columns = {
            key: index for key, index in reversed(list(wanted)) if key in (dialect.wanted or (key,))
        }
        self._spans: list[tuple[int, int]] | None = None
        self._ruled = False  # whether a row of dashes gave the spans
        self._quoted: bool | None = None
        self._pending: list[tuple[int, str]] = []  # the lines of a record that is not yet whole
        self._rows: list[tuple[int, list[str]]] = []

    def cut(self, chunk: Chunk) -> Iterator[pl.DataFrame]:
        delimiter = self._header.delimiter
        if delimiter is None:
            self._cut_fixed(chunk)
        elif self._is_quoted(chunk, delimiter):
            self._cut_quoted(chunk, delimiter)
        else:
            yield from self._cut_raw(chunk, delimiter)
        yield from self._frames()

    def close(self) -> Iterator[pl.DataFrame]:
        self._give_up()
        yield from self._frames()

    def _frames(self) -> Iterator[pl.DataFrame]:
        rows, self._rows = self._rows, []
        if rows:
            columns = {key: [cells[index] for _, cells in rows] for key, index in self._columns.items()}
            frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
            yield from _tidy(frame, pl.Series([line for line, _ in rows]), padded=True)

    def _reject(self, line: int, reason: str, text: str) -> None:
        if not _NOISE.match(text):
            self._log.reject(line, reason, text)

    def _cut_fixed(self, chunk: Chunk) -> None:
        # Slurm pads by bytes, not characters.
        for line, data in enumerate(chunk.data.split(b"\n"), chunk.first_line):
            text = decode(data)
            if self._spans is None and text.strip():
                ruled = _DASHES.fullmatch(text)
                starts = [
                    found.start() for found in re.finditer(r"\S+", text if ruled else self._header.text)
                ]
                edges = [0, *starts[1:], limits.LINE_BYTES]
                self._spans = list(pairwise(edges)) if len(starts) == self._count else []
                self._ruled = bool(ruled)
            if _NOISE.match(text):
                continue
            words = text.split()
            if not self._ruled and len(words) == self._count:
                self._rows.append((line, words))
            elif self._spans:
                aligned = all(data[start - 1 : start] in b" " for start, _ in self._spans[1:])
                cells = [
                    decode(data[start:end]) if aligned else text[start:end] for start, end in self._spans
                ]
                self._rows.append((line, cells))
            else:
                self._reject(line, "the row does not line up with the header", text)

    def _is_quoted(self, chunk: Chunk, delimiter: str) -> bool:
        """Quoting is real if, with it, the rows that hold a quote have the header's number of fields."""
        if self._quoted is None and (len(delimiter) > 1 or b'"' in chunk.data):
            self._quoted = False
            if len(delimiter) == 1:
                at = chunk.data.rfind(b"\n", 0, chunk.data.find(b'"')) + 1
                sample = decode(chunk.data[at : at + (1 << 16)]).replace("\r", " ").splitlines(keepends=True)
                counts = []
                try:
                    for row in csv.reader(sample, delimiter=delimiter, skipinitialspace=True):
                        counts += [len(row)] if any(row) else []
                except csv.Error:
                    return False
                fitting = sum(count == self._count for count in counts) > len(counts) / 2
                opens_cell = re.search(
                    rf'(?m)(?:^|{re.escape(delimiter)}) *"[^"]*" *(?:$|"|{re.escape(delimiter)})',
                    "".join(sample),
                )
                self._quoted = bool(opens_cell) and (
                    fitting or not self._dialect.shapes or '"' in self._header.text
                )
        return bool(self._quoted)

    def _cut_quoted(self, chunk: Chunk, delimiter: str) -> None:
        pending, self._pending = self._pending, []
        lines = enumerate(decode(chunk.data).replace("\r", " ").split("\n"), chunk.first_line)
        record: list[tuple[int, str]] = []
        queue = chain(pending, lines if not chunk.data.endswith(b"\n") else list(lines)[:-1])
        quotes = 0
        for line, text in queue:
            record.append((line, text))
            quotes += text.count('"')
            if (
                quotes % 2 == 0
                or (len(record) == 1 and self._fits(text, delimiter))
                or len(record) > _LINES_IN_RECORD
            ):
                self._take_quoted(record, delimiter)
                record, quotes = [], 0
        self._pending = record

    def _fits(self, text: str, delimiter: str) -> bool:
        """A lone quote inside a cell opens nothing."""
        return (
            not re.search(rf'(?:^|{re.escape(delimiter)}) *"', text)
            and text.count(delimiter) == self._count - 1
        )

    def _take_quoted(self, record: list[tuple[int, str]], delimiter: str) -> None:
        text = "\n".join(text for _, text in record)
        try:
            rows = list(
                csv.reader([f"{each}\n" for _, each in record], delimiter=delimiter, skipinitialspace=True)
            )
        except csv.Error:
            rows = []
        cells = rows[0] if len(rows) == 1 else []
        if len(cells) >= self._count and not any(cells[self._count :]):
            self._rows.append((record[0][0], cells))
        elif len(record) > 1:  # a quote that never closed costs its own line only
            for each in record:
                self._take_quoted([each], delimiter)
        elif not self._take_short(record[0][0], cells):
            self._reject(record[0][0], f"{len(cells)} fields where the header has {self._count}", text)

    def _take_short(self, line: int, cells: list[str]) -> bool:
        """Typists and some spreadsheets leave off empty cells at the end. The file's cut last line is not that."""
        last = self._log.is_cut_at(line)
        if last or not self._count / 2 < len(cells) < self._count:
            return False
        self._rows.append((line, cells + [""] * (self._count - len(cells))))
        return True

    def _cut_raw(self, chunk: Chunk, delimiter: str) -> Iterator[pl.DataFrame]:
        """Rows with the right number of delimiters go to polars in bulk; the few others are mended singly."""
        data = chunk.data if chunk.data.isascii() else decode(chunk.data).encode()
        data = data if data.endswith(b"\n") else data + b"\n"
        separator = delimiter if len(delimiter.encode()) == 1 else _UNIT
        if separator != delimiter:
            data = data.replace(delimiter.encode(), _UNIT.encode())
        octets = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(octets == 10)
        starts = np.concatenate(([0], ends[:-1] + 1))
        regular = np.add.reduceat(octets == ord(separator), starts, dtype=np.int32) == self._count - 1
        kept, done, before = [], 0, -1
        for index in np.flatnonzero(~regular).tolist():
            if index != before + 1:
                self._give_up()
            kept.append(data[done : starts[index]])
            done, before = int(ends[index]) + 1, index
            text = data[starts[index] : ends[index]].decode().replace(separator, delimiter)
            self._mend(chunk.first_line + index, text, delimiter)
        if regular[-1]:
            self._give_up()
        if regular.any():
            data = b"".join([*kept, data[done:]]) if kept else data
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=None,
                schema={str(index): pl.String for index in range(self._count)},
                columns=sorted(self._columns.values()),
            )
            frame = frame.rename(
                dict(zip(frame.columns, sorted(self._columns, key=self._columns.__getitem__), strict=True))
            )
            blank = octets <= 32
            blank[ends] = False
            at = np.flatnonzero(blank & (octets != ord(separator)))
            padded = any(np.isin(octets[at + side], (10, ord(separator))).any() for side in (-1, 1))
            yield from _tidy(
                frame, pl.Series(np.flatnonzero(regular) + chunk.first_line), padded or not data.isascii()
            )

    def _mend(self, line: int, text: str, delimiter: str) -> None:
        """Too few fields: join the next line. Too many: give the surplus to the free-text columns."""
        if not self._pending and _NOISE.match(text) and text.count(delimiter) < 2:
            return
        self._pending.append((line, text))
        joined = "\n".join(text for _, text in self._pending)
        if joined.count(delimiter) >= self._count - 1:
            cells = joined.split(delimiter)
            match = self._row_pattern(joined) if self._dialect.shapes else None
            if match or (len(self._pending) == 1 and not any(map(str.strip, cells[self._count :]))):
                self._rows.append((self._pending[0][0], list(match.groups()) if match else cells))
                self._pending = []
                return
            if len(self._pending) > 1 and not any(
                map(self._dialect.free_text.__contains__, self._header.keys)
            ):
                self._give_up()
        if len(self._pending) > _LINES_IN_RECORD or not self._dialect.shapes:
            self._give_up()

    def _give_up(self) -> None:
        """The first pending line starts no record; those after it may."""
        delimiter = self._header.delimiter or " "
        while self._pending:
            (line, text), *rest = self._pending
            self._pending = []
            cells = text.split(delimiter)
            if self._quoted:
                for each in [(line, text), *rest]:
                    self._take_quoted([each], delimiter)
                return
            padded = text + delimiter * (self._count - len(cells))
            if not (
                (not self._dialect.shapes or self._row_pattern(padded)) and self._take_short(line, cells)
            ):
                self._reject(line, f"{len(cells)} fields where the header has {self._count}", text)
            for each in rest:
                self._mend(*each, delimiter)

    def _row_pattern(self, text: str) -> Any:
        return next(filter(None, (pattern.fullmatch(text) for pattern in self._row_patterns)), None)

    @cached_property
    def _row_patterns(self) -> list[Any]:
        import re2  # linear time, however many free-text columns compete for the delimiters

        delimiter, dialect = self._header.delimiter or " ", self._dialect
        options = re2.Options()
        options.max_mem, options.log_errors = 64 << 20, False

        def cell(key: str, shapes: Mapping[str, str]) -> str:
            if key in dialect.free_text:
                return "((?s:.*?))"
            return f" *((?:{shapes[key]})?) *" if key in shapes else f"([^{re2.escape(delimiter[0])}\\n]*)"

        return [
            re2.compile(re2.escape(delimiter).join(cell(key, shapes) for key in self._header.keys), options)
            for shapes in (dialect.shapes, {**dialect.shapes, **dialect.rare_shapes})
        ]


def _tidy(frame: pl.DataFrame, lines: pl.Series, padded: bool) -> Iterator[pl.DataFrame]:
    if padded:
        frame = frame.select(pl.all().str.strip_chars().replace("", None))
    empty = pl.all_horizontal(pl.exclude(LINE).is_null())
    frame = frame.with_columns(lines.cast(pl.Int64).alias(LINE))
    if min(frame.drop(LINE).null_count().row(0)):
        frame = frame.filter(~empty)
    if frame.height:
        yield frame
