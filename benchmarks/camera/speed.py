"""CPU from video to calibrated gaze, beside MediaPipe's FaceMesh from that video to landmarks.

python -m benchmarks.camera.speed [PYTHON_WITH_MEDIAPIPE]

Without an argument, MediaPipe 0.10.21 is installed into .venv-mediapipe. Imports and the loading
of models are left out on both sides.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.peer_environment import peer_python
from gazelab.camera import Tracker, calibrate, track
from gazelab.media import Video
from tests.camera import recordings

ROUNDS = 7


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def command_seconds(*arguments):
    start = time.perf_counter()
    output_of(Path(sys.executable).with_name("gazelab"), *arguments)
    return time.perf_counter() - start


def main():
    peer = (peer_python("mediapipe", "0.10.21"), Path(__file__).with_name("mediapipe_peer.py"))
    run = recordings.pursuit("A horizontal")
    other = recordings.pursuit("A vertical")
    calibration = calibrate(
        [run.frames, other.frames], [run.targets, other.targets], recordings.DESKTOP
    )
    videos = [recordings.pursuit("A both").frames, *sorted(recordings.DATA.glob("faces/*.mp4"))]
    print("video | size | gazelab CPU ms | wall ms | MediaPipe CPU ms | ratio (median, range)")
    for video in videos:
        height, width = next(iter(Video(video))).image.shape[:2]
        # The gaze is wrong for the other faces, and the work is the same.
        tracker = Tracker(replace(calibration, frame_size=(width, height)))
        rounds = []
        for _ in range(ROUNDS):
            cpu, wall = time.process_time(), time.perf_counter()
            frames = track(video, tracker).samples.height
            cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
            rounds.append((cpu, wall, float(output_of(*peer, video))))
        ms = [
            f"{1000 * statistics.median(each) / frames:.1f}" for each in zip(*rounds, strict=True)
        ]
        ratios = sorted(cpu / theirs for cpu, _, theirs in rounds)
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(video.name, f"{width}x{height}", *ms, ratio, sep=" | ", flush=True)

    print(f"gazelab --help: {statistics.median(command_seconds('--help') for _ in range(9)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        print(f"gazelab demo: {command_seconds('demo', '-o', folder):.0f} s")


if __name__ == "__main__":
    main()
