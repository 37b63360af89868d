"""A simulated sitting: what is shown, what the eyes, lids and head do, and the frames to track."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.screen import Camera, Edge, Screen
from gazelab.media import Frame, FrameSource, write_video
from gazelab.simulate.participant import Moment, Participant, draw

_SACCADE_S = 0.05
_CLOSING_S, _OPENING_S = 0.07, 0.13

_CLOSED_BELOW = 0.3
_CM_PER_DEGREE = 0.3  # A swaying head also shifts.
_EYES_BELOW_CAMERA_CM = 2.0


@dataclass(frozen=True)
class Script:
    """What is shown and where the eyes go.

    Attributes:
        duration: Seconds.
        target: Gives the target's n x 2 screen pixels for n times.
        gaze: The same for the eyes.
    """

    duration: float
    target: Callable[[Floats], Floats]
    gaze: Callable[[Floats], Floats]


def dots(points_px: ArrayLike, dwell: float = 1.5, latency: float = 0.22) -> Script:
    """A script that shows dots one after another.

    Args:
        points_px: The dots, n x 2, in screen pixels.
        dwell: How long each is shown, in seconds.
        latency: Seconds until the eyes leave for it.
    """
    points = np.asarray(points_px, dtype=float)

    def shown(times: Floats) -> Floats:
        return np.asarray(points.take(((times + 1e-9) // dwell).astype(int), axis=0, mode="clip"))

    def gaze(times: Floats) -> Floats:
        since = times - latency
        travelled = _ease((since + 1e-9) % dwell / _SACCADE_S)[:, None]
        return shown(since - dwell) * (1 - travelled) + shown(since) * travelled

    return Script(len(points) * dwell, shown, gaze)


def moving_target(screen: Screen, duration: float = 20, lag: float = 0.1) -> Script:
    """A script with a target that sweeps the screen in loops.

    Args:
        screen: The screen to sweep.
        duration: Seconds.
        lag: By how many seconds the eyes trail the target.
    """

    def shown(times: Floats) -> Floats:
        loops = np.sin(2 * np.pi * times[:, None] / (duration / 2, duration / 3))
        return screen.size_px * (0.5 + 0.42 * loops)

    return Script(duration, shown, lambda times: shown(times - lag))


def lid_openness(times: Floats, drowsiness: float, rng: np.random.Generator) -> Floats:
    """Blinks, 15 a minute when alert. Drowsiness, from 0 to 1, makes them slower, longer and more
    frequent, lowers the lids between them, and adds microsleeps.
    """
    openness = np.ones(len(times))
    slowness = 1 + 1.5 * drowsiness
    onset = rng.uniform(0.7, 3)
    while onset < times[-1]:
        asleep = rng.random() < 0.3 * drowsiness**2
        shut = rng.uniform(0.6, 2.5) if asleep else rng.uniform(0.04, 0.09) + 0.25 * drowsiness
        reopens = onset + _CLOSING_S * slowness + shut
        end = reopens + _OPENING_S * slowness
        span = slice(*np.searchsorted(times, (onset, end)))
        closing = _ease((times[span] - onset) / (_CLOSING_S * slowness))
        openness[span] = 1 - closing + _ease((times[span] - reopens) / (end - reopens))
        onset = end + 0.7 + rng.exponential(3 / (1 + drowsiness))
    return openness * (1 - 0.3 * drowsiness)


def sway(times: Floats, rng: np.random.Generator) -> Floats:
    """Six slow, smooth wanderings within -1 and 1, one for each of the head's freedoms."""
    hertz, phases = rng.uniform(0.04, 0.2, (2, 6)), rng.uniform(0, 2 * np.pi, (2, 6))
    return np.asarray(np.sin(2 * np.pi * hertz * times[:, None, None] + phases).mean(axis=1))


def _ease(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)


class Sitting(FrameSource):
    """A participant following a script before a webcam. Frames are drawn as they are read.

    Args:
        participant: Who is drawn.
        screen: With its size in cm. Unless it says otherwise, the camera is on top.
        script: From `dots` or `moving_target`.
        head_motion: How far the head sways, in degrees.
        drowsiness: From 0 to 1.
        fps: Frames a second.
        size: The frames' width and height in pixels.
        camera: The lens. By default a usual webcam's.
        seed: For blinks, sway and sensor noise.

    Attributes:
        targets: `frame`, `x`, `y`: the table for `calibrate`.
        truth: A recording of `frame`, `time`, `x`, `y` (screen pixels), `openness`, `state`,
            `distance_cm`, and `head_yaw`, `head_pitch`, `head_roll` in degrees.

    Examples:
        >>> from gazelab import Screen
        >>> sitting = Sitting(Participant(), Screen(1920, 1080, 34.4, 19.4), dots([(960, 540)]))
        >>> sitting.count, sitting.image(0).shape, sitting.targets.row(0)
        (45, (480, 640, 3), (0, 960.0, 540.0))
    """

    def __init__(
        self,
        participant: Participant,
        screen: Screen,
        script: Script,
        *,
        head_motion: float = 1.0,
        drowsiness: float = 0.0,
        fps: float = 30,
        size: tuple[int, int] = (640, 480),
        camera: Camera | None = None,
        seed: int = 0,
    ) -> None:
        if not 0 <= drowsiness <= 1:
            raise InputError(f"The drowsiness is {drowsiness}. Give a number from 0 to 1.")
        if not script.duration * fps >= 1:
            raise InputError(f"{script.duration} s at {fps} frames a second is less than a frame.")
        self.name = "The simulated sitting"
        self.metadata = {"kind": "simulation", "seed": seed}
        self.count = round(script.duration * fps)
        self._participant, self._size, self._camera, self._seed = participant, size, camera, seed
        screen = screen if screen.camera_cm else screen.with_camera_at(Edge.TOP)

        rng = np.random.default_rng(seed)
        self._times = np.arange(self.count) / fps
        gaze, target = script.gaze(self._times), script.target(self._times)
        self._gaze_cm = screen.px_to_camera_cm(gaze)
        self._openness = lid_openness(self._times, drowsiness, rng)
        turns, shifts = np.hsplit(sway(self._times, rng) * head_motion, 2)
        self._head = turns * (1, 0.6, 0.4) + (participant.yaw, participant.pitch, participant.roll)
        self._eyes = shifts * _CM_PER_DEGREE + (0, -_EYES_BELOW_CAMERA_CM, participant.distance)

        frames = pl.DataFrame({"frame": np.arange(self.count), "time": self._times})
        self.targets = frames.select("frame", x=target[:, 0], y=target[:, 1])
        samples = frames.with_columns(
            x=gaze[:, 0],
            y=gaze[:, 1],
            openness=self._openness,
            state=pl.Series(
                np.where(self._openness < _CLOSED_BELOW, EyeState.CLOSED, EyeState.OPEN)
            ),
            distance_cm=np.linalg.norm(self._eyes, axis=1),
            head_yaw=self._head[:, 0],
            head_pitch=self._head[:, 1],
            head_roll=self._head[:, 2],
        )
        self.truth = Recording(samples, screen=screen, metadata={"source": self.metadata})

    def image(self, index: int) -> Image:
        """The RGB frame of this number, from 0."""
        gaze, eyes, head = (tuple(rows[index]) for rows in (self._gaze_cm, self._eyes, self._head))
        moment = Moment(gaze, eyes, head, self._openness[index])
        image = draw(self._participant, moment, self._size, self._camera)
        rng = np.random.default_rng((self._seed, index))
        # Three random bits a value make sensor noise of about two levels, and make it fast.
        bits = np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape) & 7
        noisy = cv2.addWeighted(image, 1, bits, 1, -3.5)
        return np.asarray(noisy, dtype=np.uint8)

    def __iter__(self) -> Generator[Frame]:
        for index, time in enumerate(self._times.tolist()):
            yield Frame(index, time, self.image(index))

    def save_video(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the frames to an MP4 file. Only with `overwrite` is another's file replaced."""
        with write_video(path, overwrite=overwrite) as add:
            for index, time in enumerate(self._times.tolist()):
                add(self.image(index), time)
