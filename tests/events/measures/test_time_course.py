import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import average_epochs, cut_epochs, subtract_baseline


@pytest.fixture
def ramp():
    """The pupil is 100 plus the time, and nothing was recorded from 4 to 5 s."""
    time = np.r_[0:400, 500:1000] / 100
    samples = pl.DataFrame({"time": time, "x": 0.0, "y": 0.0, "pupil": 100 + time})
    said = pl.DataFrame({"time": [0.1, 2.0, 3.9], "text": ["tone a", "tone b", "tone a"]})
    return Recording(samples, messages=said)


def test_epochs_line_up_on_messages_and_are_null_where_nothing_was_recorded(ramp):
    epochs = cut_epochs(ramp, r"tone (?P<pitch>\w)", -200, 300, columns=["pupil"])
    first, middle, last = epochs.partition_by("epoch")
    assert middle["time"].to_numpy() == pytest.approx(np.arange(-20, 30) / 100)
    assert middle["pupil"].to_numpy() == pytest.approx(102 + middle["time"].to_numpy())
    assert middle["pitch"].unique().to_list() == ["b"]
    assert first["pupil"].is_null().to_list() == [True] * 10 + [False] * 40
    assert last["pupil"].is_null().to_list() == [False] * 30 + [True] * 20


def test_epochs_take_a_table_and_a_rate(ramp):
    trials = pl.DataFrame({"trial": ["t"], "onset": [6.0]})
    epochs = cut_epochs(ramp, trials, 0, 1000, rate_hz=4)
    assert epochs["pupil"].to_list() == [106, 106.25, 106.5, 106.75]
    assert epochs["trial"].to_list() == ["t"] * 4


def test_the_baseline_is_each_epochs_own_and_needs_enough_data(ramp):
    epochs = cut_epochs(ramp, "tone", -300, 100)
    change = subtract_baseline(epochs, -300, 0).filter(time=0)
    assert change["baseline"].to_list() == pytest.approx([None, 101.845, 103.745])
    assert change["pupil"].to_list() == pytest.approx([None, 0.155, 0.155])
    percent = subtract_baseline(epochs, -300, 0, method="percent").filter(time=0, epoch=1)
    assert percent["pupil"].item() == pytest.approx(15.5 / 101.845)
    assert average_epochs(change).select("mean", "n").row(0) == pytest.approx((0.155, 2))


def test_impossible_requests_are_refused(ramp):
    with pytest.raises(InputError, match="no point from -200"):
        subtract_baseline(cut_epochs(ramp, "tone", 0, 100))
    with pytest.raises(InputError, match="no column 'size'"):
        cut_epochs(ramp, "tone", 0, 100, columns=["size"])
    with pytest.raises(InputError, match="exceed"):
        cut_epochs(ramp, "tone", 0, 1e12)
