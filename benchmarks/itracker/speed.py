"""The exported networks' speed and agreement: python -m benchmarks.itracker.speed FOLDER

It takes the networks that benchmarks.itracker.accuracy trains. Times are CPU time on one core.
"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.itracker.accuracy import DATA, trained
from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.networks.exported import ExportedNetwork
from gazelab.itracker import export, predict
from gazelab.models import ModelStore
from gazelab.models.onnx_session import open_session
from gazelab.simulate import Moment, Participant, draw


def median_ms(work, repeats=40):
    times = []
    for _ in range(repeats):
        began = time.thread_time()
        work()
        times.append(time.thread_time() - began)
    return 1000 * np.median(times)


def measure(work, name, seen):
    result, path = trained(work, f"simulated/{name}/augmented/0"), work / f"{name}.onnx"
    export(result, path)
    test = DATA["simulated"](work).split("test")
    test = test.where(np.arange(len(test)) < 60)
    session, cropper = open_session(path.read_bytes()), result.network.cropper
    feed = test.inputs(cropper, range(len(test)))
    del feed["motion"]
    gap = np.abs(session.run(["gaze"], feed)[0] - predict(result.network, test).gaze).max()
    one, deployed = cropper.inputs(seen), ExportedNetwork(path)
    return {
        "weights": sum(weights.numel() for weights in result.network.parameters()),
        "from PyTorch, cm": float(f"{gap:.2g}"),
        "network, ms": median_ms(lambda: session.run(None, one)),
        "in the tracker, ms": median_ms(lambda: deployed.read(seen)),
    }


if __name__ == "__main__":
    image = draw(Participant(), Moment((0, -8), (0, -2, 50)))
    seen = Observation.of(image, FaceFollower(ModelStore())(image, None))
    for name in ("full", "realtime", "compact"):
        figures = measure(Path(sys.argv[1]), name, seen)
        print(name, {key: f"{value:.7g}" for key, value in figures.items()}, flush=True)
