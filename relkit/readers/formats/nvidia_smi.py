"""`nvidia-smi -q`: which board sits in which slot, and memory that awaits or has failed repair.

Timestamp                                 : Tue Mar  4 10:11:12 2025
GPU 00000000:52:00.0
    Remapped Rows
        Pending                           : Yes

It shows a state, not the moment of a failure, so its events are never fatal.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from relkit.model.clock import YEARLESS, Stamp
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Event
from relkit.readers import stamps
from relkit.readers.logfile import LogFile
from relkit.readers.origins import looks_like_job_output
from relkit.readers.signatures import IDENTITY
from relkit.readers.sweeps import swept_lines

NAME = "nvidia-smi"
RANK = 20

_GPU = re.compile(r"GPU (?:[0-9a-fA-F]{4})?([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})\.\d")
_MEMORY_SECTIONS = ("Remapped Rows", "Retired Pages")
_MEMORY_FLAGS = ("Remapping Failure Occurred", "SRAM Threshold Exceeded")


@dataclass
class _Report:
    """Where one node's report has got to; under pdsh several interleave."""

    stamp: Stamp | None = None
    device: str | None = None
    line: int = 0
    section: str = ""
    identity: dict[str, str] = field(default_factory=dict)


def recognise(log: LogFile, lines: list[str]) -> bool:
    found = any("=NVSMI LOG=" in line for line in lines[:8])
    return found and not looks_like_job_output(log.name)


def read(log: LogFile) -> None:
    reports: dict[str | None, _Report] = defaultdict(_Report)
    for line, nodes, text, at in swept_lines(log):
        name, colon, value = (part.strip() for part in text[at:].partition(" : "))
        for node in nodes:
            report = reports[node]
            if name == "Timestamp":
                _add_identity(log, node, report)
                stamp = stamps.plausible(stamps.parse(value))
                reports[node] = _Report(stamp if stamp and not stamp & YEARLESS else None)
            elif gpu := _GPU.fullmatch(name):
                _add_identity(log, node, report)
                reports[node] = _Report(report.stamp, gpu[1].lower(), line)
            elif not colon:
                report.section = name if name in _MEMORY_SECTIONS else ""
            elif name == "GPU UUID" and re.fullmatch(r"GPU-[0-9a-f-]+", value):
                report.identity[name] = value
            elif name == "Serial Number" and re.fullmatch(r"\w+", value):
                report.identity.setdefault(name, f"Serial Number: {value}")
            elif value == "Yes" and (
                name in _MEMORY_FLAGS or (report.section and name.startswith("Pending"))
            ):
                words = filter(None, (f"GPU {report.device}", report.section, name, value))
                raw = ": ".join(words)[:MESSAGE_CHARACTERS]
                event = Event(line, report.stamp, node, "health_check", "gpu_memory", False, NAME, raw)
                log.add(event._replace(device=report.device))
    for node, report in reports.items():
        _add_identity(log, node, report)


def _add_identity(log: LogFile, node: str | None, report: _Report) -> None:
    if report.device and report.identity:
        # Worded as the kernel's lines are, so that both name one board alike.
        detail = ", ".join(value for _, value in sorted(report.identity.items()))[:MESSAGE_CHARACTERS]
        event = Event(
            report.line, report.stamp, node, IDENTITY, None, False, NAME, f"GPU {report.device}: {detail}"
        )
        log.add(event._replace(device=report.device, detail=detail))
