"""DINOv2-small as an ONNX graph, from its maker's weights. A test holds it to transformers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gazelab.core.arrays import Image
from gazelab.models.frozen import Run, Weights, imagenet_scaled

if TYPE_CHECKING:
    from gazelab.models.onnx_graph import Graph

PATCH = 14
WIDTH = 384
HEADS = 6
_TRAINED_GRID = 37


def patch_tokens(run: Run, image: Image) -> np.ndarray:
    """Rows x columns x 390 for each block, for an image whose sides are multiples of 14.

    After a block a patch has its layer-normed token, and the log of the attention that each head
    of the class token pays it, relative to an even share.
    """
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    pixels = imagenet_scaled(image)
    patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
    down, across = (
        cv2.resize(
            np.eye(_TRAINED_GRID, dtype="f4"), (_TRAINED_GRID, n), None, 0, 0, cv2.INTER_CUBIC
        )
        for n in (rows, columns)
    )
    outputs = run({"patches": patches.reshape(rows, columns, -1), "down": down, "across": across})
    found = []
    for tokens, queries, keys in zip(*(outputs[part::3] for part in range(3)), strict=True):
        query, key = (
            queries[0, 0].reshape(HEADS, -1),
            keys[0, 1:].reshape(rows * columns, HEADS, -1),
        )
        affinity = np.einsum("hd,nhd->nh", query, key) / query.shape[1] ** 0.5
        paid = np.exp(affinity - affinity.max(axis=0))
        found += [tokens[0, 1:], np.log(paid / paid.mean(axis=0) + 0.05)]
    return np.concatenate(found, axis=1, dtype=np.float16).reshape(rows, columns, -1)


def write_dinov2(graph: "Graph", weights: Weights, int8: bool, blocks: Sequence[int]) -> list[str]:
    """For each of the `blocks` (from 1): the layer-normed tokens, the queries and the keys."""
    ones = graph.constant(np.ones(WIDTH))

    def normed(tokens: str, epsilon: float = 1e-6) -> str:
        return graph("LayerNormalization", tokens, ones, epsilon=epsilon)

    def linear(rows: str, block: int, name: str, norm: str = "", scale: str = "") -> str:
        """With the gain and shift of the norm before it, or the scale after it, worked in."""
        own = f"encoder.layer.{block}."
        weight, bias = weights[f"{own}{name}.weight"], weights[f"{own}{name}.bias"]
        if norm:
            bias = bias + weight @ weights[f"{own}{norm}.bias"]
            weight = weight * weights[f"{own}{norm}.weight"]
        if scale:
            gain = weights[f"{own}{scale}.lambda1"]
            weight, bias = weight * gain[:, None], bias * gain
        return graph.linear(rows, weight, bias, int8)

    tokens, outputs = _embedded(graph, weights), []
    for block in range(max(blocks)):
        plain = normed(tokens)
        query, key, value = (
            linear(plain, block, f"attention.attention.{part}", norm="norm1")
            for part in ("query", "key", "value")
        )
        mixed = graph("MultiHeadAttention", query, key, value, num_heads=HEADS)
        update = linear(mixed, block, "attention.output.dense", scale="layer_scale1")
        tokens = graph("Add", tokens, update)
        hidden = graph("Gelu", linear(normed(tokens), block, "mlp.fc1", norm="norm2"))
        tokens = graph("Add", tokens, linear(hidden, block, "mlp.fc2", scale="layer_scale2"))
        if block + 1 in blocks:
            outputs += [normed(tokens, 1e-5), query, key]
    return outputs


def _embedded(graph: "Graph", weights: Weights) -> str:
    """1 x tokens x 384. `down` and `across` stretch the trained positions over the patches."""
    name = "embeddings.patch_embeddings.projection"
    patches = graph.linear(
        graph.input("patches", "rows", "columns", 3 * PATCH**2),
        weights[f"{name}.weight"].reshape(WIDTH, -1),
        weights[f"{name}.bias"],
    )
    trained = weights["embeddings.position_embeddings"][0]
    down = graph.input("down", "rows", _TRAINED_GRID)
    places = graph("MatMul", down, trained[1:].reshape(_TRAINED_GRID, -1))
    places = graph("Reshape", places, np.array([-1, _TRAINED_GRID, WIDTH]))
    places = graph("MatMul", graph.input("across", "columns", _TRAINED_GRID), places)
    patches = graph("Reshape", graph("Add", patches, places), np.array([1, -1, WIDTH]))
    return graph("Concat", weights["embeddings.cls_token"] + trained[0], patches, axis=1)
