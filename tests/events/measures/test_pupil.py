import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import clean_pupil


def recording(time, **columns):
    return Recording(pl.DataFrame({"time": time, "x": 0.0, "y": 0.0, **columns}, nan_to_null=True))


def breathing(rate, seconds=10):
    time = np.arange(seconds * rate) / rate
    return time, 4 + 0.4 * np.sin(time)


@pytest.mark.parametrize("rate", [30, 120, 1000])
@pytest.mark.parametrize("lost_as", [np.nan, 0.0, "no row"])
def test_a_blink_and_its_lid_artefacts_give_way_to_the_true_size(rate, lost_as):
    time, truth = breathing(rate)
    size = truth * np.interp(time, [2.95, 3, 3.15, 3.25], [1, 0.4, 0.4, 1])
    size += np.random.default_rng(0).normal(0, 0.003, len(time))
    shut = (time >= 3) & (time < 3.15)
    if lost_as == "no row":
        time, truth, size = time[~shut], truth[~shut], size[~shut]
    else:
        size[shut] = lost_as
    clean = clean_pupil(recording(time, pupil=size)).samples
    assert np.abs(clean["pupil"].to_numpy() - truth).max() < 0.03
    flagged = clean.filter("pupil_interpolated")["time"]
    assert 2.8 < flagged.min() < 2.97 < 3.2 < flagged.max() < 3.45
    kept = ~clean["pupil_interpolated"].to_numpy()
    assert (clean["pupil"].to_numpy()[kept] == size[kept]).all()


def test_long_losses_and_pauses_are_not_bridged():
    time, size = breathing(100)
    size[(time >= 2) & (time < 4)] = size[(time >= 6.9) & (time < 7.1)] = np.nan
    clean = clean_pupil(recording(time, pupil=size, block=(time >= 7).astype(int))).samples
    assert clean["pupil"].is_null().to_numpy()[np.isnan(size)].all()
    assert not clean["pupil_interpolated"].any()


def test_a_size_reported_through_closed_lids_is_replaced():
    time, truth = breathing(100)
    shut = abs(time - 5) < 0.1
    size = truth - 0.2 * np.exp(-(((time - 5) / 0.06) ** 2))
    clean = clean_pupil(recording(time, pupil=size, state=np.where(shut, "closed", "open")))
    assert np.abs(clean.samples["pupil"].to_numpy() - truth).max() < 0.02


def test_a_spike_goes_but_whole_units_and_a_light_reflex_stay():
    time = np.arange(5000) / 1000
    truth = np.round(np.interp(time, [1, 1.4, 4], [900, 500, 850]))
    size = truth.copy()
    size[3000:3003] = 1500
    clean = clean_pupil(recording(time, pupil=size)).samples
    assert np.abs(clean["pupil"].to_numpy() - truth).max() <= 1
    assert clean["pupil_interpolated"].sum() < 30


def test_losing_the_larger_pupil_makes_no_step_in_the_mean():
    time, size = breathing(100)
    right = np.where((time > 4) & (time < 6), np.nan, size + 1)
    clean = clean_pupil(recording(time, left_pupil=size, right_pupil=right)).samples
    assert clean["pupil"].to_numpy() == pytest.approx(size + 0.5)
    assert clean["right_pupil"].null_count() > 190


def test_the_low_pass_removes_noise_without_a_delay_and_is_recorded():
    time, truth = breathing(250)
    noisy = truth + 0.01 * np.sin(2 * np.pi * 30 * time)
    cleaned = clean_pupil(recording(time, pupil=noisy), low_pass_hz=4)
    assert np.abs(cleaned.samples["pupil"].to_numpy() - truth)[100:-100].max() < 0.001
    assert cleaned.metadata["pupil_cleaning"]["parameters"]["low_pass_hz"] == 4


def test_a_recording_without_a_pupil_is_refused():
    with pytest.raises(InputError, match="no pupil size"):
        clean_pupil(recording(np.arange(9.0), pupil=np.zeros(9)))


@pytest.mark.parametrize("start", [0, 125.3, 999.7])
@pytest.mark.parametrize(("lost", "bridged"), [(19, 19), (20, 20 + 74)])
def test_a_loss_of_just_40_ms_has_its_margins_however_the_stamps_round(start, lost, bridged):
    time, size = breathing(500)
    size[2000 : 2000 + lost] = np.nan
    clean = clean_pupil(recording(start + time, pupil=size)).samples
    assert clean["pupil_interpolated"].sum() == pytest.approx(bridged, abs=2)
