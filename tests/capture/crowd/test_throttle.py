import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import HTTPException, Request

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.participant_api import Budget, Throttle, read_body


def test_a_client_that_waits_as_told_is_let_in_again():
    now = 0.0
    throttle = Throttle(6, 60, lambda: now)
    for _ in range(6):
        throttle.check("one")
    with pytest.raises(HTTPException) as refusal:
        throttle.check("one")
    throttle.check("another")
    now += int(refusal.value.headers["Retry-After"])
    assert now == 10
    throttle.check("one")
    with pytest.raises(HTTPException):
        throttle.check("one")


def test_a_body_that_stalls_gives_its_room_back(monkeypatch):
    monkeypatch.setattr(limits, "BODY_GRACE_S", 0.05)
    budget, scope = Budget(15), {"type": "http", "headers": [(b"content-length", b"10")]}

    async def read(stalls):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(10), "more_body": stalls})
        with budget.room_for(request := Request(scope, messages.get), 100):
            with pytest.raises(HTTPException, match="busy"), budget.room_for(request, 100):
                pass
            return await read_body(request, 100)

    with ThreadPoolExecutor(1) as thread:  # clear of any event loop that Playwright runs
        assert thread.submit(asyncio.run, read(stalls=True)).exception().status_code == 408
        assert thread.submit(asyncio.run, read(stalls=False)).result() == bytes(10)
