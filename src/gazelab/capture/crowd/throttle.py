"""Limits on how often a client may ask, and on the memory that requests may hold."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from gazelab.capture.crowd import limits

_MAX_CLIENTS = 100_000


class Throttle:
    """Each client may ask `count` times at once, and as often again in each further period."""

    def __init__(
        self, count: int, period_s: float = 60, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._count, self._period_s, self._clock = count, period_s, clock
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def check(self, client: Hashable) -> None:
        """For the event loop's thread alone."""
        now = self._clock()
        left, then = self._buckets.pop(client, (self._count, now))
        left = min(left + (now - then) * self._count / self._period_s, self._count)
        self._buckets[client] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > _MAX_CLIENTS:
            self._buckets.popitem(last=False)
        if left < 1:
            wait = math.ceil((1 - left) * self._period_s / self._count)
            message = f"That was too many tries. Wait {wait} s."
            raise HTTPException(429, message, {"Retry-After": str(wait)})


class Budget:
    """The memory that request bodies may hold together. For the event loop's thread alone."""

    def __init__(self, n_bytes: int) -> None:
        self._left = n_bytes

    @contextmanager
    def room_for(self, request: Request, limit: int) -> Iterator[None]:
        """Room is taken whole and at once. Bodies that each got a part would all be stuck."""
        size = int(request.headers.get("content-length", limit))
        if size > limit:
            raise _too_large(limit)
        if size > self._left:
            # Closing spares both ends the rest of a body that would be thrown away.
            headers = {"Retry-After": "2", "Connection": "close"}
            raise HTTPException(503, "The server is busy.", headers)
        self._left -= size
        try:
            yield
        finally:
            self._left += size


async def read_body(request: Request, limit: int) -> bytes:
    parts, size, clock = [], 0, asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(limits.BODY_GRACE_S) as deadline:
            async for part in request.stream():
                parts.append(part)
                if (size := size + len(part)) > limit:
                    raise _too_large(limit)
                earned = (deadline.when() or 0) + len(part) / limits.MIN_BYTES_A_SECOND
                deadline.reschedule(min(earned, clock() + limits.BODY_GRACE_S))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request did not arrive in time.") from None
    return b"".join(parts)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"This request may have {limit} bytes.")
