"""What EyeLink messages say: the screen, validations, and Data Viewer's trials and areas."""

import math
import os
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from gazelab.core.errors import listing
from gazelab.core.recording.tables import FAILED, NOT_VALIDATED
from gazelab.core.screen import Screen
from gazelab.formats.assembly import EYES, from_rows, trial_variables, unique_names
from gazelab.formats.source import Source
from gazelab.formats.tables.pygaze import pygaze_trials, pygaze_variables

_N = r"(-?\d{1,9}(?:\.\d+)?)"
_D = r"(-?\d{1,9}(?:[.,]\d+)?)"
_COORDS = re.compile(rf"(GAZE|DISPLAY)_COORDS[\s=]+{_D},?\s+{_D},?\s+{_D},?\s+{_D}")
_VALIDATION = re.compile(
    rf"!CAL VALIDATION .*?(LEFT|RIGHT)\s+(\w+)\s+ERROR\s+{_D} avg\.\s+{_D} max"
)
_CALIBRATION = re.compile(r"!CAL CALIBRATION .*?(LEFT|RIGHT)\s+(GOOD|FAIR|POOR|FAILED)")
_POINT = re.compile(rf"VALIDATE .*?(LEFT|RIGHT)\s+at {_N},\s*{_N}\s+OFFSET {_D} deg")
_BOX = re.compile(rf"(RECTANGLE|ELLIPSE)\s+(\S+)\s+{_D}\s+{_D}\s+{_D}\s+{_D}(?:\s+(.*))?$")
_CORNER = r"-?\d{1,9}(?:\.\d+)?\s*,\s*-?\d{1,9}(?:\.\d+)?"
_FREEHAND = re.compile(rf"FREEHAND\s+(\S+)((?:\s+{_CORNER}){{3,}})(?:\s+(.*))?$")
_SPAN = re.compile(rf"{_D}\s+{_D}\s+[A-Z]")
_LOST = "ERROR MESSAGES LOST"
_IMAGE = re.compile(r"IMGLOAD\s+\w+\s+(.+?\.[A-Za-z]\w{1,3})(?:\s|$)")
_MAX_AREA_FILE_BYTES = 2**24


@dataclass(frozen=True)
class Frame:
    """The coordinates that the experiment gave the screen's edges."""

    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0

    @property
    def screen(self) -> Screen | None:
        spans = (round(abs(self.right - self.left)), round(abs(self.bottom - self.top)))
        # The last pixel should be named, as in 1919, but many scripts send the width, 1920.
        width, height = (span + span % 2 for span in spans)
        return Screen(width, height) if width and height else None

    def x(self, value: Any) -> Any:
        return self.left - value if self.right < self.left else value - self.left

    def y(self, value: Any) -> Any:
        return self.top - value if self.bottom < self.top else value - self.top

    def place(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table with positions counted from the top left, y down."""
        if self.left == self.top == 0 and min(self.right, self.bottom) >= 0:
            return table
        return table.with_columns(
            self.x(pl.col("^(.*_)?x$")).name.keep(), self.y(pl.col("^(.*_)?y$")).name.keep()
        )


def _float(text: str) -> float:
    return float(text.replace(",", "."))


def _starting(messages: pl.DataFrame, pattern: str) -> list[tuple[float, str]]:
    return (
        messages.filter(pl.col("text").str.contains(f"^(?:{pattern})"))
        .select("time", "text")
        .rows()
    )


def gaze_frame(messages: pl.DataFrame) -> Frame:
    for name in ("GAZE_COORDS", "DISPLAY_COORDS"):
        for _, text in _starting(messages, name):
            if found := _COORDS.match(text):
                return Frame(*map(_float, found.groups()[1:]))
    return Frame()


def validations(messages: pl.DataFrame, frame: Frame, recorded: pl.Series) -> pl.DataFrame:
    """Also a row with no error for a calibration that ends the force of those before it: one that
    was in use at any of the `recorded` stamps, and that failed or was never validated."""
    rows: list[dict[str, Any]] = []
    latest: dict[str, dict[str, Any]] = {}
    for time, text in _starting(messages, "!CAL (?:VALID|CALIBR)ATION|VALIDATE"):
        if found := _VALIDATION.match(text):
            eye, grade, mean, worst = found.groups()
            latest[eye] = {
                "time": time,
                "eye": eye.lower(),
                "grade": grade.lower(),
                "mean_error": _float(mean),
                "max_error": _float(worst),
            } | {name: [] for name in ("target_x", "target_y", "errors")}
            rows.append(latest[eye])
        elif calibration := _CALIBRATION.match(text):
            eye, grade = calibration[1], FAILED if calibration[2] == "FAILED" else NOT_VALIDATED
            rows.append({"time": time, "eye": eye.lower(), "grade": grade})
            rows[-1]["is_news"] = grade == FAILED or any(
                row["eye"] == eye.lower() and row.get("is_news", True) for row in rows[:-1]
            )
        elif (point := _POINT.match(text)) and point[1] in latest:
            row = latest[point[1]]
            row["target_x"].append(frame.x(float(point[2])))
            row["target_y"].append(frame.y(float(point[3])))
            row["errors"].append(_float(point[4]))
    kept, until = [], dict.fromkeys(EYES, math.inf)
    for row in reversed(rows):
        if "mean_error" in row or (
            row.pop("is_news") and recorded.is_between(row["time"], until[row["eye"]]).any()
        ):
            kept.append(row)
        until[row["eye"]] = row["time"]
    return from_rows(kept[::-1])


def trials_and_areas(
    source: Source, messages: pl.DataFrame, frame: Frame, end: float
) -> dict[str, pl.DataFrame]:
    """A trial runs from TRIALID to TRIAL_RESULT, and owns what is said up to the next TRIALID.

    A file with no TRIALID has OpenSesame's trials.
    """
    said = _starting(messages, rf"TRIALID\b|TRIAL_RESULT\b|TRIAL_VAR_LABELS|!V |{_LOST}")
    ids = [text[len("TRIALID") :].strip() for _, text in said if text.startswith("TRIALID")]
    names = unique_names([name or str(count) for count, name in enumerate(ids, 1)])
    starts: list[dict[str, Any]] = [
        {"trial": name} | variables
        for name, variables in zip(
            names, pygaze_variables(messages, r"^TRIALID\b", r"^TRIAL_RESULT\b"), strict=True
        )
    ]
    others = [] if ids else pygaze_trials(messages, end).to_dicts()
    if others:
        starts = [{k: v for k, v in trial.items() if v is not None} for trial in others]
        said = sorted([(t["onset"], "TRIALID") for t in others] + said, key=lambda row: row[0])
    trials: list[dict[str, Any]] = []
    areas: list[dict[str, Any]] = []
    trial: dict[str, Any] = {}
    labels: list[str] = []
    for time, text in said:
        command = text.removeprefix("!V ").strip()
        keyword, *words = command.split(maxsplit=2) or [""]
        if text.startswith("TRIALID"):
            trial.setdefault("offset", time)
            trial = {"onset": time} | starts[len(trials)]
            trials.append(trial)
        elif keyword == "TRIAL_RESULT":
            trial.setdefault("offset", time)
        elif keyword == "TRIAL_VAR" and words:
            _set(trial, {words[0]: "".join(words[1:])})
        elif keyword == "TRIAL_VAR_LABELS":
            labels = command.split()[1:]
        elif keyword == "TRIAL_VAR_DATA":
            _set(trial, dict(zip(labels, command.split()[1:], strict=False)))
        elif text.startswith(_LOST):
            trial["messages_lost"] = "yes"
        elif image := _IMAGE.match(command):
            trial.setdefault("stimulus", image[1])
        elif keyword == "IAREA" and len(words) == 2:
            is_file = words[0].upper() == "FILE"
            lines = _area_file(source, words[1]) if is_file else [" ".join(words)]
            found = (_area(line, frame, time) for line in lines)
            areas += [{"trial": trial.get("trial"), **area} for area in found if area]
    trial.setdefault("offset", end)
    _note_losses(source, messages, trials)
    return {"trials": from_rows(trials), "interest_areas": from_rows(areas)}


def _set(trial: dict[str, Any], variables: dict[str, str]) -> None:
    """After a loss of messages, a second value may be that of a trial whose TRIALID was lost."""
    for name, value in trial_variables(variables).items():
        is_doubtful = "messages_lost" in trial and trial.get(name, value) != value
        trial[name] = None if is_doubtful else value


def _note_losses(source: Source, messages: pl.DataFrame, trials: list[dict[str, Any]]) -> None:
    if losses := _starting(messages, _LOST):
        count = sum(int((re.findall(r"\d{1,9}", text) or [1])[0]) for _, text in losses)
        hit = [trial["trial"] for trial in trials if "messages_lost" in trial]
        source.note(
            f"the tracker lost {count} of the experiment's messages ({_LOST})"
            + (f", in or after the trials {listing(hit)}" if hit else "")
            + ". Trials, variables or areas may be missing."
        )


def _area_file(source: Source, name: str) -> list[str]:
    """The lines of the `.ias` file that a message names, if it is where the message says."""
    path = source.path.parent / name.replace("\\", "/")
    if path.suffix.lower() == ".ias" and os.path.isfile(path):  # noqa: PTH113 (never raises)
        return source.at(path).text(_MAX_AREA_FILE_BYTES).splitlines()
    source.note("the interest-area files that it names were not found beside it.")
    return []


def _area(line: str, frame: Frame, said_at: float) -> dict[str, Any] | None:
    line = line.strip()
    if line.startswith("#"):
        return None
    if box := _BOX.search(line):
        shape, number, label = box[1].lower(), box[2], box[7]
        left, top, right, bottom = map(_float, box.groups()[2:6])
        x, y = sorted(map(frame.x, (left, right))), sorted(map(frame.y, (top, bottom)))
    elif outline := _FREEHAND.search(line):
        shape, number, label = "polygon", outline[1], outline[3]
        corners = [float(value) for value in re.findall(_N, outline[2])]
        x, y = [*map(frame.x, corners[::2])], [*map(frame.y, corners[1::2])]
    else:
        return None
    area = {"id": number, "name": label or number, "shape": shape, "x": x, "y": y}
    span = _SPAN.match(line)
    if not span or not any(stamps := [*map(_float, span.groups())]):
        return area
    # Like a message's delay, these are taken from its time. Large ones are the tracker's stamps.
    first, last = sorted(stamp if stamp > said_at / 2 else said_at - stamp for stamp in stamps)
    return area | {"onset": first, "offset": last + 1}  # The last millisecond is part of it.
