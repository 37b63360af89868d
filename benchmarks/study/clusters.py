"""The cluster test beside MNE's, and how often it and the divergence point err on simulated curves.

python -m benchmarks.study.clusters [--studies 2000]
"""

import argparse
import time

import numpy as np
from scipy import stats

from gazelab.events.measures import cluster_test, divergence_point
from tests.events.measures.test_clusters import LEVELS, as_curves, noise


def beside_mne():
    from mne.stats import permutation_cluster_1samp_test

    first, second = noise(np.random.default_rng(0), 2, 100, 1000)
    second[:, 400:440] += 0.4
    curves, start = as_curves(first, second), time.process_time()
    own = cluster_test(curves, "value", "level", LEVELS).sort("mass")
    ours, start = time.process_time() - start, time.process_time()
    t, found, p, _ = permutation_cluster_1samp_test(
        second - first, stats.t.ppf(0.975, 99), 10_000, seed=0, verbose="error"
    )
    theirs = time.process_time() - start
    masses = np.array([t[cluster].sum() for cluster in found])
    print(f"10,000 permutations of 100 x 1,000: {ours:.2f} CPU s, MNE {theirs:.2f} CPU s")
    print(f"  {ours / theirs:.2f} of its time; {len(own)} and {len(found)} clusters")
    print(
        f"  masses differ by at most {np.abs(own['mass'].to_numpy() - np.sort(masses)).max():.1g}"
    )
    print(f"  p differs by at most {np.abs(own['p'].to_numpy() - p[masses.argsort()]).max():.3f}")


def false_alarms(studies):
    designs = {
        "within, 20 people": (20, 20, True, 0.0),
        "within, a fifth of bins missing": (20, 20, True, 0.2),
        "between, 12 and 20": (12, 20, False, 0.0),
        "between, a fifth of bins missing": (12, 20, False, 0.2),
    }
    random = np.random.default_rng(1)
    for name, (few, many, paired, missing) in designs.items():
        alarms = 0
        for seed in range(studies):
            values = noise(random, 2, many, 50)
            values[random.random(values.shape) < missing] = np.nan
            curves = as_curves(values[0, :few], values[1], paired=paired)
            found = cluster_test(curves, "value", "level", LEVELS, permutations=500, seed=seed)
            alarms += (found["p"] < 0.05).any()
        print(f"null studies with a cluster, {name}: {alarms / studies:.1%} of {studies:,}")


def divergence(studies):
    random = np.random.default_rng(2)
    for name, rise in (("at once", 1), ("over 200 ms", 10)):
        points = []
        for seed in range(studies):
            first, second = noise(random, 2, 24, 50)
            second += 1.5 * np.clip((np.arange(50) - 19) / rise, 0, 1)
            curves = as_curves(first, second)
            points += divergence_point(curves, "value", "level", LEVELS, seed=seed).rows()
        onset, low, high, _ = np.array(points, dtype=float).T
        held = np.mean((low <= 0.4) & ~(high < 0.4))
        print(
            f"an effect that rises {name} from 0.4 s: median onset {np.nanmedian(onset):.2f} s, "
            f"0.4 s in {held:.0%} of {studies} intervals"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    studies = parser.parse_args().studies
    beside_mne()
    false_alarms(studies)
    divergence(studies // 10)


if __name__ == "__main__":
    main()
