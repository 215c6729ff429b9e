"""Run tasks on dask.distributed. Workers must see the logs and the database's folder at the same paths."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from relkit.ingestion.executors import Advance
from relkit.ingestion.tasks import Outcome, Task, run_task
from relkit.model.errors import RelkitError
from relkit.model.version import VERSION

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
_POLL_SECONDS = 5


@contextmanager
def dask_workers(address: str) -> Iterator[tuple[int, Callable[[Sequence[Task], Advance], list[Outcome]]]]:
    """How many tasks the scheduler's workers can run at once, and a function that runs tasks on them."""
    try:
        import distributed
    except ImportError:
        raise RelkitError(
            "--scheduler needs dask.distributed.",
            'Install the extra from the checkout: pip install ".[distributed]"',
        ) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise RelkitError(
            f"Cannot reach the dask scheduler at {address}: {error}.",
            "Check the address and any TLS settings.",
        ) from None

    def await_worker() -> None:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise RelkitError(
                f"The dask scheduler at {address} has had no worker for {_WORKER_SECONDS} s.",
                "Nothing was stored. Start workers, or leave out --scheduler.",
            ) from None

    def next_outcome(waiting: list[Any]) -> tuple[Any, Outcome]:
        while True:
            try:
                done = distributed.wait(waiting, _POLL_SECONDS, "FIRST_COMPLETED").done.pop()
                return done, done.result(_POLL_SECONDS)  # a worker may be lost with the result on it
            except TimeoutError:
                await_worker()

    def run(tasks: Sequence[Task], advance: Advance) -> list[Outcome]:
        futures = {client.submit(_run_remotely, task, VERSION, pure=False): task for task in tasks}
        outcomes: dict[Any, Outcome] = {}
        try:
            while waiting := [future for future in futures if future not in outcomes]:
                future, outcome = next_outcome(waiting)
                outcomes[future] = outcome
                advance(sum(found.size for found in futures[future].files))
        except (
            distributed.KilledWorker,
            CancelledError,
            distributed.comm.CommClosedError,
            ImportError,
        ) as error:
            raise RelkitError(
                f"The workers at {address} could not finish: {error} Nothing was stored.",
                "Check that the scheduler is up, and that the workers have relkit and enough memory.",
            ) from None
        return [outcomes[future] for future in futures]

    with client, client.as_current():
        await_worker()
        yield max(2, len(client.nthreads())), run


def _run_remotely(task: Task, version: str) -> Outcome:
    if version != VERSION:
        raise RelkitError(
            f"A worker has relkit {VERSION}, not {version}.", "Install the same release on all."
        )
    if not os.access(task.scratch, os.W_OK):
        raise RelkitError(
            f"A worker cannot write to {task.scratch}.",
            "Keep the database on a file system that the workers share.",
        )
    return run_task(task)
