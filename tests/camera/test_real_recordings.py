"""Guards on real faces. The published figures come from benchmarks/camera."""

from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
import pytest

from gazelab import Screen
from gazelab.camera import Tracker, calibrate, errors_against, track
from gazelab.core.errors import GazelabWarning, GeometryError
from gazelab.media import open_frames

IPAD = Screen(2048, 2732, 19.70, 26.29)


def ipad(shared_data, part):
    folder = shared_data / "camera" / "ipad_dots" / part
    targets = pl.read_csv(folder / "pog.csv")
    return folder / "rgb", targets.with_columns(pl.col("x") * 2048, pl.col("y") * 2732)


@pytest.mark.parametrize(("calibrated", "limit_cm"), [(True, 1.2), (False, 4)])
def test_ipad_dots_are_hit_and_looking_down_is_no_blink(shared_data, calibrated, limit_cm):
    calibration = calibrate(*ipad(shared_data, "training"), IPAD) if calibrated else None
    frames, targets = ipad(shared_data, "test")
    recording = track(frames, Tracker(calibration, screen=IPAD))
    assert recording.samples["state"].unique().to_list() == ["open"]
    assert errors_against(recording, targets)["error_cm"].mean() < limit_cm


def test_a_fifth_of_the_labels_may_be_wrong_even_with_five_dots(shared_data):
    frames, targets = ipad(shared_data, "training")
    rng = np.random.default_rng(1)
    points = targets.select("x", "y").to_numpy().copy()
    points[rng.choice(25, 5, replace=False)] = rng.random((5, 2)) * IPAD.size_px
    calibration = calibrate(frames, targets.with_columns(x=points[:, 0], y=points[:, 1]), IPAD)
    frames, targets = ipad(shared_data, "test")
    assert errors_against(track(frames, Tracker(calibration)), targets)["error_cm"].mean() < 1.5


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_frames_that_are_not_upright_are_refused(shared_data, film, rough_tracker, turns):
    frames = islice(open_frames(ipad(shared_data, "test")[0]), 10)
    turned = film(replace(each, image=np.rot90(each.image, turns).copy()) for each in frames)
    with pytest.raises(GeometryError, match=f"Add {90 * turns} degrees to `rotate`"):
        track(turned, rough_tracker)


def test_labels_that_are_a_row_early_are_realigned(shared_data):
    folder = shared_data / "camera" / "laptop_dots"
    published = pl.read_csv(folder / "only_face.csv", new_columns=["file", "x", "y"])
    result = calibrate(folder / "only_face", published[440:480], Screen(1920, 1080))
    assert (result.summary.lags, result.summary.lag_unit) == ([1], "images")
    assert result.expected_error.px < 0.4 * result.expected_error.centre_px


def test_the_four_blinks_and_no_others(shared_data, rough_tracker):
    folder = shared_data / "camera" / "faces"
    samples = track(folder / "blinking_4.mp4", rough_tracker).samples
    runs = (
        samples.with_columns(run=pl.col("state").rle_id())
        .filter(pl.col("state") != "open")
        .group_by("run", maintain_order=True)
        .agg(first=pl.col("frame").min(), last=pl.col("frame").max())
    )
    labelled = pl.read_csv(folder / "blinking_4_blinks.csv").to_numpy()
    assert runs.select("first", "last").to_numpy() == pytest.approx(labelled, abs=1)


def test_a_small_face_is_held_and_the_passer_by_before_it_is_not(shared_data, rough_tracker):
    with pytest.warns(GazelabWarning, match="not the participant's"):
        samples = track(shared_data / "camera" / "faces" / "video00.mp4", rough_tracker).samples
    seen = samples["state"] != "not_seen"
    assert not seen[:28].any()
    assert seen[35:].all()
