import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import HTTPException, Request

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.throttle import Intake, Throttle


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


def test_a_body_that_stalls_gives_its_memory_back(monkeypatch):
    monkeypatch.setattr(limits, "BODY_GRACE_S", 0.01)
    monkeypatch.setattr(limits, "MAX_BYTES_IN_FLIGHT", 15)
    intake = Intake()

    async def read(stalls):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(10), "more_body": stalls})
        async with intake.body(Request({"type": "http", "headers": []}, messages.get), 100) as body:
            return body

    with ThreadPoolExecutor(1) as thread:  # clear of any event loop that Playwright runs
        assert thread.submit(asyncio.run, read(stalls=True)).exception().status_code == 408
        assert thread.submit(asyncio.run, read(stalls=False)).result() == bytes(10)
