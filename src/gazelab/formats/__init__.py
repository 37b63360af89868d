"""Every file layout that gazelab reads or writes."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording import Recording
from gazelab.formats.bids_output import write_bids
from gazelab.formats.clock import TICKS_PER_SECOND
from gazelab.formats.column_roles import ROLES
from gazelab.formats.coordinates import UNITS, Origin
from gazelab.formats.recognition import open_recording
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.recording_output import check_output, write
from gazelab.formats.source import ReadOptions
from gazelab.formats.summary import summarise
from gazelab.formats.typed_table import key

__all__ = ["check_output", "read", "summarise", "write", "write_bids"]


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

    `columns` reads the file as a plain table and names the column of each role, as in
    `{"time": "T", "x": "GX", "y": "GY"}`. `time_unit` (s, ms, us, ns), `unit` (px, deg, cm,
    fraction, norm, height) and `origin` (top-left, centre, bottom-left) say what a file leaves
    open; `rate_hz` serves a table with no time. `select` names one recording of a file that holds
    several. Geometry given here replaces the file's own.

    Whatever is amiss but leaves the data usable gives a `GazelabWarning`, and stays in
    `metadata["notes"]`.
    """
    options = read_options(columns, time_unit, rate_hz, unit, select, origin)
    source = TableSource(Path(path), replace(options, screen_px=screen_px, screen_cm=screen_cm))
    recording = open_recording(source)
    _refuse_unused_options(source, recording)
    for note in source.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return recording.with_geometry(
        screen_px=screen_px,
        screen_cm=screen_cm,
        distance_cm=distance_cm,
        px_per_degree=px_per_degree,
    )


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
        raise InputError(f"--rate is {rate_hz:g}. Give the samples in a second, as in --rate 250.")
    names, codes = {}, {}
    for role, name in (columns or {}).items():
        role = _one_of(role, "A role in --columns", ROLES)
        if role.endswith("valid") and (listed := re.fullmatch(r"(.+):(-?\w+(\+-?\w+)*)", name)):
            name, codes[role] = listed[1], listed[2].lower().split("+")
        names[role] = name
    if origin:
        spelled = re.sub(r"[\s_]", "-", origin.strip().lower()).replace("center", "centre")
        origin = _one_of(spelled, "--origin", tuple(Origin))
    return ReadOptions(
        names,
        time_unit and _one_of(key(time_unit), "--time-unit", tuple(TICKS_PER_SECOND)),
        rate_hz,
        unit and _one_of("px" if unit.lower() == "pix" else unit, "--unit", UNITS),
        select,
        origin,
        codes,
    )


def _refuse_unused_options(source: TableSource, recording: Recording) -> None:
    path, options, obeyed = source.path, source.options, source.obeyed
    if "unit" not in obeyed and options.unit not in (None, recording.unit):
        raise InputError(
            f"{path} states its positions in {recording.unit}, not {options.unit}. "
            "Leave out --unit."
        )
    if "origin" not in obeyed and options.origin not in (None, Origin.TOP_LEFT):
        raise InputError(f"{path} states where its positions count from. Leave out --origin.")
    if "select" not in obeyed and options.select:
        raise InputError(
            f"{path} holds one recording, which is not called '{options.select}'. "
            "Leave out --select."
        )


def _one_of(value: str, what: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise InputError(f"{what} is '{value}'. Give one of: {', '.join(choices)}.")
    return value.lower()
