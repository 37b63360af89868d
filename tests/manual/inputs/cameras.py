"""Videos of faces, eyes and scenes, and what is made from them."""

import functools
import shutil
from unittest import mock

import numpy as np
import polars as pl
from PIL import Image

from gazelab import Screen
from gazelab.camera import calibration_dots
from gazelab.simulate import Participant, Sitting, dots
from tests.manual.inputs.registry import makes
from tests.wearable.plain_eyes import plain_eye, write_film

SCREEN = Screen(1920, 1080, 34.4, 19.4)


@functools.cache
def sitting(name):
    points = {"dots": calibration_dots(SCREEN, 9), "dot": [(960, 540)]}.get(name, [(500, 300)])
    return Sitting(Participant(), SCREEN, dots(points, 1), fps=8, size=(480, 360), seed=len(name))


@makes("dots.mp4", "dot.mp4", "task.mp4", "video.mp4")
def face_video(path):
    sitting(path.stem).save_video(path)


@makes("dots.csv", "dot.csv")
def targets(path):
    sitting(path.stem).targets.write_csv(path)


@makes("eye0.mp4")
def eye_video(path):
    write_film(path, [plain_eye()] * 3)


@makes("stills")
def eye_stills(path):
    path.mkdir()
    for number in range(2):
        Image.fromarray(plain_eye(150 + 10 * number)).save(path / f"{number}.png")


# 80 s, which is three windows of PERCLOS, at 4 frames a second.
SHUT = np.isin(np.arange(320) // 4, (5, 22, 23, 47, 63, 64, 65, 72, 73))


@makes("eye.avi")
def drowsy_eye_video(path):
    pictures = plain_eye(), plain_eye(shut=True)
    write_film(film := path.with_suffix(".mp4"), [pictures[int(shut)] for shut in SHUT], fps=4)
    film.rename(path)


@makes("glasses.txt")
def glasses(path):
    openness = np.repeat(np.where(SHUT, 0.0, 1.0), 10)
    pl.DataFrame({"time": np.arange(len(openness)) / 40, "openness": openness}).write_csv(path)


@makes("gaze.onnx")
def gaze_network(path):
    from tests.camera.toy_network import write_toy

    write_toy(path)


@makes("models")
def face_models(path):
    """A copy of the cache, so that nothing is downloaded twice."""
    from gazelab.models import ModelStore

    path.mkdir()
    store = ModelStore()
    for model in store.catalog:
        shutil.copy(store.path(model), path)


@makes("collect-from-a-crowd.md:gazelab-capture")
def crowd_study(path):
    """Twelve people have joined, and the first has finished."""
    from gazelab.capture.crowd import Store
    from gazelab.simulate import Moment, draw
    from tests.capture.crowd.conftest import Lab
    from tests.capture.uploads import as_jpeg

    face = as_jpeg(draw(Participant(distance=35), Moment((0, -5), (0, -2, 35)), (240, 320)))
    with Store(path, create=True) as store:
        lab = Lab(store, face)
        people = [lab.join() for _ in range(12)]
        people[0].complete()


@makes("study/export")
def crowd_export(path):
    from tests.itracker import conftest

    with mock.patch.object(conftest, "N_FRAMES", 6):
        for number, split in enumerate(("train", "val", "test"), 1):
            conftest.write_subject(path / f"{number:05}", split, number)


def day(name):
    points = np.random.default_rng(len(name)).uniform(0.1, 0.9, (4, 2)) * SCREEN.size_px
    return Sitting(Participant(), SCREEN, dots(points, 1, latency=0), fps=1, seed=len(name))


@makes("monday", "tuesday")
def face_stills(path):
    path.mkdir()
    for frame in day(path.name):
        Image.fromarray(frame.image).save(path / f"{frame.index}.jpg")


@makes("monday.csv", "tuesday.csv")
def targets_of_stills(path):
    day(path.stem).targets.write_csv(path)


@makes("walk.csv")
def walk(path):
    """With walk.mp4. It is one second long, since DETR has to look at it."""
    from tests.attention.scene import room

    with mock.patch.object(room, "SECONDS", 1):
        room.film(path.parent).rename(path)
    path.with_name("room.mp4").rename(path.with_suffix(".mp4"))


@makes("described")
def described(path):
    from gazelab.attention import SceneSettings, describe
    from tests.attention.scene import room

    settings = SceneSettings(detector=room.ColourDetector(), poses=False)
    describe(room.film(path.parent), path, settings=settings)


@makes("headset")
def headset(path):
    from tests.wearable.headset import write_headset

    write_headset(path.parent)


@makes("attentive.csv")
def labelled_walks(path):
    from tests.attention.test_session_detector import write_walks

    write_walks(path.parent)
