"""A gaze network whose weights are a short repeated pattern, so that it packs small."""

from pathlib import Path

import pytest
import torch

from gazelab.itracker import Settings, TrainedNetwork


def test_a_stored_network_predicts_as_it_did():
    trained = TrainedNetwork.load(Path(__file__).with_name("v1-gaze-network.zip"))
    picture = (torch.arange(3 * 80 * 80) ** 2 % 251).reshape(1, 3, 80, 80)
    gaze = trained.network(picture, picture, 255 - picture, torch.zeros(1, 25, 25))
    steady = trained.head.run(torch.stack([0 * gaze, gaze], dim=1), torch.zeros(1, 2))
    assert gaze[0].tolist() == pytest.approx([1.039, -5.7916], abs=1e-3)
    assert steady[0, 1].tolist() == pytest.approx([0.4553, -2.5094], abs=1e-3)
    assert (trained.unit, trained.people) == ("cm", ["00001"])
    assert Settings(**trained.settings).recurrent
