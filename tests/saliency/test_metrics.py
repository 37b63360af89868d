import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.saliency import metrics
from tests.saliency.random_maps import case

# From python -m benchmarks.saliency.pysaliency_peer, with pysaliency 0.2.22.
PYSALIENCY = {
    (1, None): {
        "auc_judd": 0.720563978, "shuffled_auc": 0.693125, "nss": 0.717152914,
        "information_gain": 0.539433885, "cc": 0.554344384, "sim": 0.677520269,
        "map_kl": 0.334911653, "histogram_kl": 0.275956921,
    },
    (2, 7): {
        "auc_judd": 0.567025944, "shuffled_auc": 0.5590625, "nss": 0.701023303,
        "information_gain": 0.19700263, "cc": 0.45779296, "sim": 0.680878887,
        "map_kl": 0.336982867, "histogram_kl": 0.161968343,
    },
}  # fmt: skip


def all_scores(saliency, baseline, fixations, others, empirical):
    return {
        "auc_judd": metrics.auc_judd(saliency, fixations),
        "shuffled_auc": metrics.shuffled_auc(saliency, fixations, others),
        "nss": metrics.nss(saliency, fixations),
        "information_gain": metrics.information_gain(saliency, baseline, fixations),
        "cc": metrics.cc(saliency, empirical),
        "sim": metrics.sim(saliency, empirical),
        "map_kl": metrics.map_kl(saliency, empirical),
        "histogram_kl": metrics.histogram_kl(metrics.histograms(saliency, fixations)),
    }


@pytest.mark.parametrize("arguments", PYSALIENCY)
def test_scores_equal_pysaliency(arguments):
    assert all_scores(*case(*arguments)) == pytest.approx(PYSALIENCY[arguments], abs=1e-8)


@given(st.integers(0, 1000), st.integers(-30, 30))
def test_the_scale_of_a_map_changes_no_score(seed, exponent):
    saliency, *rest = case(seed)
    assert all_scores(saliency * 2.0**exponent, *rest) == pytest.approx(all_scores(saliency, *rest))


def test_the_itti_metric_is_the_share_above_the_mean():
    ramp = np.arange(10.0)[None]
    assert metrics.itti(ramp, [(0.5, 0), (4.9, 0), (5, 0), (9.9, 0.9)]) == 0.5


def test_a_flat_map_is_at_chance():
    _, _, fixations, others, empirical = case(3)
    flat = np.full(empirical.shape, 1 / 3, np.float32)
    scores = all_scores(flat, flat, fixations, others, empirical)
    assert scores["auc_judd"] == pytest.approx(0.5)
    assert scores["shuffled_auc"] == 0.5
    assert [scores[name] for name in ("nss", "cc", "information_gain", "histogram_kl")] == [0] * 4
    assert metrics.itti(flat, fixations) == 0


@pytest.mark.parametrize("fixations", [[], [(-0.5, 1)], [(4, 1)], [(np.nan, 1)], [1, 2, 3]])
def test_fixations_that_are_not_on_the_map_are_refused(fixations):
    with pytest.raises(InputError, match="fixations"):
        metrics.nss(np.eye(4), fixations)
