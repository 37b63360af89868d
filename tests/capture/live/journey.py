"""Running `gazelab live`, and the steps through its page, for tests and benchmarks."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def live_server(folder, *options, env=None):
    """Yield the process and its address. `process.said` has what it printed before that."""
    command = [sys.executable, "-m", "gazelab", "live", "--no-browser", "--port", "0", "-o", folder]
    with subprocess.Popen(
        [*command, *options], stdout=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            process.said = ""
            while not (found := re.search(r"Open (http://\S+)/", process.said)):
                process.said += (line := process.stdout.readline())
                assert line, process.said
            yield process, found[1]
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


def press(page, name):
    """Use a button by keyboard."""
    button = page.get_by_role("button", name=name, exact=True, disabled=False)
    button.focus()
    page.keyboard.press("Enter")


def set_up(seat, address, snap=lambda name: None):
    """From the first screen to the choice of calibration."""
    page = seat.page
    page.goto(address)
    snap("welcome")
    press(page, "Start the camera")
    page.get_by_text("Light and distance are good.").wait_for()
    snap("position")
    press(page, "Continue")
    px_per_cm = seat.screen.width_px / seat.screen.width_cm
    page.get_by_label("Size of the card").fill(f"{round(px_per_cm, 1):g}")
    page.get_by_label("Eyes to screen").fill(f"{seat.person.distance:.1f}".replace(".", ","))
    snap("measure")
    press(page, "Continue")
    page.locator("#ready").wait_for()
    snap("ready")


_OVER = "#result:not([hidden]), #problem:not(:empty)"
_TURNS = {"left": (-12, 0, 0), "right": (12, 0, 0), "up": (0, 8, 0), "down": (0, -8, 0)}


def follow_dots(seat, snap=lambda name: None):
    """The head turns as the arrows say."""
    seat.follow(".dot", until=f"{_OVER}, .turn", timeout=240)
    turned = None
    while way := seat.page.evaluate("document.querySelector('.turn')?.classList[1]"):
        if way != turned:
            seat.look_at(*seat.screen.centre_px, head_deg=_TURNS[turned := way])
            snap(f"turn-{way}")
        seat.page.wait_for_timeout(40)
    seat.follow(".dot", until=_OVER, timeout=240)
    assert seat.page.inner_text("#problem") == ""
