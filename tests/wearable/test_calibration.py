import numpy as np
import pytest

from gazelab import Recording, wearable
from gazelab.core.errors import CalibrationError, GazelabWarning, InputError
from gazelab.wearable import Calibration, fit_calibration, map_pupils
from gazelab.wearable.cameras import open_cameras
from tests.wearable.headset import GRID, SIZE, numbered_video, pupil_of, table, write_headset

TIMES = 2.0 * np.arange(len(GRID))
FRESH = np.random.default_rng(0).uniform(GRID[0], GRID[-1], (50, 2))


def miss(gaze, targets=FRESH):
    return np.median(np.hypot(*(gaze - targets).T))


@pytest.fixture(scope="module")
def two_eyes():
    shaky = np.random.default_rng(1).normal(pupil_of(GRID, 2), 2.0)
    pupils = {"left": table(TIMES, shaky), "right": table(TIMES, pupil_of(GRID, 1))}
    return fit_calibration(pupils, table(TIMES, GRID), SIZE)


@pytest.mark.slow
def test_the_worse_eye_is_found_and_never_stands_in(two_eyes, tmp_path):
    assert two_eyes.poor_eyes == ["left"]
    assert two_eyes.eyes["left"].weight < 0.02
    left, right = pupil_of(FRESH, 2), pupil_of(FRESH, 1)
    left[0] = right[1] = np.nan
    times = np.arange(len(FRESH)) / 100
    samples = map_pupils(
        {"left": table(times + 0.003, left), "right": table(times, right)}, two_eyes
    ).samples
    assert samples["state"][:3].to_list() == ["open", "not_seen", "open"]
    assert miss(samples.select("x", "y").to_numpy()[2:], FRESH[2:]) < 4
    two_eyes.save(tmp_path / "dog.cal")
    assert Calibration.load(tmp_path / "dog.cal") == two_eyes
    with pytest.raises(CalibrationError, match="is for the right eye"):
        map_pupils({"left": table(times, left)}, two_eyes)
    with pytest.raises(CalibrationError, match="there is no gaze"):
        map_pupils({"right": table(times, left + 5000)}, two_eyes)


def test_targets_that_were_not_looked_at_are_named_and_have_no_say():
    looked = GRID.copy()
    looked[[0, 6]] += [[250, 120], [-90, 160]]
    mirrored = pupil_of(looked) * [-1, 1]
    fitted = fit_calibration({"eye": table(TIMES, mirrored)}, table(TIMES, GRID), SIZE)
    assert fitted.eyes["eye"].rejected_px == GRID[[0, 6]].tolist()
    assert miss(fitted.gaze("eye", pupil_of(FRESH) * [-1, 1])) < 6


@pytest.mark.filterwarnings("ignore:Left-out marks")
@pytest.mark.slow
def test_the_error_is_not_flattered_by_other_frames_of_a_target():
    """Each place is off by its own amount, which a fit that had seen the place would absorb."""
    targets = GRID[[0, 3, 5, 8, 10, 11]]
    pupils = np.random.default_rng(2).normal(pupil_of(targets), 0.8)
    times = np.arange(12 * len(targets)) * 2.0
    tables = (table(times, np.tile(points, (12, 1))) for points in (pupils, targets))
    fitted = fit_calibration({"eye": next(tables)}, next(tables), SIZE)
    assert fitted.n_places == 6
    assert fitted.error_px > 2 * miss(fitted.gaze("eye", pupils), targets)


@pytest.mark.parametrize(
    ("pupils", "targets", "message"),
    [
        (pupil_of(GRID[:4]), GRID[:4], "4 different places"),
        (pupil_of(GRID[:6]), np.linspace([100, 100], [1100, 600], 6), "along one line"),
        (np.full((6, 2), np.nan), GRID[:6], "pupil is seen lie at 0"),
        (np.full((6, 2), 80.0), GRID[::2], "does not follow the marks"),
        (pupil_of(GRID)[[7, 0, 10, 3, 5, 8]], GRID[::2], "does not follow the marks"),
    ],
)
def test_marks_that_cannot_calibrate_are_refused(pupils, targets, message):
    times = TIMES[: len(targets)]
    with pytest.raises(CalibrationError, match=message):
        fit_calibration({"eye": table(times, pupils)}, table(times, targets), SIZE)


@pytest.mark.slow
def test_from_eye_video_to_gaze_on_the_command_line(cli, tmp_path):
    """The eye camera starts 0.3 s late."""
    targets = write_headset(tmp_path, late_frames=3)
    common = ("headset", "--eye-start", "0.3")
    done = cli(
        "wearable", "calibrate", *common, "--targets", "marks.csv", "-o", "dog.cal", cwd=tmp_path
    )
    assert "on 8 places" in done.stdout, done.stderr
    options = ("--calibration", "dog.cal", "--offsets", "checks.csv", "-o", "out/gaze.csv")
    done = cli("wearable", "track", *common, *options, cwd=tmp_path)
    assert "From 2.80 s: moved by" in done.stdout, done.stderr
    footage = wearable.open_footage(tmp_path / "out" / "gaze.csv")
    gaze = footage.gaze_at(0.4 + 0.3 * np.arange(10))
    assert np.abs(gaze - targets).max() < 5
    assert footage.recording.samples["state"][-1] == "closed"
    assert footage.recording.metadata["offsets"][0]["deg"] > 1
    assert footage.recording.samples["block"].n_unique() == 2


def test_checks_far_from_the_gaze_correct_nothing(tmp_path):
    numbered_video(tmp_path / "g.mp4", 60, size=(320, 180))
    still = Recording(table(np.arange(300) / 50, np.full((300, 2), 100.0)))
    footage = wearable.open_footage(still, tmp_path / "g.mp4")
    checks = table([1, 1.1, 1.2, 4], np.array([[110, 95], [110, 95], [20, 20], [300, 100]]))
    with pytest.warns(GazelabWarning, match=r"check at 4\.00 s"):
        corrected = wearable.correct_offsets(footage, checks)
    assert corrected.gaze_at([0.5, 2, 5]).tolist() == [[100, 100], [110, 95], [110, 95]]
    with pytest.raises(InputError, match="time 9 is not in"):
        wearable.correct_offsets(footage, table([9], np.array([[110, 95]])))
    with pytest.raises(InputError, match="not in pixels"):
        wearable.correct_offsets(footage, table([1], np.array([[0.5, 0.5]])))


def test_two_cameras_are_aligned_by_their_stamps(tmp_path):
    for name in ("world", "eye0"):
        numbered_video(tmp_path / f"{name}.mp4", 10)
    np.save(tmp_path / "world_timestamps.npy", 800 + np.arange(10) / 10)
    with pytest.raises(InputError, match=r"Only one of.*`eye_start`"):
        open_cameras(tmp_path)
    np.save(tmp_path / "eye0_timestamps.npy", 799.75 + np.arange(10) / 10)
    assert open_cameras(tmp_path).eyes["right"].times[:2] == pytest.approx([-0.25, -0.15])


def test_real_neon_eye_and_scene_parts_of_one_number_do_not_meet(shared_data):
    with pytest.raises(InputError, match=r"18\.34 to 23\.06 s.*never meet"):
        open_cameras(shared_data / "wearable" / "neon")


@pytest.mark.slow
def test_real_markers_meet_the_target_and_expose_the_worse_eye(shared_data):
    fitted = wearable.calibrate(shared_data / "wearable" / "pupil_calibration", markers=1)
    assert fitted.n_places == 10
    assert fitted.eyes["right"].error_px < 10
    assert fitted.poor_eyes == ["left"]
    assert fitted.eyes["left"].weight < 0.1


@pytest.mark.slow
def test_real_markers_of_the_day_before_are_not_used_unasked(shared_data, tmp_path):
    folder = shared_data / "wearable" / "pupil_core"
    with pytest.raises(CalibrationError, match=r"27\.7 hours before"):
        wearable.calibrate(folder)
    with pytest.warns(GazelabWarning, match="hours before|Left-out marks"):
        fitted = wearable.calibrate(folder, markers=1)
    assert wearable.track_gaze(folder, fitted).recording.rate_hz == pytest.approx(114, abs=10)
    with pytest.raises(InputError, match="no calibration markers"):
        wearable.calibrate(tmp_path)


@pytest.mark.slow
def test_an_output_never_replaces_a_file_of_the_recording(cli, tmp_path):
    scene = numbered_video(tmp_path / "world.mp4", 2)
    before = scene.read_bytes()
    assert "already used" in cli("wearable", "calibrate", tmp_path, "-o", scene).stderr
    assert scene.read_bytes() == before
