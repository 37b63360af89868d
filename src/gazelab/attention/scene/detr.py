"""DETR with a ResNet-50 as an ONNX graph, from its maker's weights.

A test holds it to transformers.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import scipy

from gazelab.attention.scene.detections import WEAKEST, Detection, from_centres, without_doubles
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER
from gazelab.core.arrays import Image
from gazelab.models.catalog import DETR
from gazelab.models.frozen import Weights, imagenet_scaled, open_network

if TYPE_CHECKING:
    from gazelab.models.onnx_graph import Graph

RANGES = Path(__file__).parents[1] / "detr_ranges.json"
"""The lowest and highest value that bytes must span, for each of the ResNet's maps."""

_STAGES, _STRIDE = (3, 4, 6, 3), 32
_LAYERS, _WIDTH, _HEADS = 6, 256, 8
_RESNET = "model.backbone.conv_encoder.model."


class Detr:
    """Frames are scaled to a long side of about `side` pixels."""

    def __init__(self, side: int, threads: int) -> None:
        self._side = side
        self._run = open_network(DETR, write_detr, threads, ranges=json.loads(RANGES.read_text()))

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        logits, boxes = self._run(detr_inputs(images, self._side))
        chances = scipy.special.softmax(logits, axis=-1)[..., :-1]
        # DETR is too sure of itself: its 0.7 is worth about an even chance.
        scores, numbers = chances.max(axis=-1) ** 2, chances.argmax(axis=-1)
        results = []
        for image, score, number, box in zip(images, scores, numbers, boxes, strict=True):
            placed = from_centres(box, image.shape[1::-1], image)
            ranked = [
                Detection(label, float(score[query]), placed[query])
                for query in np.argsort(-score)
                if score[query] >= WEAKEST and (label := COCO_BY_NUMBER.get(int(number[query])))
            ]
            results.append(without_doubles(ranked))
        return results


def detr_inputs(images: Sequence[Image], side: int) -> dict[str, np.ndarray]:
    height, width = images[0].shape[:2]
    scale = side / max(height, width)
    columns, rows = (max(round(length * scale / _STRIDE), 1) for length in (width, height))
    size = columns * _STRIDE, rows * _STRIDE
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    small = np.stack([cv2.resize(image, size, interpolation=method) for image in images])
    return {
        "pixels": imagenet_scaled(small).transpose(0, 3, 1, 2),
        "places": _sine_places(rows, columns),
        # What the decoder starts from. As an input, it tells the graph the size of the batch.
        "nothing_found": np.zeros((len(images), 1, _WIDTH), np.float32),
    }


def write_detr(
    graph: "Graph", weights: Weights, int8: bool, ranges: Mapping[str, Sequence[float]]
) -> list[str]:
    """For each image and each of 100 queries: 92 logits, and a box's centre and size."""

    def parameters(name: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(tokens: str, name: str, int8: bool = False) -> str:
        return graph.linear(tokens, *parameters(name), int8)

    def norm(tokens: str, name: str) -> str:
        return graph("LayerNormalization", tokens, *parameters(name), epsilon=1e-5)

    def attend(name: str, tokens: str, places: str, others: str, their_places: str) -> str:
        query = linear(graph("Add", tokens, places), f"{name}.q_proj")
        key = linear(graph("Add", others, their_places), f"{name}.k_proj")
        value = linear(others, f"{name}.v_proj")
        mixed = graph("MultiHeadAttention", query, key, value, num_heads=_HEADS)
        return norm(graph("Add", tokens, linear(mixed, f"{name}.out_proj")), f"{name}_layer_norm")

    def feed_forward(name: str, tokens: str) -> str:
        update = linear(graph("Relu", linear(tokens, f"{name}.fc1", int8)), f"{name}.fc2", int8)
        return norm(graph("Add", tokens, update), f"{name}.final_layer_norm")

    maps = write_resnet(
        graph, weights, lambda maps, name: graph.in_bytes(maps, *ranges[name]) if int8 else maps
    )
    scene = graph("Transpose", maps, perm=[0, 2, 3, 1])
    weight, bias = parameters("model.input_projection")
    scene = graph("Reshape", scene, np.array([0, -1, weight.shape[1]]))
    scene = graph.linear(scene, weight[..., 0, 0], bias, int8)
    places = graph.input("places", "cells", _WIDTH)
    for layer in range(_LAYERS):
        name = f"model.encoder.layers.{layer}"
        scene = feed_forward(name, attend(f"{name}.self_attn", scene, places, scene, places))
    learned = weights["model.query_position_embeddings.weight"]
    queries = graph.constant(learned)
    found = graph("Add", graph.input("nothing_found", "images", 1, _WIDTH), np.zeros_like(learned))
    for layer in range(_LAYERS):
        name = f"model.decoder.layers.{layer}"
        found = attend(f"{name}.self_attn", found, queries, found, queries)
        found = feed_forward(name, attend(f"{name}.encoder_attn", found, queries, scene, places))
    found = boxes = norm(found, "model.decoder.layernorm")
    for layer, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        boxes = graph(activation, linear(boxes, f"bbox_predictor.layers.{layer}"))
    return [linear(found, "class_labels_classifier"), boxes]


def write_resnet(graph: "Graph", weights: Weights, keep: Callable[[str, str], str]) -> str:
    """`keep` takes each map with a name for it, and gives the map to go on with."""

    def convolve(maps: str, name: str, stride: int = 1) -> str:
        return graph.convolution(maps, *_folded(weights, _RESNET + name), stride)

    # Not kept: rounding the first filters would double the boxes' error.
    maps = graph.input("pixels", "images", 3, "y", "x")
    maps = keep(graph("Relu", convolve(maps, "conv1", 2)), "conv1")
    # Under the same name, since the runtime pools bytes only if their step stays.
    maps = keep(graph("MaxPool", maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), "conv1")
    for stage, blocks in enumerate(_STAGES, 1):
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 1 + (stage > 1 and block == 0)
            inner = keep(graph("Relu", convolve(maps, f"{name}.conv1")), f"{name}.conv1")
            inner = keep(graph("Relu", convolve(inner, f"{name}.conv2", stride)), f"{name}.conv2")
            inner = keep(convolve(inner, f"{name}.conv3"), f"{name}.conv3")
            if block == 0:
                maps = keep(convolve(maps, f"{name}.downsample.0", stride), f"{name}.downsample")
            maps = keep(graph("Relu", graph("Add", inner, maps)), name)
    return maps


def _folded(weights: Weights, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's weight and bias, with the batch norm that follows it worked in."""
    start, _, last = name.rpartition(".")
    norm = f"{start}.{'1' if last == '0' else last.replace('conv', 'bn')}"
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
    return weights[f"{name}.weight"] * gain[:, None, None, None], bias


def _sine_places(rows: int, columns: int) -> np.ndarray:
    periods = 10_000 ** (np.arange(_WIDTH // 4) / (_WIDTH // 4))

    def waves(count: int) -> np.ndarray:
        angles = np.arange(1, count + 1)[:, None] * (2 * math.pi / count) / periods
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(count, -1)

    both = np.broadcast_arrays(waves(rows)[:, None], waves(columns))
    return np.concatenate(both, axis=-1, dtype=np.float32).reshape(-1, _WIDTH)
