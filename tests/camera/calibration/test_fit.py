from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gazelab import Screen
from gazelab.camera import (
    Calibration,
    Tracker,
    calibrate,
    calibration_dots,
    errors_against,
    recentre,
    track,
)
from gazelab.camera.encoders import DEFAULT_ENCODERS
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.media import Frame
from gazelab.simulate import Participant, dots, moving_target

CM = 1920 / 34.4


def error_cm(calibration, task, **options):
    """Always answering the centre scores about 9 cm here."""
    recording = track(task, Tracker(calibration, **options))
    return errors_against(recording, task.truth)["error_px"].mean() / CM


def test_unseen_dots_are_hit_and_the_expected_error_does_not_flatter(calibration, task):
    error, expected = error_cm(calibration, task), calibration.expected_error
    assert error < 1.3
    assert error / 1.5 < expected.cm < error * 1.7
    assert expected.px / CM == pytest.approx(expected.cm, rel=0.01)
    assert expected.deg == pytest.approx(np.degrees(expected.cm / 52), rel=0.2)


def test_the_first_half_second_of_each_dot_is_dropped(calibration):
    summary = calibration.summary
    assert (summary.n_dots, summary.n_frames, summary.rejected_dots_px) == (13, 130, [])
    assert 55 <= summary.n_frames_used <= 65
    assert 0.2 <= summary.lags[0] <= 0.35


@pytest.mark.parametrize("count", [4, 5, 9])
def test_fewer_dots_do(lesson, task, screen, count):
    few = calibrate(lesson, lesson.targets.head(10 * count), screen)
    assert few.summary.n_dots == count
    assert error_cm(few, task) < 2


def test_a_moving_target_gives_its_lag(record, task, screen):
    pursuit = record(moving_target(screen, duration=12, lag=0.3))
    result = calibrate(pursuit, pursuit.targets, screen)
    assert result.summary.lags[0] == pytest.approx(0.3, abs=0.1)
    assert error_cm(result, task) < 1.5


@pytest.mark.parametrize("clock_offset", [0, -1.2])
def test_one_row_a_dot_by_time_does_even_on_an_offset_clock(
    lesson, task, screen, clock_offset, tmp_path
):
    x, y = calibration_dots(screen).T
    onsets = pl.DataFrame({"time": np.arange(13) + clock_offset, "x": x, "y": y})
    result = calibrate(lesson, onsets, screen)
    assert result.summary.lags[0] == pytest.approx(0.28 - clock_offset, abs=0.1)
    result.save(tmp_path / "a.cal")
    assert error_cm(tmp_path / "a.cal", task) < 1.3


def test_dots_and_a_moving_target_share_one_log(lesson, screen):
    x, y = calibration_dots(screen).T
    sweep = np.linspace(0, 1, 61)
    log = {
        "time": np.r_[np.arange(12), 12 + sweep],
        "x": np.r_[x[:12], x[12] + 20 * sweep],
        "y": np.r_[y[:12], y[12] + 0 * sweep],
    }
    summary = calibrate(lesson, log, screen).summary
    assert summary.n_dots >= 13
    assert summary.n_frames_used >= 55


def test_a_lone_row_by_time_does_not_claim_the_rest_of_the_video(calibration, record, task):
    dot = record(dots([(960, 540), (100, 100), (100, 100)]))
    recentred = recentre(calibration, dot, pl.DataFrame({"time": [0], "x": [960], "y": [540]}))
    assert error_cm(recentred, task) < 1.5


def test_numpy_numbers_can_be_stored(lesson, tmp_path):
    calibrate(lesson, lesson.targets, Screen(*np.array([1920, 1080]))).save(tmp_path / "a.cal")
    assert Calibration.load(tmp_path / "a.cal").screen == Screen(1920, 1080)


def test_wrongly_labelled_dots_are_found(lesson, task, screen):
    dot = pl.col("frame") // 10
    wrong = lesson.targets.with_columns(
        x=pl.when(dot == 1).then(300.0).when(dot == 7).then(1500.0).otherwise("x")
    )
    result = calibrate(lesson, wrong, screen)
    assert result.summary.rejected_dots_px == [[300, 108], [1500, 540]]
    assert error_cm(result, task) < 1.5


@pytest.mark.parametrize(
    "pose", [{"yaw": 15}, {"pitch": -10}, {"roll": 15}, {"distance": 65}, {"side_light": -0.5}]
)
def test_it_stays_sane_when_the_head_or_the_light_moves(calibration, record, pose):
    assert error_cm(calibration, record(person=Participant(**pose), fps=5)) < 4.5


def test_one_dot_takes_out_the_offset_of_a_new_sitting(calibration, record):
    person = Participant(pitch=-10, yaw=8, side_light=-0.4)
    later, dot = record(person=person), record(dots([(960, 540)]), person)
    recentred = recentre(calibration, dot, dot.targets)
    assert error_cm(recentred, later) < 0.7 * error_cm(calibration, later)


def test_known_looks_take_out_the_offset_while_it_runs(calibration, record):
    later = record(person=Participant(pitch=-10, yaw=8, side_light=-0.4))
    truth = later.truth.select("x", "y").to_numpy()
    errors = []
    for looks in ((), (5, 11)):
        tracker, points = Tracker(calibration), []
        for frame in later:
            points.append(tracker.process(frame.image, frame.time)[:2])
            assert frame.index not in looks or tracker.learn(*truth[frame.index])
        errors.append(np.nanmedian(np.hypot(*(np.array(points, float) - truth)[12:].T)))
    assert errors[1] < 0.4 * errors[0]
    tracker.process(np.zeros_like(frame.image), frame.time + 1)
    assert not tracker.learn(0, 0)


@pytest.mark.filterwarnings("ignore:.*unlike the one that calibrated")
def test_a_frames_error_grows_as_the_face_leaves_what_was_calibrated(calibration, task, record):
    sittings = task, record(person=Participant(yaw=20, pitch=-12), fps=5)
    stated = [track(each, Tracker(calibration)).samples["error"].mean() / CM for each in sittings]
    assert stated[1] > 1.5 * stated[0]
    for each, own in zip(sittings, stated, strict=True):
        assert own / 2 < error_cm(calibration, each) < own * 2


def test_moving_the_head_on_the_last_dot_helps_after_a_move(
    calibration, lesson, record, film, screen
):
    places = calibration_dots(screen, head_movement=True)
    assert places[13:].tolist() == [[960, 540]] * 4
    poses = [{"yaw": -12}, {"yaw": 12}, {"pitch": 9}, {"pitch": -9}]
    turns = [record(dots(places[-1:], dwell=1), Participant(**pose)) for pose in poses]
    images = [frame.image for part in (lesson, *turns) for frame in part]
    frames = film(Frame(index, index / 10, image) for index, image in enumerate(images))
    log = {"time": np.arange(17), "x": places[:, 0], "y": places[:, 1]}
    moved = record(person=Participant(yaw=8, pitch=-10), fps=5)
    assert error_cm(calibrate(frames, log, screen), moved) < 0.7 * error_cm(calibration, moved)


def test_mirrored_frames_are_recognised(lesson, task, film, screen, calibration):
    def mirrored(source):
        result = film(replace(frame, image=frame.image[:, ::-1].copy()) for frame in source)
        result.truth = source.truth
        return result

    result = calibrate(mirrored(lesson), lesson.targets, screen)
    assert result.camera.mirrored
    assert error_cm(result, mirrored(task)) == pytest.approx(error_cm(calibration, task))


def test_without_the_screens_size_there_are_pixels_alone(lesson, task):
    result = calibrate(lesson, lesson.targets, Screen(1920, 1080))
    assert (result.expected_error.cm, result.expected_error.deg) == (None, None)
    recording = track(task, Tracker(result))
    assert recording.screen.width_cm is None
    assert recording.samples["camera_x_cm"].count() == 0
    assert error_cm(result, task) < 1.3


def test_a_measured_distance_sets_the_scale(lesson, task, screen):
    result = calibrate(lesson, lesson.targets, replace(screen, distance_cm=70))
    distances = track(task, Tracker(result)).samples["distance_cm"]
    assert distances.median() == pytest.approx(70, rel=0.03)


def test_a_saved_calibration_tracks_alike(calibration, task, tmp_path):
    calibration.save(tmp_path / "a.cal")
    loaded = Calibration.load(tmp_path / "a.cal")
    assert (loaded.summary, loaded.expected_error) == (
        calibration.summary,
        calibration.expected_error,
    )
    assert error_cm(tmp_path / "a.cal", task) == error_cm(calibration, task)


def test_an_encoder_can_be_added_and_is_then_required(lesson, task, screen):
    class MouthEncoder:
        name, sees_pixels, spread = "mouth-1", False, np.full((1, 2), 0.1)

        def encode(self, seen, shift):
            return np.array([(seen.face.mesh[14, 1] - seen.face.mesh[13, 1]) / seen.head.span])

    encoders = [*DEFAULT_ENCODERS, MouthEncoder()]
    result = calibrate(lesson, lesson.targets, screen, encoders=encoders)
    assert error_cm(result, task, encoders=encoders) < 1.3
    with pytest.raises(CalibrationError, match="mouth-1"):
        Tracker(result)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frame": pl.col("frame") + 1000}, "matches no frame.*from 0 to 129"),
        ({"y": pl.col("x") / 2}, "one line"),
        ({"x": pl.col("x") / 1920, "y": pl.col("y") / 1080}, "fractions"),
        ({"x": pl.col("x") * 2}, "off a screen"),
        ({"file": pl.col("frame").cast(pl.String)}, "not a folder"),
        ({"x": pl.col("x").shuffle(1), "y": pl.col("y").shuffle(2)}, "do not follow"),
    ],
)
def test_unusable_targets_are_refused_with_the_cause(lesson, screen, change, cause):
    with pytest.raises(CalibrationError, match=cause):
        calibrate(lesson, lesson.targets.with_columns(**change), screen)


def test_three_dots_are_too_few(lesson, screen):
    with pytest.raises(CalibrationError, match="needs 4"):
        calibrate(lesson, lesson.targets.head(30), screen)


def test_rows_beyond_the_frames_are_reported(lesson, film, screen):
    with pytest.warns(GazelabWarning, match="80 of 130 rows match no frame"):
        calibrate(film(lesson.frames[:50]), lesson.targets, screen)
