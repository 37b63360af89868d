"""Which frames a network has learnt from, known by their content and not by anyone's name."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.itracker.dataset import Dataset
from gazelab.itracker.trained import TrainedNetwork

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
