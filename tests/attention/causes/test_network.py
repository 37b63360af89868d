import numpy as np
import pytest
import torch

from gazelab.attention.causes import Study, explain
from gazelab.attention.causes.network import Settings, binary_mask, generator_loss

pytestmark = pytest.mark.slow


def test_the_mask_is_binary_and_passes_gradients():
    score = torch.tensor([0.2, 0.7], requires_grad=True)
    mask = binary_mask(score)
    mask.sum().backward()
    assert mask.tolist() == [0, 1]
    assert score.grad.tolist() == [1, 1]


def test_the_losses_are_the_corrected_ones():
    def loss(*values):
        return generator_loss(*map(torch.tensor, values), Settings(alpha=2, beta=1, eta=0.3)).item()

    assert loss(1.0, 0.75, 0.3) == pytest.approx(1.5)
    assert loss(1.0, 1.25, 0.3) == pytest.approx(1)
    assert loss(1.0, 1.0, 0.1) == pytest.approx(loss(1.0, 1.0, 0.5)) == pytest.approx(1.2)


def test_the_network_finds_a_planted_cause(tables):
    triplets, coding = tables
    two = coding.with_columns(coding["wearer"].replace({"dog 2": "dog 0", "dog 3": "dog 1"}))
    result = explain(Study.of(triplets, two), "canine")
    first = result.causes.filter(rank=1, object="bowl")
    assert len(first) >= 0.9 * len(triplets.filter(object="bowl"))
    assert result.evaluation.scores["accuracy"][0] > 0.85
    assert np.all(result.graph["rationale_score"].is_between(0, 1).to_numpy())
