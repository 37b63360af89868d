import numpy as np
import pytest
from scipy import stats

from gazelab.core.errors import InputError
from gazelab.fatigue.agreement import agreement
from gazelab.fatigue.perclos import perclos
from gazelab.simulate.sitting import lid_openness
from tests.fatigue.eye_signals import clock, recording

TIME = clock(600)


def lids(seed):
    opening = lid_openness(TIME, 0.8, np.random.default_rng(seed))
    return recording(TIME, openness=opening), opening


def test_the_figures_equal_scipys():
    first, opening = lids(0)
    second = recording(TIME, opening < 0.5)
    found = agreement(first, second)
    a, b = perclos(first)["perclos"], perclos(second)["perclos"]
    assert found.offset_s == 0
    assert found.r == pytest.approx(stats.pearsonr(a, b).statistic)
    assert found.bias == pytest.approx((b - a).mean())
    assert found.limits[1] == pytest.approx(found.bias + 1.96 * (b - a).std())
    assert (len(found.table), found.independent_windows) == (55, 10)


def test_clocks_are_matched_by_shared_closures():
    first, opening = lids(1)
    late = slice(37 * 50 + 20, None, 2)
    found = agreement(first, recording(TIME[late] - TIME[late][0], opening[late] < 0.2))
    assert found.offset_s == pytest.approx(37.4, abs=0.06)
    assert found.r > 0.99


def test_strangers_are_not_shifted_into_agreement():
    found = agreement(lids(2)[0], lids(3)[0])
    assert (found.offset_s, found.aligned_by) == (0, "assumed")


def test_a_constant_source_has_no_correlation():
    found = agreement(lids(0)[0], recording(TIME))
    assert found.r is None
    assert "r = undefined" in str(found)


@pytest.mark.parametrize(("offset", "message"), [(700, "do not overlap"), (570, "lasts 30 s")])
def test_too_little_shared_time_is_refused(offset, message):
    with pytest.raises(InputError, match=message):
        agreement(lids(0)[0], lids(0)[0], offset_s=offset)
