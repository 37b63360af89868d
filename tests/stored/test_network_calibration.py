from pathlib import Path

import pytest

from gazelab.camera import Tracker, track

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "gaze"),
    [("v1.cal", (1427.1, 448.9)), ("v2.cal", (1415.6, 459.8)), ("v1-network.cal", (1444.6, 483.9))],
)
def test_a_calibration_gives_the_numbers_that_it_first_gave(name, gaze):
    """The last names a model in a folder that is gone, and finds the copy beside it."""
    samples = track(HERE / "looking-at-1400x400.png", Tracker(HERE / name)).samples
    assert samples.select("x", "y").row(0) == pytest.approx(gaze, abs=2)
