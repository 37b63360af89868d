"""Limits on how often a client may ask, and on the memory that requests may hold."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager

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


class Intake:
    """Reads bodies into memory, within one budget for all of them."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def body(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        too_large = HTTPException(413, f"This request may have {limit} bytes.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        parts, size = [], 0
        try:
            try:
                async with asyncio.timeout(limits.BODY_GRACE_S) as deadline:
                    async for part in request.stream():
                        size += len(part)
                        self._held += len(part)
                        if size > limit:
                            raise too_large
                        if self._held > limits.MAX_BYTES_IN_FLIGHT:
                            raise HTTPException(503, "The server is busy.", {"Retry-After": "2"})
                        parts.append(part)
                        earned = len(part) / limits.MIN_BYTES_A_SECOND
                        deadline.reschedule((deadline.when() or 0) + earned)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(408, "The request did not arrive in time.") from None
            whole = b"".join(parts)
            parts.clear()
            yield whole
        finally:
            self._held -= size
