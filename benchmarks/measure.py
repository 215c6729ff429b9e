"""Run a command and measure the whole of it: its own CPU and memory, and its workers'. Linux only."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SAMPLE_SECONDS = 0.02


class BenchmarkError(Exception):
    """A tool is missing, a command failed, or relkit's rows are wrong."""


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int
    output: str


def tool(name: str, remedy: str) -> str:
    """A program beside this Python, or else on the PATH."""
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if not found:
        raise BenchmarkError(f"{name} is not installed. {remedy}")
    return found


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    # An installed package has its bytecode, which a checkout may lack. Baselines get the same treatment.
    ignored = ("RELKIT_", "PYTHONDONTWRITEBYTECODE", "RIPGREP_CONFIG_PATH")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    environment["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        began, peak = time.monotonic(), 0
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment, cwd=folder
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _peak_of_tree(process.pid))
            time.sleep(_SAMPLE_SECONDS)
        wall, usage = time.monotonic() - began, ended[2]
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode:
            errors.seek(0)
            said = errors.read()[-600:].decode(errors="replace").strip()
            raise BenchmarkError(f"{' '.join(map(str, command))} exited with {process.returncode}: {said}")
        output.seek(0)
        return Cost(
            usage.ru_utime + usage.ru_stime, wall, peak, output.read(1 << 20).decode(errors="replace")
        )


def _peak_of_tree(pid: int) -> int:
    """The sum of each live process's high-water mark, which the kernel keeps between our samples."""
    total = 0
    with suppress(OSError, IndexError):  # it may end while we look
        total += int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_peak_of_tree(int(child)) for child in children.read_text().split())
    return total


def least(costs: Sequence[Cost]) -> Cost:
    """A busy machine only ever adds CPU time, so the least of several runs counts; but the most memory."""
    return min(costs)._replace(peak_bytes=max(cost.peak_bytes for cost in costs))
