"""Measure the ranges that DETR's ResNet is rounded to: python -m training.attention.detr_ranges

Needs ../shared/data/saliency/osie, of which it reads the photographs and no gaze.
"""

import json

import numpy as np

from gazelab.attention.scene.detector import DEFAULT_SIDE
from gazelab.attention.scene.detr import RANGES, detr_inputs, write_resnet
from gazelab.models import ModelStore, catalog
from gazelab.models.frozen import graph_of
from gazelab.models.onnx_session import open_session
from tests.saliency.osie import load_osie

PHOTOGRAPHS = 16


def main():
    maps = {}

    def keep(value, name):
        maps.setdefault(name, value)
        return value

    def write(graph, weights):
        write_resnet(graph, weights, keep)
        return list(maps.values())

    session, ends = open_session(graph_of(ModelStore().path(catalog.DETR), write)), []
    for stimulus in load_osie("train")[:PHOTOGRAPHS]:
        pixels = detr_inputs([stimulus.image()], DEFAULT_SIDE)["pixels"]
        ends.append([(each.min(), each.max()) for each in session.run(None, {"pixels": pixels})])
    # A rare extreme is better clipped than given most of the 256 steps.
    usual = np.median(ends, axis=0).astype(float).round(3).tolist()
    lines = (f' "{name}": {json.dumps(pair)}' for name, pair in zip(maps, usual, strict=True))
    RANGES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
