"""SEED-VIG (Zheng and Lu, 2017): forehead EOG features and PERCLOS, a row every 8 s."""

import io
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.formats.source import Source

SEPARATIONS = ("ica", "minus", "icav_minh")
_ROW_S = 8.0
_SMOOTH_S = (
    60.0  # The files do not say how their labels were smoothed, so folds keep a minute apart.
)


def sessions_in(folder: str | Path) -> list[Path]:
    """The feature files of the data set's folder."""
    root = Path(folder)
    files = sorted((root / "EOG_Feature").glob("*.mat")) or sorted(root.glob("*.mat"))
    if not files:
        raise InputError(f"{folder} is a folder with no EOG_Feature/*.mat. Name the tables in it.")
    return files


def files_of(path: Path) -> list[Path]:
    """The files that reading `path` may open."""
    if path.is_dir():
        return [*path.glob("*.mat"), *path.glob("*/*.mat"), *path.parent.glob("perclos_labels/*")]
    return [path, _labels_of(path)]


def _labels_of(path: Path) -> Path:
    return path.absolute().parent.parent / "perclos_labels" / path.name


def read_seed_vig(path: str | Path, separation: str = "icav_minh") -> pl.DataFrame:
    """One file of `EOG_Feature`, with its labels from `perclos_labels`.

    `separation` says how vertical and horizontal EOG were drawn from the forehead electrodes.
    """
    if separation not in SEPARATIONS:
        raise InputError(f"'{separation}' is no separation. Give one of: {', '.join(SEPARATIONS)}.")
    path = Path(path)
    features = _variable(path, f"features_table_{separation}")
    labels = _labels_of(path)
    perclos = _variable(labels, "perclos").ravel()
    if features.ndim != 2 or len(features) != len(perclos):
        raise InputError(
            f"{path} has features of the shape {features.shape}, and {labels} has {len(perclos)} "
            "labels. Copy both again from the data set."
        )
    onset = _ROW_S * np.arange(len(perclos))
    columns = {f"eog_{number}": column for number, column in enumerate(features.T, 1)}
    return pl.DataFrame(
        {"onset": onset, "offset": onset + _ROW_S, "perclos": perclos, **columns}, nan_to_null=True
    ).with_columns(
        session=pl.lit(path.stem),
        person=pl.lit(path.stem.partition("_")[0]),
        definition=pl.lit("tracker"),
        smooth_s=_SMOOTH_S,
    )


def _variable(path: Path, name: str) -> Floats:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    source = Source(path)
    with source.parsing():
        try:
            stored = loadmat(io.BytesIO(source.content()), variable_names=[name])
        except (MatReadError, NotImplementedError, OSError, zlib.error) as error:
            raise source.damaged(error) from error
        if name not in stored:
            raise InputError(
                f"{path} has no '{name}'. Give a file of SEED-VIG's EOG_Feature folder."
            )
        return np.asarray(stored[name], dtype=float)
