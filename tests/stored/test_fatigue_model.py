"""A fatigue model of format version 1, fitted on ten simulated minutes. Never remake it."""

from pathlib import Path

import polars as pl
import pytest

from gazelab.fatigue.model import FatigueModel


def test_a_fatigue_model_predicts_what_it_did():
    model = FatigueModel.load(Path(__file__).with_name("v1.fatigue"))
    features = {"blink_share": [0.1, 0.13], "blink_duration_s": [0.35, None]}
    predicted = model.predict(pl.DataFrame({"onset": [0, 10], "offset": [60, 70], **features}))
    assert predicted["prediction"].to_list() == pytest.approx([0.0793241, 0.0773046], abs=1e-6)
    assert predicted["definition"][0] == "tracker"
