"""Follow one start of a training program through its output, and tell where the next one begins."""

import re
from collections import Counter

from relkit.model import clock
from relkit.model.clock import Stamp
from relkit.model.records import JobError, Segment, Step
from relkit.readers.checkpoint_story import CheckpointStory
from relkit.readers.output_hosts import OutputHosts
from relkit.readers.output_lines import OutputLine
from relkit.readers.training_wordings import Groups, Wording, integer_in, seconds_in

_STARTS = frozenset({"banner", "fresh_start", "training_begins"})
_STARTS |= {"load_begins", "load_ends", "load_confirmed", "load_reported"}
_REQUEUED_STATES = ("NODE_FAIL", "PREEMPTED", "REQUEUED")
_ERRORS_KEPT = 300  # for each rule: thousands of ranks repeat one line, and only the first few tell anything
_STEPS_REMEMBERED = 1000
_AFTERMATH_SECONDS = 120  # lines stamped this soon after a kill line are the dying job's
_RANK_LAG_SECONDS = 10  # a slower rank's copy of a line comes within this
_EPOCH = re.compile(r"(?i)epoch\W{0,4}(\d+)(?![\d.])")


class AttemptStory:
    """Each method named like a wording's meaning takes a line and what the wording captured."""

    def __init__(self, number: int, line: int) -> None:
        self.number, self.line = number, line
        self.job_id: str | None = None  # from a kill line
        self.first: Stamp | None = None
        self.last: Stamp | None = None
        self.state: str | None = None
        self.killed: Stamp | None = None
        self.steps: list[Step] = []  # the reader empties this as it goes
        self.has_steps = False
        self.errors: list[JobError] = []
        self.checkpoints = CheckpointStory()
        self.hosts = OutputHosts()
        self._ending: OutputLine | None = None
        self._requeued_itself = False
        self._training_began: Stamp | None = None
        self._resumed_step: int | None = None
        self._gpus: int | None = None
        self._starts_seen: set[Wording] = set()
        self._recent_steps: dict[int, None] = {}
        self._step_message = ""
        self._unbounded = 0  # errors from this index on have seen no stamp after them
        self._unsurvived = 0  # and from this one, no step
        self._error_counts: Counter[str] = Counter()

    # Where it ends

    def is_over_at(self, line: OutputLine, wording: Wording, found: Groups) -> bool:
        if wording.meaning in _STARTS:
            return self._restarts_at(line, wording)
        if wording.meaning == "step" and self._rolls_back(line, integer_in(found, "step")):
            return True
        return self.killed is not None and self.is_long_dead_at(line.stamp)

    def is_over_at_error(self, line: OutputLine, cause: str) -> bool:
        if line.stamp is not None:
            return self.is_long_dead_at(line.stamp)
        if (
            cause == "node_lost" and self.state == "NODE_FAIL"
        ):  # srun and slurmstepd report it in either order
            return False
        return self.killed is not None and self.state in _REQUEUED_STATES

    def is_long_dead_at(self, stamp: Stamp | None, seconds: float = _AFTERMATH_SECONDS) -> bool:
        return bool(self.killed and stamp and clock.seconds_between(self.killed, stamp) > seconds)

    def _seconds_until(self, line: OutputLine) -> float | None:
        return clock.seconds_between(self.last, line.stamp) if self.last and line.stamp else None

    def _restarts_at(self, line: OutputLine, wording: Wording) -> bool:
        gap = self._seconds_until(line)
        if self.state or self.has_steps or self.checkpoints.saves:
            # Ranks repeat a banner, and a slow one may do so after the first steps; its stamp shows that.
            return gap is None or gap >= 0
        if not self.errors:
            return False
        if self.number > 0 and not self._starts_seen and self.first is None:
            return True  # it holds only errors that followed a kill line
        # It died before its first step, and now starts as it did before.
        later = wording.meaning == "banner" if gap is None else gap > _RANK_LAG_SECONDS
        return later and wording in self._starts_seen

    def _rolls_back(self, line: OutputLine, step: int | None) -> bool:
        last_step = self.checkpoints.last_step
        if step is None or last_step is None or step >= last_step or self._is_next_epoch(line):
            return False
        if self.killed:
            return line.stamp is None or self.is_long_dead_at(line.stamp, 1)
        gap = self._seconds_until(line)
        return self._unsurvived < len(self.errors) if gap is None else gap > _RANK_LAG_SECONDS

    def _is_next_epoch(self, line: OutputLine) -> bool:
        """Some trainers count steps anew in each epoch."""
        now = _EPOCH.search(line.message)
        before = now and _EPOCH.search(self._step_message)
        return bool(now and before and float(now[1]) > float(before[1]))

    # What it sees

    def see_stamp(self, stamp: Stamp) -> None:
        if self.last is None:
            self.first = self.last = stamp
        elif clock.seconds_between(self.last, stamp) > 0:
            self.last = stamp
        for index in range(self._unbounded, len(self.errors)):
            self.errors[index] = self.errors[index]._replace(not_after=stamp)
        self._unbounded = len(self.errors)

    def see_wording(self, line: OutputLine, wording: Wording, found: Groups) -> None:
        meaning = wording.meaning
        if meaning in _STARTS:
            self._starts_seen.add(wording)
        actor = self.checkpoints if meaning.startswith(("save_", "load_")) else self
        getattr(actor, meaning)(line, found)

    def see_error(self, line: OutputLine, error: JobError, peer: str | None) -> None:
        self._error_counts[error.rule] += 1
        if self._error_counts[error.rule] <= _ERRORS_KEPT:
            self.errors.append(error)
            self.hosts.note_error(line, peer)
        if error.cause == "filesystem":
            self.checkpoints.see_file_error(error.raw)

    def see_kill(self, line: OutputLine, state: str) -> None:
        self.killed = line.stamp
        if not self._requeued_itself:  # the trainer's own line says more than DUE TO JOB REQUEUE
            self.state, self._ending = state, line

    # Meanings

    def nothing(self, line: OutputLine, found: Groups) -> None:
        """The wording only keeps a looser one from matching."""

    def banner(self, line: OutputLine, found: Groups) -> None:
        self._gpus = integer_in(found, "gpus") or self._gpus

    def fresh_start(self, line: OutputLine, found: Groups) -> None:
        self._resumed_step = 0
        if self.checkpoints.load and self.checkpoints.load.status != "ok":
            self.checkpoints.load = None

    def training_begins(self, line: OutputLine, found: Groups) -> None:
        self._training_began = self._training_began or line.stamp
        if (next_step := integer_in(found, "next_step")) is not None:
            self._resumed_step = max(next_step - 1, 0)

    def closing(self, line: OutputLine, found: Groups) -> None:
        if self.state in (None, "COMPLETED"):
            self.state, self._ending = "COMPLETED", line
            self.checkpoints.pass_saves(None)

    def requeued(self, line: OutputLine, found: Groups) -> None:
        """Lightning requeues its job only after it has saved."""
        self.state, self._ending, self._requeued_itself = "REQUEUED", line, True
        self.checkpoints.save_on_signal(line, found).finish(line, found)

    def step(self, line: OutputLine, found: Groups) -> None:
        step, seconds = integer_in(found, "step"), seconds_in(found)
        if step is not None:
            if self._is_copy(line, step):
                return
            if seconds is None:
                seconds = self._seconds_a_step(step, line.stamp)
        loss, percent = found.get("loss"), found.get("percent")
        self.steps.append(
            Step(
                line=line.number,
                segment=self.number,
                job_id=None,  # taken from the segment, whose kill line may be yet to come
                stamp=line.stamp,
                step=step,
                step_seconds=seconds,
                loss=float(loss) if loss else None,
                mfu=float(percent) / 100 if percent else None,
            )
        )
        self.has_steps, self._step_message = True, line.message
        self.checkpoints.see_step(step, line.stamp)
        if self.state == "COMPLETED":  # only a stage was complete
            self.state = self._ending = None
        if self._unsurvived < len(self.errors):
            self._survive_errors(line.stamp)

    def loss(self, line: OutputLine, found: Groups) -> None:
        if self.steps and self.steps[-1].loss is None:
            self.steps[-1] = self.steps[-1]._replace(loss=float(found["loss"] or "nan"))

    def _is_copy(self, line: OutputLine, step: int) -> bool:
        if step in self._recent_steps:
            if not self._is_next_epoch(line):
                return True
            self._recent_steps = {}
        elif len(self._recent_steps) > _STEPS_REMEMBERED:
            self._recent_steps = dict.fromkeys(list(self._recent_steps)[-100:])
        self._recent_steps[step] = None
        return False

    def _seconds_a_step(self, step: int, stamp: Stamp | None) -> float | None:
        last_step, last_stamp = self.checkpoints.last_step, self.checkpoints.step_stamp
        if stamp is None or last_stamp is None or last_step is None or step <= last_step:
            return None
        return max(clock.seconds_between(last_stamp, stamp), 0) / (step - last_step)

    def _survive_errors(self, stamp: Stamp | None) -> None:
        for error in self.errors[self._unsurvived :]:
            if stamp and error.stamp and clock.seconds_between(error.stamp, stamp) < 0:
                return  # a buffered step line from before the error
            self.errors[self._unsurvived] = error._replace(step_follows=True)
            self._unsurvived += 1
        self._error_counts.clear()

    def segment(self, job_id: str | None) -> Segment:
        resumed_step = self._resumed_step
        if load := self.checkpoints.load:
            # A load that names no step was still no fresh start.
            resumed_step = (resumed_step or None) if load.step is None else load.step
        return Segment(
            line=self.line,
            segment=self.number,
            job_id=job_id,
            first=self.first,
            last=self.last,
            state=self.state,
            killed=self.killed,
            last_line=self._ending.number if self._ending else None,
            raw=self._ending.raw if self._ending else None,
            training_began=self._training_began,
            resumed_step=resumed_step,
            gpus=self._gpus,
            has_steps=self.has_steps,
        )
