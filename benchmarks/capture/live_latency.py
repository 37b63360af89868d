"""Frames a second, and the time from capture to gaze on the page, in headless Chromium.

The browser, its fake camera and gazelab share the machine. The participant is drawn.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from gazelab import Screen
from tests.capture.live.journey import follow_dots, live_server, press, set_up
from tests.capture.seat import Seat

SCREEN = Screen(1920, 1080, 34.4, 19.4)
# Added after the page's own handler, so the dot has been moved by then. The next frame draws it.
PROBE = """
window.probed = [];
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    queueMicrotask(() => this.addEventListener("message", ({ data }) => {
      const { time, gaze } = JSON.parse(data);
      const placed = performance.now();
      if (gaze?.state === "open") requestAnimationFrame(
        () => probed.push([1000 * time, placed, performance.now()]));
    }));
  }
};
"""


def measure(playwright, frame_size, seconds):
    with tempfile.TemporaryDirectory() as folder, live_server(folder) as (process, address):
        seat = Seat(playwright, Path(folder), SCREEN, frame_size=frame_size)
        seat.page.add_init_script(PROBE)
        set_up(seat, address)
        press(seat.page, "Calibrate")
        follow_dots(seat)
        press(seat.page, "Continue")
        seat.page.wait_for_timeout(2000)
        seat.page.evaluate("probed.length = 0")
        seat.page.wait_for_timeout(1000 * seconds)
        captured, placed, drawn = np.array(seat.page.evaluate("probed")).T
        memory = psutil.Process(process.pid).memory_info().rss / 1e6
        seat.close()
    rate = 1000 * (len(captured) - 1) / np.ptp(captured)
    print(f"{frame_size[0]}x{frame_size[1]}: {rate:.1f} frames a second, server {memory:.0f} MB")
    for label, times in (("dot moved", placed), ("frame drawn", drawn)):
        median, tail = np.percentile(times - captured, [50, 95])
        print(f"  capture to {label}: median {median:.0f} ms, 95th percentile {tail:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    seconds = parser.parse_args().seconds
    with sync_playwright() as playwright:
        for frame_size in ((640, 480), (1280, 720)):
            measure(playwright, frame_size, seconds)
