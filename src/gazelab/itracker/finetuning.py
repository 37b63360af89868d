"""A copy of a network for each kind of device and each way of holding it (Krafka, 5.4.3)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.camera.footage import Progress
from gazelab.core.errors import InputError
from gazelab.itracker.dataset import Dataset
from gazelab.itracker.seen_frames import check_frames_unseen
from gazelab.itracker.settings import PAPER_PASSES, Settings
from gazelab.itracker.trained import TrainedNetwork
from gazelab.itracker.training import OnPass, train

_DEFAULTS: dict[str, Any] = {"passes": PAPER_PASSES / 3, "rate": 0.0001, "batch_size": None}


def device_groups(
    dataset: Dataset, device: str | None = None, orientation: int | None = None
) -> Iterator[tuple[str, Dataset]]:
    """A name such as `iPhone-1` and its frames, for each group that has any to train on.

    `device` is a kind, such as iPad, or a whole name, such as iPad Air 2.
    """
    kind, wanted = pl.col("device_kind"), pl.col("split") == "train"
    if device is not None:
        whole = pl.col("device").str.to_lowercase() == device.lower().strip()
        kind = pl.when(whole).then("device").otherwise(kind)
        wanted &= kind.str.to_lowercase() == device.lower().strip()
    if orientation is not None:
        wanted &= pl.col("orientation") == orientation
    name = pl.format("{}-{}", kind, "orientation")
    names = dataset.frames.filter(wanted).select(name.unique().sort()).to_series()
    if names.is_empty():
        present = dataset.split("train").frames.select("device", "orientation").unique()
        listed = ", ".join(f"{a} in orientation {b}" for a, b in sorted(present.rows())[:20])
        raise InputError(f"No training frame has that device and orientation. Some have {listed}.")
    for each in names:
        yield re.sub(r"[^\w-]+", "_", each)[-80:], dataset.where(name == each)


def finetune(
    start: TrainedNetwork | str | Path,
    dataset: Dataset,
    folder: str | Path,
    progress: Progress | None = None,
    *,
    on_pass: OnPass | None = None,
    overwrite: bool = False,
    **changes: Any,
) -> TrainedNetwork:
    """Go on training with these frames alone, by default for the schedule's last stage again.

    `changes` are fields of `Settings`, such as `passes` and `rate`. A recurrent head is kept.
    """
    if not isinstance(start, TrainedNetwork):
        start = TrainedNetwork.load(start)
    dataset.check_unknown_to(start.people, "The network")
    check_frames_unseen(start, "The network", dataset)
    settings = replace(Settings(**start.settings), **_DEFAULTS | changes)
    return train(
        dataset, folder, settings, progress, start=start, on_pass=on_pass, overwrite=overwrite
    )
