"""DETR with a ResNet-50, run straight from its maker's weights.

transformers gives the same numbers (a test holds that), but is slow to import, needs timm to
load these weights, and leaves the batch norms as layers of their own.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from gazelab.attention.scene.detections import WEAKEST, Detection, from_centres, without_doubles
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER
from gazelab.core.arrays import Image

_STAGES = (3, 4, 6, 3)
_LAYERS, _WIDTH, _HEADS = 6, 256, 8
_RESNET = "model.backbone.conv_encoder.model."
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Detr:
    """Frames are scaled to a long side of about `side` pixels."""

    def __init__(self, weights: Path, device: torch.device, side: int) -> None:
        self.device, self._side = device, side
        stored = safetensors.torch.load_file(weights)
        self._convolutions = {
            name: tuple(part.to(device) for part in _folded(stored, name))
            for name in (key.removesuffix(".weight") for key in stored if stored[key].ndim == 4)
        }
        self._weights = {
            name: weight.to(device, copy=True)
            for name, weight in stored.items()
            if name.removesuffix(".weight") not in self._convolutions and _RESNET not in name
        }

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        logits, boxes = self.outputs(self.inputs(images))
        scores, numbers = logits.softmax(-1)[..., :-1].cpu().max(-1)
        scores = scores**2  # DETR is too sure of itself: its 0.7 is worth about an even chance.
        results = []
        for image, *found in zip(images, scores, numbers, boxes.cpu(), strict=True):
            score, number, box = (each.numpy() for each in found)
            placed = from_centres(box, image.shape[1::-1], image)
            ranked = [
                Detection(label, float(score[query]), placed[query])
                for query in np.argsort(-score)
                if score[query] >= WEAKEST and (label := COCO_BY_NUMBER.get(int(number[query])))
            ]
            results.append(without_doubles(ranked))
        return results

    def inputs(self, images: Sequence[Image]) -> Tensor:
        height, width = images[0].shape[:2]
        scale = self._side / max(height, width)
        size = [max(round(side * scale / 32), 1) * 32 for side in (width, height)]
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        small = np.stack([cv2.resize(image, size, interpolation=method) for image in images])
        pixels = torch.from_numpy(small).to(self.device) / 255
        mean, std = torch.tensor([_MEAN, _STD], device=self.device)
        return torch.permute((pixels - mean) / std, (0, 3, 1, 2))

    @torch.inference_mode()
    def outputs(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """For each image and each of 100 queries: 92 logits, and a box's centre and size."""
        features = self._convolve(self._resnet(pixels), "model.input_projection")
        places = _sine_places(*features.shape[2:]).to(self.device)
        scene = features.flatten(2).transpose(1, 2)
        for layer in range(_LAYERS):
            name = f"model.encoder.layers.{layer}"
            scene = self._attend(f"{name}.self_attn", scene, places, scene, places)
            scene = self._feed_forward(name, scene)
        queries = self._weights["model.query_position_embeddings.weight"]
        found = torch.zeros_like(queries).expand(len(pixels), -1, -1)
        for layer in range(_LAYERS):
            name = f"model.decoder.layers.{layer}"
            found = self._attend(f"{name}.self_attn", found, queries, found, queries)
            found = self._attend(f"{name}.encoder_attn", found, queries, scene, places)
            found = self._feed_forward(name, found)
        found = boxes = self._norm(found, "model.decoder.layernorm")
        for layer in range(2):
            boxes = self._linear(boxes, f"bbox_predictor.layers.{layer}").relu_()
        boxes = self._linear(boxes, "bbox_predictor.layers.2").sigmoid()
        return self._linear(found, "class_labels_classifier"), boxes

    def _resnet(self, pixels: Tensor) -> Tensor:
        maps = functional.max_pool2d(self._convolve(pixels, f"{_RESNET}conv1", 2), 3, 2, 1).relu_()
        for stage, blocks in enumerate(_STAGES, 1):
            for block in range(blocks):
                name, stride = f"{_RESNET}layer{stage}.{block}", 1 + (stage > 1 and block == 0)
                inner = self._convolve(maps, f"{name}.conv1").relu_()
                inner = self._convolve(inner, f"{name}.conv2", stride).relu_()
                if block == 0:
                    maps = self._convolve(maps, f"{name}.downsample.0", stride)
                maps = self._convolve(inner, f"{name}.conv3").add_(maps).relu_()
        return maps

    def _convolve(self, maps: Tensor, name: str, stride: int = 1) -> Tensor:
        weight, bias = self._convolutions[name]
        return functional.conv2d(maps, weight, bias, stride, weight.shape[-1] // 2)

    def _attend(
        self, name: str, tokens: Tensor, places: Tensor, others: Tensor, their_places: Tensor
    ) -> Tensor:
        sources = {"q": tokens + places, "k": others + their_places, "v": others}
        query, key, value = (
            self._linear(source, f"{name}.{part}_proj")
            .view(*source.shape[:2], _HEADS, -1)
            .transpose(1, 2)
            for part, source in sources.items()
        )
        mixed = functional.scaled_dot_product_attention(query, key, value)
        update = self._linear(mixed.transpose(1, 2).flatten(2), f"{name}.out_proj")
        return self._norm(tokens + update, f"{name}_layer_norm")

    def _feed_forward(self, name: str, tokens: Tensor) -> Tensor:
        update = self._linear(self._linear(tokens, f"{name}.fc1").relu_(), f"{name}.fc2")
        return self._norm(tokens + update, f"{name}.final_layer_norm")

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, (_WIDTH,), *self._parameters(name))

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return functional.linear(tokens, *self._parameters(name))

    def _parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def _folded(stored: dict[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    """A convolution's weight and bias, with the batch norm that follows it worked in."""
    weight = stored[f"{name}.weight"]
    if (bias := stored.get(f"{name}.bias")) is None:
        start, _, last = name.rpartition(".")
        norm = f"{start}.{'1' if last == '0' else last.replace('conv', 'bn')}"
        gain = stored[f"{norm}.weight"] * (stored[f"{norm}.running_var"] + 1e-5).rsqrt()
        weight = weight * gain[:, None, None, None]
        bias = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * gain
    return weight.clone(memory_format=torch.channels_last), bias.clone()


def _sine_places(rows: int, columns: int) -> Tensor:
    periods = 10_000 ** (torch.arange(_WIDTH // 4) / (_WIDTH // 4))

    def waves(count: int) -> Tensor:
        angles = torch.arange(1, count + 1)[:, None] * (2 * math.pi / count) / periods
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)

    down, across = waves(rows)[:, None], waves(columns)[None]
    return torch.cat([down.expand(-1, columns, -1), across.expand(rows, -1, -1)], dim=-1).flatten(
        0, 1
    )
