"""Writes what Slurm 24.11 would: `sacct -P -D -X`, `sacctmgr -P show event` and slurmctld.log."""

from collections.abc import Iterator
from itertools import groupby

from relkit.simulate.clocks import Clocks
from relkit.simulate.history import Attempt, History, Job, Node, Outage
from relkit.simulate.scenario import DAY, HOUR

_CLUSTER = "sim"
_PARTITION = "gpu"
_CPUS_PER_GPU = 12
_SACCT_HEADER = (
    "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|ExitCode|DerivedExitCode|Submit|Eligible|Start|"
    "End|ElapsedRaw|Suspended|Timelimit|NNodes|NodeList|AllocTRES|ReqTRES|FailedNode|Restarts|JobName"
)
_EXIT_CODES = {"FAILED": "1:0", "NODE_FAIL": "1:0", "OUT_OF_MEMORY": "0:125"}


def uid(job: Job) -> int:
    return 2000 + job.user


def host_list(nodes: list[Node]) -> str:
    if len(nodes) == 1:
        return nodes[0].name
    ranges = []
    for _, group in groupby(enumerate(nodes), key=lambda pair: pair[1].index - pair[0]):
        numbers = [node.name.removeprefix("gpu-") for _, node in group]
        ranges.append(numbers[0] if len(numbers) == 1 else f"{numbers[0]}-{numbers[-1]}")
    return f"gpu-[{','.join(ranges)}]"


def _export_stamp(history: History, clocks: Clocks, time: int | None) -> str:
    if time is None:
        return "Unknown"
    return str(time) if history.scenario.epoch_stamps else clocks.stamp(time)


def accounting(history: History, clocks: Clocks) -> Iterator[str]:
    def stamps(*times: int | None) -> str:
        return "|".join([_export_stamp(history, clocks, time) for time in times])

    rows = []
    for attempt in history.attempts:
        end = attempt.ending.time
        times = stamps(
            attempt.submit_time, attempt.eligible_time, attempt.start_time, None if attempt.running else end
        )
        row = _sacct_row(attempt.job, attempt.ending.state, f"{times}|{end - attempt.start_time}", attempt)
        rows.append((attempt.job_id, attempt.number, row))
    for job, time in history.withdrawn:
        times = f"{stamps(job.submit_time, job.eligible_time)}|None|{stamps(time)}|0"
        rows.append((job.job_id, 1, _sacct_row(job, "CANCELLED", times, None)))
    for job in history.pending:
        times = f"{stamps(job.submit_time, job.eligible_time, None, None)}|0"
        rows.append((job.job_id, job.starts + 1, _sacct_row(job, "PENDING", times, None)))
    yield _SACCT_HEADER
    yield from (row for _, _, row in sorted(rows))


def _sacct_row(job: Job, state: str, times: str, attempt: Attempt | None) -> str:
    days, seconds = divmod(job.limit_seconds, DAY)
    limit = f"{f'{days}-' if days else ''}{seconds // HOUR:02}:00:00"
    tres = f"cpu={job.gpus * _CPUS_PER_GPU},gres/gpu={job.gpus},node={job.nodes}"
    if attempt:
        job_id, restarts, placed = attempt.job_id, attempt.number - 1, f"{host_list(attempt.nodes)}|{tres}"
    else:
        job_id, restarts, placed = job.job_id, job.starts, "None assigned|"
    failed_node = attempt.failed_node.name if attempt and attempt.failed_node else ""
    words = f"CANCELLED by {uid(job)}" if state == "CANCELLED" else state
    return (
        f"{job_id}|{job_id}|{_CLUSTER}|u{job.user:02}|team{1 + job.user % 4}|{_PARTITION}|"
        f"{job.qos.name.lower()}|{words}|{_EXIT_CODES.get(state, '0:0')}|0:0|{times}|00:00:00|{limit}|"
        f"{job.nodes}|{placed}|{tres}|{failed_node}|{restarts}|{job.name}"
    )


def node_events(history: History, clocks: Clocks) -> Iterator[str]:
    yield "Cluster|NodeName|TimeStart|TimeEnd|State|User|Reason"
    for outage in sorted(history.outages, key=lambda outage: outage.node.index):
        if outage.start_time is not None:
            start, end = (_export_stamp(history, clocks, t) for t in (outage.start_time, outage.end_time))
            yield f"{_CLUSTER}|{outage.node.name}|{start}|{end}|{outage.state}|root(0)|{outage.reason}"


def controller_log(history: History, clocks: Clocks) -> Iterator[str]:
    # Within a second, Slurm logs a job's end before its node's state, and both before the next start.
    entries = [(history.scenario.start_time, 0, f"slurmctld version 24.11.5 started on cluster {_CLUSTER}")]
    for attempt in history.attempts:
        start = (
            f"sched: Allocate JobId={attempt.job_id} NodeList={host_list(attempt.nodes)} "
            f"#CPUs={attempt.job.gpus * _CPUS_PER_GPU} Partition={_PARTITION}"
        )
        entries.append((attempt.start_time, 3, start))
        entries += [(attempt.ending.time, 1, line) for line in _ending_lines(attempt)]
        if attempt.requeued:
            entries.append((attempt.ending.time, 2, f"Requeuing JobId={attempt.job_id}"))
    entries += [(time, 1, _kill_request(job, job.job_id)) for job, time in history.withdrawn]
    for outage in history.outages:
        entries += [(time, 2, line) for time, line in _outage_lines(outage)]
    entries.sort(key=lambda entry: entry[:2])
    for time, group in groupby(entries, key=lambda entry: entry[0]):
        stamp = clocks.stamp(time)
        for turn, (_, _, line) in enumerate(group):
            yield f"[{stamp}.{min(999, 10 + time * 37 % 800 + turn):03}] {line}"


def _kill_request(job: Job, job_id: int) -> str:
    return f"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId={job_id} uid {uid(job)}"


def _ending_lines(attempt: Attempt) -> list[str]:
    job, state = f"JobId={attempt.job_id}", attempt.ending.state
    if attempt.failed_node:
        if attempt.requeued:
            return [f"requeue job {job} due to failure of node {attempt.failed_node.name}"]
        return [f"Killing {job} on failed node {attempt.failed_node.name}"]
    if attempt.preemptor:
        fate = "requeued" if attempt.requeued else "killed"
        return [f"preempted {job} has been {fate} to reclaim resources for JobId={attempt.preemptor.job_id}"]
    if state == "TIMEOUT":
        return [f"Time limit exhausted for {job}"]
    if state == "CANCELLED":
        return [_kill_request(attempt.job, attempt.job_id)]
    status = {"COMPLETED": "WEXITSTATUS 0", "FAILED": "WEXITSTATUS 1", "OUT_OF_MEMORY": "OOM failure"}
    return [f"_job_complete: {job} {status[state]}", f"_job_complete: {job} done"] if state in status else []


def _outage_lines(outage: Outage) -> Iterator[tuple[int, str]]:
    name = outage.node.name
    if outage.state == "DOWN*":
        yield outage.ordered_time, f"error: Nodes {name} not responding, setting DOWN"
    else:
        state = "DOWN" if outage.state == "DOWN" else "DRAINING" if outage.while_busy else "DRAINED"
        yield outage.ordered_time, f"update_node: node {name} reason set to: {outage.reason}"
        yield outage.ordered_time, f"update_node: node {name} state set to {state}"
    if outage.end_time is not None:
        yield outage.end_time, f"update_node: node {name} state set to IDLE"
        yield outage.end_time, f"Node {name} now responding"
