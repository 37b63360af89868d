import numpy as np
import polars as pl
import pytest
from scipy import stats

from gazelab.attention.causes import (
    Described,
    anova_across_wearers,
    score_by_trial,
    share_attending,
)
from gazelab.core.errors import InputError

SCORES = np.random.default_rng(0).random((5, 12)) + np.arange(5)[:, None] / 10
SESSIONS = pl.DataFrame(
    {
        "wearer": np.repeat(list("abcde"), 12),
        "trial": [str(trial) for trial in range(1, 13)] * 5,
        "rationale_score": SCORES.ravel(),
    }
).with_columns(recording="wearer")


def test_anova_is_scipys_and_a_trial_counts_once():
    expected = stats.f_oneway(*SCORES)
    for sessions in (SESSIONS, SESSIONS.drop("trial"), pl.concat([SESSIONS] * 2)):
        found = anova_across_wearers(sessions).select("df_between", "df_within", "f", "p").row(0)
        assert found == pytest.approx((4, 55, expected.statistic, expected.pvalue))


def test_trials_come_in_the_order_of_their_numbers():
    table = score_by_trial(SESSIONS)
    assert table["mean"].to_numpy() == pytest.approx(SCORES.mean(axis=0))
    assert table["sd"].to_numpy() == pytest.approx(SCORES.std(axis=0, ddof=1))


def test_share_of_time_by_video_category(tables):
    described = Described.of(tables[0])
    with pytest.raises(InputError, match="length of recording is not known"):
        share_attending(described)
    shown = {"category": ["dogs", "cars", "dogs"], "onset": [0.0, 4, 20], "offset": [4.0, 11, 26]}
    listed = described.listed(pl.DataFrame(shown).with_columns(recording=pl.lit("recording")))
    shares = dict(share_attending(listed).select("category", "share").rows())
    assert shares == pytest.approx({"cars": 2 / 7, "dogs": 9 / 10})
    with pytest.raises(InputError, match="`by` is 'place'"):
        share_attending(listed, ["place"])
