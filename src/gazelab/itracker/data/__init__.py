"""Labelled frames: a table in memory, and their crops on disk."""

import hashlib
import os
import shutil
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.network_crops import Cropper, Inputs, Regions
from gazelab.core.arrays import Booleans, Floats, Image, Integers
from gazelab.core.errors import GazelabWarning, GeometryError, InputError, OutputError
from gazelab.core.progress import Progress
from gazelab.itracker.data.cache import Maker, Shard, prepare_folder
from gazelab.itracker.data.frames import CAUSES, MESH_BOX, UsableFrames
from gazelab.itracker.data.sources import Source
from gazelab.models import ModelStore

Unit = Literal["cm", "px"]

_MAX_THREADS = 8
_NAMED_IN_A_WARNING = 8
_T = TypeVar("_T")
_per_thread = threading.local()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Frames of people looking at known targets, with their crops.

    Attributes:
        frames: A row for each usable frame, with its `recording`, `person`, `split` and `frame`,
            the target's `x` and `y`, and the screen's `left`, `right`, `top` and `bottom`.
        unit: Of those places: `cm` from the camera, to the participant's right and up, or `px` of
            the screen.
        problems: A row for each recording: its `frames`, those `used`, and the rest by cause.
        shards: Each recording's part of the cache.
    """

    frames: pl.DataFrame
    unit: Unit
    problems: pl.DataFrame
    shards: Sequence[Shard]
    _ready: set[str] = field(default_factory=set, init=False)

    def __len__(self) -> int:
        return len(self.frames)

    def where(self, keep: pl.Expr | pl.Series | Booleans) -> Self:
        return replace(self, frames=self.frames.filter(keep))

    def split(self, name: str) -> Self:
        return self.where(pl.col("split") == name)

    @cached_property
    def targets(self) -> Floats:
        return self.frames.select("x", "y").to_numpy()

    @property
    def digest(self) -> str:
        """Tells these frames and targets from others, wherever their files have moved."""
        labels = self.frames.select("frame", "x", "y").to_numpy().round(3)
        return hashlib.sha256(labels.tobytes()).hexdigest()

    @property
    def screen_px(self) -> list[int] | None:
        """The one screen of a data set in pixels."""
        sizes = self.frames.select("screen_width_px", "screen_height_px")
        return list(sizes.row(0)) if self.unit == "px" else None

    @property
    def centres(self) -> Floats:
        """The middle of each frame's screen, which is the baseline to beat."""
        return np.asarray(self._corners.mean(axis=1))

    def truncate(self, points: Floats) -> Floats:
        """Each frame's point, moved onto its screen."""
        corners = self._corners
        return np.asarray(np.clip(points, corners.min(axis=1), corners.max(axis=1)))

    def errors(self, points: Floats) -> Floats:
        """How far each frame's point, once on the screen, is from its target."""
        return np.asarray(np.linalg.norm(self.truncate(points) - self.targets, axis=1))

    def check_unknown_to(self, people: Sequence[str], who: str) -> None:
        """Refuse held-out people whom an earlier stage was trained on."""
        if self.problems["person"].n_unique() == 1:
            return
        held_out = self.frames.filter(pl.col("split") != "train", pl.col("person").is_in(people))
        if len(held_out):
            person, split = held_out.select("person", "split").row(0)
            raise InputError(
                f"{who} was trained on person '{person}', who is in the split '{split}' here. Keep "
                "the splits or, if these are two people, name them apart in a list of recordings."
            )

    def prepare(self, cropper: Cropper, progress: Progress | None = None) -> None:
        """Cut the crops that the cache lacks."""

        def cut(image: Image, row: dict[str, Any]) -> NDArray[np.void]:
            return cropper.cut(image, Regions(*(row[name] for name in Regions._fields)))

        self.make(cropper.name, cropper.record, cut, progress)

    def inputs(self, cropper: Cropper, rows: ArrayLike, views: ArrayLike | None = None) -> Inputs:
        """A batch for a network: one view of each of `rows`, and the device's motion."""
        self.prepare(cropper)
        rows = np.asarray(rows, dtype=int)
        chosen = np.broadcast_to(0 if views is None else views, len(rows)).tolist()
        records = self.read(cropper.name, cropper.record, rows)
        return {**cropper.views(records, chosen), "motion": self._motion[rows]}

    def make(
        self, name: str, record: np.dtype[Any], maker: Maker, progress: Progress | None = None
    ) -> None:
        """Have the cache hold a record of every frame, under a name that says how it is made."""
        if name in self._ready:
            return
        due = [i for i in np.unique(self._places[0]).tolist() if not self.shards[i].has(name)]
        if due:
            needed = int(self.problems["used"].gather(due).sum()) * record.itemsize
            cache = self.shards[due[0]].folder.parent
            if needed > (free := shutil.disk_usage(cache).free):
                raise OutputError(
                    f"The crops need {needed / 1e9:.1f} GB, and {cache} has {free / 1e9:.1f} free. "
                    "Give a `cache` on a larger disk."
                )
        _each(lambda s: s.make(name, record, maker), [self.shards[i] for i in due], progress)
        self._ready.add(name)

    def read(self, name: str, record: np.dtype[Any], rows: Integers) -> NDArray[Any]:
        shards, places = (column[rows] for column in self._places)
        # As bytes, since NumPy copies structured records field by field.
        records = np.empty(len(rows), (np.void, record.itemsize))
        for shard in np.unique(shards).tolist():
            own = shards == shard
            records[own] = self.shards[shard].read(name, records.dtype, places[own])
        return records.view(record)

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        return self.frames["shard"].to_numpy(), self.frames["row"].to_numpy()

    @cached_property
    def _motion(self) -> NDArray[np.float32]:
        return self.frames["motion"].to_numpy()

    @property
    def _corners(self) -> Floats:
        return self.frames.select("left", "top", "right", "bottom").to_numpy().reshape(-1, 2, 2)


def open_dataset(
    sources: Sequence[Source], cache: str | Path, progress: Progress | None = None
) -> Dataset:
    """Find the usable frames. What is left out is counted in `problems`, and warned of.

    Args:
        sources: From `find_recordings`.
        cache: A folder for the crops, which show faces. Later calls reuse it.
        progress: Counts the recordings.
    """
    prepare_folder(Path(cache))
    shards = [Shard(Path(cache), source) for source in sources]

    def light(shard: Shard) -> UsableFrames:
        found = shard.usable_frames(thread_follower)
        return replace(found, frames=found.frames.drop(*Regions._fields, *MESH_BOX, strict=False))

    usable = _each(light, shards, progress)
    problems = pl.DataFrame(map(_problems, sources, usable))
    parts = [
        found.frames.with_row_index("row").with_columns(
            shard=pl.lit(index, pl.UInt32),
            **{key: pl.lit(problems[key][index]) for key in ("recording", "person", "split")},
        )
        for index, found in enumerate(usable)
        if len(found.frames)
    ]
    report = _describe(problems)
    if not parts:
        raise InputError(report or "There are no recordings. Give at least one.")
    frames = pl.concat(parts)
    _check_frames_apart(frames, sources)
    unit = _unit(frames)
    if report:
        warnings.warn(report, GazelabWarning, stacklevel=2)
    return Dataset(frames.drop("in_cm"), unit, problems, shards)


def thread_follower() -> FaceFollower:
    if not hasattr(_per_thread, "follower"):
        _per_thread.follower = FaceFollower(ModelStore())
    follower: FaceFollower = _per_thread.follower
    return follower


def _each(work: Callable[[Shard], _T], shards: list[Shard], progress: Progress | None) -> list[_T]:
    results = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for result in pool.map(work, shards):
            results.append(result)
            if progress:
                progress(len(results), len(shards))
    return results


def _problems(source: Source, found: UsableFrames) -> dict[str, Any]:
    used = len(found.frames)
    return {
        **{"recording": source.name, "person": source.person, "split": source.split},
        **{"frames": used + found.faults.total(), "used": used},
        **{cause: found.faults[cause] for cause in CAUSES},
        "no_landmarks": found.frames["head_yaw"].null_count() if used else 0,
        "note": found.note,
    }


def _describe(problems: pl.DataFrame) -> str:
    lines = []
    for row in problems.iter_rows(named=True):
        counts = [f"{row[cause]} {words}" for cause, words in CAUSES.items() if row[cause]]
        # Every film has frames between its dots.
        if row["used"] + row["unsettled"] < row["frames"] or not row["used"] or row["note"]:
            used = f"  {row['recording']}: used {row['used']} of {row['frames']}"
            lines.append("; ".join(filter(None, [used, ", ".join(counts), row["note"]])))
    if not lines:
        return ""
    more = len(lines) - _NAMED_IN_A_WARNING
    lines = lines[:_NAMED_IN_A_WARNING] + [f"  and {more} more recordings"] * (more > 0)
    total = f"{problems['used'].sum()} of {problems['frames'].sum()} frames can be used."
    return "\n".join([total, *lines])


def _check_frames_apart(frames: pl.DataFrame, sources: Sequence[Source]) -> None:
    by_place: dict[Path, list[int]] = {}
    for index, source in enumerate(sources):
        by_place.setdefault(source.frames.resolve(), []).append(index)
    for place, indices in by_place.items():
        if len(indices) > 1:
            own = frames.filter(pl.col("shard").is_in(indices))
            if len(twice := own.filter(pl.col("frame").is_duplicated())):
                raise InputError(
                    f"{place}: frame {twice['frame'][0]} is given twice, in "
                    f"{' and '.join(twice['split'].unique().sort())}. Give each frame once."
                )


def _unit(frames: pl.DataFrame) -> Unit:
    if frames["in_cm"].all():
        return "cm"
    screens = frames.select("in_cm", "screen_width_px", "screen_height_px").n_unique()
    if screens > 1 or frames["person"].n_unique() > 1:
        raise GeometryError(
            f"{frames.filter(~pl.col('in_cm'))['recording'][0]}: the screen's size in cm is "
            "unknown. Pixels serve only one person at one screen: give the size with `width_cm`."
        )
    return "px"
