"""OWL-ViT: finds objects that are named in the user's own words."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from gazelab.attention.scene.detections import (
    SURE,
    WEAKEST,
    Detection,
    from_centres,
    overlap,
    without_doubles,
)
from gazelab.attention.scene.vocabulary import COCO_BY_NUMBER, PERSON
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.models import ModelStore, catalog
from gazelab.models.pytorch import load_transformer

_SIDE, _TOKENS = 768, 16
_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# Its scores run low, and its makers keep those from 0.1. This puts that mark at an even chance.
_SHIFT = -math.log(0.1 / 0.9)
_MOST_PER_FRAME = 60
_SAME = 0.5  # The overlap from which two boxes are of one thing.


class OwlVit:
    def __init__(self, store: ModelStore, device: torch.device, words: Sequence[str]) -> None:
        self._words, self._device = list(words), device
        tokenizer = transformers.CLIPTokenizer(
            str(store.path(catalog.OWL_VIT_TOKENS)), str(store.path(catalog.OWL_VIT_MERGES))
        )
        names = [*words, *COCO_BY_NUMBER.values()]
        numbers = tokenizer([f"a photo of a {name}" for name in names])["input_ids"]
        for word, own in zip(words, numbers, strict=False):
            if len(own) > _TOKENS:
                raise InputError(f"'{word}' is too long for the detector. Name it in fewer words.")
        tokens = pad_sequence([*map(torch.tensor, numbers)], batch_first=True).to(device)
        kind, config = transformers.OwlViTForObjectDetection, transformers.OwlViTConfig()
        self._model = load_transformer(kind, config, store.path(catalog.OWL_VIT)).to(device)
        with torch.inference_mode():
            text = self._model.owlvit.text_model(tokens, (tokens > 0).long())
            self._queries = self._model.owlvit.text_projection(text.pooler_output)

    def add_to(
        self, known: Sequence[list[Detection]], images: Sequence[Image]
    ) -> list[list[Detection]]:
        """DETR's detections in each image, with those of the user's words."""
        side = max(images[0].shape[:2])
        logits, boxes = (each.cpu() for each in self._outputs(images))
        scores = (logits + _SHIFT).sigmoid().numpy()
        return [
            merged(found, self._words, own, from_centres(placed, (side, side), image))
            for found, own, placed, image in zip(known, scores, boxes.numpy(), images, strict=True)
        ]

    @torch.inference_mode()
    def _outputs(self, images: Sequence[Image]) -> tuple[torch.Tensor, torch.Tensor]:
        # Padded to a square, as in its training. Squeezed into one, a bottle becomes a pen.
        squares = np.full((len(images), _SIDE, _SIDE, 3), 127, np.uint8)
        for square, image in zip(squares, images, strict=True):
            height, width = (max(n * _SIDE // max(image.shape[:2]), 1) for n in image.shape[:2])
            square[:height, :width] = cv2.resize(image, (width, height), None, 0, 0, cv2.INTER_AREA)
        mean, std = torch.tensor([_MEAN, _STD], device=self._device)
        pixels = (torch.from_numpy(squares).to(self._device) / 255 - mean) / std
        grid = self._model.image_embedder(pixels.permute(0, 3, 1, 2))[0]
        patches = grid.flatten(1, 2)
        logits = self._model.class_predictor(patches, self._queries[None])[0]
        return logits, self._model.box_predictor(patches, grid)


def merged(
    known: list[Detection], words: Sequence[str], scores: Floats, boxes: Floats
) -> list[Detection]:
    """Where both detectors find one thing, OWL-ViT chooses between their two names. Alone it
    would call a bottle a pen for want of a better word, as DETR calls a plate a frisbee.

    `scores` has a row for each of the `boxes`, and a column for each word and then each COCO name.
    """
    names = [*words, *COCO_BY_NUMBER.values()]
    named, best = [], scores[:, : len(words)].max(axis=1)
    for patch in np.argsort(-best)[:_MOST_PER_FRAME]:
        rivals = [
            each.label
            for each in known
            if each.score >= SURE and overlap(each.box, boxes[patch]) > _SAME
        ]
        rival = max((scores[patch, names.index(name)] for name in rivals), default=0)
        if best[patch] >= max(WEAKEST, rival) and PERSON not in rivals:
            word = words[int(scores[patch, : len(words)].argmax())]
            named.append(Detection(word, float(best[patch]), boxes[patch]))
    named = without_doubles(named, same=0.3)
    sure = [each.box for each in named if each.score >= SURE]
    return named + [old for old in known if all(overlap(old.box, box) <= _SAME for box in sure)]
