"""The memory of the page and its workers over half an hour of tracking, in Chromium.

python -m benchmarks.online.memory [MINUTES]

The camera is that of benchmarks.online.speed. Every five seconds the tracker learns from a look.
Each figure is the median of a sixth of the run, of the renderer's resident memory.
"""

import sys
import tempfile

import numpy as np

from benchmarks.online.pages import PAGES, chromium, hosted
from benchmarks.online.speed import calibrated_page, camera_flag, processes

_RUN = """() => {
    window.count = 0;
    tracker.onSample(({ x }) => (count += x !== null));
    setInterval(webgazer.getCurrentPrediction, 34);
    setInterval(() => tracker.learn(innerWidth / 2, innerHeight / 2), 5000);
}"""


def main():
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    with (
        tempfile.TemporaryDirectory() as scratch,
        hosted() as (_, address),
        chromium(camera_flag(scratch)) as browser,
    ):
        page = calibrated_page(browser, address + PAGES["gazelab"])
        page.evaluate(_RUN)
        renderers = [each for each in processes() if "--type=renderer" in " ".join(each.cmdline())]
        own = max(renderers, key=lambda each: each.cpu_times().user)
        for sixth in range(1, 7):
            sizes = []
            for _ in range(30):
                page.wait_for_timeout(minutes * 60_000 / 180)
                sizes.append(own.memory_info().rss / 1e6)
            place = f"{sixth * minutes / 6:.0f} min, {page.evaluate('count'):,} frames with gaze"
            print(f"{place}: {np.median(sizes):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
