"""A trained network as it is stored, and the checks that it has not seen its test frames."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import safetensors.torch
import torch
from torch import Tensor, nn

from gazelab.core.archive import ArchiveFormat
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.outputs import Destination
from gazelab.itracker.data import Dataset, Unit
from gazelab.itracker.networks import CompactITracker, GazeNetwork, ITracker, RealtimeITracker
from gazelab.itracker.recurrent import RecurrentHead

FORMAT = ArchiveFormat("gazelab gaze network", 1)
MODEL_FILE, CHECKPOINT_FILE = "model.zip", "checkpoint.zip"
NETWORKS: dict[str, type[GazeNetwork]] = {
    kind.name: kind for kind in (ITracker, RealtimeITracker, CompactITracker)
}


@dataclass(eq=False)
class TrainedNetwork:
    """A network with what it was trained on and how.

    Attributes:
        unit: Of its gaze: `cm` from the camera, or `px`.
        screen_px: Width and height, for a network in pixels.
        frame_size: Likewise, of the camera's frames.
        people: Who was trained on, in any stage.
        curves: A row for each pass.
        run: What was trained, and how far it has come.
        head: The recurrent head, if it has one.
    """

    network: GazeNetwork
    unit: Unit
    screen_px: list[int] | None = None
    frame_size: list[int] | None = None
    mirrored: bool = False
    people: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    curves: list[dict[str, Any]] = field(default_factory=list)
    run: dict[str, Any] = field(default_factory=dict)
    head: RecurrentHead | None = None

    @property
    def sha256(self) -> str:
        return weights_digest(self.network)

    def check_fits(self, dataset: Dataset) -> None:
        if (self.unit, self.screen_px) != (dataset.unit, dataset.screen_px):
            raise GeometryError(
                f"The network predicts {_space(self.unit, self.screen_px)}, and the data is in "
                f"{_space(dataset.unit, dataset.screen_px)}. Give `screen` and `width_cm` as "
                "they were given in training."
            )

    def save(
        self,
        path: Destination,
        extra: Mapping[str, Tensor] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """A checkpoint has the trainer's own state as `extra`."""
        manifest = {name: getattr(self, name) for name in _PLAIN}
        manifest |= {"network": self.network.name, "switches": self.network.switches}
        head = self.head and self.head.state_dict()
        parts = {"network": self.network.state_dict(), "head": head, "extra": extra}
        FORMAT.save(
            path,
            manifest,
            {f"{k}.safetensors": _packed(v) for k, v in parts.items() if v},
            overwrite=overwrite,
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a run's folder, or from its model.zip or checkpoint.zip. No code is run."""
        return cls.load_with_extra(path)[0]

    @classmethod
    def load_with_extra(cls, path: str | Path) -> tuple[Self, dict[str, Tensor]]:
        path = Path(path)
        if path.is_dir():
            if (path / CHECKPOINT_FILE).exists() and not (path / MODEL_FILE).exists():
                raise InputError(
                    f"The run in {path} is unfinished. Run its command again to finish it, or "
                    f"give {path / CHECKPOINT_FILE} for the network as it stands."
                )
            path /= MODEL_FILE
        with FORMAT.open(path) as (manifest, archive), torch.random.fork_rng(devices=[]):
            try:
                parts = {
                    name: safetensors.torch.load(archive.read(f"{name}.safetensors"))
                    for name in ("network", "head", "extra")
                    if f"{name}.safetensors" in archive.namelist()
                }
                network = NETWORKS[manifest["network"]](**manifest["switches"]).eval()
                network.load_state_dict(parts["network"])
                if head := RecurrentHead() if "head" in parts else None:
                    head.load_state_dict(parts["head"])
            except (RuntimeError, safetensors.SafetensorError) as error:
                raise ValueError("its weights do not fit its network") from error
            plain = {name: manifest[name] for name in _PLAIN}
            return cls(channels_last(network), head=head, **plain), parts.get("extra", {})


_PLAIN = [each.name for each in fields(TrainedNetwork) if each.name not in ("network", "head")]


def channels_last(network: GazeNetwork) -> GazeNetwork:
    """The layout of the crops, and the one in which convolutions and pooling are fastest."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def weights_digest(network: nn.Module) -> str:
    return hashlib.sha256(_packed(network.state_dict())).hexdigest()


def _packed(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in tensors.items()})


def _space(unit: Unit, screen_px: list[int] | None) -> str:
    return "pixels of a {}x{} screen".format(*screen_px) if screen_px else unit


SeenFrames = dict[str, str]
"""For each recording's mark, a number in hexadecimal with a bit for each frame."""


def seen_by(trained: TrainedNetwork | None) -> SeenFrames:
    """In any stage. A run from before these were kept has none."""
    return dict(trained.run.get("seen", {})) if trained else {}


def with_frames(earlier: SeenFrames, frames: Dataset) -> SeenFrames:
    seen = dict(earlier)
    for mark, bits, _ in _recordings(frames):
        seen[mark] = f"{bits | int(seen.get(mark, '0'), 16):x}"
    return seen


def check_frames_unseen(trained: TrainedNetwork, who: str, dataset: Dataset) -> None:
    """Names cannot tell one person's sittings apart, nor a subject from a renamed copy."""
    seen = seen_by(trained)
    for mark, bits, own in _recordings(dataset.where(pl.col("split") != "train")):
        if known := bits & int(seen.get(mark, "0"), 16):
            recording, split = own.select("recording", "split").row(0)
            raise InputError(
                f"{who} was trained, itself or through an earlier network, on {known.bit_count()} "
                f"frames of {recording}, which is in the split '{split}' here. Hold out other "
                "recordings."
            )


def _recordings(frames: Dataset) -> Iterator[tuple[str, int, pl.DataFrame]]:
    for own in frames.frames.select("shard", "frame", "recording", "split").partition_by("shard"):
        used = np.packbits(np.bincount(own["frame"]) > 0, bitorder="little")
        yield frames.shards[own["shard"][0]].mark, int.from_bytes(used.tobytes(), "little"), own


def held_out(dataset: Dataset, split: str, what: str = "The data") -> Dataset:
    if split not in ("test", "val"):
        raise InputError(
            f"Cannot score on '{split}'. Give test or val: a score needs unseen frames."
        )
    if not len(frames := dataset.split(split)):
        present = " and ".join(dataset.frames["split"].unique().sort())
        raise InputError(
            f"{what} has no usable frame in the split '{split}', only in {present}. Give "
            f"{split} in `splits` for recordings that were not trained on, or score another split."
        )
    return frames


def check_unseen(trained: TrainedNetwork, name: str, dataset: Dataset, test: Dataset) -> list[str]:
    """Raise if the network knows the `test` people or frames. A known lone person gets a note."""
    dataset.check_unknown_to(trained.people, name)
    known = test.frames.filter(pl.col("person").is_in(trained.people))
    if known.is_empty():
        return []
    person, own = known["person"][0], dataset.split("train")
    if not len(own) or own.digest != trained.run["data"]:
        raise InputError(
            f"{name} was trained on person '{person}', so these frames may be known to it. To "
            "score another sitting, give its training recordings too, as they were given in "
            "training. If this is someone else, name them with `people`."
        )
    return [
        "The network was trained on other recordings of this person. The figures describe another "
        "sitting, and say nothing about other people."
    ]
