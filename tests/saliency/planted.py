"""Stimuli whose true density is their brightness, and the model that knows it."""

import numpy as np
import polars as pl

from gazelab.saliency import SaliencyModel, ViewedStimulus
from gazelab.saliency.maps import fixation_map


class Brightness(SaliencyModel):
    kind = "brightness"

    def map(self, image, px_per_degree=None):
        return image[..., 0].astype(np.float32)

    def to_stored(self):
        return {}, {}

    @classmethod
    def from_stored(cls, settings, members):
        return cls()


def spots(centres, size=(80, 60), sigma=3):
    glow = fixation_map(centres, size, sigma)
    return np.dstack([(1 + 254 * glow / glow.max()).astype(np.uint8)] * 3)


def drawn_to(image, count, random):
    """Fixations from the image's brightness."""
    light = image[..., 0].astype(float)
    cells = random.choice(light.size, count, p=light.ravel() / light.sum())
    return np.column_stack(np.unravel_index(cells, light.shape)[::-1]) + random.random((count, 2))


def planted_images(count, observers=8, each=10, seed=0):
    random, stimuli = np.random.default_rng(seed), []
    for number in range(count):
        image = spots(random.uniform(0.1, 0.9, (2, 2)) * (80, 60))
        x, y = drawn_to(image, observers * each, random).T
        who = [f"P{row // each}" for row in range(len(x))]
        fixations = pl.DataFrame({"observer": who, "x": x, "y": y})
        stimuli.append(ViewedStimulus.of(image, fixations, name=f"{number}.png", px_per_degree=3))
    return stimuli


def planted_film(lag_frames=0, seed=0):
    """A spot that jumps in every frame. Five observers land on it `lag_frames` later."""
    random = np.random.default_rng(seed)
    frames = np.array([spots(random.uniform(0.1, 0.9, 2) * (80, 60)) for _ in range(12)])
    rows = [
        (f"P{who}", *drawn_to(frames[index - lag_frames], 1, random)[0], index / 10 + 0.01, 0.05)
        for index in range(2, 12)
        for who in range(5)
    ]
    fixations = pl.DataFrame(rows, ["observer", "x", "y", "onset", "duration"], orient="row")
    return ViewedStimulus.of(frames, fixations, name=f"film {seed}", frame_times=np.arange(12) / 10)
