import numpy as np
import pytest

from gazelab.models import ModelStore
from gazelab.models.catalog import NEAR_FACES
from gazelab.models.tflite import Graph, Network

pytestmark = pytest.mark.slow


def test_a_part_computes_what_the_whole_does():
    content = ModelStore().load(NEAR_FACES)
    image = np.random.default_rng(0).uniform(-1, 1, (128, 128, 3)).astype(np.float32)
    (part,) = Graph(content).part(["input"], ["classificators"])(image)
    np.testing.assert_allclose(part, Network(content)(image)[1], rtol=1e-5)
