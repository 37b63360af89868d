"""HMAX: its error against direct sums, its speed beside cv2.filter2D, and its memory on video.

Run: python -m benchmarks.saliency.hmax_speed [error] [speed] [memory]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from benchmarks.saliency.clips import FOLDER
from gazelab.media import Video, write_video
from gazelab.saliency import hmax
from tests.saliency.hmax_reference import direct_layers, filter2d_layers, largest_error


def photograph(size=(640, 480)):
    grey = cv2.imread(str(FOLDER.parent / "osie/stimuli/1001.jpg"), cv2.IMREAD_GRAYSCALE)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def letterboxed(specks=0.0):
    image, rng = photograph(), np.random.default_rng(0)
    for bar in (image[:60], image[-60:]):
        bar[:] = rng.random(bar.shape) < specks
    return image


def error():
    stripes = np.zeros((480, 640), np.uint8)
    stripes[:, :320] = 255 * (np.arange(320) // 9 % 2)
    stripes[:, 320:] = np.random.default_rng(0).random((480, 320)) < 0.45
    images = {
        "photograph": photograph(),
        "black bars": letterboxed(),
        "black bars, as fractions": letterboxed() / 255,
        "black bars with specks of 1": letterboxed(0.002),
        "full-contrast stripes beside near black": stripes,
    }
    for name, image in images.items():
        print(
            f"{name}: largest error {largest_error(hmax.layers(image), direct_layers(image)):.1e}"
        )


def best_of(runs, rounds=7):
    """CPU and wall-clock ms. The runs take turns, so that a busy moment slows all alike."""
    times = np.zeros((rounds, len(runs), 2))
    for turn, index in np.ndindex(times.shape[:2]):
        start = np.array([time.process_time(), time.perf_counter()])
        runs[index]()
        times[turn, index] = [time.process_time(), time.perf_counter()] - start
    return 1000 * times.min(axis=0)


def speed():
    cv2.setNumThreads(1)
    sizes = [(416, 240), (640, 480), (1280, 720)]
    images = {f"{w} x {h}": photograph((w, h)) for w, h in sizes} | {"black bars": letterboxed()}
    for name, image in images.items():
        (peer, _), (one, one_wall), (_, two) = best_of(
            [
                lambda image=image: filter2d_layers(image),
                lambda image=image: hmax.layers(image, threads=1),
                lambda image=image: hmax.layers(image, threads=2),
            ]
        )
        print(
            f"{name}: filter2D {peer:.0f} ms, gazelab {one:.0f} ms of CPU "
            f"({peer / one:.1f} times); two threads are {one_wall / two:.2f} times as fast as one"
        )


def memory():
    cases = [("stream", (640, 480), 10), ("stream", (640, 480), 100)]
    cases += [("stream", (1920, 1080), 3), ("sample", (1920, 1080), 3), ("sample", (3840, 2160), 2)]
    with tempfile.TemporaryDirectory() as folder:
        for how, size, count in cases:
            image, path = np.dstack([photograph(size)] * 3), Path(folder) / "film.mp4"
            with write_video(path) as add:
                for index in range(count):
                    add(np.roll(image, index, axis=1), index / 30)
            code = f"from {__spec__.name} import peak; peak({how!r}, {str(path)!r})"
            print(f"{how}, {count} frames of {size[0]} x {size[1]}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", code], check=True)


def peak(how, path):
    if how == "stream":
        for features in hmax.stream(Video(path)):
            features.at([[100, 100]])
    else:
        sampler = hmax.Sampler()
        deque((sampler(frame, [[100, 100]]) for frame in Video(path)), maxlen=0)
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    # Memory comes first, since a child process starts from its parent's peak.
    for part in sys.argv[1:] or ["memory", "error", "speed"]:
        {"error": error, "speed": speed, "memory": memory}[part]()
