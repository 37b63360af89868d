import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from gazelab import GazelabError
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import Movements
from tests.fatigue import eog_data as data

ONSETS = np.arange(2, 58, 4.0)


def pulses(rate=250.0, closing=0.1, closed=0.0, reopening=0.2, height=200, onsets=ONSETS):
    time = np.arange(round(60 * rate)) / rate
    knots = (onsets[:, None] + np.cumsum([0, closing, closed, reopening])).ravel()
    share = np.interp(time, knots, np.tile([0, 1, 1, 0], len(onsets)))
    return height * (1 - np.cos(np.pi * share)) / 2


def find(values, rate=250.0, **options):
    return Movements.of(Eog(values + 3 * data.noise("white", len(values)), None, rate), **options)


@pytest.mark.parametrize(
    ("closing", "closed", "reopening"), [(0.1, 0, 0.2), (0.2, 0.5, 0.4), (0.3, 2.5, 0.5)]
)
def test_each_phase_is_measured(closing, closed, reopening):
    blinks = find(pulses(250, closing, closed, reopening)).blinks
    assert blinks["onset"].to_numpy() == pytest.approx(ONSETS, abs=0.05)
    usual = blinks.median().row(0, named=True)
    phases = [usual[name] for name in ("closing_s", "closed_s", "reopening_s", "interval_s")]
    assert phases == pytest.approx([closing, closed, reopening, 4], abs=0.06)
    assert usual["amplitude_uv"] == pytest.approx(200, rel=0.05)
    assert usual["closing_velocity_uv_s"] == pytest.approx(100 * np.pi / closing, rel=0.15)
    assert usual["opening_velocity_uv_s"] == pytest.approx(100 * np.pi / reopening, rel=0.15)
    energy = 200**2 * (closed + 3 / 8 * (closing + reopening))
    assert usual["energy_uv2_s"] == pytest.approx(energy, rel=0.1)


@settings(max_examples=20)
@given(st.floats(50, 2000), st.sampled_from([1e-6, -1e-3, 1, -40]), st.floats(-50, 50))
def test_rate_unit_polarity_and_offset_change_nothing(rate, gain, offset):
    values = pulses(rate) + 3 * data.noise("white", round(60 * rate))
    found = Movements.of(Eog(gain * (values + 200 * offset), None, rate))
    assert found.blinks["peak"].to_numpy() == pytest.approx(ONSETS + 0.11, abs=0.03)
    assert found.polarity == ("up" if gain > 0 else "down")


@pytest.mark.parametrize("height", [100, 200, 400, -200])
@pytest.mark.parametrize(("turn", "fixation"), [(0.04, 0.2), (0.08, 1.2)])
def test_a_glance_up_and_back_is_two_saccades(height, turn, fixation):
    glances = pulses(250, turn, fixation, turn, height, ONSETS + 1.5)
    assert find(glances).blinks.is_empty()
    found = find(glances + pulses())
    assert found.blinks["onset"].to_numpy() == pytest.approx(ONSETS, abs=0.05)
    assert len(found.rapid) == pytest.approx(2 * len(ONSETS), abs=2)


def test_lids_that_sink_in_two_steps_close_once():
    first = pulses(250, 0.15, 0.85, 0.3, 110)
    blinks = find(first + pulses(250, 0.15, 0.5, 0.3, 110, ONSETS + 0.35)).blinks
    assert blinks["onset"].to_numpy() == pytest.approx(ONSETS, abs=0.05)


@pytest.mark.parametrize("kind", ["white", "pink", "brown"])
@pytest.mark.parametrize("rate", [50, 500])
def test_noise_has_no_blinks(kind, rate):
    assert not len(data.blink_peaks(data.noise(kind, 600 * rate), rate))


@pytest.mark.parametrize("width", [1, 10, 50])
def test_a_spike_is_no_blink_and_hides_none(width):
    values = pulses()
    values[1000 : 1000 + width] += 3000
    assert find(values).blinks["onset"].to_numpy() == pytest.approx(ONSETS, abs=0.05)


def test_nothing_is_reported_across_lost_samples():
    values = pulses()
    values[round(6.1 * 250) : 8 * 250] = np.nan
    found = find(values)
    assert found.blinks["onset"].to_numpy() == pytest.approx(np.delete(ONSETS, 1), abs=0.05)
    assert found.blinks["interval_s"][:3].to_list() == [None, None, pytest.approx(4, abs=0.03)]
    assert found.lost.row(0) == pytest.approx((6.1, 8), abs=0.02)


def test_scattered_losses_are_bridged_and_a_lost_channel_stops_both():
    values = pulses() + 3 * data.noise("white", 15_000)
    values[np.random.default_rng(0).random(15_000) < 0.2] = np.nan
    other = np.r_[data.noise("white", 8000), [np.nan] * 7000]
    blinks = Movements.of(Eog(values, other, 250)).blinks
    assert blinks["onset"].to_numpy() == pytest.approx(ONSETS[:8], abs=0.05)


def test_a_closure_of_most_of_a_minute_is_found():
    values = np.r_[pulses(), pulses(250, 0.2, 45, 0.4, onsets=np.array([5.0])), pulses()]
    assert find(values).blinks["closed_s"].max() == pytest.approx(45, abs=0.1)


def test_the_ends_of_two_dips_are_no_closure():
    dips = pulses(250, 0.15, 0, 0.15, -200, np.array([10.0]))
    dips += pulses(250, 0.25, 0, 0.25, -200, np.array([25.0]))
    assert find(np.r_[pulses(), dips, pulses()]).blinks["closed_s"].max() < 1


@pytest.mark.parametrize("hertz", [0.2, 0.5, 1])
def test_a_high_pass_is_undone(hertz):
    glances = pulses(250, 0.05, 1.2, 0.05, 200, ONSETS + 2)
    values = np.r_[glances + pulses(), glances + pulses(250, 0.15, 1, 0.3)]
    found = find(data.high_passed(values, hertz, 250))
    assert found.high_pass_hz == pytest.approx([hertz], rel=0.15)
    assert found.blinks["closed_s"].to_list() == pytest.approx([0] * 14 + [1] * 14, abs=0.1)


def test_lids_that_creep_open_are_no_high_pass():
    since = np.arange(300 * 100) / 100 % 4
    values = 4500 * since * np.exp(-since / 0.12) + 10 * data.noise("white", len(since))
    assert find(values, 100).high_pass_hz == (0,)


def test_coarse_rounding_makes_no_movements():
    drift = np.arange(6000) / 20 + 2 * data.noise("pink", 6000)
    drift[0] = -20
    found = Movements.of(Eog(np.round((pulses(100) + drift) / 12), None, 100))
    assert found.blinks["onset"].to_numpy() == pytest.approx(ONSETS, abs=0.1)
    assert len(found.rapid) < 5


def test_real_saccades_and_sleep_are_not_blinks(shared_data):
    values, marks = data.driving()
    assert data.f1(data.blink_peaks(data.with_saccades(values, 1), 100), marks) > 0.88
    eog, _ = data.saccades()
    assert (
        len(data.blink_peaks(data.high_passed(eog.horizontal, 0.5, eog.rate_hz), eog.rate_hz)) < 5
    )
    asleep = Movements.of(data.sleep()[0]).blinks
    assert len(asleep) < 40
    assert asleep["closed_s"].max() < 5


def test_a_given_polarity_is_obeyed():
    assert find(pulses(), polarity="down").blinks.filter(pl.col("closed_s") < 1).is_empty()
    with pytest.raises(GazelabError, match="up or down"):
        find(pulses(), polarity="left")


def test_the_driving_recording_with_its_faults(shared_data):
    values, marks = data.driving()
    cases = data.with_faults(values).values()
    clean, *faulty = (data.f1(data.blink_peaks(case, 100), marks) for case in cases)
    assert clean >= 0.92
    assert faulty == pytest.approx([clean] * 3, abs=0.02)
    halved = signal.resample_poly(values - values[0], 1, 2, padtype="edge")
    assert data.f1(data.blink_peaks(halved, 50), marks) >= 0.92


def test_other_peoples_blinks(shared_data):
    # This file's columns are swapped: the blinks, pointing down, are in the one named hEOG.
    table = pl.read_csv(shared_data / "eog/misc/neurokit_eog_200hz.csv.gz")
    found = Movements.of(Eog(table["hEOG"] * 1e6, table["vEOG"] * 1e6, 200))
    smooth = signal.savgol_filter(-1e6 * table["hEOG"], 13, 2)
    peaks, _ = signal.find_peaks(smooth, prominence=300, wlen=120)
    assert found.polarity == "down"
    assert data.f1(found.blinks["peak"], np.column_stack([peaks, peaks]) / 200) > 0.95
