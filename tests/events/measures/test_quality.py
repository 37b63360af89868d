import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.events.measures import data_quality, quality_over_time, target_errors


def noisy(rate=500, seconds=40, sd_px=4.0):
    """White noise on gaze that jumps by 200 px once a second."""
    time = np.arange(rate * seconds) / rate
    noise = np.random.default_rng(1).normal(0, sd_px, (2, len(time)))
    x = 300 + 200 * (np.floor(time + 0.07) % 2) + noise[0]
    return pl.DataFrame({"time": time, "x": x, "y": 300 + noise[1]})


def blank(samples, where):
    return samples.with_columns(pl.when(~where).then(pl.col("x", "y")).name.keep())


def test_precision_matches_the_known_noise_in_spite_of_saccades():
    row = data_quality(Recording(noisy(), px_per_degree=(40, 40))).row(0, named=True)
    assert row["unit"] == "deg"
    assert row["sd"] == pytest.approx(0.1 * 2**0.5, rel=0.04)
    assert row["rms_s2s"] == pytest.approx(0.2, rel=0.04)
    assert (row["rate_hz"], row["loss"]) == pytest.approx((500, 0))


def test_precision_holds_when_most_windows_would_contain_a_saccade():
    reading = noisy().with_columns(x=pl.col("x") + 100 * (pl.col("time") // 0.25))
    assert data_quality(Recording(reading))["sd"].item() == pytest.approx(4 * 2**0.5, rel=0.04)


def test_a_noisy_stretch_is_measured_and_not_taken_for_saccades():
    samples = pl.concat([noisy()[:15000], noisy(sd_px=60)[15000:]])
    rms = quality_over_time(Recording(samples))["rms_s2s"]
    assert (rms[5], rms[-5]) == pytest.approx((8, 120), rel=0.1)


def test_gaze_reported_through_a_blink_is_loss_and_a_late_burst_is_not():
    time = pl.col("time")
    samples = noisy().with_columns(state=pl.when(time < 4).then(pl.lit("closed")))
    late = pl.when(time.is_between(10, 10.1)).then(10.1).otherwise(time)
    assert data_quality(Recording(samples.with_columns(time=late)))["loss"].item() == pytest.approx(
        0.1, abs=1e-4
    )


def test_without_geometry_precision_stays_in_pixels():
    row = data_quality(Recording(noisy())).row(0, named=True)
    assert (row["unit"], row["off_screen"], row["accuracy"]) == ("px", None, None)
    assert row["rms_s2s"] == pytest.approx(8, rel=0.04)


def test_missing_rows_are_loss_and_a_pause_is_not():
    time = pl.col("time")
    samples = blank(noisy(), time < 3).filter(
        ~time.is_between(5, 6, "left"), ~time.is_between(20, 22, "left")
    )
    recording = Recording(samples.with_columns(block=(time > 21).cast(int)))
    row = data_quality(recording).row(0, named=True)
    assert (row["loss"], row["dropped"], row["rate_hz"]) == pytest.approx((4 / 38, 1 / 38, 500))
    trials = pl.DataFrame(
        {"trial": list("abcd"), "onset": [2.0, 5.2, 8, 20.5], "offset": [4.0, 5.8, 9, 21]}
    )
    assert data_quality(recording, trials)["loss"].to_list() == pytest.approx([0.5, 1, 0, None])
    assert quality_over_time(recording)["loss"].head(2).to_list() == [1, 1]


def test_each_eye_has_its_own_loss_and_gaze_off_the_screen_is_counted():
    samples = noisy()
    left = blank(samples, pl.col("time") < 10).select(left_x="x", left_y="y")
    samples = samples.with_columns(*left, right_x="x", right_y="y")
    table = data_quality(Recording(samples, screen=Screen(400, 600)))
    assert dict(table.select("eye", "loss").rows()) == {"combined": 0, "left": 0.25, "right": 0}
    assert table["off_screen"][0] == pytest.approx(0.5)


def test_accuracy_is_that_of_the_validations_in_force():
    validations = pl.DataFrame(
        {"time": [-60.0, -5, 30], "eye": "left", "mean_error": [4.0, 0.4, 0.8]}
    )
    table = data_quality(Recording(noisy(), validations=validations))
    assert table["accuracy"].item() == pytest.approx(0.5)


def test_accuracy_on_targets_leaves_time_for_the_eye_to_arrive():
    recording = Recording(blank(noisy(), pl.col("time") > 4.4), px_per_degree=(40, 40))
    targets = pl.DataFrame(
        {"onset": [0.7, 4], "offset": [1.3, 4.9], "x": [470, 300], "y": [340, 300]}
    )
    assert target_errors(recording, targets)["error"].to_list() == pytest.approx(
        [1.25, None], abs=0.03
    )


def test_stills_have_no_rate_to_measure():
    with pytest.raises(InputError, match="time stamps"):
        data_quality(Recording(noisy().with_columns(time=None)))
