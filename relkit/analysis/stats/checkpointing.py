"""Expected ETTR and the best checkpoint interval. Give all times in one unit.

M (`mttf`) is the running time between interruptions that come without warning, Δ (`interval`) the
compute between saves, w (`save`) the time a save blocks training, and u (`restart`) the start-up,
during which the job can fail again. q (`queue`) is dead time after each failure, during which it
cannot: the wait for nodes, and a hang before the failure is noticed. b (`write`) is the time an
asynchronous save goes on in the background before it protects anything.

Where M is not positive, or saves cost time and come with no compute between them, results are None.
"""

import math

import numpy as np
from scipy import special

from relkit.analysis.stats.intervals import Estimate, normal_quantile

# Below this w/M, Lambert W is so near its branch point that it loses digits, and Daly's series is exact.
_SERIES_BELOW = 1e-6


def exact_ettr(
    mttf: float, interval: float, save: float, restart: float, queue: float = 0.0, write: float = 0.0
) -> float | None:
    """Δ / ((M + q) · exp((u + b)/M) · (exp((Δ + w)/M) − 1)), for a long run with exponential failures.

    An attempt keeps its k-th interval if it outlives u + k(Δ + w) + b; summing those chances gives
    the work kept for each M + q of wall time. This is Daly's model with a queue and a background write.
    """
    if not _defined(mttf, interval, save):
        return None
    cycle = (interval + save) / mttf
    # exprel(x) is (exp(x) − 1)/x. With negative arguments only, nothing overflows.
    kept = math.exp(-(restart + write) / mttf - cycle)
    if kept == 0:
        return 0.0
    return min(1.0, compute_share(interval, save) * kept / float(special.exprel(-cycle)) / (1 + queue / mttf))


def meta_ettr(
    mttf: float, interval: float, save: float, restart: float, queue: float = 0.0, work: float = math.inf
) -> float | None:
    """(1 − (u + Δ/2)/M) / (1 + (u + q)/R + w/Δ + (q/M)(1 + w/Δ − Δ/2R)), for a run that needs R of `work`.

    The approximation of Kokolis et al. (arXiv 2410.21680), derived from E[failures] = scheduled
    time / M. It needs u + Δ/2 well under M, and turns negative past it.
    """
    if not _defined(mttf, interval, save) or work <= 0:
        return None
    stretch = 1 / compute_share(interval, save)
    wall = stretch + (restart + queue) / work + queue / mttf * (stretch - interval / (2 * work))
    return (1 - (restart + interval / 2) / mttf) / wall if wall > 0 else None


def first_order_ettr(mttf: float, interval: float, save: float, restart: float) -> float | None:
    """The textbook's 1 − w/Δ − (Δ/2 + u)/M. It overstates losses, and turns negative when they are large."""
    if not _defined(mttf, interval, save):
        return None
    return 1 - (save / interval if save else 0.0) - (interval / 2 + restart) / mttf


def replica_ettr(period: float, stall: float, absence: float = 0.0, replicas: int = 1) -> float | None:
    """1 − (stall + absence/replicas) / period, for a job that drops a failed replica and goes on.

    A failure comes every `period` of wall time. All replicas wait for `stall`, then one stays out for
    `absence`. The survivors hold the state, so no work is lost. Saves are not counted.
    """
    if period <= 0 or replicas < 1:
        return None
    return max(0.0, 1 - (stall + absence / replicas) / period)


def compute_share(interval: float, save: float) -> float:
    """Δ/(Δ + w): the ETTR of a job that never fails."""
    return interval / (interval + save) if save else 1.0


def young_interval(mttf: float, save: float) -> float | None:
    """√(2wM), the best interval to first order."""
    return math.sqrt(2 * save) * math.sqrt(mttf) if mttf > 0 else None


def daly_interval(mttf: float, save: float) -> float | None:
    """√(2wM)·(1 + x/3 + x²/9) − w with x = √(w/2M), and M once w ≥ 2M (doi:10.1016/j.future.2004.11.016)."""
    young = young_interval(mttf, save)
    if young is None:
        return None
    if save >= 2 * mttf:
        return mttf
    x = math.sqrt(save / (2 * mttf))
    return young * (1 + x / 3 + x * x / 9) - save


def best_interval(mttf: float, save: float, write: float = 0.0) -> float | None:
    """M·(1 + W₀(−exp(−1 − w/M))), which maximises `exact_ettr` whatever u and q are.

    It is never below `write`, since a save cannot start before the last one is written. With free
    saves it is 0: save as often as possible.
    """
    series = daly_interval(mttf, save)
    if series is None:
        return None
    if save / mttf < _SERIES_BELOW:
        return max(write, series)
    return max(write, mttf * (1 + float(special.lambertw(-math.exp(-1 - save / mttf)).real)))


def simulate_ettr(
    mttf: float,
    interval: float,
    save: float,
    restart: float,
    queue: float = 0.0,
    write: float = 0.0,
    attempts: int = 200_000,
    seed: int = 0,
) -> Estimate:
    """Check the formulas by drawing exponential lifetimes and counting the work that each attempt saved.

    The interval is the 95% sampling error of the ratio (delta method), and is left out if nothing was saved.
    """
    if not _defined(mttf, interval, save) or attempts < 2:
        return Estimate()
    life = np.random.default_rng(seed).exponential(mttf, attempts)
    protected = np.maximum(life - restart - write, 0)
    saved = interval * np.floor(protected / (interval + save)) if interval else protected
    if not saved.any():
        return Estimate(0.0)
    wall = life + queue
    ettr = float(saved.sum() / wall.sum())
    reach = (
        normal_quantile() * float(np.std((saved - ettr * wall) / wall.mean(), ddof=1)) / math.sqrt(attempts)
    )
    return Estimate(ettr, max(0.0, ettr - reach), min(1.0, ettr + reach))


def _defined(mttf: float, interval: float, save: float) -> bool:
    return 0 < mttf < math.inf and (interval > 0 or interval == save == 0)
