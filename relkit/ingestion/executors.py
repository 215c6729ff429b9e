"""Where tasks run: in this process, in a pool, or on the workers of a dask scheduler."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing import get_context

from relkit.ingestion.discovery import Found
from relkit.ingestion.tasks import Outcome, Task, run_task
from relkit.model.errors import RelkitError

# Starting a worker costs about as much as scanning half a gigabyte, so each must have far more than that.
_BYTES_PER_WORKER = 2 << 30
_DEFAULT_WORKERS = 4
_MEMORY_PER_WORKER = 400_000_000
_TASKS_PER_WORKER = 4
_FILE_COST = 100_000  # opening a file costs about as much as scanning this many bytes
_PACKED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip")

Advance = Callable[[int], None]


def _work(found: Found) -> int:
    return found.size * (8 if found.file.endswith(_PACKED) else 1) + _FILE_COST


def default_workers(files: Sequence[Found], memory_bytes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    worthwhile = sum(map(_work, files)) // _BYTES_PER_WORKER
    return max(1, min(_DEFAULT_WORKERS, cores, worthwhile, len(files), memory_bytes // _MEMORY_PER_WORKER))


def share_out(files: Sequence[Found], workers: int) -> list[tuple[Found, ...]]:
    """Runs of files of about equal work, a few for each worker so that none waits long for the last."""
    share = sum(map(_work, files)) / (workers * _TASKS_PER_WORKER) if workers > 1 else float("inf")
    groups: list[list[Found]] = [[]]
    load = 0
    for found in files:
        if load >= share:
            groups, load = [*groups, []], 0
        groups[-1].append(found)
        load += _work(found)
    return [tuple(group) for group in groups]


def run_in_pool(tasks: Sequence[Task], advance: Advance, workers: int) -> list[Outcome]:
    pool = ProcessPoolExecutor(
        min(workers, len(tasks)), get_context("spawn"), _prepare_worker, (os.getpid(),)
    )
    try:
        with _interrupts_held():
            futures = {pool.submit(run_task, task): task for task in tasks}
        for future in as_completed(futures):
            future.result()
            advance(sum(found.size for found in futures[future].files))
        pool.shutdown()
        return [future.result() for future in futures]
    except BrokenExecutor:
        raise RelkitError(
            "A worker process died, perhaps killed for want of memory. Nothing was stored.",
            "Try --workers 1. A script that calls relkit needs the guard `if __name__ == '__main__':`.",
        ) from None
    finally:
        for process in (pool._processes or {}).values():  # Ctrl-C must not wait for a long file
            process.kill()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started here inherit the mask, so a terminal's Ctrl-C reaches only the parent."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_worker(parent: int) -> None:
    def leave_when_orphaned() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=leave_when_orphaned, daemon=True).start()
