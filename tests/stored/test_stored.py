"""Files that a release wrote must open whole in every later one. Never remake them."""

from pathlib import Path

import pytest

import gazelab
from gazelab.camera import Tracker, track

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["v1.gaze", "v1.csv", "v1.parquet"])
def test_a_recording_opens(name):
    recording = gazelab.read(HERE / name)
    assert recording.samples.rows() == [
        (0, 1.5, 2.5, "open"),
        (0.5, None, None, "closed"),
        (1, 3, 4, "open"),
    ]
    assert recording.screen == gazelab.Screen(800, 600, 40, 30, 60, (20, -1))
    assert recording.metadata["note"] == "stored"
    assert recording.messages.rows() == [(0.25, "=go")]
    assert recording.vendor_events.select("kind", "onset", "offset").rows() == [("blink", 0.5, 1)]


def test_a_calibration_still_fits_its_drawn_participant():
    samples = track(HERE / "looking-at-1400x400.png", Tracker(HERE / "v1.cal")).samples
    assert samples.select("x", "y").row(0) == pytest.approx((1400, 400), abs=60)
