"""Scrapes of dcgm-exporter, one after another.

DCGM_FI_DEV_XID_ERRORS{gpu="0",Hostname="gpu-017",err_code="45"} 45 1741083072000
DCGM_EXP_XID_ERRORS_COUNT{gpu="0",Hostname="gpu-017",xid="42"} 2

The first holds the last code, even after recovery, and the second a count within a window. So only a change
is an event. A value that is there from the first scrape is of unknown age, and gets no time.
"""

import re

from relkit.model.clock import YEARLESS, Stamp
from relkit.model.hosts import short_name
from relkit.model.records import Event
from relkit.readers import stamps
from relkit.readers.logfile import LogFile
from relkit.readers.origins import SOURCE_CODE, looks_like_job_output
from relkit.readers.signatures import RuleBook, load_rules
from relkit.readers.sweeps import WRAPPER, swept_lines

NAME = "dcgm-exporter"
RANK = 20

_LAST_CODE, _COUNT = "DCGM_FI_DEV_XID_ERRORS", "DCGM_EXP_XID_ERRORS_COUNT"
_METRIC = re.compile(WRAPPER + r"(?:# (?:HELP|TYPE) DCGM_|DCGM_\w+\{)")
_SAMPLE = re.compile(
    r"\w+\{(.*)\} +([0-9]{1,20}(?:\.[0-9]+)?(?:e\+?[0-9]{1,2})?|NaN)(?: +([0-9.]{9,20}))?\s*"
)
_LABEL = re.compile(r'(\w{1,64})="((?:[^"\\]|\\.)*)"')
_PCI = re.compile(r"(?:0000)?([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})(?:\.\d)?")
_BLANK = 0x7FFFFFF0  # from here up, DCGM's values mean "not supported" and the like

Gpu = tuple[str | None, str | None]  # node and device


def recognise(log: LogFile, lines: list[str]) -> bool:
    found = any("DCGM_" in line and _METRIC.match(line) for line in lines[:20])
    return found and not (looks_like_job_output(log.name) or log.name.endswith(SOURCE_CODE))


def read(log: LogFile) -> None:
    rules = load_rules(log.options.rules)
    values: dict[tuple[Gpu, str | None], int] = {}  # by GPU and counted Xid; None for the last code
    first_seen: dict[Gpu, Stamp | None] = {}
    changes: list[Event] = []
    rises: list[Event] = []
    scraped: Stamp | None = None
    for line, nodes, text, at in swept_lines(log):
        if not text.startswith((f"{_LAST_CODE}{{", f"{_COUNT}{{"), at):
            if "DCGM_" not in text:
                scraped = _date_line(text[at:]) or scraped
            continue
        sample = _SAMPLE.fullmatch(text, at)
        if not sample:
            log.reject(line, "not a whole sample", text)
            continue
        if sample[2] == "NaN" or (value := int(float(sample[2]))) >= _BLANK:
            continue
        labels = {name.lower(): label[:200] for name, label in _LABEL.findall(sample[1])}
        counted = labels.get("xid", "0") if text.startswith(_COUNT, at) else None
        stamp = stamps.plausible(stamps.parse(sample[3])) if sample[3] else scraped
        for node in [short_name(labels["hostname"])] if labels.get("hostname") else nodes:
            gpu = node, _device(labels)
            before, values[gpu, counted] = values.get((gpu, counted), 0), value
            when = None if first_seen.setdefault(gpu, stamp) == stamp else stamp
            if counted is None and value and value != before:
                changes.append(_event(rules, line, when, gpu, str(value), _LAST_CODE))
            elif counted and counted != "0" and value > before:
                rises.append(_event(rules, line, when, gpu, counted, _COUNT))
    known = {(each.stamp, each.node, each.device, each.code) for each in changes}
    changes += [each for each in rises if (each.stamp, each.node, each.device, each.code) not in known]
    log.add_rows(Event, changes)
    if undated := sum(each.stamp is None for each in changes):
        log.warn(
            f"{undated} of its Xids were there from the first scrape, or in scrapes with no time, so they "
            "explain no job. Collect `journalctl -k -o short-iso` from those nodes."
        )


def _date_line(text: str) -> Stamp | None:
    """The output of `date` between two scrapes."""
    stamp = stamps.plausible(stamps.parse(text.strip("#=- \t")[:80]))
    return None if stamp is None or stamp & YEARLESS else stamp


def _device(labels: dict[str, str]) -> str | None:
    address = _PCI.fullmatch(labels.get("pci_bus_id", "").lower())
    return address[1] if address else labels.get("uuid") or labels.get("gpu")


def _event(rules: RuleBook, line: int, stamp: Stamp | None, gpu: Gpu, code: str, metric: str) -> Event:
    """The text leaves out labels that vary, so that one stuck value in many files counts once."""
    event = Event(line, stamp, gpu[0], "xid", "unknown", False, NAME, f"{metric}: Xid {code} on GPU {gpu[1]}")
    if xid := rules.by_id.get("xid"):
        rule = rules.refined(xid, {"code": code})
        event = event._replace(cause=rule.cause, fatal=rule.fatal is True, rule=rule.id, weak=rule.weak)
    return event._replace(message_at=len(metric) + 2, code=code, device=gpu[1])
