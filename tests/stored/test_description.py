"""The folder of `describe` for a drawn room, with a stick figure's body added to its cache."""

import shutil
from pathlib import Path

import pytest

from gazelab.attention import Description
from gazelab.attention.scene.observations import load_observations


def test_a_stored_description_and_its_detections_open(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("v1-description.zip"), tmp_path)
    description = Description.load(tmp_path)
    assert description.sessions["looked_at"].to_list() == ["bowl", "ball"]
    assert description.dwell["dwell"][0] == pytest.approx(1.5, abs=0.08)
    observed = load_observations(tmp_path / "detections.cache", "key", "schedule")
    assert [each.label for each in observed.detections[0]] == ["table", "bowl", "ball"]
    assert observed.detections[0][1].box == pytest.approx([200, 160, 240, 190], abs=2)
    assert observed.bodies[0, 0].points[0].tolist() == pytest.approx([800, 249])
    assert (len(observed.moments), len(observed.motion)) == (8, 100)
