"""From a folder of stimuli and files of gaze to each stimulus with everyone's gaze on it."""

import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import GazelabWarning, GeometryError, InputError, listing
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.events.detector import Detector
from gazelab.events.measures.stimuli import (
    Place,
    Placement,
    find_image,
    is_in_browser,
    list_stimuli,
    place_among,
    place_stimulus,
)
from gazelab.events.measures.trials import stimulus_key
from gazelab.saliency.data import FIXATIONS, SAMPLES, ViewedStimulus, measure
from gazelab.saliency.data.viewings import GazeReader, ObserverGaze

Gaze = str | Path | Recording
_LENGTH_TOLERANCE_S = 0.25
_LEAST_COVERED = 0.5
_SUSPECT_OUTSIDE = 0.2
_PLACES = {"trial": pl.String, "file": pl.String, "viewing": pl.Int64} | dict.fromkeys(
    ("left", "top", "across", "down"), pl.Float64
)


@dataclass(frozen=True)
class GazeSet:
    """The stimuli that have fixations, and `notes` on all that was assumed or left out.

    Attributes:
        trials: The trial of each `viewing`, by its number.
    """

    stimuli: list[ViewedStimulus]
    notes: list[str]
    trials: Sequence[str] = ()

    def table(self) -> pl.DataFrame:
        """A row per stimulus, with its size and what fell on it, beside it and after it."""
        return pl.DataFrame(
            {
                "stimulus": one.name,
                "width": one.width,
                "height": one.height,
                "frames": 1 if one.frame_times is None else len(one.frame_times),
                "observers": one.fixations["observer"].n_unique(),
                "fixations": len(one.fixations),
                "outside": one.outside,
                "late": one.late,
            }
            for one in self.stimuli
        )


def load_gaze(
    stimuli: str | Path,
    gaze: Gaze | Sequence[Gaze] | Mapping[str, Gaze],
    *,
    trials: str | None = None,
    trial_end: str | None = None,
    placement: Placement | str | None = None,
    events: str | Detector | pl.DataFrame = "learned",
    **reading: Any,
) -> GazeSet:
    """Put gaze on the images and videos in the folder `stimuli`, or on one such file.

    Args:
        stimuli: The folder, or the file.
        gaze: Trackers' files, recordings, or tables of fixations or samples with the columns
            `stimulus, observer, x, y`. A mapping names the observers. Without a screen size, a
            table's x and y are the stimulus's own pixels.
        trials: The pattern of the message that begins a trial, as in `find_trials`.
        trial_end: That of the message that ends one.
        placement: How the stimuli were shown on the screen.
        events: A method of `saccade_endpoints`, or one recording's result of `detect_events`.
        **reading: The options of `gazelab.read`, such as `screen_px`.

    Returns:
        The stimuli with their gaze. Each of its notes is also a `GazelabWarning`.
    """
    sources = _named(gaze)
    is_one_recording = [isinstance(one, Recording) for one in sources.values()] == [True]
    if isinstance(events, pl.DataFrame) and not is_one_recording:
        raise InputError("A table of `events` is of one recording. Give that alone, or a method.")
    folder = _Stimuli(Path(stimuli), None if placement is None else Placement(placement))
    names = [paths[0].name for paths in folder.files.values()]
    reader = GazeReader(names, folder.times_of, (trials, trial_end), events, reading, folder.notes)
    for name, source in sources.items():
        found = 0
        for observed in reader.read(
            source if isinstance(source, Recording) else Path(source), name
        ):
            folder.add(observed)
            found += len(observed.fixations)
        if not found:
            folder.notes.append(f"{name} holds no fixation in any trial.")
    result = folder.finish()
    for note in result.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return result


def _named(gaze: Gaze | Sequence[Gaze] | Mapping[str, Gaze]) -> Mapping[str, Gaze]:
    """Files go by as much of their path as tells them apart."""
    if isinstance(gaze, Mapping):
        return gaze
    sources = [gaze] if isinstance(gaze, Gaze) else gaze
    paths = [Path(one).resolve() for one in sources if not isinstance(one, Recording)]
    shared = os.path.commonpath([path.parent for path in paths]) if paths else ""
    files: dict[str, Gaze] = {path.relative_to(shared).as_posix(): path for path in paths}
    recordings = (one for one in sources if isinstance(one, Recording))
    return files | {f"recording {number}": one for number, one in enumerate(recordings, 1)}


@dataclass
class _Seen:
    """What the observers so far say of one stimulus."""

    scales: list[float] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)


class _Stimuli:
    def __init__(self, path: Path, placement: Placement | None) -> None:
        self.root, self.placement = path.parent if path.is_file() else path, placement
        self.files = (
            {stimulus_key(path.name): [path]} if path.is_file() else list_stimuli(path, videos=True)
        )
        self.notes: list[str] = []
        self._seen: dict[Path, _Seen] = defaultdict(_Seen)
        self._unknown: Counter[str] = Counter()
        self._assumed: dict[str, None] = {}
        self._fixations: list[pl.DataFrame] = []
        self._samples: list[pl.DataFrame] = []
        self._trials: list[str] = []
        self._measure = cache(measure)
        self._find = cache(lambda name: name and find_image(self.files, name))

    def times_of(self, name: str | None) -> Floats | None:
        return self._measure(file)[1] if (file := self._find(name)) else None

    def add(self, observed: ObserverGaze) -> None:
        counts = dict(observed.fixations["trial"].value_counts().iter_rows())
        placed = []
        recording = observed.recording
        for trial, presentation in zip_longest(
            observed.trials.iter_rows(named=True), observed.presentations
        ):
            if not (file := self._find(trial["stimulus"])):
                self._unknown[trial["stimulus"] or "(none named)"] += counts.get(trial["trial"], 0)
                continue
            (size, times), seen = self._measure(file), self._seen[file]
            name, stated = (
                (presentation.trial, presentation.place) if presentation else (trial["trial"], None)
            )
            if not stated and is_in_browser(recording):
                stated = place_among(recording.interest_areas.filter(trial=name), size)
            place = self._place(file, size, observed, seen, stated)
            placed.append((trial["trial"], str(file), len(self._trials), *place))
            self._trials.append(name)
            if times is not None and (how := _disagreement(trial, times)):
                seen.disagreements.append(f"{observed.observer} ({how})")
        places = pl.DataFrame(placed, _PLACES, orient="row")
        for gaze, tables, schema in (
            (observed.fixations, self._fixations, FIXATIONS),
            (observed.samples, self._samples, SAMPLES),
        ):
            in_pixels = gaze.join(places, "trial", maintain_order="left").with_columns(
                x=(pl.col("x") - pl.col("left")) * pl.col("across"),
                y=(pl.col("y") - pl.col("top")) * pl.col("down"),
                observer=pl.lit(observed.observer),
            )
            tables.append(in_pixels.select("file", *schema).cast(pl.Schema(schema)))

    def _place(
        self,
        file: Path,
        size: tuple[int, int],
        observed: ObserverGaze,
        seen: _Seen,
        stated: Place | None,
    ) -> tuple[float, float, float, float]:
        """The stimulus's left and top in the recording's unit, and its pixels in one unit."""
        recording = observed.recording
        scale = recording.px_per_degree
        if recording.screen is None and recording.unit == Unit.DEG and scale:
            half_x, half_y = np.divide(size, scale) / 2
            left, right, top, bottom = -half_x, half_x, -half_y, half_y
        else:
            if recording.screen is None and self.placement:
                raise InputError(
                    "`placement` needs the screen's size, as in `screen_px=(1920, 1080)`."
                )
            (left, right, top, bottom), note = place_stimulus(
                file, size, recording, self.placement, stated
            )
            if note and (recording.screen or recording.unit != Unit.PX):
                self._assumed[note] = None
            # A plain table with no screen is in the stimulus's own pixels. A tracker's file is not.
            elif note and observed.on_screen:
                raise GeometryError(
                    f"{observed.observer} does not say how large the screen was, so {file.name} "
                    "cannot be placed on it. Give that, as in `screen_px=(1920, 1080)`."
                )
        if recording.has_degrees:
            middle, step = np.array([left + right, top + bottom]) / 2, (right - left) / 100
            degrees = np.ptp(recording.to_degrees([middle, middle + step])[:, 0])
            seen.scales.append(size[0] / 100 / degrees)
        elif scale:
            seen.scales.append(scale[0])
        return left, top, size[0] / (right - left), size[1] / (bottom - top)

    def finish(self) -> GazeSet:
        files = sorted(file for paths in self.files.values() for file in paths)
        names = {file: file.relative_to(self.root).as_posix() for file in files}
        looks, samples = (
            pl.concat(tables).partition_by("file", as_dict=True) if tables else {}
            for tables in (self._fixations, self._samples)
        )
        built = [
            self._build(file, names[file], looks[str(file),], samples.get((str(file),)))
            for file in files
            if (str(file),) in looks
        ]
        kept = [one for one in built if len(one.fixations)]
        notes = [*dict.fromkeys(self.notes), *list(self._assumed)[:3], *_dropped(built)]
        if unknown := +self._unknown:
            notes.append(
                f"{unknown.total()} fixations are left out, since their stimulus is not in "
                f"{self.root}: {listing(unknown)}."
            )
        if not kept:
            raise InputError(
                " ".join([f"No fixation falls on a stimulus in {self.root}.", *notes])
                + " Name each stimulus as its file is named, in a column 'stimulus' or with "
                "`trials`, and check `screen_px` and `unit`."
            )
        used = {one.name for one in kept}
        if empty := [name for name in names.values() if name not in used]:
            notes.append(
                f"{len(empty)} of {len(files)} stimuli have no fixations and are left out: "
                f"{listing(empty)}."
            )
        return GazeSet(kept, notes, self._trials)

    def _build(
        self, file: Path, name: str, looks: pl.DataFrame, samples: pl.DataFrame | None
    ) -> ViewedStimulus:
        seen, (size, times) = self._seen[file], self._measure(file)
        one = ViewedStimulus.of(
            file,
            looks,
            name=name,
            samples=samples,
            size=size,
            frame_times=times,
            px_per_degree=float(np.median(seen.scales)) if seen.scales else None,
        )
        if times is not None and one.duration_s:
            last_onset = float(np.max(looks["onset"].to_numpy()))
            reach = float(np.max((looks["onset"] + looks["duration"].fill_null(0)).to_numpy()))
            fits = (
                _LEAST_COVERED * one.duration_s < reach
                and last_onset < one.duration_s + _LENGTH_TOLERANCE_S
            )
            if not (fits or seen.disagreements):
                seen.disagreements.append(f"its fixations (up to {reach:.2f} s)")
            if seen.disagreements:
                self.notes.append(
                    f"{name} has {len(times)} frames ({one.duration_s:.2f} s), which disagrees "
                    f"with the gaze of {listing(seen.disagreements, 5)}. Check that this video "
                    "was shown, and that the gaze is timed from its first frame."
                )
        return one


def _disagreement(trial: Mapping[str, Any], times: Floats) -> str | None:
    if trial["frames"] is not None:
        return f"{trial['frames']} frames" if trial["frames"] != len(times) else None
    length, step = trial["length_s"], times[-1] / max(len(times) - 1, 1)
    if length is not None and abs(length - times[-1] - step) > _LENGTH_TOLERANCE_S + step:
        return f"{length:.2f} s"
    return None


def _dropped(stimuli: Sequence[ViewedStimulus]) -> list[str]:
    notes = []
    total = sum(len(one.fixations) + one.outside + one.late for one in stimuli)
    if outside := sum(one.outside for one in stimuli):
        most = sorted((one for one in stimuli if one.outside), key=lambda one: -one.outside)
        notes.append(
            f"{outside} of {total} fixations ({outside / total:.1%}) lie outside their stimulus "
            f"and are left out: {listing((f'{one.outside} on {one.name}' for one in most), 5)}."
            + (" Check `screen_px` and `placement`." if outside > _SUSPECT_OUTSIDE * total else "")
        )
    if late := [f"{one.late} on {one.name}" for one in stimuli if one.late]:
        notes.append(
            f"Fixations that begin after their video's end are left out: {listing(late, 5)}."
        )
    return notes
