"""The jobs that users submit."""

import math

from relkit.simulate.dice import Dice
from relkit.simulate.history import Job, Node, Qos, Restart
from relkit.simulate.scenario import DAY, HOUR, Scenario
from relkit.simulate.signatures import PAGE_FAULT, USER_ERRORS
from relkit.simulate.training import TrainingRun

_NAMES = ("sft", "eval", "ablate", "distill", "sweep", "rlhf", "embed", "probe")
_LIMIT_HOURS = (1, 2, 4, 8, 12, 24, 48, 72, 120, 168)
_RESTARTS: tuple[Restart, ...] = ("automatic", "requeue", "manual")
_ERROR_WEIGHTS = [error.weight for error in USER_ERRORS]
_LENGTH_SIGMA = 1.0
_LARGEST_LOW_QOS_NODES = 4
_TRAINING_USERS = 3
_USERS = 24


class Workload:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._dice = Dice(scenario.seed, "workload")
        self._serial = 0
        per_node = scenario.gpus_per_node
        shared = {gpus: weight for gpus, weight in ((1, 30.0), (2, 12.0), (4, 12.0)) if gpus < per_node}
        doublings = max(2, scenario.nodes // 4).bit_length()
        whole = {per_node * 2**power: 21 * 0.56**power for power in range(doublings)}
        self._sizes, self._weights = [*shared, *whole], [*shared.values(), *whole.values()]

    def arrival_gap(self, training_gpus: int) -> float:
        """Seconds to the next background job, at the pace that fills what training leaves of the load."""
        scenario = self._scenario
        wanted = scenario.load * scenario.nodes * scenario.gpus_per_node
        gpus = math.fsum(s * w for s, w in zip(self._sizes, self._weights, strict=True))
        # Errors, cancels and time limits cut jobs short by about this much.
        seconds = scenario.job_hours * HOUR * (0.94 - 0.85 * scenario.user_error_share)
        mean_work = gpus / math.fsum(self._weights) * seconds
        return self._dice.exponential(mean_work / max(wanted - training_gpus, wanted / 4))

    def background_job(self) -> Job:
        dice, scenario = self._dice, self._scenario
        self._serial += 1
        gpus = dice.weighted(self._sizes, self._weights)
        nodes = max(1, gpus // scenario.gpus_per_node)
        median = scenario.job_hours * HOUR * math.exp(-(_LENGTH_SIGMA**2) / 2)
        work = min(60 + round(dice.lognormal(median, _LENGTH_SIGMA)), 6 * DAY)
        asked = work * dice.uniform(1.1, 2.5)
        job = Job(
            # Names are unique, so attempts that share one really are the same piece of work.
            name=f"{dice.pick(_NAMES)}-{self._serial}",
            user=dice.between(_TRAINING_USERS + 1, _USERS),
            qos=Qos.LOW if nodes <= _LARGEST_LOW_QOS_NODES and dice.chance(0.2) else Qos.NORMAL,
            gpus=gpus,
            nodes=nodes,
            limit_seconds=HOUR * next((h for h in _LIMIT_HOURS if h * HOUR > asked), _LIMIT_HOURS[-1]),
            work_seconds=work,
            requeues=dice.chance(0.85),
            restart=dice.weighted(("manual", "automatic", None), (5, 2, 3)),
        )
        if dice.chance(scenario.user_error_share):
            job.fate = dice.weighted(USER_ERRORS, _ERROR_WEIGHTS)
            job.work_seconds = min(work, 20 + round(dice.lognormal(400, 1.6)))
        elif dice.chance(0.08):
            job.fate, job.work_seconds = "cancel", 10 + round(work * dice.random() * 0.9)
        elif dice.chance(0.04):
            job.limit_seconds = HOUR * max((h for h in _LIMIT_HOURS if h * HOUR < work), default=1)
        return job

    def training_jobs(self) -> list[tuple[int, Job]]:
        """The training runs, each with its submit time, and with their troubles planted."""
        scenario = self._scenario
        runs = [TrainingRun(scenario, index) for index in range(scenario.training_runs)]
        if not runs:
            return []
        spikes = [True] * scenario.repeating_spikes + [False] * scenario.transient_spikes
        for turn, repeats in enumerate(spikes):
            runs[turn % len(runs)].plant_spike(repeats=repeats)
        for turn in range(scenario.stragglers):
            runs[turn % len(runs)].plant_straggler()
        asynchronous = [run for run in runs if run.asynchronous]
        for turn in range(scenario.failed_saves):
            asynchronous[turn % len(asynchronous)].plant_failed_save()

        spare_days = max(0.0, scenario.days - 1.5 * scenario.training_days)
        jobs = []
        for index, run in enumerate(runs):
            nodes = max(2, scenario.nodes // (8 if index % 3 == 2 else 4))
            job = Job(
                name=f"pretrain-{index + 1}",
                user=1 + index % _TRAINING_USERS,
                qos=Qos.HIGH,
                gpus=nodes * scenario.gpus_per_node,
                nodes=nodes,
                limit_seconds=4 * DAY,
                restart=_RESTARTS[index % 3],
                training=run,
            )
            day = spare_days * (index + self._dice.uniform(0.3, 0.9)) / len(runs)
            jobs.append((scenario.start_time + round(day * DAY), job))
        return jobs

    def crash_loop(self, node: Node) -> Job:
        """One user's broken script, resubmitted again and again to the same healthy node."""
        self._serial += 1
        return Job(
            name=f"kernel-debug-{self._serial}",
            user=self._dice.between(_TRAINING_USERS + 1, _USERS),
            qos=Qos.NORMAL,
            gpus=1,
            nodes=1,
            limit_seconds=HOUR,
            work_seconds=self._dice.between(70, 200),
            fate=PAGE_FAULT,
            restart="automatic",
            pinned=node,
            tries_left=self._dice.between(20, 30),
        )
