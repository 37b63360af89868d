"""Frames a second, time for a frame, long tasks and the download, in Chromium with no GPU.

python -m benchmarks.online.speed [gazelab] [WebGazer]

A real 640 x 480 recording plays as the browser's camera at 30 frames a second, and each tracker is
calibrated and asked as jsPsych asks. Times are mean ms a frame: "elapsed" in gazelab's worker, CPU
time of the busiest "thread", which for gazelab is that worker, and CPU time of the whole "browser",
less what it takes for the camera alone. The "longest" task is on the page's own thread, and 0 means
none over 50 ms.
"""

import gzip
import itertools
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import cv2
import psutil

from benchmarks.online.accuracy import chosen
from benchmarks.online.pages import PAGES, chromium, hosted
from benchmarks.printing import print_row
from gazelab.media import open_frames
from tests.camera.recordings import POSTURES, postures, pursuit
from tests.capture.online.static_host import STUDY, stills

SECONDS = 30
# WebGazer gets made-up labels, which cost the same. gazelab would refuse those, and gets stills.
CALIBRATE = """async (stills) => {
    webgazer.saveDataAcrossSessions(false).showPredictionPoints(false);
    if (webgazer.calibrated) {
        window.tracker = (await import("./gazelab/gazelab.js")).tracker;
        for (const { address, x, y } of stills) {
            await tracker.process(await (await fetch(address)).blob());
            await tracker.teach(x, y);
        }
        await tracker.fit();
    }
    await webgazer.begin();
    webgazer.showVideoPreview(false);
    for (const { x, y } of webgazer.calibrated ? [] : stills) {
        await new Promise((resolve) => webgazer.setGazeListener(resolve));
        webgazer.recordScreenPosition(x, y, "click");
    }
}"""
_TRIAL = """async (seconds) => {
    const tasks = [0], work = [], answers = [];
    new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => task.duration)))
        .observe({ type: "longtask" });
    webgazer.setGazeListener((gaze) => (answers.push(gaze), work.push(window.tracker?.workMs)));
    const asking = window.tracker && setInterval(webgazer.getCurrentPrediction, 34);
    const began = performance.now();
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    clearInterval(asking);
    return {
        frames: answers.filter(Boolean).length, seconds: (performance.now() - began) / 1000,
        longest: Math.max(...tasks),
        mean: work.reduce((a, b) => a + b, 0) / work.length,
    };
}"""
_CAMERA_ALONE = """async () => {
    const srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
    const video = document.body.appendChild(document.createElement("video"));
    await Object.assign(video, { srcObject, muted: true, width: 1 }).play();
}"""


def camera_flag(folder):
    """Ten seconds of a real person, which Chromium loops."""
    path = Path(folder, "camera.y4m")
    with path.open("wb") as video:
        video.write(b"YUV4MPEG2 W640 H480 F30:1 Ip A1:1 C420jpeg\n")
        for frame in itertools.islice(open_frames(pursuit("B horizontal").frames, None), 30, 330):
            video.write(b"FRAME\n" + cv2.cvtColor(frame.image, cv2.COLOR_RGB2YUV_I420).tobytes())
    return f"--use-file-for-fake-video-capture={path}"


def calibrated_page(browser, address):
    screen = POSTURES["b"]
    page = browser.new_page(viewport={"width": screen.width_px, "height": screen.height_px})
    page.goto(address)
    page.evaluate(CALIBRATE, stills(postures("b")[0]))
    return page


def processes():
    return [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]


def cpu_share(work):
    """What `work` returns, and the cores that the browser and its busiest thread used meanwhile."""

    def used():
        threads = (thread for each in processes() for thread in each.threads())
        return Counter({thread.id: thread.user_time + thread.system_time for thread in threads})

    before, began = used(), time.monotonic()
    result = work()
    shares = [seconds / (time.monotonic() - began) for seconds in (used() - before).values()]
    return result, sum(shares), max(shares)


def download_mb(browser, folder, address):
    """All that is fetched until `begin` resolves, gzipped, and all until tracking is under way."""
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(unquote(urlsplit(request.url).path)))
    page.goto(address)
    page.evaluate(
        """() => new Promise((resolve) => webgazer.setGazeListener(resolve).begin())""",
    )
    page.wait_for_timeout(2000)
    page.close()
    files = {folder / path.removeprefix(f"/{STUDY}/") for path in asked}
    sizes = {f.name: len(gzip.compress(f.read_bytes(), 6)) / 1e6 for f in files if f.is_file()}
    return sum(sizes.values()) - sizes.get("far-faces.tflite", 0), sum(sizes.values())


def main():
    titles = "frames/s", "elapsed", "thread", "browser", "longest", "MB first", "MB in all"
    print_row("", titles)
    with (
        tempfile.TemporaryDirectory() as scratch,
        hosted() as (folder, address),
        chromium(camera_flag(scratch)) as browser,
    ):
        page = browser.new_page()
        page.goto(f"{address}blank.html")
        page.evaluate(_CAMERA_ALONE)
        page.wait_for_timeout(5000)
        idle = cpu_share(lambda: page.wait_for_timeout(10_000))[1]
        page.close()
        for name in chosen(PAGES):
            sizes = download_mb(browser, folder, address + PAGES[name])
            page = calibrated_page(browser, address + PAGES[name])
            page.wait_for_timeout(5000)
            run, cores, busiest = cpu_share(lambda page=page: page.evaluate(_TRIAL, SECONDS))
            page.close()
            rate = run["frames"] / run["seconds"]
            times = run["mean"], 1000 * busiest / rate, 1000 * (cores - idle) / rate, run["longest"]
            print_row(name, [rate, *times, *sizes])
    print(f"Load on {os.cpu_count()} cores: {psutil.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
