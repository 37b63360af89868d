"""What Pupil Capture keeps for calibration: the markers that it showed, and its own pupils."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack
import polars as pl

from gazelab.formats.pupil_core import EYE_NAMES, MIN_CONFIDENCE, recording_file, records
from gazelab.formats.source import Source

MARKERS_FILE, PUPILS_FILE = "notify.pldata", "pupil.pldata"


@dataclass(frozen=True, eq=False)
class MarkerRun:
    """One calibration. Tables have `time` on Pupil's clock, and `x`, `y` in camera pixels."""

    markers: pl.DataFrame
    pupils: dict[str, pl.DataFrame]
    scene_size: tuple[int, int]


def read_marker_runs(folder: Path) -> list[MarkerRun]:
    """The calibrations stored with the recording, the earliest first."""
    runs = {}
    if source := recording_file(Source(folder / MARKERS_FILE), MARKERS_FILE):
        with source.parsing():
            for record in records(source):
                run = record.get("calib_data", record)  # Pupil 2.0 moved it one level down.
                if (markers := run.get("ref_list")) and run.get("pupil_list"):
                    runs[markers[0]["timestamp"]] = _run(markers, run["pupil_list"])
    return [runs[start] for start in sorted(runs)]


def read_device_pupils(folder: Path) -> dict[str, pl.DataFrame]:
    """By eye: `time`, and the centre `x`, `y`, which is null where Pupil's detector was unsure."""
    if not (source := recording_file(Source(folder / PUPILS_FILE), PUPILS_FILE)):
        return {}
    with source.parsing():
        return _pupils(records(source))


def recording_start(folder: Path) -> float | None:
    """When the recording began, on Pupil's clock."""
    info = recording_file(Source(folder / "world"), "info.player.json")
    return None if info is None else info.json().get("start_time_synced_s")


def scene_scale(folder: Path, size: tuple[int, int]) -> float | None:
    """The scene camera's pixels per degree at this frame size, if the recording has its lens."""
    if not (source := recording_file(Source(folder / "world"), "world.intrinsics")):
        return None
    with source.parsing():
        lens = msgpack.unpackb(source.content(2**20), strict_map_key=False).get(str(size))
        return lens and math.radians(
            (lens["camera_matrix"][0][0] + lens["camera_matrix"][1][1]) / 2
        )


def _run(markers: list[dict[str, Any]], pupils: list[dict[str, Any]]) -> MarkerRun:
    rows = [(marker["timestamp"], *marker["screen_pos"]) for marker in markers]
    # A marker is given both in pixels and as a share of the frame from the bottom left.
    (x, y), (across, up) = markers[0]["screen_pos"], markers[0]["norm_pos"]
    table = pl.DataFrame(rows, dict.fromkeys(("time", "x", "y"), pl.Float64), orient="row")
    return MarkerRun(table.sort("time"), _pupils(pupils), (round(x / across), round(y / (1 - up))))


def _pupils(found: Iterable[dict[str, Any]]) -> dict[str, pl.DataFrame]:
    rows = [
        (
            pupil["id"],
            "3d" in pupil.get("method", ""),
            pupil["timestamp"],
            *pupil["ellipse"]["center"],
            pupil["confidence"],
        )
        for pupil in found
    ]
    names = ("eye", "modelled", "time", "x", "y", "confidence")
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")
    # A frame may be listed twice: as detected, and as the 3D eye model has it.
    table = table.sort("time", "modelled").unique(
        ["eye", "time"], keep="first", maintain_order=True
    )
    sure = pl.col("confidence") >= MIN_CONFIDENCE
    table = table.with_columns(pl.when(sure).then(pl.col(axis)) for axis in "xy")
    eyes = {name: table.filter(eye=number) for number, name in EYE_NAMES.items()}
    return {name: own.select(names[2:]) for name, own in eyes.items() if len(own)}
