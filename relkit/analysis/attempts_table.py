"""The verdict on each attempt of a job, as a table."""

import polars as pl

from relkit.analysis import ledger
from relkit.analysis.explain import Attempt, asked_attempts, choose
from relkit.analysis.job_lookup import ask_for
from relkit.analysis.log_lines import LogLine, among, log_lines
from relkit.analysis.result import Result, table
from relkit.analysis.study import Study, counted

_COLUMNS = (
    "job_id:text attempt:int state:text domain:text cause:text node:text confidence:text start_time:time "
    "end_time:time fault_time:time nodes:int gpus:int last_step:int checkpoint_step:int checkpoint_time:time "
    "rollback_gpu_hours hang_gpu_hours gpu_hours_lost queue_gpu_hours restart_gpu_hours basis:text "
    "exclude:text cluster:text evidence:text"
)


def explain(study: Study, job: str | None, number: int | None = None) -> Result:
    """One row an attempt. `gpu_hours_lost` is rollback and hang, as everywhere else."""
    ask_for(study, job)
    found = asked_attempts(study)
    if number is not None:
        choose(found, number)
        found = [each for each in found if each.attempt == number]
    wanted = f"event_id IN {among(each.event_id for each in found)}"
    lines = {line.event_id: line for line in log_lines(study, wanted)}
    frame = attempts_table(found, lines)
    notes = []
    if (frame["basis"] == "assumed").any():
        notes.append(f"Where the basis is assumed, the loss is for {ledger.assumption(study)}.")
    jobs = len({each.job_key for each in found})
    if jobs > len({each.job_id for each in found}):
        notes.append(f"The rows are of {counted(jobs, 'job')}: the id was reused, or is on several clusters.")
    return Result(frame, tuple(notes))


def attempts_table(found: list[Attempt], lines: dict[int | None, LogLine]) -> pl.DataFrame:
    rows = []
    for each in found:
        line, save = lines.get(each.event_id), each.save
        evidence = f"{each.record.source}:{each.record.line}: {each.record.raw}"
        if line:
            evidence = f"{line.source}:{line.line}: {line.message[:300]} [{line.rule}]"
        basis = ("measured" if each.costs[0].measured else "assumed") if each.costs else None
        rows.append(
            (
                *(each.job_id, each.attempt, each.state, each.domain, each.cause, each.node, each.confidence),
                *(each.start_time, each.end_time, each.fault_time, each.nodes, each.gpus, each.last_step),
                *(save and save.step, save and save.time, each.gpu_hours("rollback"), each.gpu_hours("hang")),
                *(each.gpu_hours("rollback", "hang"), each.gpu_hours("queue"), each.gpu_hours("restart")),
                *(basis, each.exclude, each.cluster, evidence),
            )
        )
    return table(_COLUMNS, rows)
