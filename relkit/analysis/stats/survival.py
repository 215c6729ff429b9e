"""Lifetimes with censoring: the Kaplan-Meier curve and the Weibull fit."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from relkit.analysis.stats.intervals import CONFIDENCE, Estimate, normal_quantile

# Past this shape the lifetimes are all but equal, and a Weibull says nothing of them.
_LARGEST_SHAPE = 1e4


@dataclass(frozen=True)
class SurvivalCurve:
    """A step curve, one entry for each distinct time of failure. `last_time` ends the observation."""

    time: np.ndarray
    at_risk: np.ndarray
    failures: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray
    last_time: float | None

    def at(self, age: float) -> Estimate:
        """The share that outlives `age`. No limits before the first failure; nothing past `last_time`."""
        step = int(np.searchsorted(self.time, age, side="right")) - 1
        all_failed = step >= 0 and self.survival[step] == 0
        if self.last_time is None or (age > self.last_time and not all_failed):
            return Estimate()
        if step < 0:
            return Estimate(1.0)
        return Estimate(float(self.survival[step]), float(self.low[step]), float(self.high[step]))


@dataclass(frozen=True)
class WeibullFit:
    """Survival exp(−(t/scale)^shape). `dropped` counts the lifetimes that were zero or missing."""

    shape: float
    shape_low: float
    shape_high: float
    scale: float
    failures: int
    censored: int
    dropped: int


def kaplan_meier(
    durations: ArrayLike,
    failed: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    confidence: float = CONFIDENCE,
    alike: ArrayLike | None = None,
) -> SurvivalCurve:
    """S(t) = Π (1 − d/n), with the band S^exp(± z·√(Σ d/(n(n − d))) / ln S) (Greenwood, log-log).

    `durations` are ages at failure or, where `failed` is false, at censoring. `entry` is the age at
    which observation began: a row is at risk over (entry, duration], and from birth if entry is 0.
    Censoring and entry must be independent of failure. Rows never at risk are left out. With late
    entry, read `at_risk`: an early failure among a handful pulls the whole curve down. Where the
    curve reaches 0 the band has no formula and keeps its last upper limit. `alike` is the number
    of lives that each row stands for.
    """
    end = np.asarray(durations, dtype=float)
    died = np.ones(len(end), dtype=bool) if failed is None else np.asarray(failed, dtype=bool)
    start = np.zeros(len(end)) if entry is None else np.asarray(entry, dtype=float)
    kept = np.isfinite(end) & (end >= 0) & ((start <= 0) | (start < end))
    lives = np.ones(len(end), dtype=int) if alike is None else np.asarray(alike, dtype=int)
    end, died, start, lives = end[kept], died[kept], start[kept], lives[kept]

    time, place = np.unique(end[died], return_inverse=True)
    failures = np.bincount(place, lives[died], len(time)).astype(int)
    not_yet_entered = _at_or_after(start[start > 0], lives[start > 0], time)
    at_risk = _at_or_after(end, lives, time) - not_yet_entered
    survival = np.cumprod(1 - failures / at_risk)

    alive = survival > 0
    risk, deaths, share = at_risk[alive].astype(float), failures[alive], survival[alive]
    reach = normal_quantile(confidence) * np.sqrt(np.cumsum(deaths / (risk * (risk - deaths))))
    power = np.exp(reach / -np.log(share))
    low, high = np.zeros(len(time)), np.ones(len(time))
    low[alive], high[alive] = share**power, share ** (1 / power)
    if alive.any():
        high[~alive] = high[alive][-1]
    return SurvivalCurve(time, at_risk, failures, survival, low, high, float(end.max()) if len(end) else None)


def _at_or_after(ages: np.ndarray, lives: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of the rising `times`, the lives whose age is at least that."""
    reached = np.bincount(np.searchsorted(times, ages, side="right"), lives, len(times) + 1)
    return reached[::-1].cumsum()[::-1][1:].astype(int)


def weibull_fit(
    durations: ArrayLike, failed: ArrayLike | None = None, confidence: float = CONFIDENCE
) -> WeibullFit | None:
    """Maximum likelihood with location 0, for independent lifetimes, right-censored where not `failed`.

    The shape k solves 1/k + mean(ln t of failures) = Σ t^k·ln t / Σ t^k, and scale^k = Σ t^k / d.
    Its interval is normal in ln k, from the observed information. A shape under 1 does not prove
    early failure: a mix of steady rates gives one too. None without two distinct times of failure.
    """
    from scipy.optimize import brentq

    time = np.asarray(durations, dtype=float)
    died = np.ones(len(time), dtype=bool) if failed is None else np.asarray(failed, dtype=bool)
    kept = np.isfinite(time) & (time > 0)
    time, died = time[kept], died[kept]
    failures = int(died.sum())
    if failures < 2 or np.ptp(time[died]) == 0:
        return None
    # Measured against the longest lifetime, no power overflows.
    log_longest = math.log(time.max())
    logs = np.log(time) - log_longest
    mean_log = float(logs[died].mean())

    def score(log_shape: float) -> float:
        weights = np.exp(math.exp(log_shape) * logs)
        return math.exp(-log_shape) + mean_log - float(weights @ logs / weights.sum())

    limit = math.log(_LARGEST_SHAPE)
    if score(limit) >= 0:
        return None
    shape = math.exp(brentq(score, -limit, limit))
    weights = np.exp(shape * logs)
    log_scale = log_longest + math.log(weights.sum() / failures) / shape
    if log_scale > math.log(np.finfo(float).max):
        return None
    variance = float(np.average((logs - np.average(logs, weights=weights)) ** 2, weights=weights))
    factor = math.exp(normal_quantile(confidence) / math.sqrt(failures * (1 + shape**2 * variance)))
    censored, dropped = len(time) - failures, int((~kept).sum())
    return WeibullFit(shape, shape / factor, shape * factor, math.exp(log_scale), failures, censored, dropped)
