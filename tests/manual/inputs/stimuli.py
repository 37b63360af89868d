"""Pictures and clips, with the gaze and the spikes that they drew."""

import functools
from datetime import UTC, datetime

import numpy as np
import polars as pl
from PIL import Image

from gazelab.media import write_video
from tests.manual.inputs.registry import makes
from tests.saliency.planted import drawn_to, planted_images, spots

PICTURE_PX = (1280, 320)  # For its diagonal, a flat picture is the least work for DINOv2.


@functools.cache
def scenes():
    return {f"scene{n}.png": one for n, one in enumerate(planted_images(3, observers=3), 1)}


@makes("images", "pictures", "stimuli")
def pictures(path):
    path.mkdir()
    for name, one in scenes().items():
        Image.fromarray(one.source).resize(PICTURE_PX).save(path / name)


@makes("poster.png")
def poster(path):
    Image.fromarray(spots([(20, 20), (60, 40)])).resize(PICTURE_PX).save(path)


@makes("fixations.csv")
def fixations(path):
    x, y, (width, height) = pl.col("x"), pl.col("y"), PICTURE_PX
    tables = [
        one.fixations.select("observer", x * width / 80, y * height / 60, stimulus=pl.lit(name))
        for name, one in scenes().items()
    ]
    pl.concat(tables).write_csv(path)


CLIPS, CLIP_FRAMES, CLIP_FPS = ("office.mp4", "street.mp4", "garden.mp4"), 6, 5


def clip_frames(name, size=(80, 60)):
    random = np.random.default_rng(list(name.encode()))
    return [spots(random.uniform(0.2, 0.8, (1, 2)) * size, size) for _ in range(CLIP_FRAMES)]


@makes("advert.mp4", "new.mp4", "office.mp4", "clip.mp4")
def clip(path):
    frames = clip_frames(path.name, (352, 256) if path.name == "clip.mp4" else (80, 60))
    with write_video(path) as add:
        for index, frame in enumerate(frames if path.name in CLIPS else frames[:2]):
            add(frame, index / CLIP_FPS)


@makes("clips")
def clips(path):
    path.mkdir()
    for name in CLIPS:
        clip(path / name)


@makes("saliency-hmax.md:gaze.csv", "saliency-gaze.md:gaze.csv")
def gaze_on_clips(path):
    random = np.random.default_rng(0)
    rows = [
        (name, f"P{who}", *drawn_to(frame, 1, random)[0], index / CLIP_FPS + 0.17, 0.02)
        for name in CLIPS
        for who in range(7)
        for index, frame in enumerate(clip_frames(name)[:-1])
    ]
    columns = ["stimulus", "observer", "x", "y", "onset", "duration"]
    pl.DataFrame(rows, columns, orient="row").write_csv(path)


SPIKES = np.sort(np.random.default_rng(0).uniform(0, 1.2, (4, 40)))


@makes("spikes.csv")
def spike_table(path):
    table = pl.DataFrame({"unit": range(len(SPIKES)), "time": SPIKES.tolist()})
    trials = pl.DataFrame({"trial": range(len(CLIPS)), "stimulus": CLIPS})
    table.explode("time").join(trials, how="cross").write_csv(path)


@makes("fields.csv")
def receptive_fields(path):
    pl.DataFrame({"unit": range(4), "x": [20, 60] * 2, "y": [20, 20, 40, 40]}).write_csv(path)


@makes("session.nwb")
def spike_file(path):
    from pynwb import NWBHDF5IO, NWBFile

    session = NWBFile("made up", "id", datetime(2020, 1, 1, tzinfo=UTC))
    session.add_trial(0.0, 1.2)
    for times in SPIKES:
        session.add_unit(spike_times=times)
    with NWBHDF5IO(path, "w") as file:
        file.write(session)
