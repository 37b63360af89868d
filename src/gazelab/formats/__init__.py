"""Every file layout that gazelab reads or writes."""

from collections.abc import Mapping
from pathlib import Path

from gazelab.core.atomic import check_writable
from gazelab.core.errors import OutputError
from gazelab.core.gaze_file import read_gaze, write_gaze
from gazelab.core.recording import Recording
from gazelab.formats.table_output import TABLE_SUFFIXES, write_table

__all__ = ["check_output", "read", "write"]


def read(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    screen_px: tuple[int, int] | None = None,
    screen_cm: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    px_per_degree: float | None = None,
) -> Recording:
    """Open a recording. Geometry given here replaces what the file states."""
    return read_gaze(path).with_geometry(
        screen_px=screen_px,
        screen_cm=screen_cm,
        distance_cm=distance_cm,
        px_per_degree=px_per_degree,
    )


def write(recording: Recording, path: str | Path) -> None:
    """Store a recording whole (`.gaze`) or its samples alone (`.csv`, `.parquet`)."""
    check_output(path)
    if Path(path).suffix.lower() == ".gaze":
        write_gaze(recording, path)
    else:
        write_table(recording.samples, path)


def check_output(path: str | Path, *inputs: str | Path | None) -> None:
    """Fail now, rather than after long work, if `write` could not store a recording here."""
    if Path(path).suffix.lower() not in (".gaze", *TABLE_SUFFIXES):
        raise OutputError(f"{path}: end the name in .csv, .parquet or .gaze to choose a format.")
    check_writable(path, *inputs)
