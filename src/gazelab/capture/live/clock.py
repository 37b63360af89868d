"""The page's clock against this machine's."""

import time
from collections import deque

_FRAMES_KEPT = 150


class PageClock:
    """The quickest of the last frames gives the offset, as loopback takes well under 1 ms."""

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=_FRAMES_KEPT)

    def heard(self, sent: float) -> None:
        """Note that a frame has just come in, which left the page at `sent`."""
        self._offsets.append(time.perf_counter() - sent)

    def now(self) -> float:
        return time.perf_counter() - min(self._offsets, default=0.0)

    def to_unix(self, page_time: float) -> float:
        return time.time() - (self.now() - page_time)

    def from_unix(self, unix_time: float) -> float:
        return self.now() - (time.time() - unix_time)
