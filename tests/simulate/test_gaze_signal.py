import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazelab.core.errors import InputError
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import WEBCAM, TrackerModel

FLAWLESS = TrackerModel(rate_hz=1000, noise_deg=0)
BUSY = Viewer(pursuit_share=0.2, drift_deg_s=0)


def test_the_truth_covers_the_time_and_is_the_same_through_any_tracker():
    events = simulate_gaze(30, BUSY, seed=1).events
    assert set(events["kind"]) == {"fixation", "saccade", "pso", "pursuit", "blink"}
    assert events["onset"].to_list() == [0, *events["offset"][:-1]]
    assert events["offset"][-1] == 30
    assert_frame_equal(events, simulate_gaze(30, BUSY, WEBCAM, seed=1).events)
    assert not events.equals(simulate_gaze(30, BUSY, seed=2).events)


def test_the_signal_moves_as_the_truth_says():
    made = simulate_gaze(30, BUSY, FLAWLESS, seed=1)
    gaze = made.recording.samples.select("x", "y").to_numpy()
    sizes, peaks = [], []
    for kind, onset, offset, amplitude in made.events[1:-1].iter_rows():
        path = gaze[round(onset * 1000) - 1 : round(offset * 1000)]
        if kind != "blink":
            assert np.linalg.norm(path[-1] - path[0]) == pytest.approx(amplitude, abs=1e-6)
        if kind == "saccade":
            sizes.append(amplitude)
            peaks.append(np.linalg.norm(np.diff(path, axis=0), axis=1).max() * 1000)
    slope, intercept = np.polyfit(np.log(sizes), np.log(peaks), 1)
    assert 250 < np.exp(intercept) * 10**slope < 450, "a human 10 degree saccade, in deg/s"


def test_the_tracker_has_the_faults_asked_for():
    tracker = TrackerModel(rate_hz=120, jitter=0.2, noise_deg=0.3, loss_share=0.25, loss_ms=50)
    time, gaze = tracker.record(np.array([0, 300.0]), np.zeros((2, 2)), np.random.default_rng(0))
    assert np.diff(time).mean() == pytest.approx(1 / 120, rel=0.01)
    assert np.diff(time).std() == pytest.approx(0.2 / 120, rel=0.05)
    assert np.nanstd(gaze) == pytest.approx(0.3, rel=0.03)
    assert np.isnan(gaze).mean() == pytest.approx(0.25, abs=0.03)


def test_lost_samples_are_null():
    samples = simulate_gaze(20, Viewer(blinks_per_min=60)).recording.samples
    assert samples["x"].null_count() > 0
    assert not samples.select(pl.col("x").is_nan().any()).item()


@pytest.mark.parametrize(
    "make",
    [
        lambda: simulate_gaze(0),
        lambda: TrackerModel(rate_hz=0),
        lambda: TrackerModel(loss_share=1),
        lambda: Viewer(fixation_ms=-1),
    ],
)
def test_impossible_settings_are_refused(make):
    with pytest.raises(InputError):
        make()
