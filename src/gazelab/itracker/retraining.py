"""Experiments that train the network again: without an input, or on less data (Krafka, 5.5)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks.prediction import predict
from gazelab.itracker.networks.trained import TrainedNetwork
from gazelab.itracker.scores import compare, frame_errors
from gazelab.itracker.settings import Settings
from gazelab.itracker.training import train

_PARTS = (8, 4, 2)  # an eighth of the data, a quarter and a half


@dataclass(frozen=True, eq=False)
class Retraining:
    """Each run has a folder of its own in `folder`, so a stopped experiment goes on from there.

    `reference` is the frame errors of a network that is already what `settings` make of `train`.
    """

    train: Dataset
    test: Dataset
    settings: Settings
    folder: Path
    stage: Callable[[str], Progress | None]
    alexnet: str | Path | None = None
    reference: pl.DataFrame | None = None

    def check(self, growth: bool) -> None:
        people = self.train.frames["person"].n_unique()
        if people < 1 + growth:
            raise InputError(
                f"The split 'train' has {people} {'person' if people else 'people'}. `ablations` "
                "needs the data that the network was trained on, and `growth` two people in it."
            )

    def ablations(self) -> pl.DataFrame:
        methods = {"all inputs": self._whole()}
        for name in ("face", "grid"):
            if getattr(self.settings, name):
                methods[f"no {name}"] = self._errors(f"no-{name}", self.train, **{name: False})
        return compare(methods)

    def growth(self) -> pl.DataFrame:
        """`fewer` says what was cut: people, each with all their samples, or everyone's samples."""
        seed, frames = self.settings.seed, self.train.frames
        people = frames["person"].unique().sort().shuffle(seed)
        turn = pl.int_range(pl.len()).shuffle(seed).over("person")
        whole, rows = self._whole(), []
        counts = sorted({max(len(people) // part, 1) for part in _PARTS})
        for count in (*counts, len(people)):
            cuts = {
                "people": pl.col("person").is_in(people.head(count).implode()),
                "samples": turn < pl.len().over("person") * count / len(people),
            }
            for fewer, keep in cuts.items():
                part = self.train.where(keep)
                name = f"{fewer}-{count}-in-{len(people)}"
                errors = whole if count == len(people) else self._errors(name, part)
                sizes = {
                    "train_people": part.frames["person"].n_unique(),
                    "train_frames": len(part),
                }
                rows.append(compare({fewer: errors}).with_columns(**sizes))
        return pl.concat(rows).rename({"method": "fewer"}).sort("fewer", "train_frames")

    def _whole(self) -> pl.DataFrame:
        return self._errors("all", self.train) if self.reference is None else self.reference

    def _errors(self, name: str, frames: Dataset, **switches: bool) -> pl.DataFrame:
        settings = replace(self.settings, **switches)  # type: ignore[arg-type]
        progress = self.stage(f"Training {name}")
        trained: TrainedNetwork = train(
            frames, self.folder / name, settings, progress, alexnet=self.alexnet
        )
        return frame_errors(self.test, predict(trained.network, self.test).gaze)
