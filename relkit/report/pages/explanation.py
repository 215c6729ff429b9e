"""The screen that says why a job died."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from relkit.analysis.explain import Attempt, Explanation
from relkit.analysis.log_lines import LogLine
from relkit.report import document as doc
from relkit.report import wording as w
from relkit.report.pages import explanation_words as say

_LINE_LENGTH = 230  # three rows of the screen
_MOST_ENDINGS = 4


def screen(found: Explanation, here: str = "") -> doc.Document:
    """Paths are relative to the folder `here` if all lie under it, and else to the folder that they share."""
    attempt, nearby = found.attempt, bool(here) and found.folder.startswith(here)
    folder = here if nearby else found.folder
    blocks: list[doc.Block] = [doc.Note(text, "warning") for text in warnings(found)]
    blocks += [
        doc.Facts(_known(_verdict(found))),
        doc.Evidence(list(_evidence(found, folder))),
        doc.Facts(_known([*_checks(found), *_aftermath(found)])),
    ]
    if not (found.history and found.history.out_at):
        blocks.append(doc.Command(say.drain(attempt), "To drain it (relkit runs nothing):"))
    notes = [f"Assumed: {found.assumption}."] if any(not cost.measured for cost in attempt.costs) else []
    notes += [f"Sources are under {folder}"] if folder and not nearby else []
    blocks.append(doc.Note(" ".join(notes)))
    return doc.Document(headline(found), _subtitle(attempt), [doc.Section("", blocks)])


def headline(found: Explanation) -> str:
    attempt = found.attempt
    several = sum(each.job_key == attempt.job_key for each in found.attempts) > 1
    return f"{say.job(attempt)}{f', attempt {attempt.attempt},' if several else ''} {say.ending(attempt)}"


def warnings(found: Explanation) -> Iterator[str]:
    own = found.attempt.cluster
    clusters = sorted({each.cluster for each in found.namesakes if each.cluster and each.cluster != own})
    if clusters:
        this = f"This is the latest, on cluster {own}" if own else "This is the latest"
        elsewhere = w.series(f"cluster {name}" for name in clusters)
        yield f"The id is also on {elsewhere}. {this}; choose with --cluster."
    here = [each for each in found.namesakes if each.cluster not in clusters]
    if others := [each for each in here if each.job_id != found.attempt.job_id]:
        yield f"This is the latest of {len(others) + 1:,} jobs in the file; --format csv lists them all."
    elif here:
        days = w.series((w.day(each.until or each.submit_time) for each in here), limit=3)
        yield f"The id was reused: an unrelated job had it on {days}. --format csv lists them all."


def quoted(line: LogLine, folder: str, remark: str, text: str | None = None) -> doc.Line:
    remark += f", {line.repeats:,} times" if line.repeats > 1 else ""
    return doc.Line(text or line.raw, line.source.removeprefix(folder), line.line, remark)


def _known(facts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(label, value) for label, value in facts if value]


def _subtitle(attempt: Attempt) -> str:
    when = f"{attempt.state or 'last seen'} {w.moment(attempt.until)}" if attempt.until else attempt.state
    if attempt.start_time and attempt.until:
        when = f"{when} after {say.length((attempt.until - attempt.start_time).total_seconds())}"
    return " · ".join(filter(None, (when, say.size(attempt))))


def _verdict(found: Explanation) -> list[tuple[str, str]]:
    attempt, case = found.attempt, found.case
    facts = [("Job name", attempt.name or ""), siblings(found)]
    if attempt.cause:
        facts += [
            ("Cause", say.cause(attempt, case)),
            ("Culprit", say.culprit(attempt, case)),
            ("Confidence", say.confidence(attempt, case)),
        ]
    elif not attempt.ran and attempt.submit_time:
        facts.append(("Submitted", w.moment(attempt.submit_time)))
    return facts


def _outcome(attempt: Attempt) -> str:
    if not attempt.cause:
        return (attempt.state or "no end on record").lower() if attempt.ran else "not started"
    return w.label(attempt.cause) + (f" on {say.node(attempt.node)}" if attempt.node else "")


def siblings(found: Explanation) -> tuple[str, str]:
    """The job's attempts in order, or how the tasks of an array ended."""
    tasks = {each.job_id: each for each in found.attempts}
    if len(tasks) > 1:
        counts = Counter(map(_outcome, tasks.values())).most_common()
        told = w.series((f"{count:,} {outcome}" for outcome, count in counts), limit=_MOST_ENDINGS)
        return "Tasks", f"{len(tasks):,} in all: {told} (--format csv lists them)"
    if len(found.attempts) == 1:
        return "Attempts", ""
    parts = []
    for outcome, group in groupby(found.attempts, _outcome):
        numbers = [each.attempt for each in group]
        parts.append(f"{numbers[0]}{f'–{numbers[-1]}' if len(numbers) > 1 else ''}: {outcome}")
    if len(parts) > 2 * _MOST_ENDINGS:
        parts[1 : -_MOST_ENDINGS - 1] = ["..."]
    return "Attempts", f"{'; '.join(parts)} (choose with --attempt)"


def _evidence(found: Explanation, folder: str) -> Iterator[doc.Line]:
    attempt, case = found.attempt, found.case

    def show(line: LogLine, remark: str, most: int = _LINE_LENGTH) -> doc.Line:
        return quoted(line, folder, remark, say.shortened(line.message, most))

    if not case.first:
        yield show(attempt.record, "its record")
        if attempt.kill and attempt.kill.raw != attempt.record.raw:
            yield show(attempt.kill, "its output")
    else:
        timed = case.first.kind != "job_error" or attempt.fault_time == case.first.time
        when = f", {say.clock(case.first.time, attempt.until)}" if timed and case.first.time else ""
        yield show(
            case.first,
            f"{'first fault' if attempt.domain in ('hardware', 'system') else 'the evidence'}{when}",
        )
    if case.echoes:
        errors = sum(line.repeats for line in case.echoes)
        remark = "in its output" + (f", the first of {errors:,} such errors" if errors > 1 else "")
        yield show(replace(case.echoes[0], repeats=1), remark, 150)
    elif case.supporting:
        yield show(case.supporting[0], say.clock(case.supporting[0].time, attempt.until), 150)


def _checks(found: Explanation) -> list[tuple[str, str]]:
    attempt, case = found.attempt, found.case
    if not attempt.ran:
        return []
    grave = [each for each in case.set_aside if each.lines[0].fatal or each.lines[0].kind == "job_error"]
    aside = [say.set_aside(each) for each in grave[:2]]
    if len(grave) > 2:
        aside.append(f"{len(grave) - 2:,} more, which relkit report --job lists")
    aside.append(say.harmless([each for each in case.set_aside if each not in grave]))
    if not attempt.cause:
        return [("Survived", "; ".join(filter(None, aside)))]
    told = list(filter(None, [say.all_clear(case), *aside])) or ["nothing"]
    facts = [("" if position else "Ruled out", text) for position, text in enumerate(told)]
    facts.append(("Missing", "; ".join(say.blind_spots(attempt, case))))
    if case.struck_too:
        facts.append(
            ("Shared?", f"the same fault hit {say.nodes(case.struck_too)} within 5 min; see relkit cascades")
        )
    return facts


def _aftermath(found: Explanation) -> list[tuple[str, str]]:
    attempt, past = found.attempt, found.history
    if not attempt.cause:
        return [("Last save", say.resume(attempt) if attempt.save or attempt.last_step else "")]
    exclude = attempt.exclude or ""
    if exclude and say.is_slurm(attempt):
        exclude = f"--exclude={exclude}"
    elif not exclude and attempt.node and attempt.domain in ("hardware", "system"):
        exclude = "the culprit's name is not safe to paste into a shell"
    return [
        ("Resume from" if attempt.save else "Checkpoint", say.resume(attempt)),
        ("Lost", say.loss(found, "rollback", "hang") or "unknown, as its start or end is not on record"),
        ("Restarted", say.restart(attempt)),
        ("Waited", say.loss(found, "queue", "restart")),
        ("History", say.history(past) if past else ""),
        ("Node state", say.service(past, attempt.until) if past and past.out_at else ""),
        ("Leave out", exclude),
    ]
