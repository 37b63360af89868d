import os
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from gazelab.capture.web.server import listen, server_for
from tests.capture.seat import Seat


@pytest.fixture
def sit(tmp_path_factory):
    """`sit(screen, **options)` gives a `Seat`. Any of its `problems` fails the test."""
    if shutil.which("chromium") is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("chromium is not on PATH")
    seats = []
    with sync_playwright() as playwright:

        def take_seat(screen, **options):
            seats.append(Seat(playwright, tmp_path_factory.mktemp("seat"), screen, **options))
            return seats[-1]

        yield take_seat
        for seat in seats:
            seat.close()
    assert [problem for seat in seats for problem in seat.problems] == []


@pytest.fixture
def serve():
    """`serve(app)` runs an app on loopback in a thread, and gives its address."""
    running = []

    def start(app):
        listener, server = listen("127.0.0.1", 0), server_for(app)
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture
def snap():
    """`snap(page, name)` saves a screenshot, if GAZELAB_SCREENSHOTS names a folder for them."""

    def save(page, name):
        if folder := os.environ.get("GAZELAB_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}.png"))

    return save
