"""The CPU time that each network adds to a frame of calibrated tracking, crops included.

python -m benchmarks.itracker.tracking_speed [realtime compact full intel]

Trackers with and without each network take turns at the same frames of 640 x 480, on one thread.
The networks are untrained, which changes their answers and not their work.
"""

import itertools
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.itracker.data import INTEL
from gazelab.camera import Tracker, calibrate, load_model
from gazelab.itracker import TrainedNetwork, export
from gazelab.itracker.networks.trained import NETWORKS
from gazelab.media import Video
from tests.camera.recordings import IPAD, ipad, pursuit

FRAMES = 200


def calibrated(model):
    (lesson,), _ = ipad(5)
    calibration = calibrate(lesson.frames, lesson.targets[::3], IPAD, model=model)
    # The gaze is wrong for another face and camera, and the work is the same.
    return Tracker(replace(calibration, frame_size=(640, 480)), model=model)


def milliseconds(tracker, frame):
    start = time.thread_time()
    tracker.process(frame.image, frame.time)
    return 1000 * (time.thread_time() - start)


def main(folder, names):
    plain = calibrated(None)
    frames = list(itertools.islice(Video(pursuit("A both").frames), FRAMES))
    print("model | CPU ms a frame (median) | without it | added")
    for name in names:
        path = INTEL if name == "intel" else folder / f"{name}.onnx"
        if name != "intel":
            export(TrainedNetwork(NETWORKS[name]().eval(), "cm"), path)
        pair = (calibrated(load_model(path)), plain)
        own, without = np.array([[milliseconds(t, frame) for t in pair] for frame in frames]).T
        medians = (f"{np.median(each):.2f}" for each in (own, without, own - without))
        print(name, *medians, sep=" | ", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or [*NETWORKS, "intel"])
