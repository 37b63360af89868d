import numpy as np
import polars as pl
import pytest
from scipy import ndimage, stats

from gazelab.core.errors import InputError
from gazelab.events.measures import cluster_test, curve_intervals, divergence_point

LEVELS = ("a", "b")


def noise(random, *shape):
    """Smooth over time, as curves are, with an SD of 1."""
    smooth = ndimage.gaussian_filter1d(random.normal(size=shape), 2, mode="wrap")
    return smooth / smooth.std()


def as_curves(first, second, *, paired=True):
    """People x bins of 20 ms, for each of the two levels."""
    parts = []
    for level, values, start in zip(LEVELS, (first, second), (0, 1000 * (not paired)), strict=True):
        who, place = np.indices(values.shape).reshape(2, -1)
        columns = {"participant": who + start, "time": place / 50, "value": values.ravel()}
        parts.append(pl.DataFrame(columns | {"level": level}))
    return pl.concat(parts)


def effect(people, seed=0, size=2.0):
    first, second = noise(np.random.default_rng(seed), 2, people, 60)
    second[:, 20:40] += size
    second[:, 50:] -= size
    return first, second


@pytest.mark.slow
@pytest.mark.parametrize("paired", [True, False])
def test_the_clusters_are_those_of_mne(paired):
    mne = pytest.importorskip("mne.stats")
    first, second = effect(9, size=1.2)
    options = {"seed": 0, "tail": 0, "verbose": "error"}
    if paired:
        t, found, p, _ = mne.permutation_cluster_1samp_test(
            second - first, stats.t.ppf(0.975, 8), "all", **options
        )
    else:
        t, found, p, _ = mne.permutation_cluster_test(
            [second, first],
            stats.t.ppf(0.975, 16),
            1000,
            stat_fun=lambda b, a: mne.ttest_ind_no_p(b, a, equal_var=False),
            **options,
        )
    theirs = sorted(
        (np.arange(60)[c][0] / 50, t[c].sum(), q) for c, q in zip(found, p, strict=True)
    )
    own = cluster_test(as_curves(first, second, paired=paired), "value", "level", LEVELS)
    assert own["mass"].min() < 0 < own["mass"].max()
    assert own["onset", "mass"].to_numpy() == pytest.approx(np.array(theirs)[:, :2])
    assert own["p"].to_numpy() == pytest.approx(
        np.array(theirs)[:, 2], abs=0.005 if paired else 0.04
    )


@pytest.mark.parametrize(
    ("paired", "arrangements", "p"), [(True, 16, 1 / 16), (False, 252, 2 / 252)]
)
def test_few_people_get_an_exact_test(paired, arrangements, p):
    curves = as_curves(*effect(5, size=9), paired=paired)
    best = cluster_test(curves, "value", "level", LEVELS).sort("mass").row(-1, named=True)
    assert (best["permutations"], best["p"]) == (arrangements, pytest.approx(p))
    assert (best["onset"], best["offset"]) == pytest.approx((0.4, 0.8), abs=0.05)
    assert best["difference"] == pytest.approx(9, abs=1.5)


@pytest.mark.parametrize("paired", [True, False])
def test_a_bin_counts_those_who_have_it_and_an_empty_one_ends_a_cluster(paired):
    first, second = effect(12, size=9)
    second[:3, 22] = np.nan
    curves = as_curves(first, second, paired=paired).filter(pl.col("time").is_between(0.4, 0.78))
    own = cluster_test(curves.filter(pl.col("time") != 0.6), "value", "level", LEVELS)
    assert own["onset", "offset"].rows() == [(0.4, 0.6), (0.62, 0.8)]
    test = stats.ttest_rel if paired else lambda *a, **k: stats.ttest_ind(*a, equal_var=False, **k)
    t = test(second[:, 20:30], first[:, 20:30], nan_policy="omit").statistic
    assert own["mass"][0] == pytest.approx(t.sum())


def test_about_one_null_study_in_twenty_has_a_cluster():
    random, alarms = np.random.default_rng(0), 0
    for seed in range(200):
        curves = as_curves(*noise(random, 2, 10, 30), paired=bool(seed % 2))
        found = cluster_test(curves, "value", "level", LEVELS, permutations=200, seed=seed)
        alarms += (found["p"] < 0.05).any()
    assert 3 <= alarms <= 18


def test_curves_that_agree_have_no_cluster_and_trials_are_refused():
    curves = as_curves(np.zeros((6, 9)), np.zeros((6, 9)))
    assert cluster_test(curves, "value", "level", LEVELS).is_empty()
    with pytest.raises(InputError, match="each person counts once"):
        cluster_test(pl.concat([curves, curves]), "value", "level", LEVELS)
    with pytest.raises(InputError, match="two people"):
        cluster_test(curves.filter(participant=0), "value", "level", LEVELS)


@pytest.mark.parametrize("paired", [True, False])
def test_the_divergence_point_is_where_the_second_rises_for_long(paired):
    first, second = effect(20, size=3)
    second[:, 5:8] += 3
    curves = as_curves(first, second, paired=paired)
    onset, low, high, found = divergence_point(curves, "value", "level", LEVELS).row(0)
    assert 0.3 <= low <= onset <= high <= 0.44
    assert found == 1
    assert divergence_point(curves, "value", "level", LEVELS[::-1])["onset"][0] == 1.0
    assert divergence_point(curves, "value", "level", LEVELS, sustained_ms=900)["onset"][0] is None


def test_an_interval_is_over_participants():
    first, second = effect(7)
    row = curve_intervals(as_curves(first, second), "value", ["level"]).row(0, named=True)
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(first[:, 0], 0).confidence_interval()
    )
