"""What a jsPsych experiment's own rows say of its gaze: its scale, error and fixation crosses."""

import math
import re
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from gazelab.core.recording.tables import NOT_VALIDATED
from gazelab.formats.web.jspsych_rows import Row, is_true, nested, number

_OF_THE_TRACKER = re.compile(
    r"webgazer-(init-camera|calibrate|validate)|gazelab-(setup|card|calibrate|validate)"
    r"|virtual-chinrest"
)
_MAX_CROSS_LETTERS = 1000


def is_set_up(row: Row) -> bool:
    return bool(_OF_THE_TRACKER.fullmatch(str(row.get("trial_type"))))


def is_validation(row: Row) -> bool:
    return row.get("trial_type") in ("webgazer-validate", "gazelab-validate")


def is_cross(row: Row) -> bool:
    if row.get("trial_type") == "gazelab-fixation":
        return True
    shown = row.get("stimulus")
    is_short = isinstance(shown, str) and len(shown) <= _MAX_CROSS_LETTERS
    return is_short and re.sub("<[^<>]*>", "", str(shown)).strip() == "+"


def cross_place(row: Row, areas: Sequence[dict[str, Any]]) -> tuple[float, float] | None:
    """None also where the tracker learned from the cross, as that drift is out already."""
    if is_true(row.get("learnt")):
        return None
    if len(areas) == 1:
        return fmean(areas[0]["x"]), fmean(areas[0]["y"])
    size = window_size(row) if row.get("trial_type") == "gazelab-fixation" else None
    return (size[0] / 2, size[1] / 2) if size else None


def window_size(row: Row) -> tuple[int, int] | None:
    width, height = (round(number(row.get(f"window_{side}")) or 0) for side in ("width", "height"))
    return (width, height) if width > 0 < height else None


def px_per_degree(row: Row) -> float | None:
    """The virtual chinrest measures the screen, and may then rescale the page."""
    scale = number(row.get("px2deg"))
    if not scale and row.get("trial_type") == "gazelab-card":
        px_per_mm, distance_mm = (number(row.get(name)) or 0 for name in ("px2mm", "view_dist_mm"))
        scale = px_per_mm * distance_mm * math.tan(math.radians(1))
    return scale * (number(row.get("scale_factor")) or 1) if scale else None


def validations(rows: Sequence[tuple[Row, float]], onsets: Sequence[float]) -> list[dict[str, Any]]:
    """From the rows with their ends. `onsets` are those of the trials with gaze."""
    found: list[dict[str, Any]] = []
    for row, ended in rows:
        if is_validation(row):
            found.append({"time": ended, "eye": "both"} | _validation(row))
        elif found and row.get("trial_type") in ("webgazer-calibrate", "gazelab-calibrate"):
            found.append({"time": ended, "eye": "both", "grade": NOT_VALIDATED})
    # A calibration matters only where a trial follows it before any validation.
    ends = [*(one["time"] for one in found[1:]), math.inf]
    return [
        one
        for one, end in zip(found, ends, strict=False)
        if "errors_px" in one or any(one["time"] <= onset < end for onset in onsets)
    ]


def _validation(row: Row) -> dict[str, Any]:
    """A point's error is the distance of its mean gaze from it."""
    points = []
    for offset, gaze in zip(
        nested(row.get("average_offset")) or [], nested(row.get("raw_gaze")) or [], strict=False
    ):
        seen = [one for one in gaze or [] if None not in (one.get("x"), one.get("dx"))]
        if seen and offset and None not in (offset.get("x"), offset.get("y")):
            x, y = (median(one[axis] - one[f"d{axis}"] for one in seen) for axis in "xy")
            points.append((float(x), float(y), math.hypot(offset["x"], offset["y"])))
    # Researchers often delete `raw_gaze`, to save room.
    errors = [point[2] for point in points] or [
        math.hypot(offset["x"], offset["y"])
        for offset in nested(row.get("average_offset")) or []
        if offset and None not in (offset.get("x"), offset.get("y"))
    ]
    shares = [share or 0 for share in nested(row.get("percent_in_roi")) or []]
    grade = {"true": "good", "false": "poor"}.get(str(row.get("passed")).lower())
    return {
        "grade": grade if errors else NOT_VALIDATED,
        "target_x": [point[0] for point in points],
        "target_y": [point[1] for point in points],
        "errors_px": errors,
        "mean_error_px": (number(row.get("error_px")) or fmean(errors)) if errors else None,
        "in_roi": fmean(shares) / 100 if shares else None,
    }
