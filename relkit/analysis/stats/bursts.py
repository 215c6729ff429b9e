"""Moments when more nodes failed together than chance allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

WINDOW_SECONDS = 600
_DAY = 86400
_WEEK = 7 * _DAY
_FIRST_MONDAY = 4 * _DAY


@dataclass(frozen=True)
class Burst:
    """Onsets that came together. `members` are their positions in the input, earliest first.

    `size` counts their distinct nodes. `peak` is the most within one window, and is what `p_value`
    tests; the two differ only for a burst that outlasts the window.
    """

    members: tuple[int, ...]
    start: float
    end: float
    size: int
    peak: int
    p_value: float


def find_bursts(
    onsets: ArrayLike,
    nodes: ArrayLike,
    span: tuple[float, float] | None = None,
    window: float = WINDOW_SECONDS,
    significance: float = 0.05,
    draws: int = 999,
    seed: int = 0,
) -> tuple[Burst, ...]:
    """Find bursts, in time order, among episodes' onsets (Unix seconds) and their nodes (any labels).

    The statistic is the number of distinct nodes with an onset in one window. Each draw moves every
    onset to a uniform time in its own week and keeps its fullest window, so
    p = (1 + draws reaching the peak) / (1 + draws) allows for having looked everywhere and for a
    rate that changes from week to week. Significant windows that share an onset are one burst.

    Weeks start on Monday in UTC and are clipped to `span`, the period observed. Give it when it is
    known: it defaults to the first and last onset, and a burst with nothing around it then looks
    ordinary. Remove planned maintenance first. Coarse or polled stamps look simultaneous.
    """
    given = np.asarray(onsets, dtype=float)
    order = np.flatnonzero(np.isfinite(given))
    order = order[np.argsort(given[order], kind="stable")]
    if len(order) < 2:
        return ()
    time = given[order]
    _, node = np.unique(np.asarray(nodes)[order], return_inverse=True)
    sizes = _distinct_nodes(time, node, window)
    if sizes.max() < 2:
        return ()

    first, last = span or (time[0], time[-1])
    week_start, week_length = _own_weeks(time, min(first, time[0]), max(last, time[-1]))
    by_chance = np.sort(_fullest_by_chance(week_start, week_length, window, draws, seed))
    p_values = (1 + draws - np.searchsorted(by_chance, sizes)) / (1 + draws)
    opens = np.flatnonzero(p_values <= significance)
    if not len(opens):
        return ()

    closes = np.searchsorted(time, time + window, side="right")
    bursts = []
    for group in np.split(opens, np.flatnonzero(opens[1:] >= closes[opens[:-1]]) + 1):
        held = slice(group[0], closes[group[-1]])
        bursts.append(
            Burst(
                members=tuple(order[held].tolist()),
                start=float(time[held][0]),
                end=float(time[held][-1]),
                size=len(np.unique(node[held])),
                peak=int(sizes[group].max()),
                p_value=float(p_values[group].min()),
            )
        )
    return tuple(bursts)


def _distinct_nodes(time: np.ndarray, node: np.ndarray, window: float) -> np.ndarray:
    """For each of the sorted onsets, the distinct nodes in the window that it opens."""
    by_node = np.argsort(node, kind="stable")
    repeats = node[by_node[1:]] == node[by_node[:-1]]
    previous = np.full(len(time), -1)
    previous[by_node[1:][repeats]] = by_node[:-1][repeats]
    # An onset counts in the windows that reach it and open after its node's previous onset.
    first_window = np.maximum(np.searchsorted(time + window, time), previous + 1)
    counts: np.ndarray = np.cumsum(np.bincount(first_window, minlength=len(time))) - np.arange(len(time))
    return counts


def _own_weeks(time: np.ndarray, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
    """The start, counted from `first`, and the length of each onset's clipped week."""
    to_monday = (_FIRST_MONDAY - first) % _WEEK
    mondays = np.arange(to_monday, last - first, _WEEK)
    # A sliver at either end joins the next week; alone, it would redraw a burst onto itself.
    mondays = mondays[(mondays >= _DAY) & (mondays <= last - first - _DAY)]
    edges = np.concatenate([[0.0], mondays, [last - first]])
    week = np.searchsorted(mondays, time - first, side="right")
    return edges[week], np.diff(edges)[week]


def _fullest_by_chance(
    start: np.ndarray, length: np.ndarray, window: float, draws: int, seed: int
) -> list[int]:
    """Each draw's most onsets in one window. All count: one node's episodes never truly coincide."""
    generator = np.random.default_rng(seed)
    fullest, size = [], 1
    for _ in range(draws):
        time = np.sort(start + length * generator.random(len(start)))
        # Draws differ little, so stepping from the last answer takes two or three passes.
        while _holds(time, size + 1, window):
            size += 1
        while not _holds(time, size, window):
            size -= 1
        fullest.append(size)
    return fullest


def _holds(time: np.ndarray, size: int, window: float) -> bool:
    return size <= len(time) and bool((time[size - 1 :] - time[: len(time) - size + 1]).min() <= window)
