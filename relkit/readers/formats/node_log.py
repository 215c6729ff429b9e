"""Node logs as text: dmesg, kmsg, syslog, the journal, slurmd's log, and captures or sweeps of them.

Mar  4 10:11:12 gpu-017 kernel: [93603.620000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.
gpu-017: [Tue Mar  4 10:11:12 2025] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.
"""

import re

from relkit.readers import envelopes
from relkit.readers.envelopes import Envelope
from relkit.readers.logfile import LogFile
from relkit.readers.node_lines import NodeLines
from relkit.readers.origins import SOURCE_CODE, looks_like_job_output
from relkit.readers.signatures import load_rules

NAME = "node-log"
RANK = 70

# A trainer's `[2025-03-04 10:11:12] step 5` has brackets too, but dmesg names the month.
_DMESG_STAMP = re.compile(r"[^\W\d_]|T.*,")
_TRAINER_STAMP = re.compile(r"\d-\d\d-\d\d |/|[A-Z]{4}|^[IWE]\d")
_DAEMON = re.compile(r"kernel|systemd.*|slurm\w+|sshd|CRON|crond|rsyslogd|chronyd|sudo|NVRM")
_SLURMD = re.compile(
    r"slurmd (?:version|started)|\] \[\d+\.(?:batch|extern|\d+)\] |Launching batch job|launch task "
)
_TAGGED = re.compile(r"\[\d+\]: |^<\d+>1 ")


def recognise(log: LogFile, lines: list[str]) -> bool:
    if log.name.endswith(SOURCE_CODE) or lines[0].startswith("#!"):
        return False
    if lines[0].startswith("-- No entries --") or any("bug-report.sh Version" in line for line in lines):
        return True
    sure = sum(_is_node_line(line, envelope) for line in lines if (envelope := envelopes.peel(line)))
    more_to_see = len(lines) == 1 < len(log.opening(2))
    if looks_like_job_output(log.name):  # a job may print dmesg as it dies
        return sure > len(lines) / 2 and not more_to_see and (len(lines) > 1 or "slurm-" not in log.name)
    if sure or more_to_see:
        return bool(sure)
    rules = load_rules(log.options.rules)
    found = (rules.find("node", line) for line in lines if not envelopes.is_command(line))
    return any(finding and finding.rule.kind != "job_error" for finding in found)


def _is_node_line(line: str, envelope: Envelope) -> bool:
    stamp, host, program, uptime, _ = envelope
    if program == "slurmd" and not host:
        return bool(_SLURMD.search(line))
    if program == "kernel" and "kernel" not in line and not uptime:
        return bool(stamp and _DMESG_STAMP.search(stamp) and not _TRAINER_STAMP.search(stamp))
    if _DAEMON.fullmatch(program or ""):
        return True
    return bool(envelopes.node_name(host) and _TAGGED.search(line))


def read(log: LogFile) -> None:
    NodeLines(log).read()
