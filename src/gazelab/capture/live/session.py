"""One person at the page: from frames and commands to gaze, calibrations and recordings."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gazelab.camera import Calibration, GazeModel, Sample, Tracker, calibrate, recentre
from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.sightline import Sightlines
from gazelab.capture.live import commands
from gazelab.capture.live.calibration import CalibrationFrames, Validation
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.live.journal import Journal
from gazelab.capture.live.listeners import Event
from gazelab.capture.web.face_check import decode_frame, face_check
from gazelab.core.errors import CalibrationError, GazelabError, InputError, OutputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.recording.gaze_file import read_gaze
from gazelab.core.screen import Camera
from gazelab.fatigue.alarm import Alarm
from gazelab.fatigue.vigilance import has_signs
from gazelab.models import ModelStore

_SIZE_TOLERANCE, _CARD_TOLERANCE = 0.01, 0.05
_DISTANCE_FACTOR = 2  # The face gives the distance through an assumed lens.
_FACE_CHECK_S, _FACE_LOST_S = 0.25, 3.0
_UNSEEN_TO_TELL = 0.1

_FRAMES_KEPT = 150


class LiveSession:
    """Call it from one thread at a time. `tell` gets the events that listeners are sent."""

    def __init__(
        self, folder: LiveFolder, tell: Callable[[Event], None], model: GazeModel | None = None
    ) -> None:
        self.clock = PageClock()
        self._folder, self._tell, self._model = folder, tell, model
        self._follower = FaceFollower(ModelStore())
        self._setup: commands.SetUp | None = None
        self._tracker: Tracker | None = None
        self._alarm = Alarm()
        self._run: CalibrationFrames | Validation | None = None
        self._recentring = False
        self._validation: dict[str, Any] | None = None
        self._journal: Journal | None = None
        self._last_time = -math.inf
        self._frame_size: tuple[int, int] | None = None
        self._face_cm: float | None = None
        self._checked_at, self._faceless_since = -math.inf, math.inf

    def process_frame(self, index: int, time: float, jpeg: bytes) -> dict[str, Any]:
        """What the page should know of a frame that was captured at `time`."""
        if not self._last_time < time < math.inf:
            return {}
        self._last_time = time
        tracker, sample, seen = self._tracker, Sample(), None
        if isinstance(self._run, CalibrationFrames):
            self._run.add(time, jpeg)
            if time - self._checked_at < _FACE_CHECK_S:
                return {}
            self._checked_at, tracker = time, None
        try:
            image = decode_frame(jpeg)
            self._frame_size = (image.shape[1], image.shape[0])
            if tracker is None:
                seen = Observation.of(image, self._follower(image, time))
            else:
                sample, seen = tracker.process(image, time), tracker.seen
            check = face_check(image, seen)
        except GazelabError as error:
            check = {"face": False, "boxes": [], "advice": [str(error)]}
        if seen and self._frame_size and not self._run:
            self._face_cm = Sightlines(seen.head, Camera(), self._frame_size).distance_cm.item()
        self._faceless_since = math.inf if seen else min(self._faceless_since, time)
        if self._run and time - self._faceless_since >= _FACE_LOST_S:
            raise CalibrationError(f"The dots were stopped. {check['advice'][0]}")
        if tracker is None:
            return {"check": check}
        if isinstance(self._run, Validation) and seen:
            self._run.add(time, sample, seen.head)
        reading = self._alarm.update(time, sample.openness, sample.state)
        gaze = {**sample._asdict(), "alertness": reading.level, "perclos": reading.perclos}
        self._tell({"type": "gaze", "time": self.clock.to_unix(time), **gaze})
        if self._journal:
            self._journal.sample(index, time, sample, tracker.stranger_until)
        return {"check": check, "gaze": gaze, "ringing": reading.ringing}

    def handle(self, command: commands.Command) -> Any:
        if self._journal and not isinstance(command, commands.Show | commands.Mark | commands.Stop):
            raise InputError("A recording is running. Stop it first.")
        if isinstance(command, commands.BeginDots):
            self._faceless_since = math.inf
        match command:
            case commands.CheckDistance():
                self._check_distance(command.distance_cm)
            case commands.SetUp():
                self._setup = command
                self._use(Tracker(screen=command.screen, model=self._model))
            case commands.Load():
                person = self._ready()[0].name
                self._load(self._folder.load_calibration(command.calibration, person))
            case commands.BeginDots(purpose="validate"):
                self._run = Validation(self._calibration())
            case commands.BeginDots():
                self._run, self._recentring = CalibrationFrames(), command.purpose == "recentre"
            case commands.EndDots():
                return self._end_dots(command.dots)
            case commands.Start():
                self._start(command)
            case commands.Show():
                self._show(command)
            case commands.Mark():
                self.mark(command.time, command.text)
            case commands.Stop():
                return self._stop(command)
        return None

    def mark(self, time: float, text: str) -> None:
        self._tell({"type": "message", "time": self.clock.to_unix(time), "text": text})
        if self._journal:
            self._journal.message(time, text)

    def stop(self, *, complete: bool = False) -> Path | None:
        """End the recording, if one is running, and give its file."""
        journal, self._journal = self._journal, None
        if journal is None:
            return None
        if complete:
            journal.end()
        return self._folder.finish(journal.path)

    def _stop(self, command: commands.Stop) -> dict[str, Any]:
        if self._journal and command.time is not None:
            with suppress(OutputError):  # A full disk must not keep it from being finished.
                self._journal.runs_at(command.time)
        if (path := self.stop(complete=command.complete)) is None:
            raise InputError("The camera sent no frames, so nothing was recorded.")
        recording = read_gaze(path)
        return {
            "name": path.stem,
            "folder": str(path.parent.resolve()),
            "has_gaze": bool(recording.has_gaze.any()),
            "vigilance": has_signs(recording),
            "problems": [*recording.metadata.get("notes", []), *_lack_of_face(recording)],
        }

    def _check_distance(self, given_cm: float) -> None:
        if self._face_cm and not 1 / _DISTANCE_FACTOR < given_cm / self._face_cm < _DISTANCE_FACTOR:
            raise InputError(
                f"You gave {given_cm:g} cm, but your face looks about {self._face_cm:.0f} cm away. "
                "Give centimetres, or leave the field empty."
            )

    def _ready(self) -> tuple[commands.SetUp, Tracker]:
        if self._setup is None or self._tracker is None:
            raise InputError("The screen has not been measured yet.")
        return self._setup, self._tracker

    def _calibration(self) -> Calibration:
        if (calibration := self._ready()[1].calibration) is None:
            raise CalibrationError("There is no calibration yet. Calibrate first.")
        return calibration

    def _use(self, tracker: Tracker) -> None:
        self._tracker, self._alarm, self._validation, self._run = tracker, Alarm(), None, None
        calibrated = tracker.calibration is not None
        self._tell({"type": "screen", **asdict(tracker.screen), "calibrated": calibrated})

    def _load(self, calibration: Calibration) -> None:
        own, saved = self._ready()[0].screen, calibration.screen
        # A browser's zoom rounds the size.
        if (abs(saved.size_px / own.size_px - 1) > _SIZE_TOLERANCE).any():
            raise CalibrationError(
                f"That calibration is for a screen of {saved.width_px} x {saved.height_px} pixels, "
                f"and this one has {own.width_px} x {own.height_px}. Calibrate again."
            )
        if self._frame_size:
            calibration.check_frame(self._frame_size)
        if saved.width_cm is None:
            raise CalibrationError(
                "That calibration was made without the screen's size in cm. Calibrate again."
            )
        if own.width_cm and abs(saved.width_cm / own.width_cm - 1) > _CARD_TOLERANCE:
            raise CalibrationError(
                f"That calibration is for a screen {saved.width_cm:.1f} cm wide, and you measured "
                f"this one as {own.width_cm:.1f} cm. Measure again, or calibrate again."
            )
        self._use(Tracker(calibration, model=self._model))

    def _end_dots(self, dots: list[commands.Dot]) -> Any:
        run, self._run = self._run, None
        if run is None or not dots:
            return None
        if isinstance(run, Validation):
            self._validation = run.score(dots)
            return self._validation
        (setup, tracker), targets = self._ready(), run.targets(dots)
        model = tracker.model if self._recentring else self._model
        try:
            if self._recentring:
                calibration = recentre(self._calibration(), run, targets, model=model)
            else:
                calibration = calibrate(run, targets, setup.screen, model=model)
        except CalibrationError as error:
            # The rest of its advice is on files and options, which the page has none of.
            cause = str(error).split(": ", 1)[-1].split(". ")[0].rstrip(".")
            raise CalibrationError(
                f"The calibration failed: {cause}. Check the light and your place, and look at "
                "the middle of each dot."
            ) from error
        self._use(Tracker(calibration, model=model))
        return {"name": self._folder.save_calibration(calibration, setup.name)}

    def _start(self, command: commands.Start) -> None:
        setup, tracker = self._ready()
        if self._frame_size is None:  # Frames are what sets the clock.
            raise InputError("The camera has sent no frame yet. Check it, and try again.")
        tracker.reset()
        # A saved calibration's measures were those of another day.
        measured = {name: getattr(setup, name) for name in ("width_cm", "height_cm", "distance_cm")}
        screen = replace(tracker.screen, **measured)
        source = {"kind": "browser", "camera": setup.camera, "stamps": setup.stamps}
        path, self._run = self._folder.new_journal(setup.name, command.images), None
        self._journal = Journal(
            path, tracker, screen, self.clock.to_unix(0), source, self._validation
        )
        if command.time is not None:
            self._journal.runs_at(command.time)

    def _show(self, shown: commands.Show) -> None:
        if self._journal:
            self._journal.show(shown.time, shown.stimulus)
        if shown.stimulus is None:
            self.mark(shown.time, "STIMULUS_OFF")
        else:
            # EyeLink's way to say where an image is, which reports and saliency models read.
            box = " ".join(f"{value:.0f}" for value in shown.box)
            self.mark(shown.time, f"!V IMGLOAD TOP_LEFT {shown.stimulus} {box}")


def _lack_of_face(recording: Recording) -> list[str]:
    states = recording.samples.drop_nulls("frame")["state"]
    unseen = (states == EyeState.NOT_SEEN.value).sum() / len(states)
    advice = "Check the light and your place, and record again."
    if unseen == 1:
        return [f"No face was seen, so the recording holds no gaze. {advice}"]
    if unseen > _UNSEEN_TO_TELL:
        return [f"No face was seen in {unseen:.0%} of the frames."]
    return [] if recording.has_gaze.any() else [f"The eyes were never seen open. {advice}"]


class PageClock:
    """The quickest of the last frames gives the offset, as loopback takes well under 1 ms."""

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=_FRAMES_KEPT)

    def heard(self, sent: float) -> None:
        """Note that a frame has just come in, which left the page at `sent`."""
        self._offsets.append(time.perf_counter() - sent)

    def now(self) -> float:
        return time.perf_counter() - min(self._offsets, default=0.0)

    def to_unix(self, page_time: float) -> float:
        return time.time() - (self.now() - page_time)

    def from_unix(self, unix_time: float) -> float:
        return self.now() - (time.time() - unix_time)
