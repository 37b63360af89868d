"""The reference values in tests/saliency/test_metrics.py, from pysaliency.

Run it in an environment of its own, with "numpy<2", "setuptools<81", torch and pysaliency==0.2.22:
python -m benchmarks.saliency.pysaliency_peer
"""

import numpy as np
from scipy.ndimage import gaussian_filter

SHAPE = (45, 60)


def case(seed, levels=None):
    """A map, a baseline, fixations, other fixations, and the fixations' map. `levels` add ties."""
    random = np.random.RandomState(seed)  # Its numbers are the same in every NumPy.
    saliency, baseline = (np.exp(8 * gaussian_filter(random.randn(*SHAPE), s)) for s in (3, 6))
    if levels:
        saliency = np.ceil(levels * saliency / saliency.max())
    cells = random.choice(saliency.size, 80, p=saliency.ravel() / saliency.sum())
    fixations = np.column_stack(np.unravel_index(cells, SHAPE)[::-1])
    others = np.column_stack([random.randint(0, side, 200) for side in SHAPE[::-1]])
    counts = np.bincount(cells, minlength=saliency.size).reshape(SHAPE).astype(float)
    return saliency, baseline, fixations, others, gaussian_filter(counts, 2)


def reference(saliency, baseline, fixations, others, empirical):
    import pysaliency

    class Fixed(pysaliency.SaliencyMapModel):
        def __init__(self, values):
            super().__init__()
            self.values = values

        def _saliency_map(self, stimulus):
            return self.values

    class Density(pysaliency.Model):
        def __init__(self, values):
            super().__init__()
            self.values = values

        def _log_density(self, stimulus):
            return np.log(self.values / self.values.sum())

    def on_the_stimulus(points):
        zeros = np.zeros(len(points), int)
        return pysaliency.Fixations.FixationsWithoutHistory(*points.T, zeros, zeros, zeros)

    stimuli, looks = pysaliency.Stimuli([np.zeros(SHAPE)]), on_the_stimulus(fixations)
    model, truth = Fixed(saliency), Fixed(empirical)
    return {
        "auc_judd": model.AUC_Judd(stimuli, looks, jitter=False),
        "shuffled_auc": model.AUC(stimuli, looks, nonfixations=on_the_stimulus(others)),
        "nss": model.NSS(stimuli, looks),
        "information_gain": Density(saliency).information_gain(stimuli, looks, Density(baseline)),
        "cc": model.CC(stimuli, truth),
        "sim": model.SIM(stimuli, truth),
        "map_kl": pysaliency.metrics.MIT_KLDiv(saliency, empirical),
        "histogram_kl": model.fixation_based_KL_divergence(stimuli, looks, "uniform"),
    }


if __name__ == "__main__":
    for arguments in ((1, None), (2, 7)):
        print(arguments, {k: round(float(v), 9) for k, v in reference(*case(*arguments)).items()})
