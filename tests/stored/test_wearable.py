"""A head-mounted calibration and a session detector of version 1, both simulated. Never remake."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from gazelab.attention.session_detector import SessionDetector
from gazelab.wearable import Calibration


def test_a_calibration_gives_the_gaze_that_it_did():
    calibration = Calibration.load(Path(__file__).with_name("v1-wearable.cal"))
    gaze = calibration.gaze("right", np.array([[150.0, 130.0], [165.0, 140.0]]))
    assert gaze.ravel() == pytest.approx([751.3126, 242.4840, 557.3288, 433.8060], abs=1e-3)


@pytest.mark.parametrize(("gaze_weight", "probability"), [(1.0, 0.99563), (0.0, 0.45529)])
def test_a_session_detector_answers_as_it_did(gaze_weight, probability):
    detector = SessionDetector.load(Path(__file__).with_name("v1-sessions.detector"))
    frames = pl.DataFrame({"time": np.arange(90) / 30, "world_x": 0.0, "world_y": 0.0})
    nothing = dict.fromkeys(("relation", "object"), pl.lit(None, pl.String))
    scores = frames[::6].select(
        "time", subject=pl.lit("person"), **nothing, score=0.9, gaze_weight=gaze_weight
    )
    assert detector.probabilities(frames, scores)[45] == pytest.approx(probability, abs=1e-4)
