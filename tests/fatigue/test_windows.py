import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.fatigue.windows import Windows, mean_in, sum_in, time_in


def test_only_whole_windows_are_given():
    assert Windows().over(5, 94).rows() == [(5, 65), (15, 75), (25, 85)]
    assert len(Windows().over(0, 59.97)) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Windows().over(0, 45, "a.csv"), "a.csv lasts 45 s.*shorter than one window"),
        (lambda: Windows(step_s=0), "step is 0"),
        (lambda: Windows(length_s=float("nan")), "window is nan"),
        (lambda: Windows(smooth_s=-1), "sliding average"),
        (lambda: Windows().over(0, 1e12), "over 5,000,000 windows"),
    ],
)
def test_impossible_windows_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_sliding_average_is_centred_and_fills_no_hole():
    smoothed = Windows().smooth([0, 3, 6, np.nan, 2])
    assert smoothed == pytest.approx([1.5, 3, 4.5, np.nan, 2], nan_ok=True)
    assert Windows(smooth_s=0).smooth([0, 3]).tolist() == [0, 3]


@given(st.lists(st.integers(0, 200), unique=True, max_size=30))
def test_covered_time_equals_a_count_of_seconds(edges):
    onset, offset = np.array(sorted(edges)[: len(edges) // 2 * 2]).reshape(-1, 2).T
    covered = np.zeros(210)
    for start, stop in zip(onset, offset, strict=True):
        covered[start:stop] = 1
    windows = Windows(30, 7).over(0, 210)
    expected = [covered[int(start) : int(stop)].sum() for start, stop in windows.rows()]
    assert time_in(windows, onset, offset) == pytest.approx(expected)


def test_an_event_at_the_border_belongs_to_the_later_window():
    windows = pl.DataFrame({"onset": [0.0, 10, 20], "offset": [10.0, 20, 30]})
    assert sum_in(windows, [10, 3, 12]).tolist() == [1, 2, 0]
    means = mean_in(windows, [10, 3, 12, 13], [4, 1, 6, np.nan])
    assert means == pytest.approx([1, 5, np.nan], nan_ok=True)
