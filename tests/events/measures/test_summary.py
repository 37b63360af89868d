import numpy as np
import polars as pl
import pytest

from gazelab.core.recording import Recording
from gazelab.events.measures import (
    fit_main_sequence,
    gaze_density,
    summarise_events,
    vendor_events_of_one_eye,
)


def test_one_eye_is_kept_and_the_other_fills_in_where_it_was_not_tracked():
    rows = [("left", t, t + 0.9) for t in range(6)] + [
        ("right", t, t + 0.95) for t in (0, 1, 20, 21)
    ]
    events = pl.DataFrame(rows, ["eye", "onset", "offset"], orient="row").with_columns(
        kind=pl.lit("fixation")
    )
    samples = pl.DataFrame(schema=dict.fromkeys(["time", "x", "y"], float))
    kept = vendor_events_of_one_eye(Recording(samples, vendor_events=events))
    assert kept["eye"].to_list() == ["left"] * 6 + ["right"] * 2


def test_the_main_sequence_ignores_the_saccade_that_a_tracker_puts_around_a_blink():
    amplitude = np.r_[np.linspace(1, 15, 20), 0.5]
    speed = np.r_[80 * amplitude[:-1] ** 0.6, 3000]
    onset = np.arange(21.0)
    saccades = pl.DataFrame(
        {
            "kind": "saccade",
            "onset": onset,
            "offset": onset + 0.3,
            "amplitude": amplitude,
            "peak_velocity": speed,
        }
    )
    events = pl.concat(
        [saccades, pl.DataFrame({"kind": "blink", "onset": 20.1, "offset": 20.2})], how="diagonal"
    )
    assert fit_main_sequence(events) == pytest.approx((80, 0.6))
    assert fit_main_sequence(events[:3]) is None
    assert summarise_events(events, 30).row(0)[:5] == pytest.approx(("saccade", 21, 42, 0.21, 0.3))


def test_density_weights_by_duration_with_y_down():
    events = pl.DataFrame(
        {
            "kind": "fixation",
            "onset": [0.0, 3],
            "offset": [3.0, 4],
            "x": [100.0, 300],
            "y": [50.0, 150],
        }
    )
    density = gaze_density(events, (0, 400, 0, 200), sigma=10)
    assert density.shape == (120, 240)
    assert (density[:60, :120].sum(), density[60:, 120:].sum()) == pytest.approx((0.75, 0.25))
