"""The learned session detector: pooled scores and gaze differences into an MLP, frame by frame."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from gazelab.attention.session_features import FrameFeatures, commonest_triplets, frame_spans
from gazelab.attention.session_labels import LabelledClip
from gazelab.attention.sessions import join_stretches
from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import provenance
from gazelab.wearable import Profile, profile_named

FORMAT = ArchiveFormat("gazelab session detector", 1)
MOST_TRIPLETS = 40

_WEIGHTS = "weights.npz"
_HIDDEN, _BATCH, _UPDATES, _DECAY, _LEARNING_RATE = 48, 256, 1500, 0.3, 3e-3
_MOST_EXAMPLES = 60_000
_FEWEST_FRAMES = 30
_AT_ONCE = 2**13


@dataclass(frozen=True, eq=False)
class SessionDetector:
    """`layers` holds the hidden layer's weights and biases, then the output's.

    `triplets` are those that it tells apart. Without `masked` it is the paper's SG-mask baseline,
    whose scores ignore where the gaze is.
    """

    triplets: list[str]
    layers: list[Floats]
    masked: bool = True
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def fit(cls, clips: Sequence[LabelledClip], *, masked: bool = True, seed: int = 0) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        counts = np.bincount(np.concatenate([clip.attentive for clip in clips]), minlength=2)
        if counts.min() < _FEWEST_FRAMES:
            raise InputError(
                f"The labels have {counts[1]} attentive frames and {counts[0]} others, and a "
                f"detector needs {_FEWEST_FRAMES} of each. Label more, with the breaks left free."
            )
        triplets = commonest_triplets([clip.scores for clip in clips], masked, MOST_TRIPLETS)
        every = int(counts.sum()) // _MOST_EXAMPLES + 1
        features = np.vstack(
            [
                FrameFeatures(clip.frames, clip.scores, triplets, masked)(
                    clip.frames["time"].to_numpy()[::every]
                ).astype(np.float32)
                for clip in clips
            ]
        )
        # A fixed number of updates: neighbouring frames are near copies, so a random validation
        # split, as in early stopping, would be part of the training data.
        batch = min(_BATCH, len(features))
        passes = int(np.clip(_UPDATES * batch / len(features), 5, 200))
        network = MLPClassifier(
            (_HIDDEN,),
            alpha=_DECAY,
            batch_size=batch,
            learning_rate_init=_LEARNING_RATE,
            max_iter=passes,
            n_iter_no_change=passes,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            network.fit(features, np.concatenate([clip.attentive[::every] for clip in clips]))
        (inner, outer), (inner_bias, outer_bias) = network.coefs_, network.intercepts_
        parameters = {
            "seed": seed,
            "species": sorted({clip.profile.name for clip in clips}),
            "n_wearers": len({clip.wearer for clip in clips}),
            "n_frames": int(counts.sum()),
        }
        layers = [inner, inner_bias, outer, outer_bias]
        return cls(triplets, layers, masked, provenance(parameters, {}))

    def probabilities(self, frames: pl.DataFrame, scores: pl.DataFrame) -> Floats:
        """For each row of `frame_table`, the probability that the wearer attends."""
        from scipy.special import expit

        features = FrameFeatures(frames, scores, self.triplets, self.masked)
        inner, inner_bias, outer, outer_bias = self.layers
        times = frames["time"].to_numpy()
        logits = [
            np.maximum(features(part) @ inner + inner_bias, 0) @ outer + outer_bias
            for part in np.array_split(times, len(times) // _AT_ONCE + 1)
        ]
        return np.asarray(expit(np.vstack(logits)[:, 0]), dtype=float)

    def sessions(
        self, frames: pl.DataFrame, scores: pl.DataFrame, profile: str | Profile = "human"
    ) -> pl.DataFrame:
        """As `find_sessions`: stretches in which most frames are attentive."""
        profile = profile_named(profile)
        species = self.provenance.get("parameters", {}).get("species", [profile.name])
        if profile.name not in species:
            warnings.warn(
                f"The detector was trained on labels of a {' and a '.join(species)}, and this "
                f"wearer is a {profile.name}. Check --species.",
                GazelabWarning,
                stacklevel=2,
            )
        # Without gaze nothing shows attention, whatever a network makes of an empty input.
        attentive = (self.probabilities(frames, scores) > 0.5) & frames[
            "x"
        ].is_not_null().to_numpy()
        sessions = join_stretches(frame_spans(frames).filter(attentive), profile)
        if sessions.is_empty():
            warnings.warn(
                f"No attention was found: the detector takes {attentive.sum()} of {len(frames)} "
                f"frames as attentive, and the gaze is lost in {frames['x'].null_count()}.",
                GazelabWarning,
                stacklevel=2,
            )
        return sessions

    @property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(layer.tobytes() for layer in self.layers)).hexdigest()

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        np.savez_compressed(weights := io.BytesIO(), *self.layers)
        manifest = {"triplets": self.triplets, "masked": self.masked, "provenance": self.provenance}
        FORMAT.save(path, manifest, {_WEIGHTS: weights.getvalue()}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with FORMAT.open(path) as (manifest, archive):
            weights = np.load(io.BytesIO(archive.read(_WEIGHTS)), allow_pickle=False)
            layers = [weights[f"arr_{number}"] for number in range(4)]
            return cls(manifest["triplets"], layers, manifest["masked"], manifest["provenance"])
