"""One job of one size, as the checkpoint model sees it. Times are in seconds."""

import math
from dataclasses import dataclass

from relkit.analysis.planning.inputs import PlanInputs
from relkit.analysis.stats import checkpointing
from relkit.analysis.stats.intervals import Estimate, rate_interval

DAY = 86400


@dataclass(frozen=True)
class Job:
    """`gpus` and `nodes` are None when the job is known only by its MTTF."""

    gpus: int | None
    nodes: int | None
    mttf: float
    save: float
    write: float
    restart: float
    detection: float
    queue: float
    fixed_interval: float | None

    @property
    def best_interval(self) -> float:
        return checkpointing.best_interval(self.mttf, self.save, self.write) or 0.0

    @property
    def interval(self) -> float:
        """The fixed interval, as far as the background write allows; with none, the best."""
        return self.best_interval if self.fixed_interval is None else max(self.fixed_interval, self.write)

    @property
    def dead_time(self) -> float:
        """A hang and a wait for nodes cost the same: wall time in which nothing more can be lost."""
        return self.detection + self.queue

    @property
    def ettr(self) -> float:
        ettr = checkpointing.exact_ettr(
            self.mttf, self.interval, self.save, self.restart, self.dead_time, self.write
        )
        return ettr or 0.0


def node_rate(inputs: PlanInputs) -> Estimate:
    """Failures per 1,000 node-days with what limits are known; empty if an MTTF was given instead."""
    if inputs.daily_probability is not None:
        return Estimate(-1000 * math.log1p(-inputs.daily_probability))
    if inputs.rate and inputs.failures and inputs.rate_low is None and inputs.rate_high is None:
        poisson = rate_interval(inputs.failures, inputs.failures / inputs.rate)
        return Estimate(inputs.rate, poisson.low, poisson.high)
    return Estimate(inputs.rate, inputs.rate_low, inputs.rate_high)


def job_mttf(inputs: PlanInputs, gpus: int | None) -> Estimate:
    """1/(N·r) in whole nodes, with the rate's limits. If nothing failed there is only a lower limit."""
    if gpus is None or inputs.mttf is not None:
        return Estimate(inputs.mttf)
    if inputs.gpu_mttf is not None:
        return Estimate(inputs.gpu_mttf / gpus)
    rate, nodes = node_rate(inputs), _nodes(inputs, gpus)
    value, low, high = (
        1000 * DAY / (nodes * r) if r else math.inf for r in (rate.value, rate.high, rate.low)
    )
    return Estimate(*(mttf if mttf < math.inf else None for mttf in (value, low, high)))


def sized_job(inputs: PlanInputs, gpus: int | None) -> Job:
    """The job at its estimated MTTF or, if nothing failed, at the lowest that the data allows."""
    mttf = job_mttf(inputs, gpus)
    return Job(
        gpus=gpus,
        nodes=None if gpus is None else _nodes(inputs, gpus),
        mttf=mttf.value or mttf.low or 0.0,
        save=inputs.value("save"),
        write=inputs.value("write"),
        restart=inputs.value("restart"),
        detection=inputs.value("detection"),
        queue=inputs.value("queue"),
        fixed_interval=inputs.interval,
    )


def _nodes(inputs: PlanInputs, gpus: int) -> int:
    return math.ceil(gpus / inputs.value("gpus_per_node"))
