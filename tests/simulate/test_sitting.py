import numpy as np
import pytest

from gazelab import Screen
from gazelab.media import Video
from gazelab.simulate import Moment, Participant, Sitting, dots, draw

SCREEN = Screen(1920, 1080, 34.4, 19.4)


def sitting(script=None, **options):
    return Sitting(Participant(), SCREEN, script or dots([(100, 100), (900, 500)]), **options)


def test_a_seed_fixes_everything_and_another_changes_it():
    assert np.array_equal(sitting(seed=3).image(7), sitting(seed=3).image(7))
    assert not np.array_equal(sitting(seed=3).image(7), sitting(seed=4).image(7))
    shades = [sum(Participant.random(seed).skin) / 3 for seed in range(30)]
    assert min(shades) < 100 < 200 < max(shades)


def test_the_eyes_reach_a_dot_after_it_appears():
    drawn = sitting()
    assert drawn.targets["x"].to_list() == [100] * 45 + [900] * 45
    assert drawn.truth.samples["x"].gather([0, 45, 51, 54]).to_list() == [100, 100, 100, 900]


def test_drowsiness_closes_the_eyes_for_longer():
    ten_minutes = dots([(1, 1)], dwell=600)
    alert, tired, drowsy = (
        sitting(ten_minutes, drowsiness=level).truth.samples["state"] for level in (0, 0.5, 1)
    )
    assert 10 < alert.rle().len() / 2 / 10 < 20  # blinks a minute
    assert (alert == "closed").mean() < 0.05 < (tired == "closed").mean() < 0.2
    assert (drowsy == "closed").mean() > 0.2


def test_the_drawn_pupil_moves_as_an_eyeball_turns():
    def pupils_x(gaze_x):
        image = draw(
            Participant(hair=(150, 150, 150)), Moment((gaze_x, 0), (0, 0, 25)), (1280, 960)
        )
        return np.nonzero(image.max(axis=2) < 20)[1].mean()

    # 1.05 cm from the centre, turned by 14 degrees, 24.7 cm from a lens of 1256 px.
    expected = -1.05 * np.sin(np.radians(14)) * 1256 / 24.7
    assert pupils_x(25.75 * np.tan(np.radians(14))) - pupils_x(0) == pytest.approx(
        expected, abs=1.5
    )


def test_a_sitting_can_be_saved_as_a_video(tmp_path):
    drawn = sitting(fps=2)
    drawn.save_video(tmp_path / "a.mp4")
    frames = list(Video(tmp_path / "a.mp4"))
    assert [frame.time for frame in frames] == drawn.truth.samples["time"].to_list()
    assert np.abs(frames[3].image - drawn.image(3).astype(int)).mean() < 4
