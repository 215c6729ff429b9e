"""The byte scanner: find the few lines that hold a keyword, without decoding the rest."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import hyperscan
import numpy as np

from relkit.readers.logfile import Chunk, decode

_DENSE = 200  # hits in a chunk above which one pass over all its newlines is the cheaper way
# Hyperscan sizes its filter by the number of keywords. That for a few dozen lets so much text through to be
# compared that the one for 300 scans up to twice as fast.
_MANY_KEYWORDS, _BEST_KEYWORDS = 40, 300

Hit = tuple[int, str, int]  # a line's number, text and mask


def _compiled(literals: Sequence[bytes], flags: int) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=list(literals), ids=list(range(len(literals))), flags=flags, literal=True)
    return database


class Hint:
    """Whether bytes hold any of a few words, ten times as fast as `in`."""

    def __init__(self, *words: bytes) -> None:
        self._words = words

    @cached_property
    def _database(self) -> hyperscan.Database:
        return _compiled(self._words, hyperscan.HS_FLAG_SINGLEMATCH)

    def is_in(self, data: bytes) -> bool:
        found: list[object] = []
        self._database.scan(data, lambda *match: found.append(match))
        return bool(found)


class Scanner:
    """Keywords match in any letter case. Each carries a bit mask; a line gets the union of its keywords'."""

    def __init__(self, masks: Mapping[str, int]) -> None:
        self.masks = masks
        keywords = [keyword.encode() for keyword in masks]
        fillers = range(len(masks), _BEST_KEYWORDS if len(masks) > _MANY_KEYWORDS else 0)
        # A filler begins with a real keyword and has no bits, so it cannot change a result.
        keywords += [keywords[0] + b"\1\1\1\1%04d" % number for number in fillers]
        self._masks = [*masks.values(), *(0 for _ in fillers)]
        self._database = _compiled(keywords, hyperscan.HS_FLAG_CASELESS)

    def _matches(self, data: bytes) -> tuple[list[int], list[int]]:
        ends: list[int] = []
        masks: list[int] = []
        add_end, add_mask, mask_of = ends.append, masks.append, self._masks

        def found(keyword: int, _start: int, end: int, _flags: int, _context: object) -> None:
            add_end(end)
            add_mask(mask_of[keyword])

        self._database.scan(data, found)
        return ends, masks

    def hits(self, chunk: Chunk) -> list[Hit]:
        """Each line with a keyword, in order."""
        data = chunk.data
        ends, masks = self._matches(data)
        if not ends:
            return []
        newlines = np.frombuffer(data, np.uint8) == 10
        if len(ends) > _DENSE:
            indexes = np.searchsorted(np.flatnonzero(newlines), ends).tolist()
            by_line = dict(zip(indexes, masks, strict=True))
            if len(by_line) < len(ends):
                for index, mask in zip(indexes, masks, strict=True):
                    by_line[index] |= mask
            lines, first = decode(data).split("\n"), chunk.first_line
            return [(first + index, lines[index], mask) for index, mask in by_line.items()]
        hits: list[Hit] = []
        number, start, stop = chunk.first_line, 0, -1
        for end, mask in zip(ends, masks, strict=True):
            if end <= stop:
                hits[-1] = (number, hits[-1][1], hits[-1][2] | mask)
                continue
            before, start = start, data.rfind(b"\n", 0, end) + 1
            stop = data.find(b"\n", end) % (len(data) + 1)
            number += int(np.count_nonzero(newlines[before:start]))
            hits.append((number, decode(data[start:stop]), mask))
        return hits
