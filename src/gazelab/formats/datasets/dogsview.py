"""The DogsView layout: a folder with two videos, gaze by scene frame, and annotated sessions."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.core.outputs import Output, ResultFolder, write_result
from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.formats.assembly import Draft, lose
from gazelab.formats.pupil_labs.core import MIN_CONFIDENCE
from gazelab.formats.tables.cells import TypedTable, key
from gazelab.formats.tables.output import save_table
from gazelab.formats.tables.source import TableSource

EYE_VIDEO = "eye video.mp4"
WORLD_VIDEO = "world video.mp4"
GAZE_FILE = "gaze_positions.csv"
ANNOTATION_FILE = "auto_annotation.csv"
GAZE_COLUMNS = ("world_index", "norm_pos_x", "norm_pos_y")
ANNOTATION_COLUMNS = (
    "attentive session start frame",
    "attentive session end frame",
    "dog behavior",
    "human action",
)
_GAZE_KEYS = tuple(map(key, GAZE_COLUMNS))
_ANNOTATION_KEYS = tuple(map(key, ANNOTATION_COLUMNS))


def folder_name(scenario: object, dog: object, take: object) -> str:
    return f"scenario_{scenario}_dog_{dog}_{take}"


def recognises(source: TableSource) -> bool:
    # Pupil Player's export has these columns too, with stamps of its own beside them.
    return source.has_columns(*_GAZE_KEYS) and (
        source.beside(WORLD_VIDEO) is not None or not source.has_columns("(gaze)?timestamp")
    )


def read(source: TableSource) -> Draft:
    table = source.table(*_GAZE_KEYS)
    frame = _frames(table, _GAZE_KEYS[0])
    if not frame.is_sorted():
        row = int((frame.diff() < 0).arg_true()[0])
        raise InputError(
            f"{source.path}, line {table.lines[row]}: world_index goes back from "
            f"{frame[row - 1]} to {frame[row]}. If the file holds several clips, keep one."
        )
    x, y = (
        table.numbers(table.need(form, form), could_be_grouped=False) for form in _GAZE_KEYS[1:]
    )
    frame_times, screen = _scene(source)
    width, height = screen.size_px if screen else (1, 1)
    # Several samples of one frame are spread evenly over it.
    place = frame.to_frame("frame").select(
        pl.col("frame") + pl.int_range(pl.len()).over("frame") / pl.len().over("frame")
    )
    samples = pl.DataFrame(
        {
            "time": _time_of(place.to_series().to_numpy(), frame_times),
            "x": x * width,
            "y": (1 - y) * height,
            "frame": frame,
        }
    )
    if column := table.find("confidence"):
        samples = samples.with_columns(confidence=table.numbers(column, could_be_grouped=False))
        samples = lose(samples, pl.col("confidence") < MIN_CONFIDENCE, "x", "y")
    draft = Draft("dogsview", "s", samples, origin=0, metadata={"head_mounted": True})
    draft.unit, draft.screen = Unit.PX if screen else Unit.FRACTION, screen
    if annotations := source.beside(ANNOTATION_FILE):
        draft.tables["trials"] = _sessions(annotations.table(*_ANNOTATION_KEYS[:2]), frame_times)
    return draft


def _scene(source: TableSource) -> tuple[Floats, Screen | None]:
    from gazelab.media import Video  # Other formats need no video library.

    if beside := source.beside(WORLD_VIDEO):
        video = Video(beside.path)
        if len(times := video.times()) > 1:
            return times, Screen(*video.size())
    if not source.options.rate_hz:
        raise InputError(
            f"{source.path} counts frames of '{WORLD_VIDEO}', and no such video lies beside it. "
            "Put it there, or give its frame rate with `rate_hz`."
        )
    return np.array([0, 1 / source.options.rate_hz]), None


def _frames(table: TypedTable, form: str) -> pl.Series:
    column = table.need(form, form)
    frames = table.numbers(column)
    if len(odd := ((frames % 1 != 0) | (frames < 0)).fill_null(True).arg_true()):
        raise InputError(
            f"{table.path}, line {table.lines[odd[0]]}: '{column}' is not a whole number from 0. "
            "Correct or remove the row."
        )
    return frames.cast(pl.Int64)


def _time_of(frames: Floats, frame_times: Floats) -> Floats:
    """Frames past the video's last go on at its usual rate."""
    beyond = np.maximum(frames - (len(frame_times) - 1), 0) * np.median(np.diff(frame_times))
    return np.asarray(np.interp(frames, np.arange(len(frame_times)), frame_times) + beyond)


def _sessions(table: TypedTable, frame_times: Floats) -> pl.DataFrame:
    first, last = (_frames(table, form).to_numpy() for form in _ANNOTATION_KEYS[:2])
    named = {"behaviour": table.find("dogbehaviou?r"), "action": table.find("humanactions?")}
    return pl.DataFrame(
        {
            "trial": [str(number) for number in range(1, len(table) + 1)],
            "onset": _time_of(first, frame_times),
            "offset": _time_of(last + 1, frame_times),
            **{name: table.labels(column) for name, column in named.items() if column},
        }
    )


def write_gaze(folder: ResultFolder, gaze: Floats, size: tuple[int, int]) -> None:
    """`gaze` has a row for each scene frame, in pixels from the top left, NaN where it is lost."""
    x, y = (gaze / size).T
    columns = dict(zip(GAZE_COLUMNS, (np.arange(len(gaze)), x, 1 - y), strict=True))
    save_table(pl.DataFrame(columns).fill_nan(None), folder.claim(GAZE_FILE))


def write_annotations(folder: ResultFolder, sessions: pl.DataFrame, frame_times: Floats) -> None:
    """`sessions` has `onset, offset, behaviour, action`. Its last frame is part of a session."""
    first, after = (
        np.searchsorted(frame_times, sessions[edge].to_numpy() - 1e-6)
        for edge in ("onset", "offset")
    )
    first = np.minimum(first, len(frame_times) - 1)
    cells = (first, np.maximum(after - 1, first), sessions["behaviour"], sessions["action"])
    save_table(
        pl.DataFrame(dict(zip(ANNOTATION_COLUMNS, cells, strict=True))),
        folder.claim(ANNOTATION_FILE),
    )


def write_film(
    output: Output, frames: Iterable[tuple[Image | None, float]], files: Sequence[Path] = ()
) -> None:
    """Encode the `frames` at their times; or if they are those of one MP4 file, copy that."""
    if len(files) == 1 and files[0].suffix.lower() == ".mp4":
        with write_result(output) as scratch:
            shutil.copyfile(files[0], scratch)
        return
    from gazelab.media import write_video  # Other formats need no video library.

    with write_video(output) as add:
        for image, time in frames:
            if image is not None:
                add(image, time)
