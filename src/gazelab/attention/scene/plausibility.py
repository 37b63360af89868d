"""The paper's BERT filter: a triplet is dropped if its words make no sense together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.scene.graph import TRIPLET
from gazelab.attention.scene.vocabulary import DIRECTIONS, WEARER
from gazelab.core.arrays import Floats
from gazelab.core.errors import require
from gazelab.models import ModelStore, catalog

LEAST_PLAUSIBLE = -3.8
"""Keeps 95% of the valid pairs of every other verb in HICO. The benchmark scores it on the rest."""

# Anything at all can be pointed at or stood near.
_ALWAYS_SENSIBLE = (
    *("pointing at", "pointing a leg at", "looking at", "near", "in front of", "approaching"),
)
_NEUTRAL_WEIGHT = 0.8  # Chosen on the same verbs as the threshold.
_BATCH, _MOST_TOKENS = 64, 16

Triplet = tuple[str, str, str]


class Plausibility:
    """How much likelier BERT finds the object after the relation than after a neutral one, in
    nats a token. Its bare likelihood would only punish rare words."""

    def __init__(self) -> None:
        require("The plausibility filter", "torch", "transformers")
        import transformers

        from gazelab.models.pytorch import best_device, load_transformer

        store = ModelStore(catalog=catalog.SCENE_CATALOG)
        self._tokenizer = transformers.BertTokenizer(str(store.path(catalog.BERT_TOKENS)))
        self._model: Any = load_transformer(
            transformers.BertForMaskedLM, transformers.BertConfig(), store.path(catalog.BERT)
        ).to(best_device())

    def __call__(self, triplets: Sequence[Triplet]) -> Floats:
        neutral = [(subject, "with", thing) for subject, _, thing in triplets]
        gain = self.log_likelihoods(triplets) - _NEUTRAL_WEIGHT * self.log_likelihoods(neutral)
        lengths = [max(len(self._tokens(thing)), 1) for _, _, thing in triplets]
        return np.asarray(gain / lengths)

    def log_likelihoods(self, triplets: Sequence[Triplet]) -> Floats:
        """Of each object's tokens, all masked at once. Objects of one length share a sentence."""
        import torch

        tokens = {thing: self._tokens(thing) for _, _, thing in triplets}
        rows: dict[tuple[str, str, int], list[int]] = {}
        for row, (subject, relation, thing) in enumerate(triplets):
            rows.setdefault((subject, relation, len(tokens[thing])), []).append(row)
        found, sentences, mask = np.zeros(len(triplets)), list(rows), self._tokenizer.mask_token_id
        for start in range(0, len(sentences), _BATCH):
            batch = sentences[start : start + _BATCH]
            numbers = [
                [
                    self._tokenizer.cls_token_id,
                    *self._tokens(f"a {subject} is {relation} the"),
                    *[mask] * length,
                    *self._tokens("."),
                    self._tokenizer.sep_token_id,
                ]
                for subject, relation, length in batch
            ]
            padded = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, numbers)], True)
            padded = padded.to(self._model.device)
            with torch.inference_mode():
                states = self._model.bert(padded, padded > 0).last_hidden_state
                guesses = self._model.cls(states[padded == mask]).log_softmax(-1).cpu()
            for sentence, own in zip(batch, guesses.split([n for *_, n in batch]), strict=True):
                for row in rows[sentence]:
                    found[row] = own[range(len(own)), tokens[triplets[row][2]]].sum()
        return found

    def _tokens(self, text: str) -> list[int]:
        # A user's "[MASK]" is a word like any other.
        split = self._tokenizer(text, add_special_tokens=False, split_special_tokens=True)
        return list(split["input_ids"][:_MOST_TOKENS])


def plausible_claims(claims: pl.DataFrame) -> pl.DataFrame:
    """A table of triplets without the senseless ones."""
    judged = (
        claims.select(TRIPLET)
        .drop_nulls()
        .filter(~pl.col("relation").is_in(_ALWAYS_SENSIBLE))
        .filter(~pl.col("object").is_in([*DIRECTIONS, WEARER]))
        .unique(maintain_order=True)
    )
    if judged.is_empty():
        return claims
    senseless = judged.filter(Plausibility()(judged.rows()) < LEAST_PLAUSIBLE)
    return claims.join(senseless, TRIPLET, "anti", maintain_order="left")
