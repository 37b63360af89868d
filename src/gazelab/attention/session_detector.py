"""The learned session detector: pooled scores and gaze differences into an MLP, frame by frame."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from gazelab.attention.session_labels import LabelledClip
from gazelab.attention.sessions import join_stretches
from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Floats, pack_arrays, unpack_arrays
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import provenance
from gazelab.wearable import Footage, Profile, profile_named, without_head_motion

HALF_WINDOW_S = 1.0
GAZE_STEP_S = 1 / 15
POOLED_STEPS = 5

_STILL_DEG = 0.2
_LONGEST_FRAME_S = 0.25
_NAME = pl.concat_str("subject", "relation", "object", separator=" | ", ignore_nulls=True)

FORMAT = ArchiveFormat("gazelab session detector", 1)
MOST_TRIPLETS = 40

_WEIGHTS, _LAYERS = "weights.npz", ("arr_0", "arr_1", "arr_2", "arr_3")
_HIDDEN, _BATCH, _UPDATES, _DECAY, _LEARNING_RATE = 48, 256, 1500, 0.3, 3e-3
_MOST_EXAMPLES = 60_000
_FEWEST_FRAMES = 30
_AT_ONCE = 2**13


def frame_table(footage: Footage, motion: pl.DataFrame) -> pl.DataFrame:
    """A row per scene frame: `frame`, `time`, and the gaze as `x`, `y` in pixels, null if lost.

    `world_x`, `world_y` are the gaze in degrees with the head's motion taken out. Only their
    differences mean something.
    """
    times = footage.scene.times
    steady = replace(footage, recording=without_head_motion(footage.recording, motion))
    gaze, world = footage.gaze_at(times), steady.gaze_at(times) / footage.px_per_degree
    columns = dict(zip(("x", "y", "world_x", "world_y"), [*gaze.T, *world.T], strict=True))
    table = pl.DataFrame({"time": times, **columns}, nan_to_null=True)
    return table.select(pl.int_range(pl.len()).alias("frame"), pl.all())


def frame_spans(frames: pl.DataFrame) -> pl.DataFrame:
    """Each frame's `onset` and `offset`. None reaches across a gap between two parts."""
    step = pl.col("time").diff().shift(-1)
    length = (
        pl.when(step <= _LONGEST_FRAME_S).then(step).otherwise(sampling_interval(frames["time"]))
    )
    return frames.select(onset="time", offset=pl.col("time") + length)


def commonest_triplets(scores: Sequence[pl.DataFrame], masked: bool, most: int) -> list[str]:
    """The triplets and lone objects with the most score, as `subject | relation | object`."""
    totals = pl.concat([_named(table, masked) for table in scores]).group_by("name").sum()
    ranked = totals.filter(pl.col("value") > 0).sort("value", "name", descending=[True, False])
    return ranked["name"].head(most).to_list()


class FrameFeatures:
    """The detector's input around any times of one recording. Windows are in seconds, not frames.

    `masked` weights each score by its nearness to the gaze.
    """

    def __init__(
        self, frames: pl.DataFrame, scores: pl.DataFrame, triplets: Sequence[str], masked: bool
    ) -> None:
        self._times = frames["time"].to_numpy()
        self._gaze = frames.select("world_x", "world_y").to_numpy()
        self._analysed = np.unique(scores["time"].to_numpy())
        named = _named(scores, masked)
        rows = np.searchsorted(self._analysed, named["time"].to_numpy())
        numbers = {name: number for number, name in enumerate(triplets, 1)}
        columns = named["name"].replace_strict(numbers, default=0, return_dtype=pl.Int64).to_numpy()
        # Column 0 is the best of all scores, so that a thing which training never saw still counts.
        matrix = np.zeros((len(self._analysed), 1 + len(triplets)))
        for column in (columns, np.zeros_like(columns)):
            np.maximum.at(matrix, (rows, column), named["value"].to_numpy())
        self._totals = np.vstack([np.zeros(matrix.shape[1]), matrix.cumsum(axis=0)])

    def __call__(self, times: Floats) -> Floats:
        return np.hstack([self._gaze_differences(times), self._pooled_scores(times)])

    def _gaze_differences(self, times: Floats) -> Floats:
        """Each step's log length, since its direction says nothing, and whether it is lost."""
        reach = round(HALF_WINDOW_S / GAZE_STEP_S)
        at = times[:, None] + GAZE_STEP_S * np.arange(-reach, reach + 1)
        path = [np.interp(at, self._times, axis, np.nan, np.nan) for axis in self._gaze.T]
        steps = np.hypot(*np.diff(path, axis=-1))
        return np.hstack([np.nan_to_num(np.log1p(steps / _STILL_DEG)) / 2, np.isnan(steps)])

    def _pooled_scores(self, times: Floats) -> Floats:
        """The mean matrix of each step; for a step with no analysed frame, the nearest one."""
        if not len(self._analysed):
            return np.zeros((len(times), POOLED_STEPS * self._totals.shape[1]))
        edges = times[:, None] + np.linspace(-HALF_WINDOW_S, HALF_WINDOW_S, POOLED_STEPS + 1)
        bounds = np.searchsorted(self._analysed, edges)
        borders = (self._analysed[1:] + self._analysed[:-1]) / 2
        nearest = np.searchsorted(borders, (edges[:, 1:] + edges[:, :-1]) / 2)
        is_empty = bounds[:, 1:] == bounds[:, :-1]
        first = np.where(is_empty, nearest, bounds[:, :-1])
        after = np.where(is_empty, nearest + 1, bounds[:, 1:])
        means = (self._totals[after] - self._totals[first]) / (after - first)[..., None]
        return np.asarray(means.reshape(len(times), -1))


def _named(scores: pl.DataFrame, masked: bool) -> pl.DataFrame:
    weight = pl.col("gaze_weight").fill_null(0) if masked else 1
    found = scores.drop_nulls(["subject", "score"])
    return found.select("time", name=_NAME, value=(pl.col("score") * weight).cast(pl.Float64))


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
                f"wearer is a {profile.name}. Check `species`.",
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
        weights = pack_arrays(dict(zip(_LAYERS, self.layers, strict=True)), compress=True)
        manifest = {"triplets": self.triplets, "masked": self.masked, "provenance": self.provenance}
        FORMAT.save(path, manifest, {_WEIGHTS: weights}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with FORMAT.open(path) as (manifest, archive):
            weights = unpack_arrays(archive.read(_WEIGHTS))
            layers = [weights[name] for name in _LAYERS]
            return cls(manifest["triplets"], layers, manifest["masked"], manifest["provenance"])
