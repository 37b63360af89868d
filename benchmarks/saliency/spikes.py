"""Spike alignment against its authors' own, and planted weights recovered from simulated spikes.

Run: python -m benchmarks.saliency.spikes (about two minutes)
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.io import loadmat

from benchmarks.saliency.clips import FOLDER, load_clips
from gazelab.formats.spikes import read_spikes
from gazelab.saliency import hmax, load_firing_rates
from gazelab.saliency.hmax.examples import CELL_PX, collect
from gazelab.saliency.hmax.regression import fit_to_firing
from gazelab.saliency.hmax.scale import grey_on, grid_of
from gazelab.saliency.neural import align_spikes

PEAK_HZ = 100


def wrong_bins(folder=FOLDER.parent / "spikes"):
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


def planted():
    (film,), rng = load_clips(["RaceHorsesD"]), np.random.default_rng(0)
    places = rng.uniform(0.12, 0.88, (400, 2)).round(4) * (film.width, film.height)
    features = features_at(film, places)
    weights, rates_hz = plant(features, rng)
    spread, unseen = features.std(axis=(0, 1)), features[:, 200:].reshape(-1, 128)
    for sites, trials, latency_ms in [(20, 10, 100), (200, 20, 100), (200, 20, 0)]:
        with tempfile.TemporaryDirectory() as folder:
            files = write_spikes(
                Path(folder), film, places[:sites], rates_hz[:, :sites], trials, rng
            )
            rates = load_firing_rates([film], *files, latency_ms=latency_ms)
        found = fit_to_firing(collect([film], rates)).weights
        largest = np.argsort(-np.abs(found * spread))[: np.count_nonzero(weights)]
        print(
            f"simulated, {sites} places x {trials} trials, shifted back {latency_ms} ms: weights "
            f"r = {np.corrcoef(found * spread, weights * spread)[0, 1]:.3f}, rates at unseen "
            f"places r = {np.corrcoef(unseen @ found, unseen @ weights)[0, 1]:.3f}, "
            f"{np.count_nonzero(weights[largest])} of the {len(largest)} largest are planted"
        )


if __name__ == "__main__":
    print("{} of {} bins differ from the authors' ({} spikes)".format(*wrong_bins()), flush=True)
    planted()
