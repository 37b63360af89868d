import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gazelab.itracker import Dataset, scores


def frames_at(targets, **columns):
    """Frames of a screen 20 cm wide and high, below a camera that is 30 cm from the eyes."""
    x, y = np.array(targets, float).T
    usual = dict.fromkeys(("person", "recording", "device", "device_kind", "file"), "a")
    usual |= {"orientation": 1, "frame": range(len(x)), "dot": range(len(x)), "closed": False}
    usual |= {"left": -10, "right": 10, "top": 0, "bottom": -20, "head_yaw": 0.0, "head_pitch": 0.0}
    usual |= {"eye_x_cm": 0, "eye_y_cm": 0, "eye_z_cm": 30, "x": x, "y": y}
    return Dataset(pl.DataFrame(usual | columns), "cm", pl.DataFrame(), [])


def test_the_measures_are_the_papers():
    dataset = frames_at([(0, 0), (0, -10), (0, -10), (10, -10)], dot=[0, 1, 1, 2])
    errors = scores.frame_errors(dataset, np.array([(3, -4), (2, -10), (-2, -10), (50, -10)]))
    assert errors["error"].to_list() == [5, 2, 2, 0]
    assert errors["error_deg"][0] == pytest.approx(math.degrees(math.atan(5 / 30)))
    row = scores.compare({"it": errors}).row(0, named=True)
    figures = [row[name] for name in ("error", "x_error", "y_error", "dot_error", "centre_error")]
    assert figures == pytest.approx([9 / 4, 7 / 4, 1, 5 / 3, 5])
    assert (row["n_dots"], row["low"]) == (3, None)


def test_the_interval_counts_people_and_not_frames():
    def width(copies):
        misses = np.repeat(np.arange(1.0, 7), copies)
        dataset = frames_at([(0, -10)] * len(misses), person=misses.astype(str))
        errors = scores.frame_errors(dataset, dataset.targets + misses[:, None] * (1, 0))
        return scores.compare({"it": errors}).select(pl.col("high") - pl.col("low")).item()

    assert width(1) == pytest.approx(width(100)) == pytest.approx(2 * 1.96 * 1.71 / 6**0.5, rel=0.1)


def test_head_motion_is_the_mean_of_two_variances():
    dataset = frames_at([(0, -5)] * 3, head_yaw=[-4.0, 0, 4], head_pitch=[1.0, 3, 5])
    table = scores.by_person(dataset, scores.frame_errors(dataset, dataset.centres))
    assert table["head_motion"].to_list() == [10]


@settings(max_examples=20)
@given(arrays(float, (2, 12, 2), elements=st.floats(-10, 10)))
def test_the_breakdowns_agree_with_the_whole(points):
    targets, gaze = points - (0, 10)
    dataset = frames_at(targets[::3].repeat(3, axis=0), dot=np.arange(12) // 3)
    errors = scores.frame_errors(dataset, gaze)
    whole = scores.summarise(errors, ["person"]).row(0, named=True)
    assert whole["dot_error"] <= whole["error"] + 1e-9
    cells = scores.error_map(errors)
    assert np.average(cells["error"], weights=cells["n_frames"]) == pytest.approx(whole["error"])
    worst = scores.extremes(errors).filter(kind="worst")
    assert (worst["error"][0], worst["dot"].n_unique()) == (errors["error"].max(), len(worst))
