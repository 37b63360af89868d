"""A screen and its coordinates in BIDS, where they are the events' `StimulusPresentation`."""

import math
import re
import warnings
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.core.units import Unit, convert
from gazelab.formats.assembly import Draft
from gazelab.formats.bids_layout import sidecar_of, stem
from gazelab.formats.source import Source
from gazelab.formats.typed_table import key

UNIT_NAMES = {unit: unit.value for unit in Unit} | {Unit.PX: "pixel", Unit.CENTRED_PX: "pixel"}
_CENTRED = (Unit.DEG, Unit.CENTRED_PX, Unit.HEIGHT)
_LENGTHS = {
    "pixels?|px": (Unit.PX, 1.0),
    "deg|degrees?|dva": (Unit.DEG, 1.0),
    "rad|radians?": (Unit.DEG, math.degrees(1)),
    "cm": (Unit.CM, 1.0),
    "mm": (Unit.CM, 0.1),
    "m": (Unit.CM, 100.0),
    "fraction|normali[sz]ed": (Unit.FRACTION, 1.0),
}
_OPTIONS = {
    "ScreenResolution": "--screen",
    "ScreenSize": "--screen-cm",
    "ScreenDistance": "--distance-cm",
}


def set_space(source: Source, draft: Draft, sidecar: dict[str, Any]) -> None:
    """Set the draft's unit and screen, and count its positions from the top left."""
    stated = key(sidecar.get("x_coordinate", {}).get("Units", ""))
    known = (found for form, found in _LENGTHS.items() if re.fullmatch(form, stated))
    given = source.options.unit if source.options.unit in UNIT_NAMES else None
    draft.unit, factor = next(known, (Unit(given or Unit.PX), 1.0))
    events = source.at(source.path.with_name(f"{stem(source.path)}_events.tsv"))
    shown = sidecar_of(events, "events").get("StimulusPresentation", {})
    draft.screen = _screen({name: value for name, value in shown.items() if value != "n/a"})
    origin = set(shown.get("ScreenOrigin", ["top", "left"]))
    x, y = pl.col("^(.*_)?x$") * factor, pl.col("^(.*_)?y$") * factor
    if origin != {"top", "left"} and draft.unit != Unit.DEG:
        if draft.screen is None:
            raise InputError(
                f"{source.path}: its ScreenOrigin needs a ScreenResolution. "
                "Add one to the events' JSON file."
            )
        width, height = convert([1, 1], Unit.FRACTION, draft.unit, draft.screen).tolist()
        x = x if "left" in origin else width - x if "right" in origin else x + width / 2
        y = y if "top" in origin else height - y if "bottom" in origin else y + height / 2
        if not origin & {"top", "bottom"}:
            source.note("BIDS does not say which way y points from a centre. It is read as down.")
    draft.samples = draft.samples.with_columns(x.name.keep(), y.name.keep())
    draft.tables["vendor_events"] = draft.tables["vendor_events"].with_columns(
        x.name.keep(), y.name.keep()
    )


def _screen(shown: dict[str, Any]) -> Screen | None:
    if "ScreenResolution" not in shown:
        return None
    distance = shown.get("ScreenDistance")
    metres = [
        *shown.get("ScreenSize", [None, None]),
        distance[2] if isinstance(distance, list) else distance,
    ]
    width, height, distance = (length and round(length * 100, 6) for length in metres)
    across, down = shown["ScreenResolution"]
    return Screen(int(across), int(down), width, height, distance)


def presentation(recording: Recording) -> dict[str, Any]:
    screen = recording.screen
    shown: dict[str, Any] = {
        "ScreenOrigin": ["center", "center"] if recording.unit in _CENTRED else ["top", "left"]
    }
    if screen:
        shown["ScreenResolution"] = [screen.width_px, screen.height_px]
        if screen.width_cm:
            shown["ScreenSize"] = (screen.size_cm / 100).round(8).tolist()
        if screen.distance_cm:
            shown["ScreenDistance"] = round(screen.distance_cm / 100, 8)
    if absent := [f"{name} ({option})" for name, option in _OPTIONS.items() if name not in shown]:
        message = f"BIDS asks for {' and '.join(absent)}, which the recording does not state."
        warnings.warn(message, GazelabWarning, stacklevel=4)
    return shown
