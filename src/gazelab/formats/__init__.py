"""Every file layout that gazelab reads or writes."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording import Recording
from gazelab.formats.bids.writer import write_bids
from gazelab.formats.coordinates import UNITS, Origin
from gazelab.formats.registry import open_recording
from gazelab.formats.source import Findings, ReadOptions
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.cells import key
from gazelab.formats.tables.roles import ROLES
from gazelab.formats.tables.source import TableSource
from gazelab.formats.writing import check_output, write

__all__ = ["check_output", "read", "summarise", "write", "write_bids"]

GEOMETRY = ("screen_px", "screen_cm", "distance_cm", "px_per_degree")
"""The arguments of `read` that replace a file's geometry."""


def read(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    origin: str | None = None,
    select: str | None = None,
    screen_px: tuple[int, int] | None = None,
    screen_cm: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    px_per_degree: float | None = None,
) -> Recording:
    """Open any supported file or folder. The format is recognised by content.

    Whatever is amiss but leaves the data usable gives a `GazelabWarning`, and stays in
    `metadata["notes"]`. Geometry that is given here replaces the file's own.

    Args:
        path: A tracker's file or folder, or a table.
        columns: The column of each role in a table, as in `{"time": "T", "x": "GX", "y": "GY"}`.
        time_unit: s, ms, us or ns, where the file does not say.
        rate_hz: The sampling rate of a table with no time.
        unit: px, deg, cm, fraction, norm or height, where the file does not say.
        origin: top-left, centre or bottom-left. From the last two, y points up.
        select: One recording of a file that holds several. A part of its name will do.
        screen_px: The screen's width and height in pixels.
        screen_cm: The width and height of its lit area.
        distance_cm: From the eyes to the screen.
        px_per_degree: A scale, used in place of the screen's geometry.

    Returns:
        The recording, with `time` in seconds and `x`, `y` from the top left.

    Examples:
        >>> import pathlib, tempfile
        >>> path = pathlib.Path(tempfile.mkdtemp(), "gaze.csv")
        >>> _ = path.write_text("Time (ms);Gaze X;Gaze Y\\n0;512,5;384\\n4;;\\n8;515;386\\n")
        >>> recording = read(path)
        >>> recording.rate_hz, recording.samples["x"].to_list()
        (250.0, [512.5, None, 515.0])
    """
    file = RecordingFile(
        path,
        columns=columns,
        time_unit=time_unit,
        rate_hz=rate_hz,
        unit=unit,
        origin=origin,
        screen_px=screen_px,
        screen_cm=screen_cm,
        distance_cm=distance_cm,
        px_per_degree=px_per_degree,
    )
    return file.read(select)


class RecordingFile:
    """A file whose recordings are read in turn, and parsed once. It takes the options of `read`."""

    def __init__(self, path: str | Path, **options: Any) -> None:
        self._geometry = {name: options.pop(name, None) for name in GEOMETRY}
        sizes = {name: self._geometry[name] for name in ("screen_px", "screen_cm")}
        self._source = TableSource(Path(path), replace(read_options(**options), **sizes))

    def read(self, select: str | None = None) -> Recording:
        options = replace(self._source.options, select=select)
        source = replace(self._source, options=options, found=Findings())
        recording = open_recording(source)
        _refuse_unused_options(source, recording)
        for note in source.notes:
            warnings.warn(note, GazelabWarning, stacklevel=3)
        files = tuple(sorted({source.path, *source.found.files}))
        recording = replace(recording, files=files, participant=source.found.participant)
        return recording.with_geometry(**self._geometry)


def read_options(
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    select: str | None = None,
    origin: str | None = None,
) -> ReadOptions:
    """These arguments of `read`, checked."""
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise InputError(
            f"`rate_hz` is {rate_hz:g}. Give the samples in a second, as in `rate_hz=250`."
        )
    names, codes = {}, {}
    for role, name in (columns or {}).items():
        role = _one_of(role, "A role in `columns`", ROLES)
        if role.endswith("valid") and (listed := re.fullmatch(r"(.+):(-?\w+(\+-?\w+)*)", name)):
            name, codes[role] = listed[1], listed[2].lower().split("+")
        names[role] = name
    if origin:
        spelled = re.sub(r"[\s_]", "-", origin.strip().lower()).replace("center", "centre")
        origin = _one_of(spelled, "`origin`", tuple(Origin))
    return ReadOptions(
        names,
        time_unit and _one_of(key(time_unit), "`time_unit`", tuple(TICKS_PER_SECOND)),
        rate_hz,
        unit and _one_of("px" if unit.lower() == "pix" else unit, "`unit`", UNITS),
        select,
        origin,
        codes,
    )


def _refuse_unused_options(source: TableSource, recording: Recording) -> None:
    path, options, obeyed = source.path, source.options, source.found.obeyed
    if "unit" not in obeyed and options.unit not in (None, recording.unit):
        raise InputError(
            f"{path} states its positions in {recording.unit}, not {options.unit}. "
            "Leave out `unit`."
        )
    if "origin" not in obeyed and options.origin not in (None, Origin.TOP_LEFT):
        raise InputError(f"{path} states where its positions count from. Leave out `origin`.")
    if "select" not in obeyed and options.select:
        raise InputError(
            f"{path} holds one recording, which is not called '{options.select}'. "
            "Leave out `select`."
        )


def _one_of(value: str, what: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise InputError(f"{what} is '{value}'. Give one of: {', '.join(choices)}.")
    return value.lower()


def summarise(recording: Recording) -> dict[str, Any]:
    """A recording's main facts as JSON data, as `gazelab info` prints them.

    Returns:
        `format`, `n_samples`, `n_lost`, `rate_hz`, `duration_s`, `eyes`, `unit`, `screen`,
        `px_per_degree`, the samples' `columns`, `vendor_events` counted by kind over both eyes,
        and `n_messages`, `n_trials`, `n_interest_areas` and `n_validations`.
    """
    samples, rate, duration = recording.samples, recording.rate_hz, recording.duration_s
    counts = recording.vendor_events["kind"].drop_nulls().value_counts().sort("kind")
    return {
        "format": recording.metadata.get("format", "gaze"),
        "n_samples": len(samples),
        "n_lost": samples["x"].null_count(),
        "rate_hz": rate and round(rate, 3),
        "duration_s": duration and round(duration, 6),
        "eyes": recording.eyes,
        "unit": recording.unit.value,
        "screen": recording.screen and asdict(recording.screen),
        "px_per_degree": recording.px_per_degree
        and [round(scale, 2) for scale in recording.px_per_degree],
        "columns": samples.columns,
        "vendor_events": dict(counts.rows()),
        "n_messages": len(recording.messages),
        "n_trials": len(recording.trials),
        "n_interest_areas": len(recording.interest_areas),
        "n_validations": len(recording.validations),
    }
