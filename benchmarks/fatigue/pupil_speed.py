"""CPU per frame beside Pupil Labs' pupil-detectors, on the same decoded frames, in turns.

python -m benchmarks.fatigue.pupil_speed [PYTHON_WITH_PUPIL_DETECTORS]

Without an argument, pupil-detectors 2.0.2 is installed into .venv-pupil-detectors.
"""

import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peer_environment import peer_python
from gazelab.media import Video
from gazelab.wearable import PupilDetector
from tests.wearable.eye_pictures import EYES, stills

ROUNDS, VIDEO_FRAMES = 3, 1000


def cases():
    """A name, grey frames, their times and the true centres."""
    for name in ("pupil_noir", "pupil_itu"):
        labelled = list(stills(name))
        centres = [(still.x, still.y) for still in labelled]
        yield name, [still.grey for still in labelled], [None] * len(labelled), centres
    for name in ("pupilcore_3.avi", "deepvog_demo.mp4"):
        frames = list(itertools.islice(Video(EYES / "videos" / name), VIDEO_FRAMES))
        pictures = [cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY) for frame in frames]
        yield name, pictures, [frame.time for frame in frames], None
        yield f"{name} as stills", pictures[::4], [None] * len(frames[::4]), None


def our_seconds(pictures, times):
    detector = PupilDetector()
    start = time.process_time()
    for picture, at in zip(pictures, times, strict=True):
        detector.detect(picture, at)
    return time.process_time() - start


def main():
    cv2.setNumThreads(1)
    command = [
        peer_python("pupil-detectors", "2.0.2"),
        Path(__file__).with_name("pupil_labs_peer.py"),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as peer:
        for name, pictures, times, centres in cases():
            np.savez(path := Path(folder) / "frames.npz", *pictures)
            rounds = []
            for _ in range(ROUNDS):
                print(path, file=peer.stdin, flush=True)
                theirs, found = json.loads(peer.stdout.readline())
                rounds.append((our_seconds(pictures, times), theirs))
            ours, theirs = 1000 * np.median(rounds, axis=0) / len(pictures)
            line = (
                f"{name:27} {ours:.2f} ms, pupil-detectors {theirs:.2f} ms: {ours / theirs:.2f} x"
            )
            if centres:
                hits = np.hypot(*(np.array(found) - centres).T) <= 5
                line += f"; it has {hits.mean():.1%} within 5 px"
            print(line, flush=True)


if __name__ == "__main__":
    main()
