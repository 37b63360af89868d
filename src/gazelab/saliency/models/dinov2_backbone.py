"""DINOv2-small, run straight from its maker's weights.

transformers gives the same tokens (a test holds that), but takes longer to import than several
images take to predict, and its fast attention does not say where the class token looks.
"""

from collections.abc import Sequence

import safetensors.torch
import torch
from torch.nn import functional

from gazelab.core.arrays import Image

PATCH = 14
WIDTH = 384
HEADS = 6
_TRAINED_GRID = 37
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone:
    def __init__(self, weights: bytes, device: torch.device) -> None:
        self.device = device
        # PyTorch's default matrix product is a third slower than oneDNN's on AMD processors.
        self._one_dnn = device.type == "cpu" and bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]
        self._weights = {
            name: weight.to_mkldnn()
            if self._one_dnn and weight.ndim == 2 and name.startswith("encoder")
            else weight.to(device)
            for name, weight in safetensors.torch.load(weights).items()
        }

    @torch.no_grad()
    def __call__(self, image: Image, blocks: Sequence[int]) -> torch.Tensor:
        """Blocks x rows x columns x 390, for an image whose sides are multiples of 14.

        After each of the `blocks` (from 1) a patch has its layer-normed token, and the log of the
        attention that each head of the class token pays it, relative to an even share.
        """
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        tokens, found = self._embed(image), []
        for block in range(1, max(blocks) + 1):
            name = f"encoder.layer.{block - 1}"
            normed = self._norm(tokens, f"{name}.norm1")
            query, key, value = (
                self._linear(normed, f"{name}.attention.attention.{part}")
                .view(1, len(tokens), HEADS, -1)
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(query, key, value)
            mixed = mixed.transpose(1, 2).reshape(tokens.shape)
            update = self._linear(mixed, f"{name}.attention.output.dense")
            tokens = tokens + update * self._weights[f"{name}.layer_scale1.lambda1"]
            hidden = self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
            update = self._linear(functional.gelu(hidden), f"{name}.mlp.fc2")
            tokens = tokens + update * self._weights[f"{name}.layer_scale2.lambda1"]
            if block in blocks:
                affinity = (query[0, :, :1] * key[0, :, 1:]).sum(-1) / query.shape[-1] ** 0.5
                share = affinity.softmax(-1).T * (rows * columns)
                patches = functional.layer_norm(tokens[1:], (WIDTH,))
                found.append(torch.cat([patches, torch.log(share + 0.05)], 1))
        return torch.stack(found).view(len(found), rows, columns, -1)

    def _embed(self, image: Image) -> torch.Tensor:
        pixels = (torch.tensor(image) / 255 - torch.tensor(_MEAN)) / torch.tensor(_STD)
        name = "embeddings.patch_embeddings.projection"
        patches = functional.conv2d(
            pixels.permute(2, 0, 1)[None].to(self.device),
            self._weights[f"{name}.weight"],
            self._weights[f"{name}.bias"],
            stride=PATCH,
        )
        places = self._weights["embeddings.position_embeddings"][0]
        grid = places[1:].T.reshape(1, WIDTH, _TRAINED_GRID, _TRAINED_GRID)
        patches += functional.interpolate(grid, patches.shape[2:], mode="bicubic")
        first = self._weights["embeddings.cls_token"][0] + places[:1]
        return torch.cat([first, patches[0].flatten(1).T])

    def _norm(self, tokens: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(tokens, (WIDTH,), weight, bias, eps=1e-6)

    def _linear(self, tokens: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        if self._one_dnn:
            return functional.linear(tokens.to_mkldnn(), weight, bias).to_dense()
        return functional.linear(tokens, weight, bias)
