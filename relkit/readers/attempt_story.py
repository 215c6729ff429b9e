"""Follow one start of a training program through its output: its steps, saves, loads and errors."""

from dataclasses import dataclass, field

from relkit.model import clock
from relkit.model.clock import Stamp
from relkit.model.records import Checkpoint, JobError, Segment, Step
from relkit.readers import stamps
from relkit.readers.output_lines import OutputLine
from relkit.readers.training_wordings import step_in_path

Groups = dict[str, str | None]
_ERRORS_KEPT = 300  # for each rule: thousands of ranks repeat one line, and only the first few tell anything


@dataclass
class _Operation:
    line: int
    raw: str
    step: int | None
    start: Stamp | None = None
    end: Stamp | None = None
    blocking: float | None = None
    status: str = "incomplete"
    background: bool = False
    timed: bool = False  # start and end both come from its own stamps
    sharded: bool = False  # finished by each rank in turn, so a later error can still fail it
    silent: bool = False  # prints no finish line; a later step is the proof
    passed: bool = False  # a later step has been logged


@dataclass
class AttemptStory:
    """Each method named like a wording's meaning takes a line and what the wording captured."""

    line: int
    first: Stamp | None = None
    last: Stamp | None = None
    state: str | None = None
    killed: Stamp | None = None
    last_line: int | None = None
    raw: str | None = None
    training_began: Stamp | None = None
    resumed_step: int | None = None
    gpus: int | None = None
    last_step: int | None = None
    steps: list[Step] = field(default_factory=list)
    errors: list[JobError] = field(default_factory=list)
    has_steps: bool = False
    _saves: dict[int | None, _Operation] = field(default_factory=dict)
    _latest_save: _Operation | None = None
    _open_saves: list[_Operation] = field(default_factory=list)
    _load: _Operation | None = None
    _recent_steps: dict[int | None, None] = field(default_factory=dict)
    _step_stamp: Stamp | None = None
    _unbounded: int = 0  # errors from this index on have seen no stamp after them
    _unsurvived: int = 0
    _error_counts: dict[str, int] = field(default_factory=dict)

    @property
    def has_progress(self) -> bool:
        return self.has_steps or bool(self._saves)

    def see_stamp(self, stamp: Stamp) -> None:
        if self.first is None or self.last is None:
            self.first = self.last = stamp
        elif clock.seconds_between(self.last, stamp) > 0:
            self.last = stamp
        for index in range(self._unbounded, len(self.errors)):
            self.errors[index] = self.errors[index]._replace(not_after=stamp)
        self._unbounded = len(self.errors)

    def error(self, error: JobError) -> None:
        count = self._error_counts[error.rule] = self._error_counts.get(error.rule, 0) + 1
        if count <= _ERRORS_KEPT:
            self.errors.append(error)
        if error.cause == "filesystem" and self._latest_save:
            for save in [*self._open_saves, self._latest_save]:
                unfinished = save.status == "incomplete" and (save.background or not save.passed)
                if unfinished or (save.sharded and not save.passed and "writ" in error.raw):
                    save.status, save.end = "failed", None

    def end(self, line: OutputLine, state: str | None, killed: Stamp | None = None) -> None:
        self.state, self.killed, self.last_line, self.raw = state, killed, line.number, line.raw

    # Meanings

    def nothing(self, line: OutputLine, found: Groups) -> None:
        pass

    stamp = nothing

    def banner(self, line: OutputLine, found: Groups) -> None:
        self.gpus = _integer(found, "gpus") or self.gpus

    def fresh_start(self, line: OutputLine, found: Groups) -> None:
        self.resumed_step = 0

    def training_begins(self, line: OutputLine, found: Groups) -> None:
        self.training_began = self.training_began or line.stamp
        if (next_step := _integer(found, "next_step")) is not None:
            self.resumed_step = max(next_step - 1, 0)

    def closing(self, line: OutputLine, found: Groups) -> None:
        if self.killed is None:
            self.end(line, "COMPLETED")
            self._pass_saves(None)

    def requeued(self, line: OutputLine, found: Groups) -> None:
        self.end(line, "REQUEUED", self.killed)

    def step(self, line: OutputLine, found: Groups) -> None:
        step, seconds, percent = _integer(found, "step"), _seconds(found), found.get("percent")
        if step is not None and step in self._recent_steps:
            return  # another rank's copy
        if step is not None:
            if len(self._recent_steps) > 1000:
                self._recent_steps = dict.fromkeys(list(self._recent_steps)[-100:])
            self._recent_steps[step] = None
            if (
                seconds is None
                and line.stamp
                and self._step_stamp
                and self.last_step is not None
                and step > self.last_step
            ):
                seconds = max(clock.seconds_between(self._step_stamp, line.stamp), 0) / (
                    step - self.last_step
                )
            self.last_step = step
        self.has_steps, self._step_stamp = True, line.stamp
        loss = float(text) if (text := found.get("loss")) else None
        self.steps.append(
            Step(
                line.number,
                0,
                None,
                line.stamp,
                step,
                seconds,
                loss,
                float(percent) / 100 if percent else None,
            )
        )
        for index in range(self._unsurvived, len(self.errors)):
            self.errors[index] = self.errors[index]._replace(step_follows=True)
        self._unsurvived = len(self.errors)
        self._error_counts = {}
        if self._latest_save and not self._latest_save.passed:
            self._pass_saves(step)

    def loss(self, line: OutputLine, found: Groups) -> None:
        if self.steps and self.steps[-1].loss is None:
            self.steps[-1] = self.steps[-1]._replace(loss=float(found["loss"] or "nan"))

    def _pass_saves(self, step: int | None) -> None:
        for save in filter(None, [*self._open_saves, self._latest_save]):
            if step is None or save.step is None or step > save.step:
                save.passed = True
                if save.silent and save.status == "incomplete":
                    save.status = "ok"
        self._open_saves = [save for save in self._open_saves if save.status == "incomplete"][-4:]

    def _save(self, line: OutputLine, step: int | None) -> _Operation:
        if step not in self._saves:
            self._saves[step] = self._latest_save = _Operation(line.number, line.raw, step)
            self._open_saves.append(self._latest_save)
        return self._saves[step]

    def _named_or_latest_save(self, line: OutputLine, found: Groups) -> _Operation | None:
        step = _step(found)
        return self._save(line, step) if step is not None else self._latest_save

    def save_begins(self, line: OutputLine, found: Groups) -> _Operation:
        step = _step(found)
        save = self._save(line, self.last_step if step is None else step)
        if save.start is None:
            # An unstamped save began just after the step line of the same step.
            save.start = line.stamp or (self._step_stamp if self.last_step == save.step else None)
            save.timed = line.stamp is not None
        save.silent |= "about to be saved" in line.raw
        return save

    def async_save_begins(self, line: OutputLine, found: Groups) -> None:
        self.save_begins(line, found).background = True

    def silent_save_begins(self, line: OutputLine, found: Groups) -> None:
        self.save_begins(line, found).silent = True

    def save_reported(self, line: OutputLine, found: Groups) -> None:
        save = self._save(line, _step(found))
        self._report(save, found)

    def save_goes_async(self, line: OutputLine, found: Groups) -> None:
        if save := self._named_or_latest_save(line, found):
            if not save.background and save.end is not None and not save.timed:
                save.status, save.end = (
                    "incomplete",
                    None,
                )  # NeMo reports the stall first, as if all were done
                self._open_saves.append(save)
            save.background, save.silent = True, False
            stall = _seconds(found)
            if stall is None and save.blocking is None and save.timed and save.start and line.stamp:
                stall = max(clock.seconds_between(save.start, line.stamp), 0)
            _at_least(save, stall)

    def save_blocked(self, line: OutputLine, found: Groups) -> None:
        if self._latest_save:
            self._latest_save.blocking = _seconds(found)

    def save_ends(self, line: OutputLine, found: Groups) -> None:
        if save := self._named_or_latest_save(line, found):
            self._finish(save, line, found)

    def open_save_ends(self, line: OutputLine, found: Groups) -> None:
        if self._latest_save and self._latest_save.status == "incomplete":
            self._finish(self._latest_save, line, found)

    def shard_saved(self, line: OutputLine, found: Groups) -> None:
        if save := self._named_or_latest_save(line, found):
            save.sharded = True
            self._finish(save, line, found)

    def _loading(self, line: OutputLine, found: Groups) -> _Operation:
        self._load = self._load or _Operation(line.number, line.raw, None)
        self._load.step = _step(found) if self._load.step is None else self._load.step
        return self._load

    def load_begins(self, line: OutputLine, found: Groups) -> None:
        load = self._loading(line, found)
        load.start, load.timed, load.silent = load.start or line.stamp, load.timed or bool(line.stamp), True

    def load_ends(self, line: OutputLine, found: Groups) -> None:
        self._finish(self._loading(line, found), line, found)

    def load_reported(self, line: OutputLine, found: Groups) -> None:
        self._report(self._loading(line, found), found)

    def load_blocked(self, line: OutputLine, found: Groups) -> None:
        if self._load:
            self._load.blocking = _seconds(found)

    @staticmethod
    def _report(operation: _Operation, found: Groups) -> None:
        operation.start = operation.start or stamps.plausible(stamps.from_number(float(found["epoch"] or 0)))
        _at_least(operation, _seconds(found))
        if not operation.background:
            operation.status = "ok"
            operation.end = operation.start and stamps.plausible(
                clock.shifted(operation.start, operation.blocking or 0)
            )

    @staticmethod
    def _finish(operation: _Operation, line: OutputLine, found: Groups) -> None:
        _at_least(operation, _seconds(found))
        if operation.status != "failed":
            operation.status, operation.end = "ok", line.stamp or operation.end

    def checkpoints(self, segment: int, job_id: str | None) -> list[Checkpoint]:
        if self._load and self._load.silent and self.has_steps:
            self._load.status = "ok"
        operations = [("save", save) for save in self._saves.values()] + (
            [("load", self._load)] if self._load else []
        )
        rows = []
        for name, each in operations:
            start, end, blocking = each.start, each.end, each.blocking
            if each.status == "ok" and not each.background:
                if blocking is None and each.timed and start and end:
                    blocking = max(clock.seconds_between(start, end), 0)
                elif blocking is not None and start and not end:
                    end = stamps.plausible(clock.shifted(start, blocking))
                elif blocking is not None and end and not start:
                    start = stamps.plausible(clock.shifted(end, -blocking))
            rows.append(
                Checkpoint(
                    each.line,
                    segment,
                    job_id,
                    name,
                    each.step,
                    start,
                    end,
                    blocking,
                    each.status,
                    None,
                    each.raw,
                )
            )
        return rows

    def segment(self, number: int, job_id: str | None) -> Segment:
        load = self._load
        resumed = (
            load.step
            if load and load.step is not None
            else None
            if load and not self.resumed_step
            else self.resumed_step
        )
        return Segment(
            *(self.line, number, job_id, self.first, self.last, self.state, self.killed, self.last_line),
            *(self.raw, self.training_began, resumed, self.gpus, self.has_steps),
        )


def _integer(found: Groups, name: str) -> int | None:
    return int(text) if (text := found.get(name)) else None


def _step(found: Groups) -> int | None:
    return step_in_path(path) if (path := found.get("path")) else _integer(found, "step")


def _seconds(found: Groups) -> float | None:
    milliseconds = found.get("milliseconds") or found.get("older")
    seconds = (
        float(milliseconds) / 1000
        if milliseconds
        else float(text)
        if (text := found.get("seconds"))
        else None
    )
    return seconds if seconds is None or seconds < 1e8 else None


def _at_least(operation: _Operation, seconds: float | None) -> None:
    """Blocking time is the longest of any rank."""
    if seconds is not None:
        operation.blocking = max(seconds, operation.blocking or 0)
