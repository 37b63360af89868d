"""One person at the page: from frames and commands to gaze, calibrations and recordings."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gazelab.camera import Calibration, GazeModel, Sample, Tracker, calibrate, recentre
from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.capture.live import commands
from gazelab.capture.live.calibration import CalibrationFrames, Validation
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.live.journal import Journal
from gazelab.capture.live.listeners import Event
from gazelab.capture.web.face_check import decode_frame, face_check
from gazelab.core.errors import CalibrationError, GazelabError, InputError
from gazelab.fatigue.alarm import Alarm
from gazelab.models import ModelStore

_SIZE_TOLERANCE = 0.01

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

    def process_frame(self, index: int, time: float, jpeg: bytes) -> dict[str, Any]:
        """What the page should know of a frame that was captured at `time`."""
        if not self._last_time < time < math.inf:
            return {}
        self._last_time = time
        if isinstance(self._run, CalibrationFrames):
            self._run.add(time, jpeg)
            return {}
        tracker, sample, seen, image = self._tracker, Sample(), None, None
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
        if tracker is None:
            return {"check": check}
        if self._run and seen:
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
        match command:
            case commands.SetUp():
                self._setup = command
                self._use(Tracker(screen=command.screen, model=self._model))
            case commands.Load():
                self._load(self._folder.load_calibration(command.calibration))
            case commands.BeginDots(purpose="validate"):
                self._run = Validation(self._calibration())
            case commands.BeginDots():
                self._run, self._recentring = CalibrationFrames(), command.purpose == "recentre"
            case commands.EndDots():
                return self._end_dots(command.dots)
            case commands.Start():
                self._start()
            case commands.Show():
                self._show(command)
            case commands.Mark():
                self.mark(command.time, command.text)
            case commands.Stop():
                if (path := self.stop(complete=command.complete)) is None:
                    raise InputError("The camera sent no frames, so nothing was recorded.")
                return {"name": path.stem, "folder": str(path.parent.resolve())}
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
        if self._recentring:
            calibration = recentre(self._calibration(), run, targets, model=model)
        else:
            calibration = calibrate(run, targets, setup.screen, model=model)
        self._use(Tracker(calibration, model=model))
        return {"name": self._folder.save_calibration(calibration, setup.name)}

    def _start(self) -> None:
        setup, tracker = self._ready()
        if self._frame_size is None:  # Frames are what sets the clock.
            raise InputError("The camera has sent no frame yet. Check it, and try again.")
        tracker.reset()
        # A saved calibration's distance was that of another day.
        screen = replace(tracker.screen, distance_cm=setup.distance_cm)
        source = {"kind": "browser", "camera": setup.camera, "stamps": setup.stamps}
        path, self._run = self._folder.new_journal(setup.name), None
        self._journal = Journal(
            path, tracker, screen, self.clock.to_unix(0), source, self._validation
        )

    def _show(self, shown: commands.Show) -> None:
        if self._journal:
            self._journal.show(shown.time, shown.stimulus)
        if shown.stimulus is None:
            self.mark(shown.time, "STIMULUS_OFF")
        else:
            # EyeLink's way to say where an image is, which reports and saliency models read.
            box = " ".join(f"{value:.0f}" for value in shown.box)
            self.mark(shown.time, f"!V IMGLOAD TOP_LEFT {shown.stimulus} {box}")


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
