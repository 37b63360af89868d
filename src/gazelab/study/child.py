"""Work in a process of its own, on one thread.

A decoder that crashes then fails one file and not the study, and the numbers do not depend on how
many threads a machine has. The process ends with its parent, however that dies.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, cast

Task = Callable[[], str | None]
"""It returns why it failed, or None."""

# Ctrl-C is the parent's to handle, during the imports too.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"from {__name__} import serve; serve()"
)
_ONE_THREAD = dict.fromkeys(
    (
        *("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
        *("VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
    ),
    "1",
)


class Children:
    """As many processes as there are threads calling `run`."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def run(self, task: Task) -> str | None:
        """A task whose process dies gets one more, in case it was not the cause."""
        status = None
        for _ in range(2):
            if self._is_stopped:
                break
            self._busy.add(child := self._take())
            if self._is_stopped:  # It came too late for `stop` to see it.
                child.kill()
            try:
                _send(task, cast(IO[bytes], child.stdin))
                failure: str | None = pickle.load(cast(IO[bytes], child.stdout))
            except (EOFError, OSError, pickle.UnpicklingError):
                status = _end(child)
            else:
                self._idle.append(child)
                return failure
            finally:
                self._busy.discard(child)
        return (
            f"Its process died twice (status {status}). The file may be damaged, or memory ran "
            "out: try fewer --jobs."
        )

    def end_idle(self) -> None:
        with suppress(IndexError):
            while True:
                _end(self._idle.pop())

    def stop(self) -> None:
        self._is_stopped = True
        for child in list(self._busy):
            child.kill()
        self.end_idle()

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            return self._idle.pop()
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _end(child: subprocess.Popen[bytes]) -> int:
    child.kill()
    with suppress(OSError):
        child.communicate()
    return child.wait()


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no reply.
    tasks: SimpleQueue[Task] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                tasks.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        _send(tasks.get()(), replies)
