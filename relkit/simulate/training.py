"""A training run's steps, saves and losses, and where each attempt's time went.

Training advances in blocks: the steps between two log lines.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

from relkit.simulate.dice import Dice
from relkit.simulate.scenario import DAY, HOUR, MINUTE, Scenario


@dataclass(slots=True)
class Block:
    number: int
    start_time: int
    end_time: int
    slowdown: float
    spiked: bool


@dataclass(slots=True)
class Save:
    block: int
    start_time: int
    blocking_seconds: int
    finish_time: int
    asynchronous: bool
    fails: bool


@dataclass(slots=True)
class Session:
    """One attempt's training. It is planned in full at the start, and cut where the attempt stops."""

    start_time: int
    resumed_block: int
    load_time: int
    ready_time: int
    slow_slot: int  # which of the attempt's nodes is the straggler, if it has one
    stop_time: int = 0
    outcome: Literal["finished", "rolled_back", "unfinished"] = "unfinished"
    blocks: list[Block] = field(default_factory=list)
    saves: list[Save] = field(default_factory=list)

    def status(self, save: Save) -> Literal["ok", "failed", "incomplete"]:
        if save.finish_time > self.stop_time:
            return "incomplete"
        return "failed" if save.fails else "ok"

    @property
    def durable_block(self) -> int:
        return max((s.block for s in self.saves if self.status(s) == "ok"), default=self.resumed_block)

    @property
    def startup_seconds(self) -> int:
        return min(self.ready_time, self.stop_time) - self.start_time

    @property
    def checkpoint_seconds(self) -> int:
        return sum(min(save.blocking_seconds, self.stop_time - save.start_time) for save in self.saves)

    @property
    def compute_seconds(self) -> int:
        return self.stop_time - self.start_time - self.startup_seconds - self.checkpoint_seconds

    @property
    def saved_seconds(self) -> int:
        """Compute that a durable save protects."""
        durable = self.durable_block
        return sum(block.end_time - block.start_time for block in self.blocks if block.number <= durable)

    def slow_stretches(self) -> list[list[Block]]:
        stretches: list[list[Block]] = []
        for block in self.blocks:
            if block.slowdown > 1:
                if stretches and stretches[-1][-1].number == block.number - 1:
                    stretches[-1].append(block)
                else:
                    stretches.append([block])
        return stretches


class TrainingRun:
    """Runs take turns: Megatron-LM with asynchronous saves, torchtitan, Megatron-LM with blocking saves."""

    def __init__(self, scenario: Scenario, index: int) -> None:
        self._dice = dice = Dice(scenario.seed, f"training/{index}")
        self.framework = "torchtitan" if index % 3 == 1 else "megatron"
        self.asynchronous = index % 3 == 0
        self.block_steps = 10 * max(1, round(scenario.step_log_minutes * MINUTE / dice.uniform(25, 60)))
        self.block_seconds = scenario.step_log_minutes * MINUTE
        self.save_every = round(scenario.checkpoint_minutes / scenario.step_log_minutes)
        intervals = max(2, round(scenario.training_days * DAY / (self.save_every * self.block_seconds)))
        self.last_block = intervals * self.save_every
        self.mfu = dice.uniform(0.36, 0.44)
        self.spikes: dict[int, bool] = {}  # block: whether it comes back on a replay
        self._save_seconds = dice.between(70, 170)
        self._slowdowns: dict[int, float] = {}
        self._failing_saves: set[int] = set()
        self._losses: list[float] = []
        self._loss_dice = Dice(scenario.seed, f"loss/{index}")
        self._durable = self._furthest = 0
        # Planted events take a save interval each, clear of the run's first and last steps.
        self._free = dice.shuffled(range(max(1, intervals // 8), intervals - max(1, intervals // 8)))

    @property
    def finished(self) -> bool:
        return self._durable == self.last_block

    def plant_spike(self, *, repeats: bool) -> None:
        if self._free:
            self.spikes[self._free.pop() * self.save_every + 1] = repeats

    def plant_straggler(self) -> None:
        if self._free:
            self._slowdowns[self._free.pop() * self.save_every + 1] = round(self._dice.uniform(1.25, 1.6), 2)

    def plant_failed_save(self) -> None:
        if self._free:
            self._failing_saves.add(self._free.pop() * self.save_every)

    def loss(self, block: Block) -> float:
        """A function of the step alone, so a replay repeats it, but for a spike that does not come back."""
        while len(self._losses) <= block.number:
            curve = 1.9 + 6 / math.sqrt(4 + len(self._losses) * self.block_steps / 50)
            self._losses.append(curve + 0.006 * self._loss_dice.normal())
        return self._losses[block.number] * (1.9 if block.spiked else 1)

    def begin(self, now: int, limit_seconds: int, nodes: int) -> Session:
        dice = self._dice
        load_time = now + dice.between(100, 220)
        time = load_time + (dice.between(40, 110) if self._durable else 0)
        session = Session(now, self._durable, load_time, time, dice.between(0, nodes - 1))
        slowdown, slow_until, rollback_block = 1.0, 0, 0
        for number in range(self._durable + 1, self.last_block + 1):
            fresh = number > self._furthest
            if fresh and number in self._slowdowns:
                slowdown, slow_until = self._slowdowns[number], time + dice.between(4 * HOUR, 8 * HOUR)
            if time >= slow_until:
                slowdown = 1.0
            spiked = number in self.spikes and (fresh or self.spikes[number])
            if spiked and fresh:
                rollback_block = number + 1
            seconds = round(self.block_seconds * slowdown * (1 + 0.006 * dice.normal()))
            session.blocks.append(Block(number, time, time + seconds, slowdown, spiked))
            time += seconds
            if number == rollback_block:
                # Its owner stops the run before the next save, so the spiked steps run twice.
                session.outcome, time = "rolled_back", time + dice.between(5, 40)
                break
            if number % self.save_every == 0:
                session.saves.append(self._save(number, time, fresh))
                time += session.saves[-1].blocking_seconds
            if time > now + limit_seconds:
                break
        else:
            session.outcome = "finished"
        session.stop_time = time
        return session

    def _save(self, block: int, now: int, fresh: bool) -> Save:
        write = round(self._save_seconds * self._dice.uniform(0.9, 1.15))
        if self.asynchronous and block < self.last_block:
            fails = fresh and block in self._failing_saves
            return Save(block, now, self._dice.between(5, 9), now + write, True, fails)
        return Save(block, now, write, now + write, False, False)

    def stop(self, session: Session, time: int) -> None:
        session.stop_time = time
        session.blocks = [block for block in session.blocks if block.end_time <= time]
        session.saves = [save for save in session.saves if save.start_time <= time]
        self._durable = session.durable_block
        if session.blocks:
            self._furthest = max(self._furthest, session.blocks[-1].number)
