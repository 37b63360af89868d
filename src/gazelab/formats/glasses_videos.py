"""Where head-mounted trackers keep their videos, and each frame's stamp on the device's clock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError, listing
from gazelab.core.file_names import is_video, natural_order
from gazelab.formats.datasets import dogsview
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.source import TableSource

_RECORDED = (
    r".*(\.(pldata|raw|time|intrinsics|npy|gz|bin)|_timestamps\.csv)|info.*\.json|gazedata|"
    f"{dogsview.GAZE_FILE}|{dogsview.ANNOTATION_FILE}"
)
# The parts of a recording share all of their name but the number.
_SCENE_NAMES = (
    r"(Neon Scene Camera|PI world) v\d+ ps\d+",
    r"world(_\d+)?",
    Path(dogsview.WORLD_VIDEO).stem,
    "scenevideo|fullstream",
)
_EYE_NAMES = {
    # Pupil Core's eye 0 is the wearer's right.
    "right": r"eye0(_\d+)?|PI right v\d+ ps\d+",
    "left": r"eye1(_\d+)?|PI left v\d+ ps\d+",
    "eye": rf"{Path(dogsview.EYE_VIDEO).stem}|Neon Sensor Module v\d+ ps\d+",
}


@dataclass(frozen=True, eq=False)
class Stamps:
    """A stamp for each frame of a video, from the file that the device wrote beside it."""

    path: Path
    values: NDArray[Any]
    unit: str

    def on(self, clock: Mapping[str, Any]) -> Floats:
        """As seconds from the `origin` of a recording's `metadata["clock"]`."""
        ticks, origin = TICKS_PER_SECOND[self.unit], clock["origin"]
        if clock["unit"] != self.unit:
            origin = origin * ticks / TICKS_PER_SECOND[clock["unit"]]
        return np.asarray((self.values - origin) / ticks, dtype=float)


def scene_videos(folder: Path, gaze_file: Path | None = None) -> list[Path]:
    """The scene video of the recording in this folder, part by part. Empty if there is none."""
    own = [re.escape(gaze_file.stem)] if gaze_file else []
    if found := _videos(folder, *own) or _in_recording(folder, *_SCENE_NAMES):
        return found
    # Pupil Cloud names the video after its section.
    found = _videos(folder, ".*") if (folder / "world_timestamps.csv").is_file() else []
    if len(found) > 1:
        raise InputError(
            f"{folder} holds several videos: {listing(path.name for path in found)}. "
            "Name the scene video with `scene`."
        )
    return found


def eye_videos(folder: Path) -> dict[str, list[Path]]:
    """The parts of each eye camera's video: "left" and "right", or "eye" where it is not said."""
    found = {eye: _in_recording(folder, names) for eye, names in _EYE_NAMES.items()}
    return {eye: parts for eye, parts in found.items() if parts}


def recorded_files(source: Path) -> list[Path]:
    """What a device wrote with a file or into a folder: more than was named may be read."""
    folder = source if source.is_dir() else source.parent
    named = "|".join((*_SCENE_NAMES, *_EYE_NAMES.values(), re.escape(source.stem)))
    return [
        file
        for file in folder.glob("*")
        if re.fullmatch(_RECORDED, file.name) or (is_video(file) and re.fullmatch(named, file.stem))
    ]


def eye_of(video: Path) -> str | None:
    """Which eye a video shows, if its name is a device's own."""
    named = (eye for eye, names in _EYE_NAMES.items() if re.fullmatch(names, video.stem))
    return next(named, None)


def stamps_beside(video: Path) -> Stamps | None:
    """The device's stamps of this video's frames, if it wrote any."""
    source = TableSource(video)
    if file := source.beside(f"{video.stem}_timestamps.npy"):
        with file.parsing():
            try:
                return Stamps(file.path, np.load(file.path).astype(float).ravel(), "s")
            except (OSError, EOFError) as error:
                raise file.damaged(error) from error
    if file := source.beside(f"{video.stem}.time"):
        content = file.path.read_bytes()
        return Stamps(file.path, np.frombuffer(content, "<i8", len(content) // 8), "ns")
    file = source.beside(f"{video.stem}_timestamps.csv")
    if not file and not eye_of(video):
        file = source.beside("world_timestamps.csv")
    if not file:
        return None
    form, unit = ("timestampns", "ns") if file.has_columns("timestampns") else ("time.*", "s")
    table = file.table(form)
    return Stamps(file.path, table.stamps(table.need(form, form)).drop_nulls().to_numpy(), unit)


def _in_recording(folder: Path, *names: str) -> list[Path]:
    """Pupil Player draws on the videos that it exports, so the recording's own come first."""
    is_nested = folder.resolve().parent.name in ("exports", "offline_data")
    above = [folder.resolve().parents[1]] if is_nested else []
    places = [*above, folder, *sorted(folder.glob("exports/*/"), reverse=True)]
    return next((found for place in places if (found := _videos(place, *names))), [])


def _videos(folder: Path, *names: str) -> list[Path]:
    files = [path for path in folder.iterdir() if is_video(path) and path.name[0] != "."]
    for name in names:
        if found := [path for path in files if re.fullmatch(name, path.stem, re.IGNORECASE)]:
            return sorted(found, key=lambda path: natural_order(path.stem))
    return []
