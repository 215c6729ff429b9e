"""What each lever, moved alone, would have to be for a job to reach a target ETTR."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from relkit.analysis.planning.job import Job

# The search for an MTTF stops at this many times the present one.
_MOST_MTTF_GAIN = 1e9

_SCHEMA = pl.Schema(
    {
        "gpus": pl.Int64,
        "target_ettr": pl.Float64,
        "lever": pl.String,
        "status": pl.String,
        "current_minutes": pl.Float64,
        "needed_minutes": pl.Float64,
        "highest_ettr": pl.Float64,
    }
)


@dataclass(frozen=True)
class _Lever:
    """ETTR rises steadily as the setting goes from `current` to `ideal`."""

    name: str
    current: float
    ideal: float
    moved: Callable[[float], Job]


def target_levers(target: float | None, jobs: Sequence[Job]) -> pl.DataFrame:
    """One row for each size and lever; none without a target.

    `status` is `met`, `reachable` or `out_of_reach`. `needed_minutes` is the setting nearest the
    current one that reaches the target, and `highest_ettr` is the most that the lever can give.
    """
    from_target = (
        [] if target is None else [_row(target, job, lever) for job in jobs for lever in _levers(job)]
    )
    return pl.DataFrame(from_target, _SCHEMA, orient="row")


def _levers(job: Job) -> Iterator[_Lever]:
    yield _Lever(
        "interval", job.interval, job.best_interval, lambda to: replace(job, fixed_interval=to or None)
    )
    yield _Lever("save", job.save, 0, lambda to: replace(job, save=to))
    if job.fixed_interval is not None:
        yield _Lever(
            "save_at_best_interval", job.save, 0, lambda to: replace(job, save=to, fixed_interval=None)
        )
    if job.write:
        # Holding a fixed interval where it is keeps a shorter write from ever lowering ETTR.
        held = None if job.fixed_interval is None else job.interval
        yield _Lever("write", job.write, 0, lambda to: replace(job, write=to, fixed_interval=held))
    yield _Lever("restart", job.restart, 0, lambda to: replace(job, restart=to))
    yield _Lever("detection", job.detection, 0, lambda to: replace(job, detection=to))
    yield _Lever("queue", job.queue, 0, lambda to: replace(job, queue=to))
    yield _Lever("mttf", job.mttf, job.mttf * _MOST_MTTF_GAIN, lambda to: replace(job, mttf=to))


def _row(target: float, job: Job, lever: _Lever) -> tuple[object, ...]:
    highest = lever.moved(lever.ideal).ettr
    if job.ettr >= target:
        status, needed = "met", None
    elif highest < target:
        status, needed = "out_of_reach", None
    else:
        status, needed = "reachable", _needed(target, lever) / 60
    return job.gpus, target, lever.name, status, lever.current / 60, needed, highest


def _needed(target: float, lever: _Lever) -> float:
    from scipy.optimize import brentq

    def surplus(setting: float) -> float:
        return lever.moved(setting).ettr - target

    if surplus(lever.current) >= 0:
        return lever.current
    return float(brentq(surplus, lever.current, lever.ideal, maxiter=1000))
