import numpy as np
import pytest

from gazelab.core.clock import gaps, sampling_interval, sampling_rate, spread_bursts


def ticks(rate, seconds=20):
    return np.arange(round(rate * seconds)) / rate


@pytest.mark.parametrize("rate", [30, 60, 90, 120, 250, 300, 400, 600, 1000, 1200, 2000])
def test_stamps_in_whole_milliseconds_give_the_rate_and_no_gap(rate):
    stamps = np.round(ticks(rate) * 1000).astype(int)
    assert 1000 * sampling_rate(stamps) == pytest.approx(rate, rel=1e-3)
    assert not gaps(stamps).any()


@pytest.mark.parametrize("share", [0.01, 0.2, 0.25])
@pytest.mark.parametrize(("rate", "decimals"), [(60, 9), (60, 3), (300, 3), (1000, 3)])
def test_dropped_rows_are_gaps_and_leave_the_rate(rate, decimals, share):
    kept = np.flatnonzero(np.random.default_rng(1).random(rate * 20) > share)
    stamps = np.round(kept / rate, decimals)
    assert sampling_rate(stamps) == pytest.approx(rate, rel=0.01)
    assert np.mean(gaps(stamps) == (np.diff(kept) > 1)) > 0.98


@pytest.mark.parametrize("rate", [60, 250])
@pytest.mark.parametrize("every", [4, 5, 10])
def test_every_few_rows_dropped(every, rate):
    stamps = np.delete(ticks(rate), np.s_[::every])
    assert sampling_rate(stamps) == pytest.approx(rate, rel=0.001)


def test_a_tick_nearly_as_long_as_the_interval_drops_no_rows():
    """As in Pupil Invisible's recordings."""
    stamps = np.ceil(ticks(199.7) / 0.004) * 0.004
    assert sampling_rate(stamps) == pytest.approx(199.7, rel=0.001)
    assert not gaps(stamps).any()


@pytest.mark.parametrize("apart", [0, 1e-5, 1e-4])
@pytest.mark.parametrize("size", [1.5, 2, 6, 6.5, 12, 25])
def test_bunched_stamps_give_the_rate_and_only_a_lost_bunch_is_a_gap(size, apart):
    bunch = np.floor(np.arange(2400) / size)
    stamps = bunch * size / 120 + (np.arange(2400) - np.searchsorted(bunch, bunch)) * apart
    stamps = stamps[(bunch < 40) | (bunch > 42)]
    assert sampling_rate(stamps) == pytest.approx(120, rel=0.015)
    assert gaps(stamps).sum() == 1
    if size > 2:
        assert np.quantile(np.diff(spread_bursts(stamps)), [0.1, 0.9]) * 120 == pytest.approx(
            [1, 1], abs=0.5
        )


@pytest.mark.parametrize("seed", range(5))
def test_a_webcams_jitter_is_no_gap(seed):
    rng = np.random.default_rng(seed)
    for stamps in (
        ticks(30) + rng.uniform(-0.013, 0.013, 600),
        np.cumsum(rng.uniform(0.5, 1.5, 600)) / 30,
        np.cumsum(rng.gamma(12, 1 / 12, 600)) / 30,
    ):
        assert sampling_rate(stamps) == pytest.approx(599 / np.ptp(stamps), rel=0.02)
        assert gaps(stamps).mean() < 0.015


@pytest.mark.parametrize(("slow", "seconds"), [(20, 9), (60, 2), (60, 100), (2, 30)])
def test_a_tracker_that_slows_while_it_searches_keeps_its_rate(slow, seconds):
    stamps = np.r_[ticks(120, 3), 3 + ticks(slow, seconds), 3 + seconds + ticks(120, 3)]
    seen = (stamps < 3) | (stamps >= 3 + seconds)
    assert sampling_rate(stamps, seen) == pytest.approx(120)
    assert not gaps(stamps, seen).any()
    if slow <= 20:
        assert sampling_rate(stamps) == pytest.approx(120)


@pytest.mark.parametrize("length", [4, 15, 30, 100])
def test_short_trials_are_not_bunches(length):
    stamps = (ticks(30, length / 30) + 5.0 * np.arange(40)[:, None]).ravel()
    assert sampling_rate(stamps, in_seconds=length < 15) == pytest.approx(30)
    assert gaps(stamps, in_seconds=length < 15).sum() == 39


def test_nanoseconds_since_1970_keep_their_precision():
    assert sampling_interval(1_700_000_000_000_000_001 + 5_000_001 * np.arange(50)) == 5_000_001


def test_too_few_stamps_and_stamps_that_are_missing_or_go_back():
    for stamps in ([], [1.0], [2, 2, 2], [np.nan, np.nan]):
        assert sampling_rate(stamps) is None
        assert not gaps(stamps).any()
    assert sampling_interval([0, 2]) == 2
    assert sampling_interval([0, 2, np.nan, 6, 8, 0, 2, 4, 100]) == 2


def test_bursts_cut_short_by_an_end_or_a_loss_leave_the_rate():
    rows = np.arange(5, 485)
    stamps = rows // 6 * 50 + rows % 6 / 10
    assert sampling_interval(stamps, rows // 20 != 7) == pytest.approx(50 / 6, rel=1e-3)
