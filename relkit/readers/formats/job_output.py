"""A job's output: training steps, saves and loads, errors, and Slurm's kill lines.

 [2026-03-09 21:36:12.013000] iteration     7500/   60000 | elapsed time per iteration (ms): 2410.9 | ...
[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 15.66 GiB.
slurmstepd: error: *** JOB 123 ON n09 CANCELLED AT 2024-10-08T20:18:16 DUE TO TIME LIMIT ***

Requeued attempts may follow each other in one file. Each becomes a segment, which correlation ties to
its attempt.
"""

import re
from itertools import pairwise

from relkit.model import clock, limits, rotation
from relkit.model.clock import YEARLESS, Stamp
from relkit.model.errors import UnrecognisedError
from relkit.model.hosts import short_name
from relkit.model.records import Checkpoint, JobError, Step
from relkit.readers import origins, output_lines, output_messages, stamps
from relkit.readers.attempt_story import AttemptStory
from relkit.readers.calendar import Calendar
from relkit.readers.logfile import Chunk, LogFile, decode
from relkit.readers.output_lines import OutputLine
from relkit.readers.output_messages import Bar, Kill, messages_for
from relkit.readers.signatures import Finding, load_rules
from relkit.readers.training_wordings import Groups, Wording, seconds_in

NAME = "job-output"
RANK = 90

_HITS_TRIED = 500
_STEPS_HELD = 50_000
_PLAIN_LINES = 200  # how far to look for a stamp from each end of a stretch of unknown lines
_RAISED = re.compile(r"[\w.]+(?:Error|Exception): |srun: error: |slurmstepd|\S+ \[\d+\] .*NCCL WARN ")


def recognise(log: LogFile, lines: list[str]) -> bool:
    name = rotation.uncompressed(log.name)
    if origins.is_document(name) or name.endswith((".json", ".csv")):
        return False
    if len(lines) == 1 < len(log.opening(2)):
        return False  # let every other format see more of the file first
    if origins.looks_like_job_output(name):
        return True
    if lines[0].startswith("#!"):
        return False
    named = name.endswith((".out", ".err")) or (origins.job_id_in_name(name) and not name.endswith(".txt"))
    return bool(named) or _reads_like_output(log)


def _reads_like_output(log: LogFile) -> bool:
    """Prose can mention an error or a save, so a bare phrase is not enough."""
    messages = messages_for(load_rules(log.options.rules))
    head = Chunk(log.head.encode(), first_line=1, lines=0, offset=0, rejected_before=0)
    plain_records = 0
    for number, text, mask in messages.scanner.hits(head)[:_HITS_TRIED]:
        last_piece = text.rstrip("\r").rpartition("\r")[2]
        line = output_lines.take_apart(number, last_piece[: limits.MESSAGE_CHARACTERS])
        if output_messages.kill_in(line.message):
            return True
        if (error := messages.error_in(line.message, mask)) and error.rule.cause:
            if line.rank is not None or _RAISED.match(line.message):
                return True
        elif (match := messages.wording_in(line.message, mask)) and match[0].meaning != "nothing":
            wording, _ = match
            is_record = wording.meaning.startswith(("step", "save_", "load_"))
            plain_records += is_record
            if not wording.home_made or (is_record and line.stamp) or plain_records > 1:
                return True
    return False


def read(log: LogFile) -> None:
    _Reading(log).run()


class _Reading:
    def __init__(self, log: LogFile) -> None:
        self.log = log
        self.messages = messages_for(load_rules(log.options.rules))
        self.day_first = log.options.date_order == "dmy"
        self.calendar = Calendar(log, lambda text: output_lines.leading_stamp(text, self.day_first))
        self.stories = [AttemptStory(number=0, line=1)]
        self.excused: set[tuple[int | None, int | None]] = set()  # task and rank, in a harmless traceback
        self.bar: Bar | None = None
        self.dated: Stamp | None = None
        self.chunk = Chunk(b"", first_line=1, lines=0, offset=0, rejected_before=0)
        self.chunk_lines: list[str] = []
        self.known_line = 0  # the last line whose wording was known
        self.in_steps = False  # and whether it was a step line

    def run(self) -> None:
        for chunk in self.log.chunks():
            self.calendar.begin(chunk)
            self.chunk, self.chunk_lines, self.known_line = chunk, [], chunk.first_line - 1
            for number, text, mask in self.messages.scanner.hits(chunk):
                for piece in text.split("\r") if "\r" in text else (text,):
                    self._read(number, piece, mask)
            self._follow_plain_lines(chunk.first_line + chunk.lines + 1, None, begins_anew=False)
            self.calendar.end()
            if len(self.stories[-1].steps) > _STEPS_HELD:
                self._add_steps(self.stories[-1])
        self._close()

    def _read(self, number: int, text: str, mask: int) -> None:
        if "%|" in text and (bar := output_messages.bar_in(text)):
            self.bar, text = bar, bar.rest
        if not text or text.isspace():
            return
        line = output_lines.take_apart(number, text[: limits.MESSAGE_CHARACTERS], self.day_first)
        if line.stamp is not None and (stamp := self._complete(number, line.stamp)) != line.stamp:
            line = line._replace(stamp=stamp)
        if mask & self.messages.context_bit:
            if kill := output_messages.kill_in(line.message):
                self._read_kill(line, kill)
                return
            self.stories[-1].hosts.learn(line)
            if output_messages.announces_harmless_traceback(line.message):
                self.excused.add((line.task, line.rank))
        error = self.messages.error_in(line.message, mask)
        if error and error.rule.role != "noise":
            self._read_error(line, error)
        elif match := self.messages.wording_in(line.message, mask):
            self._read_wording(line, *match)

    def _read_wording(self, line: OutputLine, wording: Wording, found: Groups) -> None:
        is_step = wording.meaning == "step"
        if is_step and self.bar and not found.get("step"):
            seconds = self.bar.seconds
            found |= {"step": str(self.bar.step), "seconds": f"{seconds:f}" if seconds else None}
        elif (epoch := found.get("epoch")) and line.stamp:
            self.calendar.note_true_time(line.number, line.stamp, float(epoch) + (seconds_in(found) or 0))
        story = self._story_at(line, self.stories[-1].is_over_at(line, wording, found), is_step)
        story.see_wording(line, wording, found)

    def _read_kill(self, line: OutputLine, kill: Kill) -> None:
        stamp = stamps.plausible(stamps.parse(kill.time))
        line = line._replace(stamp=stamp and self._complete(line.number, stamp))
        story = self.stories[-1]
        # An attempt has one JOB line, and its STEP lines may trail it.
        is_over = story.is_long_dead_at(line.stamp, 1) if kill.state else story.is_long_dead_at(line.stamp)
        story = self._story_at(line, is_over)
        story.job_id = kill.job_id
        if kill.state and line.stamp:
            story.see_kill(line, kill.state)

    def _read_error(self, line: OutputLine, finding: Finding) -> None:
        rule, groups = finding.rule, finding.groups
        if (line.task, line.rank) in self.excused and _RAISED.match(line.message):
            self.excused.discard((line.task, line.rank))
            if rule.id == "job-exception":  # Python itself says that it went on
                return
        if not rule.cause:
            if self.stories[-1].killed is None:
                self._story_at(line, begins_anew=False)
            return
        story = self._story_at(line, self.stories[-1].is_over_at_error(line, rule.cause))
        node = groups.get("node") or output_lines.host_of(line)
        error = JobError(
            line=line.number,
            segment=story.number,
            job_id=None,
            stamp=line.stamp or story.last,
            stamped=line.stamp is not None,
            not_after=None,
            role=rule.role,
            cause=rule.cause,
            weak=rule.weak,
            rule=rule.id,
            node=node and short_name(node),
            rank=output_lines.rank_of(line),
            step_follows=False,
            waited_seconds=seconds_in(groups) if rule.origin == "built-in" else None,
            raw=line.raw,
        )
        story.see_error(line, error, groups.get("peer"))

    def _story_at(self, line: OutputLine, begins_anew: bool, is_step: bool = False) -> AttemptStory:
        # Between two step lines no other stamp tells anything, which keeps millions of them cheap.
        if begins_anew or not (is_step and self.in_steps):
            self._follow_plain_lines(line.number, line.stamp, begins_anew)
        self.known_line, self.in_steps = line.number, is_step
        story = self.stories[-1]
        if line.stamp is not None:
            story.see_stamp(line.stamp)
        return story

    def _follow_plain_lines(self, number: int, stamp: Stamp | None, begins_anew: bool) -> None:
        """Lines of unknown wording still show when an attempt began and ended, and bound its errors."""
        story, found = self.stories[-1], self._plain_stamps(number)
        if story.killed:
            found = [each for each in found if story.is_long_dead_at(each)]
            parting = 0
        else:
            parting = _longest_silence(story.last, found, stamp) if begins_anew else len(found)
        for each in found[:parting]:
            story.see_stamp(each)
        if begins_anew:
            self.stories.append(story := AttemptStory(len(self.stories), line=number))
            for each in found[parting:]:
                story.see_stamp(each)

    def _plain_stamps(self, before: int) -> list[Stamp]:
        numbers = range(self.known_line + 1, before)
        if not numbers:
            return []
        lines = self.chunk_lines = self.chunk_lines or [*decode(self.chunk.data).split("\n"), ""]
        found = []
        for number in (*numbers[:_PLAIN_LINES], *numbers[_PLAIN_LINES:][-_PLAIN_LINES:]):
            if stamp := output_lines.leading_stamp(lines[number - self.chunk.first_line], self.day_first):
                found.append(self._complete(number, stamp))
        return found

    def _complete(self, number: int, stamp: Stamp) -> Stamp:
        """Stamps with no year take it from a full stamp in the same file."""
        stamp = self.calendar.complete(number, stamp)
        if not stamp & YEARLESS:
            self.dated = stamp
        source = self.log.source
        if source.last_yearless and source.stated_year is None and self.dated:
            year = clock.nearest_year(clock.as_written(source.last_yearless), clock.as_written(self.dated))
            source.stated_year = year - clock.new_years_passed(source.last_yearless)
        return stamp

    def _job_ids(self) -> list[str | None]:
        """A kill line outranks the file's name, except for an array task, whose kill line has the raw id."""
        named = origins.job_id_in_name(self.log.name)
        if named and "_" in named:
            return [named] * len(self.stories)
        job_id = next((story.job_id for story in reversed(self.stories) if story.job_id), named)
        job_ids = []
        for story in reversed(self.stories):
            job_id = story.job_id or job_id
            job_ids.append(job_id)
        return job_ids[::-1]

    def _add_steps(self, story: AttemptStory) -> None:
        self.log.add_rows(Step, story.steps)
        story.steps = []

    def _close(self) -> None:
        log, job_ids = self.log, self._job_ids()
        for story, job_id in zip(self.stories, job_ids, strict=True):
            self._add_steps(story)
            log.add_rows(Checkpoint, story.checkpoints.rows(story.number, job_id, story.has_steps))
            errors = story.hosts.located(story.errors)
            log.add_rows(JobError, [error._replace(job_id=job_id) for error in errors])
            log.add(story.segment(job_id))
            log.source.records += story.state is not None
        log.source.job_id = job_ids[0]
        self.calendar.close()
        if not log.source.records and not origins.looks_like_job_output(log.name):
            raise UnrecognisedError


def _longest_silence(before: Stamp | None, found: list[Stamp], after: Stamp | None) -> int:
    """How many of the stamps found between two attempts belong to the first."""
    if not found:
        return 0
    edges = [before or found[0], *found, after or found[-1]]
    gaps = [clock.seconds_between(earlier, later) for earlier, later in pairwise(edges)]
    return gaps.index(max(gaps))
