"""Where a study's steps run: on this machine's cores, or on a Dask cluster.

Each works in a process of its own, on one thread. A decoder that crashes then fails one file and
not the study, and the numbers do not depend on how many threads a machine has. The process ends
with its parent, however that dies.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing import resource_tracker
from queue import Empty, SimpleQueue

import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import ShutdownExecutorError

from gazelab.core.errors import InputError, require
from gazelab.core.memory import tune_memory

Task = Callable[[], str | None]
"""It returns why it failed, or None."""

_ENVIRONMENT = dict.fromkeys(
    (
        *("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
        *("VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
    ),
    "1",
) | {
    "PYTHONSAFEPATH": "1",  # A script in the current folder is no module.
    "PYTHONFAULTHANDLER": "",  # A crash is told in words, with no stack.
}


class Processes:
    """As many as there are threads calling `run`.

    Each is a pool of one, since a pool that loses a process fails all of its tasks.
    """

    def __init__(self) -> None:
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: set[ProcessPoolExecutor] = set()
        self._lock = threading.Lock()
        self._is_stopped = False

    def run(self, task: Task) -> str | None:
        """A task whose process dies gets one more, in case it was not the cause."""
        for _ in range(2):
            with self._lock:
                if self._is_stopped:
                    break
                self._busy.add(pool := self._idle.pop() if self._idle else _start())
            try:
                failure: str | None = pool.submit(_work, task, os.getpid()).result()
            except (BrokenExecutor, CancelledError, ShutdownExecutorError):
                self._release(pool, is_sound=False)
            else:
                self._release(pool, is_sound=True)
                return failure
        return (
            "Its process died twice. The file may be damaged, or memory ran out: try fewer `jobs`."
        )

    def end_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().shutdown(kill_workers=True)

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._idle += self._busy
            self._busy.clear()
        self.end_idle()

    def _release(self, pool: ProcessPoolExecutor, *, is_sound: bool) -> None:
        with self._lock:
            if is_sound and pool in self._busy:
                self._idle.append(pool)
            else:
                pool.shutdown(kill_workers=True)
            self._busy.discard(pool)


def _start() -> ProcessPoolExecutor:
    # A Dask worker is a daemon, which may have no children lest they outlive it. These do not.
    multiprocessing.current_process().daemon = False
    # loky replaces a process whose memory has grown, which is welcome.
    warnings.filterwarnings("ignore", "A worker stopped while", module="joblib")
    ignoring = (signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    pool = ProcessPoolExecutor(1, initializer=signal.signal, initargs=ignoring, env=_ENVIRONMENT)
    if sys.platform != "win32":
        # A process inherits this thread's mask, which covers the imports before that initializer.
        resource_tracker.ensure_running()  # Its start would lift the mask.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        pool.submit(_follow, os.getpid())
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pool


def _work(task: Task, parent: int) -> str | None:
    _follow(parent)
    return task()


@cache
def _follow(parent: int) -> None:
    def end_with_it() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(0)

    threading.Thread(target=end_with_it, daemon=True).start()
    tune_memory()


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
    distributed = require("`scheduler`", "distributed")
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
