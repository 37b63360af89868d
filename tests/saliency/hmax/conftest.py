import numpy as np
import polars as pl
import pytest

from gazelab.saliency import ViewedStimulus

SIZE = np.array([160, 128])


def make_film(seed, frames=40):
    """A striped patch that crosses faint noise, and six people who land on it 165 ms behind."""
    rng = np.random.default_rng(seed)
    path = np.linspace(*rng.permuted([[30, 30], SIZE - 30], axis=0), frames)
    rows, columns = np.indices(SIZE[::-1])
    film = rng.normal(120, 3, (frames, *SIZE[::-1]))
    for image, (x, y) in zip(film, path, strict=True):
        image += 90 * np.sin(columns) * (np.hypot(columns - x, rows - y) < 14)
    shown = np.concatenate([np.arange(start, frames - 6, 4) for start in range(6)])
    x, y = (path[shown] + rng.normal(0, 3, (len(shown), 2))).T
    observer = np.cumsum(np.r_[0, np.diff(shown) < 0])
    gaze = {"observer": observer, "x": x, "y": y, "onset": shown / 30 + 0.17, "duration": 0.13}
    return ViewedStimulus.of(
        np.repeat(film.astype(np.uint8)[..., None], 3, axis=3),
        pl.DataFrame(gaze),
        name=f"film{seed}",
        frame_times=np.arange(frames) / 30,
        px_per_degree=640 / 42,
    )


@pytest.fixture(scope="session")
def films():
    return [make_film(seed) for seed in range(3)]


@pytest.fixture(scope="session")
def examples(films):
    from gazelab.saliency.hmax.examples import collect

    return collect(films)
