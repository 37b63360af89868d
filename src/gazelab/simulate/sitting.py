"""A simulated sitting: frames to track, and the truth behind them."""

from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Image
from gazelab.core.camera import Camera
from gazelab.core.errors import InputError
from gazelab.core.recording import EyeState, Recording
from gazelab.core.screen import Edge, Screen
from gazelab.media import Frame, FrameSource, write_video
from gazelab.simulate.behaviour import Script, lid_openness, sway
from gazelab.simulate.drawing import Moment, draw
from gazelab.simulate.participant import Participant

_CLOSED_BELOW = 0.3
_CM_PER_DEGREE = 0.3  # A swaying head also shifts.
_EYES_BELOW_CAMERA_CM = 2.0


class Sitting(FrameSource):
    """A participant following a script. Frames are drawn as they are read.

    `head_motion` is how far the head sways, in degrees. `drowsiness` runs from 0 to 1.
    `truth` records where the eyes really pointed, and `targets` is the table for `calibrate`.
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
        with write_video(path, overwrite=overwrite) as add:
            for index, time in enumerate(self._times.tolist()):
                add(self.image(index), time)
