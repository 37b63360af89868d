"""Five drawn people with an iPhone 6, in GazeCapture's layout. The first three train."""

import json
import shutil

import cv2
import numpy as np
import pytest

from gazelab.formats.datasets.gazecapture_writer import CapturedFrame, FaceBoxes, SubjectWriter
from gazelab.formats.gazecapture import apple_screen
from gazelab.itracker import find_recordings, open_dataset
from gazelab.simulate import Moment, Participant, draw

SIZE = (240, 320)
N_FRAMES = 24
BLINKS = (3, 8, 15, 20)
SPLITS = ("train", "train", "train", "val", "test")
BOXES = FaceBoxes(
    face=(30, 110, 180, 180), left_eye=(128, 148, 54, 54), right_eye=(58, 148, 54, 54)
)
POSES = {1: (375, 667, 1), 3: (667, 375, 3)}


def write_subject(folder, split, seed):
    """The last third of the frames are with the phone on its side."""
    writer, rng = SubjectWriter(folder), np.random.default_rng(seed)
    person = Participant(skin=(236 - 9 * seed, 195 - 9 * seed, 165 - 9 * seed))
    for index in range(N_FRAMES):
        screen = apple_screen("iPhone 6", POSES[1 if index < 16 else 3])
        dot = tuple((rng.uniform(0.05, 0.95, 2) * screen.size_px).tolist())
        gaze = tuple(screen.px_to_camera_cm(dot))
        image = draw(person, Moment(gaze, (0, -1.5, 28), openness=index not in BLINKS), SIZE)
        jpeg = cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()
        writer.add(CapturedFrame(jpeg, SIZE, BOXES, index, dot, 0.6, screen))
    still = {"X": 0, "Y": 0, "Z": 0}
    sensed = {"GravityX": {"X": 0, "Y": -0.8, "Z": -0.6}, "Time": 0.6}  # as in the public set
    sensed |= {"UserAcceleration": still, "RotationRate": still}
    writer.finish(split, "iPhone 6", [{**sensed, "DotNum": dot} for dot in range(N_FRAMES)])


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for number, split in enumerate(SPLITS, 1):
        write_subject(folder / f"{number:05}", split, number)
    return folder


@pytest.fixture
def copied(people, tmp_path):
    """The people, to be damaged."""
    return shutil.copytree(people, tmp_path / "people")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def dataset(people, cache):
    return open_dataset(find_recordings(people), cache)
