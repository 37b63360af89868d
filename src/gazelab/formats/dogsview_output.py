"""Writing a folder in the DogsView layout."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Image
from gazelab.core.outputs import Output, ResultFolder, write_result
from gazelab.formats.dogsview import ANNOTATION_COLUMNS, ANNOTATION_FILE, GAZE_COLUMNS, GAZE_FILE
from gazelab.formats.table_output import save_table
from gazelab.media.video_writer import write_video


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
    with write_video(output) as add:
        for image, time in frames:
            if image is not None:
                add(image, time)
