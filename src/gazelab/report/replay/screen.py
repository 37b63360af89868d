"""Gaze on a screen study's images and videos."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.core.file_names import is_video
from gazelab.events.measures.analysis import Analysis
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.quality import gaze_points
from gazelab.events.measures.stimuli import Bounds, data_bounds, place_stimulus, screen_bounds
from gazelab.events.measures.stimuli.presentations import Presentation
from gazelab.events.measures.stimuli.viewings import frame_of, image_size
from gazelab.events.measures.trials import stimulus_key
from gazelab.media import Video, read_ahead
from gazelab.media.images import read_stimulus
from gazelab.media.sound import Sound
from gazelab.report.replay.marks import HEAT_S, Looks, Style, draw_captions, draw_watchers
from gazelab.report.replay.playback import frame_onsets
from gazelab.wearable.stamped_video import position_at

FPS = 30
_BACKGROUND = 128
_LARGEST = (4096, 2304)  # What browsers can be relied on to play
_UNKNOWN_WIDTH_PX = 1280


@dataclass(eq=False)
class Person:
    number: int
    analysis: Analysis

    @cached_property
    def gaze(self) -> pl.DataFrame:
        recording = self.analysis.recording
        x, y = gaze_points(recording).T
        return recording.samples.select("time", x=x, y=y).fill_nan(None).drop_nulls("time")

    @cached_property
    def looks(self) -> pl.DataFrame:
        return self.analysis.events.filter(pl.col("kind").is_in(LOOKING))

    def gaze_at(self, times: Floats) -> Floats:
        """A file of events alone has its fixations for gaze."""
        if len(self.gaze):
            return position_at(self.gaze, times, 0.5 / FPS)
        during = pl.DataFrame({"time": times}).join_asof(
            self.looks.sort("onset"), left_on="time", right_on="onset"
        )
        return during.select(
            pl.when(pl.col("time") < pl.col("offset")).then(pl.col("x", "y"))
        ).to_numpy()


@dataclass(frozen=True, eq=False)
class _Viewing:
    """`bounds` are the stimulus's in the recording's unit, or the screen's if it has no file."""

    person: Person
    shown: Presentation
    file: Path | None
    bounds: Bounds


@dataclass(frozen=True, eq=False)
class _Showing:
    """A stretch of the replay. Its first viewing says where the stimulus lies."""

    viewings: list[_Viewing]
    start: float
    length: float


class ScreenReplay:
    """One person is replayed on their recording's clock. Several are shown together, stimulus by
    stimulus, each from when it came."""

    def __init__(self, analyses: Sequence[Analysis], start: float, end: float) -> None:
        people = [Person(number, analysis) for number, analysis in enumerate(analyses)]
        viewings = [
            _viewing(one, shown) for one in people for shown in one.analysis.presentations.each
        ]
        self._names = [analysis.name for analysis in analyses]
        self._views = {one: _view(one, viewings) for one in people}
        _check_stimuli(viewings)
        self.size = _canvas_size(next((v for v in viewings if v.file), viewings[0]), self._views)
        showings = (
            _together(viewings) if people[1:] else _in_order(viewings, self._views[people[0]])
        )
        self._start, self._end = start, min(end, showings[-1].start + showings[-1].length)
        self._showings = [s for s in showings if s.start < end and s.start + s.length > start]
        if not self._showings:
            raise InputError(f"The replay lasts {self._end:.2f} s. Give a `start_s` within that.")

    @property
    def duration(self) -> float:
        return self._end - self._start

    def sounds(self) -> list[Sound]:
        return [
            Sound(
                lead.file,
                self._times(one)[0][0] - self._start,
                one.start + one.length - self._start,
            )
            for one in self._showings
            if (lead := one.viewings[0]).file and is_video(lead.file)
        ]

    def frames(self, style: Style) -> Iterator[tuple[Image, float]]:
        for showing in self._showings:
            yield from self._play(showing, style)

    def _times(self, showing: _Showing) -> tuple[Floats, list[Floats]]:
        """Each frame's time in the replay, and on each viewer's clock."""
        lead = showing.viewings[0]
        if not (lead.file and is_video(lead.file)):
            since = np.arange(0, showing.length, 1 / FPS)
            return showing.start + since, [one.shown.onset + since for one in showing.viewings]
        own = Video(lead.file).times()
        # The last frame stays while the trial goes on.
        own = np.append(own, np.arange(own[-1], showing.length, 1 / FPS)[1:])
        clocks = [
            frame_onsets(one.person.analysis.recording, one.shown, own) for one in showing.viewings
        ]
        return showing.start + (own if self._names[1:] else clocks[0] - lead.shown.onset), clocks

    def _play(self, showing: _Showing, style: Style) -> Iterator[tuple[Image, float]]:
        lead = showing.viewings[0]
        times, clocks = self._times(showing)
        box = self._box(lead)
        tracks = []
        for one, clock in zip(showing.viewings, clocks, strict=True):
            low, high = _corners(one.bounds)
            scale = (box[1] - box[0]) / (high - low)
            during = (pl.col("offset") > one.shown.onset) & (pl.col("onset") < one.shown.offset)
            looks = Looks(one.person.looks.filter(during))
            looks.places = (looks.places - low) * scale + box[0]
            tracks.append((one, clock, (one.person.gaze_at(clock) - low) * scale + box[0], looks))
        moves = bool(lead.file and is_video(lead.file))
        past_s = max(style.trail_s, HEAT_S) if moves else np.inf
        title = lead.shown.stimulus or (lead.shown.trial and f"trial {lead.shown.trial}")
        with closing(self._backgrounds(lead.file, box)) as backgrounds:
            for index, (time, background) in enumerate(zip(times, backgrounds, strict=False)):
                if time >= min(self._end, showing.start + showing.length):
                    return
                if time < max(self._start, showing.start):
                    continue
                watchers = [
                    looks.watcher(
                        one.person.number, gaze[index], max(now - past_s, one.shown.onset), now
                    )
                    for one, clock, gaze, looks in tracks
                    if (now := clock[index]) < one.shown.offset
                ]
                image = background.copy()
                draw_watchers(image, watchers, style)
                seconds = time - showing.start if self._names[1:] else time
                draw_captions(image, f"{seconds:.1f} s  {title}", self._names)
                yield image, time - self._start

    def _box(self, viewing: _Viewing) -> Floats:
        """The stimulus's two corners on the canvas, into which that person's screen is fitted."""
        recording = viewing.person.analysis.recording
        has_screen = screen_bounds(recording) is not None
        low, high = _corners(self._views[viewing.person] if has_screen else viewing.bounds)
        shape = _shape(viewing, self._views) if viewing.file or has_screen else high - low
        extent = shape * (self.size / shape).min()
        return np.asarray(
            (_corners(viewing.bounds) - low) / (high - low) * extent + (self.size - extent) / 2
        )

    def _backgrounds(self, file: Path | None, box: Floats) -> Generator[Image]:
        canvas = np.full((self.size[1], self.size[0], 3), _BACKGROUND, np.uint8)
        if file and is_video(file):
            with closing(read_ahead(Video(file))) as frames:
                for frame in frames:
                    yield _laid(canvas, np.asarray(frame.image), box)
        elif file:
            _laid(canvas, read_stimulus(file), box)
        while True:
            yield canvas


def _viewing(person: Person, shown: Presentation) -> _Viewing:
    analysis = person.analysis
    frame = frame_of(analysis, shown)
    if frame.problem:
        raise frame.problem
    if frame.image and frame.bounds:
        size = image_size(frame.image)
        note = place_stimulus(
            frame.image, size, analysis.recording, analysis.placement, frame.place
        )[1]
        if note:
            warnings.warn(note, GazelabWarning, stacklevel=2)
    bounds = frame.bounds or screen_bounds(analysis.recording)
    everywhere = person.gaze if len(person.gaze) else person.looks
    return _Viewing(person, shown, frame.image, bounds or data_bounds(everywhere))


def _view(person: Person, viewings: list[_Viewing]) -> Bounds:
    own = (one.bounds for one in viewings if one.person is person)
    return screen_bounds(person.analysis.recording) or next(own)


def _shape(viewing: _Viewing, views: dict[Person, Bounds]) -> Floats:
    """The pixels of the screen if it is known, or else of the stimulus."""
    if screen := viewing.person.analysis.recording.screen:
        return screen.size_px
    if viewing.file:
        return np.array(image_size(viewing.file), dtype=float)
    extent = np.ptp(_corners(views[viewing.person]), axis=0)
    return np.asarray(extent * _UNKNOWN_WIDTH_PX / extent.max())


def _canvas_size(viewing: _Viewing, views: dict[Person, Bounds]) -> np.ndarray:
    shape = _shape(viewing, views)
    scale = min(1, (_LARGEST / np.sort(shape)[::-1]).min())
    return np.asarray(2 * np.ceil(shape * scale / 2 - 1e-9), dtype=int).clip(16)


def _check_stimuli(viewings: list[_Viewing]) -> None:
    if not any(one.person.analysis.images for one in viewings):
        return
    blank = [*dict.fromkeys(one.shown.stimulus or "no name" for one in viewings if not one.file)]
    if not any(one.file for one in viewings):
        raise InputError(
            f"No trial's stimulus is among the `stimuli`. The trials show: {listing(blank, 6)}. "
            "Give the message that names each, such as 'show (?P<stimulus>\\S+)', as `trials`."
        )
    if blank:
        message = f"These have no file among the `stimuli`, and are left grey: {listing(blank, 6)}."
        warnings.warn(message, GazelabWarning, stacklevel=2)


def _in_order(viewings: list[_Viewing], view: Bounds) -> list[_Showing]:
    """With a grey screen between the stimuli."""
    showings, done = [], 0.0
    for one in sorted(viewings, key=lambda one: one.shown.onset):
        onset, offset = max(one.shown.onset, done), one.shown.offset
        if onset - done > 1 / FPS:
            pause = _Viewing(one.person, Presentation("", None, done, onset, None), None, view)
            showings.append(_Showing([pause], done, onset - done))
        if offset > onset:
            shown = replace(one, shown=one.shown._replace(onset=onset))
            showings.append(_Showing([shown], onset, offset - onset))
            done = offset
    if not showings:
        raise InputError("The recording has no trial that lasts any time. Check `trials`.")
    return showings


def _together(viewings: list[_Viewing]) -> list[_Showing]:
    """Everyone's first viewing of a stimulus is one showing, their second another, and so on."""
    groups: dict[object, list[list[_Viewing]]] = {}
    for one in viewings:
        key = one.file or stimulus_key(one.shown.stimulus or one.shown.trial)
        rounds = groups.setdefault(key, [])
        if not (free := [own for own in rounds if own[-1].person is not one.person]):
            rounds.append([one])
        else:
            free[0].append(one)
    showings, done = [], 0.0
    for own in (own for rounds in groups.values() for own in rounds):
        length = max(one.shown.offset - one.shown.onset for one in own)
        showings.append(_Showing(own, done, length))
        done += length
    return showings


def _corners(bounds: Bounds) -> Floats:
    return np.reshape(bounds, (2, 2)).T.astype(float)


def _laid(canvas: Image, picture: Image, box: Floats) -> Image:
    size = np.array(picture.shape[1::-1])
    if (box[1] - box[0] < size).all():
        size = (box[1] - box[0]).round().astype(int).clip(1)
        picture = np.asarray(
            cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8
        )
    scale = (box[1] - box[0]) / size
    matrix = np.c_[np.diag(scale), box[0] + scale / 2 - 0.5]
    cv2.warpAffine(picture, matrix, canvas.shape[1::-1], canvas, borderValue=(_BACKGROUND,) * 3)
    return canvas
