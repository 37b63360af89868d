"""Frames in, gaze out, one frame at a time."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazelab.camera.calibration import Calibration
from gazelab.camera.calibration.gaze_map import features_of
from gazelab.camera.encoders import DEFAULT_ENCODERS, Encoder, geometric_angles
from gazelab.camera.face import Observation, frame_size
from gazelab.camera.face.eyes import CLOSED_OPENNESS, TYPICAL_OPEN_GAP
from gazelab.camera.face.follower import FACE_MODELS, FaceFollower
from gazelab.camera.networks import (
    ModelChoice,
    Reading,
    check_frame,
    load_model,
    model_for,
    setup_for,
)
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.provenance import provenance
from gazelab.core.recording import EyeState
from gazelab.core.screen import TYPICAL_FOV_DEG, Camera, Edge, Screen
from gazelab.models import ModelStore

# A network may call half-closed lids shut, if it is sure. It cannot overrule lids that are open.
_SURELY_CLOSED, _LOWERED_OPENNESS = 0.9, 0.7
_FORGET_AFTER_S = 0.5


class Sample(NamedTuple):
    """One frame's result. Gaze is None unless the eyes are open, and all is None without a face.

    `x`, `y` are screen pixels; `camera_x_cm`, `camera_y_cm` are the same point from the camera,
    to the participant's right and up. The head's angles are in degrees from facing the screen
    squarely: turned to the participant's right, raised, and tilted to their right shoulder.
    """

    x: float | None = None
    y: float | None = None
    confidence: float = 0.0
    openness: float | None = None
    state: EyeState = EyeState.NOT_SEEN
    off_screen: bool | None = None
    camera_x_cm: float | None = None
    camera_y_cm: float | None = None
    lid_gap: float | None = None
    distance_cm: float | None = None
    head_yaw: float | None = None
    head_pitch: float | None = None
    head_roll: float | None = None


class Tracker:
    """Frames in, gaze out.

    Give it a calibration or, for rough gaze from geometry alone, a screen with its size in cm.

    `model` is a gaze network, as `load_model` takes it. It gives the gaze where there is no
    calibration; a calibration finds the one that it was made with by itself.
    `truncate` moves gaze that is off the screen to its edge; `off_screen` still says so.
    """

    def __init__(
        self,
        calibration: Calibration | str | Path | None = None,
        *,
        screen: Screen | None = None,
        camera: Camera | None = None,
        model: ModelChoice | None = None,
        truncate: bool = False,
        encoders: Sequence[Encoder] = DEFAULT_ENCODERS,
    ) -> None:
        if isinstance(calibration, str | Path):
            calibration = Calibration.load(calibration)
        if calibration is not None:
            calibration.check_setup(screen, camera)
            self.model = model_for(calibration.model, model)
            calibration.check_encoders([*encoders, self.model] if self.model else encoders)
            screen, camera, self._plane = calibration.screen, calibration.camera, calibration.plane
        else:
            self.model = None if model is None else load_model(model)
            if self.model:
                screen, camera = setup_for(self.model, screen, camera or Camera())
            if screen is None or not (screen.width_cm or (self.model and self.model.screen_px)):
                raise GeometryError(
                    "Give `calibration` or, for rough gaze without one, `screen` with its "
                    "size in cm (`width_cm`)."
                )
            unplaced = screen.width_cm and not screen.camera_cm
            self._plane = screen.with_camera_at(Edge.TOP) if unplaced else screen
        self.calibration, self.screen, self.camera = calibration, screen, camera or Camera()
        self.open_gap = calibration.open_gap if calibration else TYPICAL_OPEN_GAP
        self.seen: Observation | None = None
        """The last frame's landmarks, for drawing."""
        self._truncate, self._encoders = truncate, encoders
        self._follower = FaceFollower(ModelStore())
        self._memory: Any = None
        self._remembered_at = -math.inf

    @property
    def assumptions(self) -> list[str]:
        """The geometry that was not given and had to be assumed."""
        assumed = []
        if self.screen.camera_cm is None and self._plane.camera_cm is not None:
            assumed.append("the camera sits above the middle of the screen")
        if self.camera.fov_deg is None:
            assumed.append(f"the camera's diagonal field of view is {TYPICAL_FOV_DEG:g} degrees")
        return assumed

    @property
    def capture_size(self) -> tuple[int, int] | None:
        """The frame size to ask of a live camera, if the calibration or the model needs one."""
        fitted = self.calibration or self.model
        if fitted is None or fitted.frame_size is None:
            return None
        width, height = fitted.frame_size
        return (height, width) if self.camera.rotate % 180 else (width, height)

    @property
    def provenance(self) -> dict[str, Any]:
        parameters = {"truncate": self._truncate, "assumed": self.assumptions, **vars(self.camera)}
        parameters["calibration"] = self.calibration and {
            "encoders": list(self.calibration.encoders),
            "expected_error": vars(self.calibration.expected_error),
            **self.calibration.provenance,
        }
        network = {self.model.reference.name: self.model.sha256} if self.model else {}
        return provenance(parameters, {**FACE_MODELS, **network})

    @property
    def stranger_until(self) -> float:
        """Samples up to this time turned out to be of someone other than the participant."""
        return self._follower.stranger_until

    def reset(self) -> None:
        """Forget the face, before frames of another recording."""
        self._follower.reset()
        self._memory = None

    def process(self, image: Image, time: float | None = None) -> Sample:
        """Track one RGB frame. With `time`, in seconds, the face is followed from the last one."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise InputError(
                f"A frame is {image.dtype} of shape {image.shape}. Give height x width x RGB uint8."
            )
        image, self.seen = self.camera.upright(image), None
        if self.calibration:
            self.calibration.check_frame(frame_size(image))
        elif self.model:
            check_frame(self.model, frame_size(image))
        self.seen = seen = Observation.of(image, self._follower(image, time))
        if seen is None:
            self._memory = None
            return Sample()
        head, lid_gap = seen.head, seen.lid_gap
        sightline = Sightlines(head, self.camera, frame_size(image))
        right, down, away = sightline.directions(np.array([head.yaw, head.pitch]))[0].tolist()
        sample = Sample(
            openness=min(lid_gap / self.open_gap, 1.0),
            state=EyeState.CLOSED,
            lid_gap=lid_gap,
            distance_cm=sightline.distance_cm.item(),
            head_yaw=math.degrees(math.atan2(-right, -away)),
            head_pitch=math.degrees(math.asin(-down)),
            head_roll=math.degrees(-head.roll),
        )
        if lid_gap < CLOSED_OPENNESS * self.open_gap:
            return sample
        reading = self._read(seen, time)
        lowered = lid_gap < _LOWERED_OPENNESS * self.open_gap
        if reading and lowered and reading.closed > _SURELY_CLOSED:
            return sample
        return self._with_gaze(sample, seen, sightline, reading)

    def _read(self, seen: Observation, time: float | None) -> Reading | None:
        if self.model is None:
            return None
        follows = time is not None and 0 < time - self._remembered_at < _FORGET_AFTER_S
        reading = self.model.read(seen, memory=self._memory if follows else None)
        self._memory, self._remembered_at = reading.memory, -math.inf if time is None else time
        return reading

    def _point(
        self, seen: Observation, sightline: Sightlines, reading: Reading | None
    ) -> tuple[Floats, float]:
        """The gaze in pixels, and how familiar the eyes look to the calibration."""
        familiarity = np.zeros(1)
        if self.calibration:
            features = features_of(seen, self._encoders)
            if reading:
                features = np.concatenate([features, reading.features])
            angles, familiarity = self.calibration.gaze_map(features[None])
        elif reading is None:
            angles = geometric_angles(seen.head, seen.eyes)
        elif reading.point_px is not None:
            return reading.point_px, 0.0
        elif reading.point_cm is not None:
            return self._plane.camera_cm_to_px(reading.point_cm), 0.0
        else:
            angles = reading.features[:2]
        return self._plane.camera_cm_to_px(sightline.points(angles)[0]), familiarity.item()

    def _with_gaze(
        self, sample: Sample, seen: Observation, sightline: Sightlines, reading: Reading | None
    ) -> Sample:
        point, familiarity = self._point(seen, sightline, reading)
        off_screen = not self.screen.contains(point)
        if self._truncate:
            point = self.screen.truncate(point)
        x_cm, y_cm = (
            self._plane.px_to_camera_cm(point).tolist() if self.screen.width_cm else (None, None)
        )
        facing = max(math.cos(seen.head.yaw) * math.cos(seen.head.pitch), 0)
        uncovered = min(2 * float(seen.eyes.lid_gaps.min()) / self.open_gap, 1)
        uncovered *= 1 - reading.closed / 2 if reading else 1
        return sample._replace(
            x=float(point[0]),
            y=float(point[1]),
            confidence=seen.face.presence * facing * uncovered * (1 + familiarity) / 2,
            state=EyeState.OPEN,
            off_screen=off_screen,
            camera_x_cm=x_cm,
            camera_y_cm=y_cm,
        )
