"""Support vector regression from a window's features to its PERCLOS."""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.outputs import Destination
from gazelab.core.provenance import provenance
from gazelab.core.splits import block_folds, group_folds
from gazelab.fatigue.model.sessions import Session, Sessions, apart, as_sessions, shared_features
from gazelab.models.support_vectors import SupportVectorMachine

FORMAT = ArchiveFormat("gazelab fatigue model", version=1)
FEWEST_WINDOWS = 10
# Fitting takes the square of the rows, and overlapping windows repeat each other.
MOST_WINDOWS, _MOST_TO_SEARCH = 5000, 600
# C, and gamma times the number of features. The first is nearly linear, and wins ties.
_SETTINGS = list(itertools.product((10.0, 100.0), (0.01, 0.1, 1.0)))
_SEARCH_FOLDS = 3
_NEEDED = {"window_s", "definition", "fingerprints"}
_MACHINE = "support_vectors.npz"


@dataclass(frozen=True, eq=False)
class FatigueModel:
    """Support vector regression from EOG features to PERCLOS. Make it with `fit` or `load`.

    Attributes:
        machine: The support vectors and the scaling.
        features: The columns that it reads.
        fill: For a feature that a window lacks, such as blink duration with no blink.
        training: What it learnt from: `sessions`, `windows`, `mean`, `definition`, `window_s`,
            `smooth_s` and the `fingerprints` of the tables.
        provenance: The version, C, gamma and the model's hash.

    Examples:
        >>> onset, share = 10.0 * np.arange(40), np.linspace(0, 0.4, 40)
        >>> windows = {"onset": onset, "offset": onset + 60, "perclos": share}
        >>> FatigueModel.fit(pl.DataFrame(windows | {"closed_s": 0.1 + share**2})).features
        ['closed_s']
    """

    machine: SupportVectorMachine
    features: Sequence[str]
    fill: Floats
    training: Mapping[str, Any]
    provenance: Mapping[str, Any]

    @classmethod
    def fit(cls, given: Sessions, features: Sequence[str] | None = None) -> Self:
        """Fit it. C and gamma are chosen on held-out stretches, or people, of these sessions alone.

        Args:
            given: A table from `eog_features` with PERCLOS, such tables by name, or sessions.
            features: The columns to learn from. By default all that the tables share.
        """
        sessions = as_sessions(given)
        features = list(features or shared_features(sessions))
        usable = np.concatenate([session.usable(features) for session in sessions])
        rows = np.concatenate([session.matrix(features) for session in sessions])[usable]
        label = np.concatenate([session.label for session in sessions])[usable]
        _check_enough(sessions[0].name, label)
        fill = (
            pl.DataFrame(rows, nan_to_null=True, orient="row").median().fill_null(0).to_numpy()[0]
        )
        rows = np.where(np.isnan(rows), fill, rows)

        folds = [(train[usable], test[usable]) for train, test in _search_folds(sessions)]
        c, width = min(_SETTINGS, key=lambda setting: _held_out_error(rows, label, folds, *setting))
        machine = _machine(rows, label, c, width, MOST_WINDOWS)
        training = {
            "sessions": len(sessions),
            "windows": len(label),
            "mean": float(label.mean()),
            "definition": sessions[0].definition,
            "window_s": sessions[0].window_s,
            "smooth_s": sessions[0].smooth_s,
            "fingerprints": [session.fingerprint(features) for session in sessions],
        }
        record = provenance({"c": c, "gamma": machine.gamma}, {"fatigue": machine.sha256})
        return cls(machine, features, fill, training, record)

    def estimate(self, session: Session) -> Floats:
        """PERCLOS from 0 to 1 for each window, and NaN where it has no feature."""
        rows = session.matrix(self.features)
        estimate = self.machine.predict(np.where(np.isnan(rows), self.fill, rows)).clip(0, 1)
        return np.where(np.isnan(rows).all(axis=1), np.nan, estimate)

    def predict(self, given: Sessions) -> pl.DataFrame:
        """`onset`, `offset` and `prediction`, with the table's PERCLOS if it is of that kind."""
        sessions, tables = as_sessions(given), []
        for session in sessions:
            self._check(session)
            definition = self.training["definition"]
            comparable = session.definition in (None, definition)
            table = session.table.select(
                "onset",
                "offset",
                pl.Series("prediction", self.estimate(session), nan_to_null=True),
                pl.lit(definition, pl.String).alias("definition"),
                pl.col(f"^(valid|smooth_s|person{'|perclos|smoothed' * comparable})$"),
            )
            several = len(sessions) > 1
            tables.append(table.with_columns(session=pl.lit(session.name)) if several else table)
        return pl.concat(tables, how="diagonal_relaxed")

    def _check(self, session: Session) -> None:
        if session.window_s != self.training["window_s"]:
            raise InputError(
                f"{session.name} has windows of {session.window_s:g} s, and the model learnt from "
                f"{self.training['window_s']:g} s. Make the features with that window."
            )
        # A table with blinks in no window is possible. One with no such column is another kind.
        absent = [name for name in self.features if name not in session.table]
        unitless = [name for name in self.features if "_uv" in name]
        if unitless and not set(unitless) & set(session.features):
            absent += unitless
        if absent:
            raise InputError(
                f"{session.name} lacks the feature '{absent[0]}', which the model needs. Make the "
                "features from the same channels as for its training, with their unit."
            )
        if session.fingerprint(self.features) in self.training["fingerprints"]:
            warnings.warn(
                f"The model was fitted on {session.name}, so these predictions flatter it. "
                "'evaluate' scores windows that it has not seen.",
                GazelabWarning,
                stacklevel=3,
            )

    def save(self, path: Destination, *, overwrite: bool = False) -> None:
        manifest = {
            "features": dict(zip(self.features, self.fill.tolist(), strict=True)),
            "training": dict(self.training),
            "provenance": dict(self.provenance),
        }
        FORMAT.save(path, manifest, {_MACHINE: self.machine.to_bytes()}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with FORMAT.open(path) as (manifest, archive):
            machine = SupportVectorMachine.from_bytes(archive.read(_MACHINE))
            fills, training = dict(manifest["features"]), dict(manifest["training"])
            fill = np.array(list(fills.values()), dtype=float)
            if len(fill) != len(machine.centre) or not set(training) >= _NEEDED:
                raise ValueError("its description does not match its support vectors")
            return cls(machine, list(fills), fill, training, manifest["provenance"])


def _check_enough(name: str, label: Floats) -> None:
    if len(label) < FEWEST_WINDOWS:
        raise InputError(
            f"{name} leaves {len(label)} windows to train on, and a model needs {FEWEST_WINDOWS}. "
            "Give a longer recording, or make the features with a shorter window and step."
        )


def _search_folds(sessions: Sequence[Session]) -> Iterator[tuple[Booleans, Booleans]]:
    """Whole people or sessions where there are enough, and otherwise stretches of each session."""
    groups = group_folds((session.person or session.name for session in sessions), _SEARCH_FOLDS)
    counts = [len(session.table) for session in sessions]
    if groups.max() + 1 == _SEARCH_FOLDS:
        parts: list[Integers] = list(map(np.full, counts, groups))
    else:
        parts = [block_folds(count, _SEARCH_FOLDS) for count in counts]
    for fold in range(_SEARCH_FOLDS):
        test = [part == fold for part in parts]
        yield np.concatenate(list(map(apart, sessions, test))), np.concatenate(test)


def _held_out_error(
    rows: Floats, label: Floats, folds: Sequence[tuple[Booleans, Booleans]], c: float, width: float
) -> float:
    error = 0.0
    for train, test in folds:
        if train.sum() >= FEWEST_WINDOWS / 2 and test.any():
            machine = _machine(rows[train], label[train], c, width, _MOST_TO_SEARCH)
            error += float(np.sum((machine.predict(rows[test]).clip(0, 1) - label[test]) ** 2))
    return error


def _machine(
    rows: Floats, label: Floats, c: float, width: float, most: int
) -> SupportVectorMachine:
    chosen = np.linspace(0, len(label) - 1, min(len(label), most)).round().astype(int)
    return SupportVectorMachine.fit_regression(
        rows[chosen], label[chosen], c=c, gamma=width / rows.shape[1]
    )
