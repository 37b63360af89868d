"""The reference values in tests/saliency/test_metrics.py, from pysaliency.

Run it in an environment of its own, with "numpy<2", "setuptools<81", torch and pysaliency==0.2.22:
python -m benchmarks.saliency.pysaliency_peer
"""

import numpy as np

from tests.saliency.random_maps import SHAPE, case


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
