"""What `fit` gains from a small study: python -m benchmarks.saliency.few_images

The default model is fitted to the first few of OSIE's test images and scored on the last 40. With
the gaze as it is there is little to learn, and a fit should do no harm. Gaze moved down by a
degree, as by a poor calibration, gives it something to learn.
"""

import time

import numpy as np
import polars as pl

from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.saliency import ViewedStimulus, fit, metrics
from gazelab.saliency.models import scored_points
from tests.saliency.osie import PX_PER_DEGREE, SIZE, load_osie

COUNTS, SCORED = (1, 2, 5, 15, 40), 40


def moved_down(stimulus, degrees):
    fixations = stimulus.fixations.with_columns(pl.col("y") + degrees * PX_PER_DEGREE)
    return ViewedStimulus.of(stimulus.source, fixations, size=SIZE, px_per_degree=PX_PER_DEGREE)


def densities(model, stimuli):
    return [model.density(one.image(), PX_PER_DEGREE) for one in stimuli]


def main():
    shipped, test, rows = default_model(__doc__), load_osie("test"), []
    before = densities(shipped, test[-SCORED:])
    for count in COUNTS:
        row = {"images": count}
        for label, degrees in (("as it is", 0), ("moved down", 1)):
            stimuli = [moved_down(one, degrees) for one in test[:count]]
            scored = [moved_down(one, degrees) for one in test[-SCORED:]]
            start = time.process_time()
            fitted = fit(stimuli, shipped, folds=0).model
            row["CPU s, features aside"] = round(time.process_time() - start, 1)
            gains = map(
                metrics.information_gain,
                densities(fitted, scored),
                before,
                map(scored_points, scored),
            )
            row[f"bits over shipped, {label}"] = round(np.mean(list(gains)), 2)
        rows.append(row)
    show(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
