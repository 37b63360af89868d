import numpy as np
import pytest

from gazelab import GazelabError
from gazelab.core.errors import GazelabWarning
from gazelab.core.recording.eog import Eog

TIME = np.arange(12_000) / 100
BLINKS = 200 * np.exp(-(((TIME % 4 - 2) / 0.1) ** 2)) + np.random.default_rng(0).normal(
    0, 3, 12_000
)


@pytest.mark.parametrize(
    ("channels", "rate", "message"),
    [
        ((np.full(500, 7.0), None), 100, "'vertical' is flat"),
        ((BLINKS, np.where(TIME < 1, BLINKS, 0)), 100, "'horizontal' is flat"),
        ((BLINKS.clip(max=120), None), 100, "is clipped"),
        ((np.full(500, np.nan), None), 100, "no row of numbers"),
        ((BLINKS, BLINKS[1:]), 100, "of one length"),
        ((None, None), 100, "needs a vertical channel"),
        ((BLINKS, None), float("nan"), "Check `rate_hz"),
    ],
)
def test_unusable_channels_are_refused(channels, rate, message):
    with pytest.raises(GazelabError, match=message):
        Eog(*channels, rate)


def test_a_brief_saturation_is_lost_and_the_callers_array_is_kept():
    values = BLINKS.astype(np.float32)
    values[300:400] = 5000
    with pytest.warns(GazelabWarning, match="flat or clipped for 1 s"):
        eog = Eog(values, None, 100)
    assert np.flatnonzero(np.isnan(eog.vertical)).tolist() == list(range(300, 400))
    assert values[350] == 5000


def test_clipped_tops_can_be_left_out():
    with pytest.warns(GazelabWarning, match="count as lost"):
        eog = Eog(BLINKS.clip(max=120), None, 100, skip_clipped=True)
    assert np.array_equal(np.isnan(eog.vertical), BLINKS >= 120)
