"""OWL-ViT: finds objects that are named in the user's own words."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import transformers

from gazelab.attention.scene.detections import WEAKEST, Detection, from_centres, without_doubles
from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.models import ModelStore, catalog
from gazelab.models.transformer import load_transformer

_SIDE, _TOKENS = 768, 16
_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# Its scores run low, and its makers keep those from 0.1. This puts that mark at an even chance.
_SHIFT = -math.log(0.1 / 0.9)
_MOST_PER_FRAME = 60


class OwlVit:
    def __init__(self, store: ModelStore, device: torch.device, words: Sequence[str]) -> None:
        self._words, self._device = list(words), device
        tokenizer = transformers.CLIPTokenizer(
            str(store.path(catalog.OWL_VIT_TOKENS)), str(store.path(catalog.OWL_VIT_MERGES))
        )
        tokens = torch.zeros(len(words), _TOKENS, dtype=torch.long)
        for row, word in zip(tokens, words, strict=True):
            numbers = tokenizer(f"a photo of a {word}")["input_ids"]
            if len(numbers) > _TOKENS:
                raise InputError(f"'{word}' is too long for the detector. Name it in fewer words.")
            row[: len(numbers)] = torch.tensor(numbers)
        kind, config = transformers.OwlViTForObjectDetection, transformers.OwlViTConfig()
        model = load_transformer(kind, config, store.path(catalog.OWL_VIT))
        self._model = model.to(device)
        with torch.inference_mode():
            text = model.owlvit.text_model(tokens.to(device), (tokens > 0).long().to(device))
            self._queries = model.owlvit.text_projection(text.pooler_output)

    def __call__(self, images: Sequence[Image]) -> list[list[Detection]]:
        results = []
        for image, logits, boxes in zip(images, *self._outputs(images), strict=True):
            scores, numbers = (each.numpy() for each in (logits + _SHIFT).sigmoid().max(-1))
            placed = from_centres(boxes.numpy(), image)
            ranked = [
                Detection(self._words[numbers[patch]], float(scores[patch]), placed[patch])
                for patch in np.argsort(-scores)[:_MOST_PER_FRAME]
                if scores[patch] >= WEAKEST
            ]
            results.append(without_doubles(ranked, same=0.3))
        return results

    @torch.inference_mode()
    def _outputs(self, images: Sequence[Image]) -> tuple[torch.Tensor, torch.Tensor]:
        small = [cv2.resize(i, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for i in images]
        mean, std = torch.tensor([_MEAN, _STD], device=self._device)
        pixels = (torch.from_numpy(np.stack(small)).to(self._device) / 255 - mean) / std
        grid = self._model.image_embedder(pixels.permute(0, 3, 1, 2))[0]
        patches = grid.flatten(1, 2)
        logits = self._model.class_predictor(patches, self._queries[None])[0]
        return logits.cpu(), self._model.box_predictor(patches, grid).cpu()
