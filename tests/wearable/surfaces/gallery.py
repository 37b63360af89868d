"""Short, small recordings of a wearer before pictures, with the true gaze."""

import functools

import numpy as np
from PIL import Image

from gazelab.media.lens import Lens
from gazelab.simulate.glasses import Wearer, looks_at, write_glasses

LENS = Lens((480, 360), (330, 330), (244, 178), (-0.3, 0.1, 0.001, -0.001))
WALL = np.full((360, 480, 3), 120, np.uint8)
FPS = 15


@functools.cache
def wearer(**options):
    return Wearer(**{"lens": LENS, "turn_deg": 7, **options})


def saved(image, path):
    path.parent.mkdir(exist_ok=True, parents=True)
    Image.fromarray(image).save(path)
    return path


def film(folder, shown, size, *, who=None, seconds=1.0, times=None, places=None, lens=True, seed=0):
    """`shown(time)` is the picture or None. Returns the gaze's times and its true places."""
    who, size = who or wearer(), np.array(size, dtype=float)
    times = np.arange(0, seconds, 1 / 100) if times is None else times
    places = np.array([[0.2, 0.2], [0.8, 0.3], [0.5, 0.8]] if places is None else places) * size
    truth = looks_at(times, places, seed)
    frames = (
        (WALL if (picture := shown(time)) is None else who.draw(WALL, picture, time, 0.01), time)
        for time in np.arange(round(seconds * FPS)) / FPS
    )
    write_glasses(folder, frames, times, who.sees(times, truth, size), who.lens if lens else None)
    return times, truth


def misses(recording, truth):
    return np.hypot(*(recording.samples.select("x", "y").to_numpy() - truth).T)
