"""Find the lines of a job's output that may matter, and say which error, wording or kill line each is."""

import re
from functools import lru_cache
from typing import NamedTuple

from relkit.readers import cells, output_hosts
from relkit.readers.scanner import Scanner
from relkit.readers.signatures import Finding, RuleBook
from relkit.readers.training_wordings import Groups, Wording, all_wordings

_KILL = re.compile(r"\*\*\* (JOB|STEP) (\d+)\S* ON \S+ CANCELLED AT (\S+)(?: DUE (?:TO|to) ([A-Z]+))?")
_KILL_STATES = {  # by the first word of the reason
    "NODE": "NODE_FAIL",
    "PREEMPTION": "PREEMPTED",
    "TIME": "TIMEOUT",
    "JOB": "REQUEUED",
    "TASK": "FAILED",
}
_BAR = re.compile(r"\| *(\d{1,15})/\d+ \[[\d:]+<[^,]{1,20}, *(?:([\d.]+)(s/it|it/s)|\?it/s)[^\]]{0,300}\]")
_GOES_ON = re.compile(r"--- Logging error ---|Exception ignored (?:in|on)")
_CONTEXT_KEYWORDS = ("CANCELLED AT", "Logging error", "Exception ignored", *output_hosts.KEYWORDS)
_BAR_KEYWORDS = ("s/it]", "it/s]")
_SCRIPT_TEXT = ("+ ", "++ ", "# ", "echo ")  # a batch script that traces or prints itself
_WORDING_WITHIN = 1000


class Kill(NamedTuple):
    job_id: str
    time: str
    state: str | None  # None for a step, whose kill line ends no attempt


class Bar(NamedTuple):
    """A tqdm bar, which is all that numbers the Trainer's steps."""

    step: int
    seconds: float | None
    rest: str  # the message that is glued to it


def kill_in(message: str) -> Kill | None:
    if not (match := _KILL.search(message)):
        return None
    state = _KILL_STATES.get(match[4], "CANCELLED") if match[1] == "JOB" else None
    return Kill(job_id=match[2], time=match[3], state=state)


def bar_in(text: str) -> Bar | None:
    if not (match := _BAR.search(text, text.rfind("%|"))):
        return None
    rate = cells.number(match[2] or "")
    seconds = 1 / rate if rate and match[3] == "it/s" else rate
    return Bar(step=int(match[1]), seconds=seconds, rest=text[match.end() :])


def announces_harmless_traceback(message: str) -> bool:
    return bool(_GOES_ON.search(message))


class Messages:
    """A line's mask has a bit for each rule, then one for context, then one for each wording."""

    def __init__(self, rules: RuleBook) -> None:
        self._rules = rules
        self.context_bit = rules.first_free_bit
        others = dict.fromkeys(map(str.lower, _CONTEXT_KEYWORDS), self.context_bit)
        others |= dict.fromkeys(_BAR_KEYWORDS, 0)
        for bit, wording in enumerate(all_wordings(), 1):
            for keyword in map(str.lower, wording.keywords):
                others[keyword] = others.get(keyword, 0) | self.context_bit << bit
        self.scanner = Scanner(rules.masks("job", others))

    def error_in(self, message: str, mask: int) -> Finding | None:
        for rule in self._rules.candidates(mask % self.context_bit):
            if match := rule.search(message):
                return self._rules.finding(rule, match)
        return None

    def wording_in(self, message: str, mask: int) -> tuple[Wording, Groups] | None:
        if message.startswith(_SCRIPT_TEXT):
            return None
        for wording in _wordings(mask // self.context_bit):
            if match := wording.pattern.search(message, 0, _WORDING_WITHIN):
                return wording, match.groupdict()
        return None


@lru_cache(maxsize=8)
def messages_for(rules: RuleBook) -> Messages:
    return Messages(rules)


@lru_cache(maxsize=4096)
def _wordings(mask: int) -> tuple[Wording, ...]:
    return tuple(wording for bit, wording in enumerate(all_wordings(), 1) if mask >> bit & 1)
