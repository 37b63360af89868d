"""Simulated people at a laptop, written in GazeCapture's layout: python people.py FOLDER"""

import sys
from pathlib import Path

import cv2
import numpy as np

from gazelab import Screen
from gazelab.camera import calibration_dots
from gazelab.camera.face.follower import FaceFollower
from gazelab.capture.crowd.faces import observe, square_boxes
from gazelab.formats.datasets.gazecapture_writer import CapturedFrame, SubjectWriter
from gazelab.formats.gazecapture import subject_name
from gazelab.models import ModelStore
from gazelab.simulate import Participant, Sitting, dots

SCREEN = Screen(1920, 1080, 34.4, 19.4).with_camera_at("top")
DWELL_S, SETTLED_S, FPS = 1.5, 0.5, 10
# People, random dots for each, and frames on a dot. Only training lacks the 13 fixed dots.
PLAN = {"train": (80, 30, 1), "val": (6, 12, 1), "test": (16, 17, 2)}


def write_person(folder, number, split, n_dots, per_dot, follower):
    """`openness.npy` keeps how open the eyes really were in each frame."""
    points = np.random.default_rng(number).uniform(0.02, 0.98, (n_dots, 2)) * SCREEN.size_px
    if split != "train":
        points = np.vstack([calibration_dots(SCREEN), points])
    script = dots(points, DWELL_S)
    sitting = Sitting(
        Participant.random(number), SCREEN, script, head_motion=6, fps=FPS, seed=number
    )
    writer, openness = SubjectWriter(folder / subject_name(number)), []
    for dot, point in enumerate(points.tolist()):
        for time in np.linspace(SETTLED_S, DWELL_S, per_dot, endpoint=False).tolist():
            index = round((dot * DWELL_S + time) * FPS)
            image = sitting.image(index)
            jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
            boxes = square_boxes(observe(follower, image, None))
            writer.add(CapturedFrame(jpeg.tobytes(), (640, 480), boxes, dot, point, time, SCREEN))
            openness.append(sitting.truth.samples["openness"][index])
    writer.finish(split, "computer 1920x1080", [])
    np.save(folder / subject_name(number) / "openness.npy", openness)


def write_people(folder, plan=PLAN, first=1):
    follower = FaceFollower(ModelStore())
    cast = [(split, *rest) for split, (count, *rest) in plan.items() for _ in range(count)]
    for number, person in enumerate(cast, first):
        if not (folder / subject_name(number)).exists():
            write_person(folder, number, *person, follower)
    return folder


if __name__ == "__main__":
    write_people(Path(sys.argv[1]))
