"""HMAX models, each fitted to a drawn film of a striped patch."""

from pathlib import Path

import numpy as np
import pytest

from gazelab.media import Frame
from gazelab.saliency import load_model

NSS_AT_THE_PATCH = {
    "hmax": 8.655,
    "regression": 3.471,
    "svm": 3.424,
    "feedback": 3.892,
    "hmm": 3.693,
}


def frame(index):
    rows, columns = np.indices((128, 160))
    image = 120 + 90 * np.sin(columns) * (np.hypot(columns - 52 - 2 * index, rows - 56) < 14)
    return Frame(index, index / 30, np.dstack([image.astype(np.uint8)] * 3))


@pytest.mark.parametrize("method", NSS_AT_THE_PATCH)
def test_a_stored_model_predicts_as_it_did(method):
    model = load_model(Path(__file__).with_name(f"v1-saliency-{method}.zip"))
    if method == "hmax":
        found = model.map(frame(2).image, 640 / 42)
    else:
        *_, (_, found) = model.maps(map(frame, range(3)), 640 / 42)
    patch = found[56 * found.shape[0] // 128, 56 * found.shape[1] // 160]
    nss = (patch - found.mean()) / found.std()
    assert nss == pytest.approx(NSS_AT_THE_PATCH[method], abs=0.01)
