"""Spikes aligned by their authors, and simulated spikes from planted weights."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.io import loadmat

from gazelab.formats.datasets.spikes import read_spikes
from gazelab.saliency import hmax
from gazelab.saliency.hmax import grey_on, grid_of
from gazelab.saliency.hmax.examples import CELL_PX
from gazelab.saliency.neural import align_spikes

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "saliency" / "spikes"
PEAK_HZ = 100


def wrong_bins(folder=FOLDER):
    """How many bins differ from `SingleSaccOn_Spike`, of how many, holding how many spikes."""
    totals = np.zeros(3, int)
    for file in sorted(folder.glob("*.mat")):
        data, spikes = loadmat(file, simplify_cells=True)["SeqData"], read_spikes(file)
        for row, trial in enumerate(spikes.trials["trial"]):
            onsets = (data["Sacc_Start"][row] - 1) / 1000
            times, span = spikes.of(file.stem, trial), (0, len(data["SpikeData"][row]) / 1000)
            found = align_spikes(times, onsets, before_ms=350, after_ms=350, recorded=span)
            expected = np.array([saccade[row] for saccade in data["SingleSaccOn_Spike"]])
            same = np.isclose(found, expected, equal_nan=True)
            totals += np.sum(~same), same.size, int(np.nansum(expected))
    return totals.tolist()


def features_at(film, places):
    """Frames x places x 128, from the whole maps. The film must have at most 30 frames a second."""
    grid = grid_of((film.width, film.height), film.px_per_degree, CELL_PX)
    scale = np.multiply(grid, CELL_PX) / (film.width, film.height)
    frames = (grey_on(frame.image, grid, CELL_PX) for frame in film.frames())
    return np.array([maps.at(places * scale) for maps in hmax.stream(frames)])


def plant(features, rng, count=8):
    """A few weights of either sign, and the rates from 0 to `PEAK_HZ` that they give."""
    weights, chosen = np.zeros(128), rng.choice(128, count, replace=False)
    weights[chosen] = rng.choice([-1, 1], count) / features.std(axis=(0, 1))[chosen]
    drive = features @ weights
    return weights, PEAK_HZ * (drive - drive.min()) / np.ptp(drive)


def write_spikes(folder, film, places, rates_hz, trials, rng):
    """One Poisson neuron, 100 ms behind the film, which is moved under its field between trials."""
    edges = np.r_[film.frame_times, film.duration_s]
    counts = rng.poisson(np.repeat(rates_hz.T, trials, axis=0) * np.diff(edges))
    trial, frame = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    times = edges[frame] + np.diff(edges)[frame] * rng.random(len(frame)) + 0.1
    pl.DataFrame({"trial": trial, "time_s": times}).write_parquet(folder / "spikes.parquet")
    fields = pl.DataFrame(np.repeat(places, trials, axis=0), schema=["x", "y"], orient="row")
    fields.with_row_index("trial").write_csv(folder / "fields.csv")
    return folder / "spikes.parquet", folder / "fields.csv"
