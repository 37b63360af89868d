"""Where a study's steps run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue

from joblib import cpu_count

from gazelab.core.errors import InputError
from gazelab.core.extras import require
from gazelab.study.processes import Processes, Task

Submit = Callable[[Task], Future[str | None]]
_CONNECT_S = 15
_OF_THIS_DASK_WORKER = Processes()


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Submit]:
    """One for each core that this process may use, unless `jobs` says how many."""
    processes = Processes()
    with ThreadPoolExecutor(jobs or cpu_count()) as threads:
        try:
            yield lambda task: threads.submit(processes.run, task)
        finally:
            processes.stop()


@contextmanager
def cluster_workers(address: str) -> Iterator[Submit]:
    """The scheduler gives the task of a worker that dies to another."""
    distributed = require("--scheduler", "distributed")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with 'dask scheduler', "
            "and give the address that it prints."
        ) from error
    with client:
        yield partial(client.get_executor(pure=False).submit, _run_on_dask)
        with suppress(OSError):
            client.run(_free_memory_on_dask, on_error="ignore")


def as_finished(futures: Collection[Future[str | None]]) -> Iterator[Future[str | None]]:
    """Polars has interrupted system calls restarted, so Ctrl-C would not end an untimed wait."""
    finished: SimpleQueue[Future[str | None]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        with suppress(Empty):
            yield finished.get(timeout=0.2)
            left -= 1


def _run_on_dask(task: Task) -> str | None:
    return _OF_THIS_DASK_WORKER.run(task)


def _free_memory_on_dask() -> None:
    _OF_THIS_DASK_WORKER.end_idle()
