"""A job's output: training steps, saves and loads, errors, and Slurm's kill lines.

 [2026-03-09 21:36:12.013000] iteration     7500/   60000 | elapsed time per iteration (ms): 2410.9 | ...
[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 15.66 GiB.
slurmstepd: error: *** JOB 123 ON n09 CANCELLED AT 2024-10-08T20:18:16 DUE TO TIME LIMIT ***

Requeued attempts may follow each other in one file. Each becomes a segment, which correlation ties to
its attempt.
"""

import re
from collections import Counter
from functools import lru_cache

from relkit.model import clock, limits, rotation
from relkit.model.clock import YEARLESS, Stamp
from relkit.model.errors import UnrecognisedError
from relkit.model.hosts import short_name
from relkit.model.records import Checkpoint, JobError, Step
from relkit.readers import cells, origins, output_lines, stamps
from relkit.readers.attempt_story import AttemptStory, Groups
from relkit.readers.calendar import Calendar
from relkit.readers.logfile import Chunk, LogFile, decode
from relkit.readers.output_lines import OutputLine
from relkit.readers.scanner import Scanner
from relkit.readers.signatures import Finding, RuleBook, load_rules
from relkit.readers.training_wordings import WORDINGS, Wording

NAME = "job-output"
RANK = 90

_KILL = re.compile(r"\*\*\* (JOB|STEP) (\d+)\S* ON \S+ CANCELLED AT (\S+)(?: DUE (?:TO|to) ([A-Z ]+))?")
_KILL_STATES = {
    "NODE": "NODE_FAIL",
    "PREEMPTION": "PREEMPTED",
    "TIME": "TIMEOUT",
    "JOB": "REQUEUED",
    "TASK": "FAILED",
}
_BAR = re.compile(r"\| *(\d{1,15})/\d+ \[[\d:]+<[^,]*, *(?:([\d.]+)(s/it|it/s)|\?it/s)[^\]]*\]")
_CONTEXT = re.compile(
    r"(?P<address_host>[\w.-]+):\d+:\d+ \[\d+\] NCCL INFO Bootstrap ?: Using (?:\[\d+\])?[\w.-]+:(?P<address>[\w.:]+)<"
    r"|srun: error: (?P<task_host>[\w.-]+): tasks? (?P<tasks>[\d,-]+):"
    r"|^host +: (?P<host>\S+)|^rank +: (?P<rank>\d{1,7}) |(?P<ignored>--- Logging error ---|Exception ignored (?:in|on))"
)
_CONTEXT_KEYWORDS = (
    "CANCELLED AT",
    "Bootstrap",
    "srun: error:",
    "host      :",
    "rank      :",
    "Logging error",
    "Exception ignored",
)
_STARTS = frozenset({"banner", "fresh_start", "training_begins", "load_begins", "load_ends", "load_reported"})
_AFTERMATH_SECONDS = 120  # lines stamped this soon after a kill line are the dying job's
_STEPS_HELD = 50_000


def recognise(log: LogFile, lines: list[str]) -> bool:
    name = rotation.uncompressed(log.name)
    if name.endswith((*origins.SOURCE_CODE, ".json", ".csv")) or lines[0].startswith("#!"):
        return False
    if len(lines) == 1 < len(log.opening(2)):
        return False  # let every other format see more of the file first
    if origins.job_id_in_name(name) or name.endswith((".out", ".err")):
        return True
    rules = load_rules(log.options.rules)
    for _, text, mask in _scanner(rules).hits(Chunk(log.head.encode(), 1, 0, 0, 0))[:500]:
        message = output_lines.take_apart(0, text.rpartition("\r")[2][:2000] or text[:2000]).message
        error = _error_in(rules, message, mask)
        if _KILL.search(message) or _wording_in(rules, message, mask) or (error and error.rule.cause):
            return True
    return False


@lru_cache(maxsize=8)
def _scanner(rules: RuleBook) -> Scanner:
    others = dict.fromkeys(map(str.lower, _CONTEXT_KEYWORDS), rules.first_free_bit)
    for bit, wording in enumerate(WORDINGS, 1):
        for keyword in map(str.lower, wording.keywords):
            others[keyword] = others.get(keyword, 0) | rules.first_free_bit << bit
    return Scanner(rules.masks("job", others))


@lru_cache(maxsize=4096)
def _wordings(mask: int) -> tuple[Wording, ...]:
    return tuple(wording for bit, wording in enumerate(WORDINGS, 1) if mask >> bit & 1)


def _wording_in(rules: RuleBook, message: str, mask: int) -> tuple[str, Groups] | None:
    for wording in _wordings(mask // rules.first_free_bit):
        if match := wording.pattern.search(message, 0, 1000):
            return wording.meaning, match.groupdict()
    return None


def _error_in(rules: RuleBook, message: str, mask: int) -> Finding | None:
    for rule in rules.candidates(mask % rules.first_free_bit):
        if match := rule.search(message):
            return rules.finding(rule, match)
    return None


def read(log: LogFile) -> None:
    _Reading(log).run()


class _Reading:
    def __init__(self, log: LogFile) -> None:
        self.log, self.rules = log, load_rules(log.options.rules)
        self.day_first = log.options.date_order == "dmy"
        self.calendar = Calendar(log, lambda text: output_lines.stamp_in(text, self.day_first))
        self.stories = [AttemptStory(1)]
        self.job_id = origins.job_id_in_name(log.name)
        self.job_ids: dict[int, str] = {}  # by segment, from kill lines
        self.hosts: dict[tuple[int, str, object], str] = {}  # by segment, then address, rank or task
        self.peers: dict[int, str] = {}  # by line: the address that an error names
        self.tasks: dict[int, int] = {}  # by line: the srun task that wrote an error
        self.block_hosts: dict[int | None, str] = {}  # by task: the host of an open torchelastic entry
        self.ignored: set[tuple[int | None, int | None]] = set()
        self.bar: tuple[int, float | None] | None = None
        self.dated: Stamp | None = None

    def run(self) -> None:
        log = self.log
        for chunk in log.chunks():
            self.calendar.begin(chunk)
            if chunk.offset == 0:
                self._see_edge(decode(chunk.data[:4096]).split("\n")[:20], 1)
            hits = _scanner(self.rules).hits(chunk)
            for number, text, mask in hits:
                for piece in text.split("\r") if "\r" in text else (text,):
                    self._read(number, piece, mask)
            last_hit = hits[-1][0] if hits else 0
            if (after := chunk.first_line + chunk.lines - last_hit - 1) > 0:
                tail = decode(chunk.data[-4096:]).split("\n")[-min(after, 20) - 1 :]
                self._see_edge(tail[::-1], chunk.first_line + chunk.lines)
            self.calendar.end()
            if len(self.stories[-1].steps) > _STEPS_HELD:
                self._add_steps(len(self.stories) - 1)
        self._close()

    def _see_edge(self, texts: list[str], number: int) -> None:
        """Lines with no keyword still show when the output began and ended."""
        found = (output_lines.stamp_in(text, self.day_first) for text in texts)
        if self.stories[-1].killed is None and (stamp := next(filter(None, found), None)):
            self.stories[-1].see_stamp(self._complete(number, stamp))

    def _complete(self, number: int, stamp: Stamp) -> Stamp:
        stamp = self.calendar.complete(number, stamp)
        self.dated = self.dated if stamp & YEARLESS else stamp
        source = self.log.source
        if source.stated_year is None and self.dated and source.last_yearless:
            year = clock.nearest_year(clock.as_written(source.last_yearless), clock.as_written(self.dated))
            source.stated_year = year - clock.new_years_passed(source.last_yearless)
        return stamp

    def _read(self, number: int, text: str, mask: int) -> None:
        if "%|" in text and (bar := _BAR.search(text)):
            rate = cells.number(bar[2] or "")
            self.bar = int(bar[1]), rate and (rate if bar[3] == "s/it" else 1 / rate)
            text = text[bar.end() :]
        if not text or text.isspace():
            return
        line = output_lines.take_apart(number, text[: limits.MESSAGE_CHARACTERS], self.day_first)
        if line.stamp is not None:
            line = line._replace(stamp=self._complete(number, line.stamp))
        if mask & self.rules.first_free_bit and self._read_context(line):
            return
        error = _error_in(self.rules, line.message, mask) if mask % self.rules.first_free_bit else None
        if error and error.rule.role != "noise":
            self._read_error(line, error)
        elif wording := _wording_in(self.rules, line.message, mask):
            meaning, found = wording
            if meaning == "step" and "step" not in found and self.bar:
                found |= {"step": str(self.bar[0]), "seconds": (self.bar[1] and f"{self.bar[1]:f}") or None}
            if (epoch := found.get("epoch")) and line.stamp:
                self.calendar.note_true_time(number, line.stamp, float(epoch) + float(found["seconds"] or 0))
            getattr(self._story_for(line, meaning, found), meaning)(line, found)

    def _story_for(self, line: OutputLine, meaning: str, found: Groups) -> AttemptStory:
        story = self.stories[-1]
        if self._begins_anew(story, line, meaning, found):
            story = AttemptStory(line.number)
            self.stories.append(story)
        if line.stamp is not None:
            story.see_stamp(line.stamp)
        return story

    @staticmethod
    def _begins_anew(story: AttemptStory, line: OutputLine, meaning: str, found: Groups) -> bool:
        if meaning in _STARTS and (story.killed or story.has_progress or story.state):
            # Ranks repeat a banner, and a slow one may do so after the first steps; its stamp shows that.
            late_copy = line.stamp and story.last and clock.seconds_between(story.last, line.stamp) < 0
            return not late_copy
        if meaning == "step" and (step := found.get("step")) and story.last_step is not None:
            if int(step) < story.last_step:  # a rollback, unless it is a slower rank's copy
                if line.stamp and story.last:
                    return (
                        clock.seconds_between(story.last, line.stamp) > 1
                        if not story.killed
                        else clock.seconds_between(story.killed, line.stamp) > 1
                    )
                return story.killed is not None
        if story.killed is None:
            return False
        if line.stamp is None:
            return meaning == "error"
        return clock.seconds_between(story.killed, line.stamp) > (
            1 if meaning == "kill" else _AFTERMATH_SECONDS
        )

    def _read_context(self, line: OutputLine) -> bool:
        """Kill lines, and lines that tie ranks, tasks and addresses to hosts. Returns whether that is all."""
        if kill := _KILL.search(line.message):
            stamp = stamps.plausible(stamps.parse(kill[3]))
            line = line._replace(stamp=stamp and self._complete(line.number, stamp))
            story = self._story_for(line, "kill", {})
            self.job_ids[len(self.stories) - 1] = kill[2]
            if kill[1] == "JOB" and line.stamp:
                story.end(line, _KILL_STATES.get((kill[4] or "").partition(" ")[0], "CANCELLED"), line.stamp)
            return True
        match, segment = _CONTEXT.search(line.message), len(self.stories) - 1
        if not match:
            return False
        if match["address"]:
            self.hosts[segment, "address", match["address"]] = short_name(match["address_host"])
        elif match["tasks"]:
            for first, last in re.findall(r"(\d{1,6})(?:-(\d{1,6}))?", match["tasks"]):
                for task in range(int(first), min(int(last or first), int(first) + 256) + 1):
                    self.hosts[segment, "task", task] = short_name(match["task_host"])
        elif match["host"]:
            self.block_hosts[line.task] = short_name(match["host"])
        elif match["rank"] and line.task in self.block_hosts:
            self.hosts[segment, "rank", int(match["rank"])] = self.block_hosts.pop(line.task)
        elif match["ignored"]:
            self.ignored.add((line.task, line.rank))
        return not match["tasks"]

    def _read_error(self, line: OutputLine, finding: Finding) -> None:
        rule, groups = finding.rule, finding.groups
        if rule.id == "job-exception" and (line.task, line.rank) in self.ignored:
            self.ignored.discard((line.task, line.rank))  # Python itself says that it went on
            return
        if not rule.cause:
            if line.stamp is not None and self.stories[-1].killed is None:
                self.stories[-1].see_stamp(line.stamp)
            return
        story = self._story_for(line, "error", {})
        node = groups.get("node") or output_lines.host_of(line)
        waited = (
            float(text) / 1000
            if (text := groups.get("milliseconds"))
            else cells.number(groups.get("seconds") or "")
        )
        if peer := groups.get("peer"):
            self.peers[line.number] = peer
        if line.task is not None:
            self.tasks[line.number] = line.task
        stamped = line.stamp is not None
        story.error(
            JobError(
                *(
                    line.number,
                    len(self.stories) - 1,
                    None,
                    line.stamp or story.last,
                    stamped,
                    None,
                    rule.role,
                ),
                *(
                    rule.cause,
                    rule.weak,
                    rule.id,
                    node and short_name(node),
                    output_lines.rank_of(line),
                    False,
                    waited,
                    line.raw,
                ),
            )
        )

    def _id_of(self, segment: int) -> str | None:
        """A kill line outranks the file's name, except for an array task, whose kill line has the raw id."""
        if self.job_id and "_" in self.job_id:
            return self.job_id
        later = (self.job_ids[each] for each in sorted(self.job_ids) if each >= segment)
        return next(later, None) or self.job_ids.get(max(self.job_ids, default=0)) or self.job_id

    def _add_steps(self, segment: int) -> None:
        # Steps take their job from their segment, whose kill line may be yet to come.
        story = self.stories[segment]
        self.log.add_rows(Step, [(step[0], segment, *step[2:]) for step in story.steps])
        story.steps = []

    def _close(self) -> None:
        log = self.log
        for segment, story in enumerate(self.stories):
            job_id = self._id_of(segment)
            self._add_steps(segment)
            log.add_rows(Checkpoint, story.checkpoints(segment, job_id))
            log.add_rows(
                JobError, [error._replace(job_id=job_id) for error in self._located(segment, story.errors)]
            )
            log.add(story.segment(segment, job_id))
            log.source.records += story.state is not None
        log.source.job_id = self._id_of(0)
        self.calendar.close()
        if not log.source.records and not origins.looks_like_job_output(log.name):
            raise UnrecognisedError

    def _located(self, segment: int, errors: list[JobError]) -> list[JobError]:
        """Name each error's node. For a silent peer that is the peer, and the one that most hosts name."""
        complaints = {(self.peers[error.line], error.node) for error in errors if error.line in self.peers}
        votes = Counter(peer for peer, _ in complaints).most_common(2)
        agreed = votes[0][0] if votes and (len(votes) == 1 or votes[0][1] > votes[1][1]) else None
        located = []
        for error in errors:
            if error.line in self.peers:
                error = error._replace(node=self.hosts.get((segment, "address", agreed)), rank=None)
            elif not error.node:
                by_rank = self.hosts.get((segment, "rank", error.rank))
                error = error._replace(
                    node=by_rank or self.hosts.get((segment, "task", self.tasks.get(error.line)))
                )
            located.append(error)
        return located
