"""A simulated cluster's attempts, and the accounting, controller log and training records that tell of them.

`relkit simulate` schedules job by job, which is too slow for millions. Here time passes in rounds, and
each round deals the nodes out anew, so that no two jobs overlap and every step is a column operation.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.syslogs import BEGINNING, node_name, padded

_USUAL_SIZES = {1: 800, 2: 70, 4: 50, 8: 36, 16: 20, 32: 12, 64: 7, 128: 3, 256: 1.4, 512: 0.6}
_LAST_STATES = {"COMPLETED": 62, "FAILED": 23, "CANCELLED": 10, "TIMEOUT": 4, "OUT_OF_MEMORY": 1}
_REQUEUE_STATES = {"PREEMPTED": 72, "REQUEUED": 25, "NODE_FAIL": 3}
_REQUEUE_CHANCE = 0.06
_TRAINING_NODES = 64  # jobs this large log their steps and saves
_STEPS, _STEPS_PER_SAVE = 40, 10


@dataclass(frozen=True)
class Shape:
    """A job takes as many nodes from the cluster's upper half as from the lower, at a shifting offset."""

    name: str
    nodes: int
    slots: int  # nodes of each half that a round uses
    round_seconds: int
    sizes: dict[int, float]


USUAL = Shape("usual", 3000, 1400, 3600, _USUAL_SIZES)
DENSE = Shape("dense", 8, 4, 60, {1: 1})
WIDE = Shape("wide", 3000, 1000, 1200, {2000: 1})


def _draw(dice: np.random.Generator, weights: dict[str, int] | dict[int, float], count: int) -> pl.Series:
    shares = np.array(list(weights.values())) / sum(weights.values())
    return pl.Series(list(weights)).gather(dice.choice(len(weights), count, p=shares))


def attempts(shape: Shape, count: int) -> pl.DataFrame:
    dice, column = np.random.default_rng(4), pl.col
    jobs = pl.DataFrame(
        {
            "job": np.arange(count),
            "tries": dice.geometric(1 - _REQUEUE_CHANCE, count),
            "size": _draw(dice, shape.sizes, count),
            "user": dice.zipf(1.3, count) % 900,
            "experiment": dice.integers(0, 200, count),
        }
    )
    # A requeued job waits for a round's worth of others, so that its attempts fall in different rounds.
    queue = jobs.with_columns(attempt=pl.int_ranges(1, column("tries") + 1)).explode("attempt")
    jobs_in_round = shape.slots // ((min(shape.sizes) + 1) // 2)
    queue = queue.sort(column("job") + column("attempt") * jobs_in_round, "job").head(count)
    width = (column("size") + 1) // 2
    taken = width.cum_sum() - width
    placed = queue.with_columns(
        round=taken // shape.slots,
        lower=taken % shape.slots,
        width=pl.min_horizontal(width, shape.slots - taken % shape.slots),
    )
    shifts = dice.integers(0, shape.nodes // 2 - shape.slots + 1, placed["round"][-1] + 1)
    start = (
        BEGINNING + column("round") * shape.round_seconds + dice.integers(0, shape.round_seconds // 10, count)
    )
    placed = placed.with_columns(
        upper=shape.nodes // 2 + column("lower") + shifts[placed["round"].to_numpy()],
        nodes=pl.when(column("size") == 1).then(1).otherwise(2 * column("width")),
        start=start,
        end=start + dice.integers(shape.round_seconds // 10, shape.round_seconds * 7 // 10, count),
        state=pl.when(column("attempt") < column("tries"))
        .then(_draw(dice, _REQUEUE_STATES, count))
        .otherwise(_draw(dice, _LAST_STATES, count)),
        job_id=(column("job") + 1_000_000).cast(pl.String),
        chance=dice.random(count),
    )
    first = pl.when((column("size") == 1) & (column("job") % 2 == 1)).then("upper").otherwise("lower")
    by_fault = (column("state") == "NODE_FAIL") | (column("state") == "FAILED") & (column("chance") < 0.005)
    return placed.with_columns(
        node_list=pl.when(column("size") == 1)
        .then(node_name(first))
        .otherwise(pl.format("gpu-[{},{}]", _span("lower"), _span("upper"))),
        first_node=first,
        culprit=pl.when(by_fault).then(first),
        gpus=pl.when(column("size") == 1).then(2 ** (column("job") % 4)).otherwise(8 * column("nodes")),
        submit=column("start") - (column("chance") * shape.round_seconds / 5).cast(pl.Int64),
    )


def _span(first: str) -> pl.Expr:
    low, high = padded(pl.col(first)), padded(pl.col(first) + pl.col("width") - 1)
    return pl.when(pl.col("width") == 1).then(low).otherwise(low + "-" + high)


def fatal_xids(attempts: pl.DataFrame) -> pl.DataFrame:
    return attempts.drop_nulls("culprit").select(
        time=pl.col("end") - 3,
        node="culprit",
        code=pl.when(pl.col("state") == "NODE_FAIL").then(79).otherwise(48).cast(pl.Int64),
    )


def _iso(seconds: pl.Expr) -> pl.Expr:
    return pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%S")


def accounting(attempts: pl.DataFrame) -> pl.DataFrame:
    """The twenty columns of `sacct -D -X`."""
    column, cpus = pl.col, pl.col("gpus") * 12
    tres = pl.format("billing={},cpu={},gres/gpu={},mem={}G,node={}", cpus, cpus, "gpus", cpus * 10, "nodes")
    return attempts.select(
        JobID="job_id",
        JobIDRaw="job_id",
        JobName=pl.format("train-{}-v{}", "user", "experiment"),
        User=pl.format("u{}", "user"),
        Account=pl.format("team{}", column("user") % 40),
        Partition=pl.when(column("size") > 8).then(pl.lit("train")).otherwise(pl.lit("learn")),
        QOS=pl.when(column("experiment") < 20).then(pl.lit("high")).otherwise(pl.lit("normal")),
        State=pl.when(column("state") == "CANCELLED")
        .then(pl.format("CANCELLED by {}", column("user") + 4000))
        .otherwise("state"),
        ExitCode=column("state").replace_strict({"FAILED": "1:0", "OUT_OF_MEMORY": "0:125"}, default="0:0"),
        Submit=_iso(column("submit")),
        Eligible=_iso(column("submit")),
        Start=_iso(column("start")),
        End=_iso(column("end")),
        Elapsed=pl.from_epoch(column("end") - column("start")).dt.strftime("%H:%M:%S"),
        Timelimit=pl.lit("1-00:00:00"),
        NNodes="nodes",
        NCPUS=cpus,
        AllocTRES=tres,
        ReqTRES=tres,
        NodeList="node_list",
    )


def write_sacct(path: Path, attempts: pl.DataFrame) -> None:
    accounting(attempts).write_csv(path, separator="|", quote_style="never")


def write_controller_log(path: Path, attempts: pl.DataFrame) -> None:
    state, job, node = pl.col("state"), pl.format("JobId={}", "job_id"), node_name(pl.col("first_node"))
    exited, lost = state.is_in(["COMPLETED", "FAILED", "OUT_OF_MEMORY"]), state == "NODE_FAIL"
    allocation = ("node_list", pl.col("gpus") * 12)
    submitted, started, ended = pl.col("submit"), pl.col("start"), pl.col("end")
    messages: list[tuple[pl.Expr, pl.Expr, str, *tuple[pl.Expr | str, ...]]] = [
        (pl.col("attempt") == 1, submitted, "_slurm_rpc_submit_batch_job: {} InitPrio=4294 usec=412", job),
        (pl.lit(True), started, "sched: Allocate {} NodeList={} #CPUs={} Partition=learn", job, *allocation),
        (exited, ended, "_job_complete: {} WEXITSTATUS {}", job, (state != "COMPLETED").cast(pl.Int8)),
        (state == "OUT_OF_MEMORY", ended, "_job_complete: {} OOM failure", job),
        (exited, ended, "_job_complete: {} done", job),
        (state == "CANCELLED", ended, "_slurm_rpc_kill_job: REQUEST_KILL_JOB {} uid 4000", job),
        (state == "TIMEOUT", ended, "Time limit exhausted for {}", job),
        (state == "PREEMPTED", ended, "preempted {} has been requeued", job),
        (lost, ended, "requeue job {} due to failure of node {}", job, node),
        (lost, ended, "error: Nodes {} not responding, setting DOWN", node),
        (state.is_in(list(_REQUEUE_STATES)), ended, "Requeuing {}", job),
        (lost, ended + 10, "node {} returned to service", node),
    ]
    lines = pl.concat(
        attempts.lazy().filter(wanted).select(time=time, text=pl.format(wording, *values))
        for wanted, time, wording, *values in messages
    ).sort("time", maintain_order=True)
    milliseconds = (pl.int_range(pl.len()) * 1000 // pl.len()).over("time").cast(pl.String).str.zfill(3)
    lines = lines.select(pl.format("[{}.{}] {}", _iso(pl.col("time")), milliseconds, "text"))
    lines.sink_csv(path, include_header=False, quote_style="never")


def write_training_records(folder: Path, attempts: pl.DataFrame) -> None:
    """Steps and saves of the large jobs, as plain tables."""
    step_seconds, number = (pl.col("end") - pl.col("start")) // (_STEPS + 2), pl.col("number")
    large = attempts.filter(pl.col("nodes") >= _TRAINING_NODES)
    steps = large.with_columns(number=pl.int_ranges(1, _STEPS + 1)).explode("number")
    steps = steps.with_columns(
        step=(pl.col("attempt") - 1) * _STEPS + number, time=pl.col("start") + (number + 1) * step_seconds
    )
    steps.select(
        "job_id",
        "attempt",
        "step",
        time=_iso(pl.col("time")),
        step_seconds=step_seconds,
        loss=2 + 8 / pl.col("step"),
    ).write_csv(folder / "progress.csv")
    steps.filter(number % _STEPS_PER_SAVE == 0).select(
        *("job_id", "attempt", "step"),
        operation=pl.lit("save"),
        start_time=_iso(pl.col("time")),
        end_time=_iso(pl.col("time") + 4),
        blocking_seconds=4,
        status=pl.lit("ok"),
    ).write_csv(folder / "checkpoints.csv")
