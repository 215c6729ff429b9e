"""The byte scanner: find the few lines that hold a keyword, without decoding the rest."""

from collections.abc import Mapping

import hyperscan
import numpy as np

from relkit.readers.logfile import Chunk, decode

_DENSE = 200  # hits in a chunk above which one pass over all its newlines is the cheaper way


class Scanner:
    """Keywords match in any letter case. Each carries a bit mask; a line gets the union of its keywords'."""

    def __init__(self, masks: Mapping[str, int]) -> None:
        self._masks = list(masks.values())
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[keyword.encode() for keyword in masks],
            ids=list(range(len(masks))),
            flags=hyperscan.HS_FLAG_CASELESS,
            literal=True,
        )

    def _matches(self, data: bytes) -> tuple[list[int], list[int]]:
        ends: list[int] = []
        masks: list[int] = []
        add_end, add_mask, mask_of = ends.append, masks.append, self._masks

        def found(keyword: int, _start: int, end: int, _flags: int, _context: object) -> None:
            add_end(end)
            add_mask(mask_of[keyword])

        self._database.scan(data, found)
        return ends, masks

    def hits(self, chunk: Chunk) -> list[tuple[int, str, int]]:
        """Line number, text and mask of each line with a keyword, in order."""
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
        hits: list[tuple[int, str, int]] = []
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
