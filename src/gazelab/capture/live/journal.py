"""A recording in progress, a line of JSON at a time, so that a crash loses nothing."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from gazelab.camera import Sample, Tracker
from gazelab.camera.samples import SampleTable
from gazelab.core.archive import parse_json
from gazelab.core.errors import InputError, OutputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.core.screen import Screen
from gazelab.formats.loss import stalls

FORMAT_VERSION = 1
MAX_MESSAGES = 1_000_000
STALL_S = 2.0
"""No picture for longer than this is a stall, and not a dropped frame."""


class Journal:
    """Times are on the page's clock, and `unix_offset` turns them into Unix seconds."""

    def __init__(
        self,
        path: Path,
        tracker: Tracker,
        screen: Screen,
        unix_offset: float,
        source: Mapping[str, Any],
        validation: Mapping[str, Any] | None,
    ) -> None:
        self.path, self._messages = path, 0
        self._stranger_until = -math.inf
        self._add(
            "header",
            {
                "format_version": FORMAT_VERSION,
                "screen": asdict(screen),
                "open_gap": tracker.open_gap,
                "unix_offset": unix_offset,
                "metadata": {"source": source, **tracker.provenance},
                "validation": validation,
                "columns": Sample._fields,
            },
        )

    def sample(self, frame: int, time: float, sample: Sample, stranger_until: float) -> None:
        if stranger_until > self._stranger_until:
            self._stranger_until = stranger_until
            self._add("stranger", stranger_until)
        self._add("sample", frame, time, *sample)

    def message(self, time: float, text: str) -> None:
        self._messages += 1
        if self._messages > MAX_MESSAGES:
            raise InputError(f"A recording may have {MAX_MESSAGES} messages. Start another.")
        self._add("message", time, text)

    def show(self, time: float, stimulus: str | None) -> None:
        self._add("show", time, stimulus)

    def runs_at(self, time: float) -> None:
        """The start and the stop, by which a stall at either end shows."""
        self._add("running", time)

    def end(self) -> None:
        self._add("end")

    def _add(self, *entry: Any) -> None:
        try:
            with self.path.open("a", encoding="ascii") as file:
                file.write(json.dumps(entry) + "\n")
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error.strerror}. The recording ends here. "
                "Make room and start gazelab live again, which saves what it holds."
            ) from error


def read_journal(path: Path) -> Recording | None:
    """The recording so far, if it has a sample."""
    header: dict[str, Any] = {}
    rows, messages, shown, running = SampleTable(), [], [], list[float]()
    origin = first_frame = None
    last, stranger_until, complete = 0.0, -math.inf, False
    for entry in _entries(path):
        match entry:
            case ["header", header] if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} is from a newer gazelab. Upgrade to open it.")
            case ["sample", frame, last, *values]:
                if origin is None:
                    origin, first_frame = last, frame
                    if running and last - running[0] > STALL_S:
                        origin = running[0]
                sample = Sample(**dict(zip(header["columns"], values, strict=True)))
                rows.add(frame - first_frame, last - origin, sample)
            case ["stranger", time]:
                stranger_until = time
            case ["message", time, text]:
                messages.append((time, text))
            case ["show", time, stimulus]:
                shown.append((time, stimulus))
            case ["running", time]:
                running.append(time)
            case ["end"]:
                complete = True
    if origin is None:
        return None
    start = origin + header["unix_offset"]
    date = datetime.fromtimestamp(start, UTC).isoformat()
    end = max([last, *running, *(time for time, _ in shown)])
    last = end if end - last > STALL_S else last
    samples = rows.finished(header["open_gap"], stranger_until - origin)
    samples, notes = _with_stalls(samples, last - origin)
    return Recording(
        samples,
        screen=Screen(**header["screen"]),
        metadata={
            **cast(Metadata, header["metadata"]),
            "clock": {"origin": start, "unit": "s", "date": date},
            "complete": complete,
            "notes": notes,
        },
        messages=pl.DataFrame(
            [{"time": time - origin, "text": text} for time, text in sorted(messages, key=_time)]
        ),
        trials=_trials([(time - origin, name) for time, name in shown], last - origin),
        validations=_validations(header["validation"], origin),
    )


def _with_stalls(samples: pl.DataFrame, end: float) -> tuple[pl.DataFrame, list[str]]:
    times = np.r_[0, samples["time"].to_numpy(), end]
    if not (found := stalls(times, STALL_S, 1 / 30)):
        return samples, []
    lost = pl.DataFrame({"time": np.concatenate(found), "state": EyeState.NOT_SEEN.value})
    steps = np.diff(times)
    note = (
        f"No picture came from the camera for {steps[steps > STALL_S].sum():.0f}\u00a0s"
        f"{f' in all, in {len(found)} stalls' * (len(found) > 1)}. That time counts as lost."
    )
    return pl.concat([samples, lost], how="diagonal").sort("time", maintain_order=True), [note]


def _time(entry: tuple[float, Any]) -> float:
    return entry[0]


def _entries(path: Path) -> Iterator[list[Any]]:
    with path.open(encoding="ascii") as file:
        for line in file:
            try:
                yield parse_json(line)
            except ValueError:  # A kill or a full disk cut this line short.
                continue


def _trials(shown: list[tuple[float, str | None]], end: float) -> pl.DataFrame:
    following = [time for time, _ in shown[1:]] + [end]
    trials = [
        {"onset": onset, "offset": max(offset, onset), "stimulus": name}
        for (onset, name), offset in zip(shown, following, strict=False)
        if name is not None
    ]
    return pl.DataFrame([{"trial": str(n), **trial} for n, trial in enumerate(trials, 1)])


def _validations(result: Mapping[str, Any] | None, origin: float) -> pl.DataFrame:
    if result is None:
        return pl.DataFrame()
    errors = [dot["deg"] for dot in result["dots"]]
    row = {
        "time": result["time"] - origin,
        "eye": "both",
        "grade": result["grade"],
        "mean_error": result["deg"],
        "max_error": max(errors),
        "target_x": [float(dot["x"]) for dot in result["dots"]],
        "target_y": [float(dot["y"]) for dot in result["dots"]],
        "errors": errors,
    }
    return pl.DataFrame([row])
