"""Mistakes that look like good data, in videos made of the iPad's stills."""

import warnings
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import polars as pl
import pytest

from gazelab.camera import Tracker, calibrate, calibration_dots, errors_against, track
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.media import Frame, open_frames
from tests.camera.conftest import Film
from tests.camera.recordings import DATA, IPAD, POSTURES, ipad, postures

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_data")]

FPS = 10 / 3  # A dot's five stills last 1.5 s.
DOTS = calibration_dots(IPAD)
READING_ORDER = DOTS[np.lexsort(DOTS.T)]
TASK = np.array([(0.3, 0.2), (0.9, 0.4), (0.1, 0.6), (0.7, 0.8)]) * IPAD.size_px


@cache
def stills():
    found = {}
    for part in (*ipad(5)[0], *ipad(5)[1]):
        images = [frame.image for frame in open_frames(part.frames)]
        for frame, x, y in part.targets.select("frame", "x", "y").rows():
            found.setdefault((round(x), round(y)), []).append(images[frame])
    return found


def looks(places):
    return [image for x, y in places for image in stills()[round(x), round(y)]]


def video(images):
    return Film(Frame(index, index / FPS, image) for index, image in enumerate(images))


def log(places):
    return pl.DataFrame(
        {"time": 1.5 * np.arange(len(places)), "x": places[:, 0], "y": places[:, 1]}
    )


def misses(samples, places=TASK):
    return np.hypot(*(samples.select("x", "y").to_numpy() - places.repeat(5, axis=0)).T)


def other_face(width):
    image = next(iter(open_frames(DATA / "postures" / "b" / "01"))).image
    return cv2.resize(image[:, 140:500], (width, 640))


@pytest.fixture(scope="module")
def owner():
    return calibrate(video(looks(READING_ORDER)), log(READING_ORDER), IPAD)


@pytest.mark.parametrize("n_before", [2, 5])
def test_a_video_that_starts_before_the_log_is_aligned(n_before):
    images = looks([*READING_ORDER[[0] * n_before], *READING_ORDER])
    calibration = calibrate(video(images), log(READING_ORDER), IPAD)
    assert calibration.summary.lags[0] == pytest.approx(1.5 * n_before, abs=0.35)
    error = misses(track(video(looks(TASK)), Tracker(calibration)).samples).mean()
    assert error < 110
    assert error / 2 < calibration.expected_error.px < error * 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": IPAD.height_px - pl.col("y")}, "from the bottom"),
        ({"x": pl.col("x") / 2, "y": pl.col("y") / 2}, "about 1024x1366"),
        ({"x": pl.col("x") / 1.5, "y": pl.col("y") / 1.5}, "about 1365x1821"),
    ],
)
def test_targets_in_another_origin_or_scale_are_refused(change, cause):
    with pytest.raises(CalibrationError, match=cause):
        calibrate(video(looks(DOTS[:5])), log(DOTS[:5]).with_columns(**change), IPAD)


def test_four_corners_on_a_right_clock_do_and_state_their_error():
    calibration = calibrate(video(looks(DOTS[:4])), log(DOTS[:4]), IPAD)
    error = misses(track(video(looks(TASK)), Tracker(calibration)).samples).mean()
    assert error < 160
    assert error / 1.6 < calibration.expected_error.px < error * 1.6


def test_a_task_that_is_mirrored_is_flipped_back(owner):
    tracker = Tracker(owner)
    with pytest.warns(GazelabWarning, match="so they are flipped"):
        recording = track(video(image[:, ::-1] for image in looks(TASK)), tracker)
    assert recording.metadata["parameters"]["mirrored"]
    assert recording.samples.equals(track(video(looks(TASK)), tracker).samples)


def test_someone_who_takes_the_seat_gives_no_gaze(owner):
    images = [*looks(TASK[:2]), *[other_face(480)] * 6, *looks(TASK[2:])]
    with pytest.warns(GazelabWarning, match="in 6 frames the face is unlike"):
        samples = track(video(images), Tracker(owner)).samples
    assert samples["x"].is_null().arg_true().to_list() == list(range(10, 16))


def test_someone_else_from_the_start_is_doubted(owner):
    own = track(video(looks(TASK)), Tracker(owner)).samples
    with pytest.warns(GazelabWarning, match="unlike the one that calibrated"):
        other = track(video([other_face(480)] * 3), Tracker(owner)).samples
    assert other["confidence"].max() < 0.2 < own["confidence"].min()
    assert other["error"].min() > 3 * own["error"].mean()


@pytest.mark.parametrize(("calibrated", "first_seen"), [(True, 0), (False, 9)])
def test_a_larger_face_at_the_start_is_not_kept_for_the_participant(owner, calibrated, first_seen):
    beside = [cv2.resize(other_face(480)[80:-80, 60:-60], (480, 640))] * 7
    beside += [np.full_like(beside[0], 128)] * 13
    smaller = [cv2.resize(image, (320, 426), interpolation=cv2.INTER_AREA) for image in looks(TASK)]
    own = [np.pad(image, ((107, 107), (80, 80), (0, 0)), "edge") for image in smaller]
    images = [np.hstack(pair) for pair in zip(own, beside, strict=True)]
    tracker = Tracker(replace(owner, frame_size=(960, 640)) if calibrated else None, screen=IPAD)
    alone = track(video(own), Tracker(screen=IPAD)).samples
    with warnings.catch_warnings(action="ignore"):
        samples = track(video(images), tracker).samples
    assert samples["lid_gap"][:first_seen].is_null().all()
    gaps = alone["lid_gap"][first_seen + 1 :].to_numpy()
    assert samples["lid_gap"][first_seen + 1 :].to_numpy() == pytest.approx(gaps, abs=0.02)


def test_the_participant_who_comes_back_much_further_away_is_found_again(owner):
    near, far = looks(TASK[:2]), [cv2.resize(image, (192, 256)) for image in looks(TASK[2:])]
    far = [np.pad(image, ((192, 192), (144, 144), (0, 0)), "edge") for image in far]
    samples = track(video([*near, *far]), Tracker(owner)).samples
    assert samples["x"].null_count() == 0
    assert samples["distance_cm"][-1] > 2 * samples["distance_cm"][0]


def test_a_calibration_from_many_equal_frames_holds_after_a_move_as_one_from_stills_does():
    first, second = postures("a-bright")[:2]
    images = [frame.image for frame in open_frames(first.frames) for _ in range(5)]
    filmed = video(images), log(first.targets.select("x", "y").to_numpy())
    maps = [
        calibrate(*given, POSTURES["a-bright"]) for given in ((first.frames, first.targets), filmed)
    ]
    stills, film = (
        errors_against(track(second.frames, Tracker(each)), second.targets)["error_cm"].mean()
        for each in maps
    )
    assert maps[1].gaze_map.caution > 1.5
    assert film == pytest.approx(stills, rel=0.1)
