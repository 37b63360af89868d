"""Spike alignment against its authors' own, and planted weights recovered from simulated spikes.

Run: python -m benchmarks.saliency.spikes (about two minutes)
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.saliency.clips import load_clips
from gazelab.saliency import load_firing_rates
from gazelab.saliency.hmax.examples import collect
from gazelab.saliency.hmax.regression import fit_to_firing
from tests.saliency.spikes import features_at, plant, write_spikes, wrong_bins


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
