"""The names, inheritance and cell text of BIDS files, for reading and for writing."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.core.units import Unit, convert
from gazelab.formats.assembly import Draft
from gazelab.formats.source import Source
from gazelab.formats.tables.cells import key
from gazelab.formats.tables.output import FORMULA_START, as_spreadsheet_text

COLUMNS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
PHYSIO_NAME = re.compile(r"(sub-.+?)(_recording-[^_]+)?_physio\.tsv(\.gz)?")
# BIDS readers split at every tab and line end, so a cell holds Unicode's pictures of them.
_CONTROLS, _PICTURES = ["\t", "\n", "\r"], ["\u2409", "\u240a", "\u240d"]


def stem(path: Path) -> str:
    """The name that the files of one recording share."""
    return PHYSIO_NAME.sub(r"\1", path.name)


def data_files(folder: Path, name: str) -> list[Path]:
    own = re.compile(
        rf"{re.escape(name)}(_recording-[^_]+)?_(physio|physioevents|events)\.(tsv|tsv\.gz|json)"
    )
    return sorted(path for path in folder.iterdir() if own.fullmatch(path.name))


def header_path(root: Path, name: str) -> Path:
    return root / "sourcedata" / "gazelab" / f"{name}.json"


def folders_above(path: Path) -> list[Path]:
    """The folders from the data set's top down to the file's own."""
    above = list(path.absolute().parents[:5])
    tops = (
        index
        for index, folder in enumerate(above)
        if (folder / "dataset_description.json").is_file()
    )
    return above[next(tops, 0) :: -1]


def sidecar_of(source: Source, suffix: str) -> dict[str, Any]:
    """The JSON that applies to a file: what lies nearer, or is named more fully, wins."""
    entities = set(source.path.name.split("_")[:-1])
    merged: dict[str, Any] = {}
    for folder in folders_above(source.path):
        for path in sorted(folder.glob(f"*{suffix}.json"), key=lambda path: len(path.name)):
            *own, last = path.stem.split("_")
            if last == suffix and set(own) <= entities:
                merged |= source.at(path).json()
    return merged


def as_tsv(table: pl.DataFrame, *, header: bool) -> bytes:
    texts = pl.col(pl.String).str.replace("^('*n/a)$", "'$1").str.replace_many(_CONTROLS, _PICTURES)
    table = as_spreadsheet_text(table).with_columns(texts.replace("", None)).fill_nan(None)
    return table.write_csv(separator="\t", include_header=header, null_value="n/a").encode()


def unescape(text: pl.Series) -> pl.Series:
    """The text that `as_tsv` was given."""
    text = text.str.replace_many(_PICTURES, _CONTROLS)
    return text.str.replace(f"^'({FORMULA_START}|'*n/a$)", "$1")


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
    "ScreenResolution": "`screen_px`",
    "ScreenSize": "`screen_cm`",
    "ScreenDistance": "`distance_cm`",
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
