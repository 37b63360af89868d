"""Frames in, gaze out, one frame at a time."""

import math
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazelab.camera.calibration import Calibration
from gazelab.camera.calibration.accuracy import ROUGH_SPREAD, added_error, likeliest_point
from gazelab.camera.calibration.drift import Drift
from gazelab.camera.encoders import DEFAULT_ENCODERS, Encoder, features_of, rough_angles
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
from gazelab.camera.sightline import STAND_IN_DIAGONAL_CM, Sightlines, plane_of
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.provenance import provenance
from gazelab.core.recording import EyeState
from gazelab.core.screen import TYPICAL_FOV_DEG, Camera, Screen
from gazelab.models import ModelStore

# A network may call half-closed lids shut, if it is sure. It cannot overrule lids that are open.
_SURELY_CLOSED, _LOWERED_OPENNESS = 0.9, 0.7
_FORGET_AFTER_S = 0.5
_LOOK_S, _LOOK_FRAMES = 0.25, 60
_MIRROR_CHECKS = 5
_SURELY_MIRRORED, _PERHAPS_MIRRORED = 0.35, 0.15
_SPREAD = 0.3  # on each axis, of a calibrated frame's error
_MEAN_MISS = 1.2  # times the spread of rough gaze
# Of a place off the screen against one on it. The second reaches 2.5 errors beyond the edge.
_ROUGH_ODDS, _ODDS = 0.003, 1e-15


class Sample(NamedTuple):
    """One frame's result. Gaze is None unless the eyes are open, and all is None without a face.

    `x`, `y` are screen pixels; `camera_x_cm`, `camera_y_cm` are the same point from the camera,
    to the participant's right and up. The head's angles are in degrees from facing the screen
    squarely: turned to the participant's right, raised, and tilted to their right shoulder.
    `error` is the distance in pixels by which the gaze is expected to miss.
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
    error: float | None = None


class Tracker:
    """Frames in, gaze out.

    Give it a calibration or, for rough gaze from geometry alone, a screen with its size in cm.

    Args:
        calibration: From `calibrate`, or its file.
        screen: Needed without a calibration, and checked against one.
        camera: The lens and its mounting.
        model: A gaze network, as `load_model` takes it. It gives the gaze where there is no
            calibration; a calibration finds the one that it was made with by itself.
        truncate: Moves gaze that is off the screen to its edge; `off_screen` still says so.
        encoders: Those that the calibration was made with.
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
            encoders = calibration.own_encoders(encoders, self.model)
            mirrored = calibration.camera.mirrored or bool(camera and camera.mirrored)
            screen, self._plane = calibration.screen, calibration.plane
            camera = replace(calibration.camera, mirrored=mirrored)
        else:
            self.model = None if model is None else load_model(model)
            if self.model:
                screen, camera = setup_for(self.model, screen, camera or Camera())
            if screen is None or not (screen.width_cm or (self.model and self.model.screen_px)):
                raise GeometryError(
                    "Give `calibration` or, for rough gaze without one, `screen` with its "
                    "size in cm (`width_cm`)."
                )
            self._plane = plane_of(screen, STAND_IN_DIAGONAL_CM)
        self.calibration, self.screen, self.camera = calibration, screen, camera or Camera()
        self.open_gap = calibration.open_gap if calibration else TYPICAL_OPEN_GAP
        self.seen: Observation | None = None
        """The last frame's landmarks, for drawing."""
        self._px_per_cm = math.hypot(*self._plane.size_px) / math.hypot(*self._plane.size_cm)
        self._truncate, self._encoders = truncate, encoders
        self._follower = FaceFollower(ModelStore(), calibration.signature if calibration else None)
        self._memory: Any = None
        self._remembered_at = -math.inf
        self._given_camera, self._drift = self.camera, Drift()
        self._recent: deque[tuple[float | None, Sightlines, Floats]] = deque(maxlen=_LOOK_FRAMES)
        self.reset()

    @property
    def assumptions(self) -> list[str]:
        """The geometry that was not given and had to be assumed."""
        assumed = []
        if self.screen.camera_cm is None and (self.calibration or self.screen.width_cm):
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
        parameters["looks_learnt"] = self._drift.n_looks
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
        self._recent.clear()
        self._memory, self.camera, self._mirror_checks = None, self._given_camera, _MIRROR_CHECKS

    @property
    def doubts_face(self) -> bool:
        """Whether the last face is unlike the one that calibrated."""
        return self._follower.identity is not None and self._follower.identity.unlike

    def learn(self, x: float, y: float) -> bool:
        """Learn the present offset from a look whose place is known, as at a cross or a click.

        Call it at the end of the look: it uses the last 0.25 s of frames, or the last still. Later
        samples have the offset taken out. Old looks are forgotten as new ones come.

        Args:
            x: Where the participant is looking, in screen pixels from the left.
            y: The same from the top.

        Returns:
            Whether there were open eyes to learn from.
        """
        if not math.isfinite(x + y):
            raise InputError(f"The look is at {x}, {y}. Give two numbers, in screen pixels.")
        target_cm = self._plane.px_to_camera_cm([(x, y)])
        offsets = [line.angles(target_cm)[0] - angles for _, line, angles in self._recent]
        if offsets:
            self._drift.learn(np.median(offsets, axis=0), self._recent[-1][0])
        self._recent.clear()
        return bool(offsets)

    def process(self, image: Image, time: float | None = None) -> Sample:
        """Track one frame.

        Args:
            image: Height x width x RGB, as uint8.
            time: In seconds. With it, the face is followed from the last frame.
        """
        raw = image = np.asarray(image)
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise InputError(
                f"A frame is {image.dtype} of shape {image.shape}. Give height x width x RGB uint8."
            )
        image, self.seen = self.camera.upright(image), None
        if self.calibration:
            self.calibration.check_frame(frame_size(image))
        elif self.model:
            check_frame(self.model, frame_size(image))
        while self._recent:
            then = self._recent[0][0]
            if time is not None and then is not None and 0 <= time - then < _LOOK_S:
                break
            self._recent.popleft()
        seen = Observation.of(image, self._follower(image, time))
        if seen and self._mirror_checks and self._is_mirror_image(seen):
            self.camera = replace(self.camera, mirrored=not self.camera.mirrored)
            self._follower.reset()
            return self.process(raw, time)
        identity = self._follower.identity
        self.seen = seen = None if identity and identity.stranger else seen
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
        return self._with_gaze(sample, seen, sightline, reading, time)

    def _is_mirror_image(self, seen: Observation) -> bool:
        """Whether the frame is clearly more like the calibration's face when it is flipped."""
        if (identity := self._follower.identity) is None:
            return False
        evidence = identity.mirror_evidence(seen.image, seen.face, self._follower.mesher)
        self._mirror_checks = self._mirror_checks - 1 if evidence is None else 0
        if evidence is None or evidence < _PERHAPS_MIRRORED:
            return False
        sure = evidence >= _SURELY_MIRRORED
        warnings.warn(
            "These frames are mirror images of the calibration's, so they are flipped."
            if sure
            else "These frames may be mirror images of the calibration's, which would swap left "
            "and right. If so, give `mirrored=True`. A turn or light from the other side can "
            "look the same.",
            GazelabWarning,
            stacklevel=3,
        )
        return sure

    def _read(self, seen: Observation, time: float | None) -> Reading | None:
        if self.model is None:
            return None
        follows = time is not None and 0 < time - self._remembered_at < _FORGET_AFTER_S
        reading = self.model.read(seen, memory=self._memory if follows else None)
        self._memory, self._remembered_at = reading.memory, -math.inf if time is None else time
        return reading

    def _angles(
        self, seen: Observation, sightline: Sightlines, reading: Reading | None
    ) -> tuple[Floats, float]:
        """Yaw and pitch, and how familiar the eyes look to the calibration."""
        if self.calibration:
            features = features_of(seen, self._encoders, geometry=self.calibration.geometry)
            if reading:
                features = np.concatenate([features, reading.features])
            angles, familiarity = self.calibration.gaze_map(features[None])
            return angles[0], familiarity.item()
        if reading is None:
            return rough_angles(seen), 0.0
        if reading.point_px is not None:
            return sightline.angles(self._plane.px_to_camera_cm([reading.point_px]))[0], 0.0
        if reading.point_cm is not None:
            return sightline.angles(reading.point_cm[None])[0], 0.0
        return reading.features[:2], 0.0

    def _weighed(
        self, point: Floats, seen: Observation, distance_cm: float, familiarity: float, doubt: float
    ) -> tuple[Floats, float | None]:
        """The likeliest gaze for an estimate, and its error, in pixels."""
        own, px_per_radian = self.calibration, distance_cm * self._px_per_cm
        if own is None and self.model:  # Nothing says how good a network is on this person.
            return point, None
        if own is None:
            spread = ROUGH_SPREAD * px_per_radian
            on_screen = (spread**-2 + 12 / self.screen.size_px**2) ** -0.5
            error = _MEAN_MISS * math.hypot(*on_screen)
            return likeliest_point(point, spread, _ROUGH_ODDS, self.screen), error
        added = added_error(seen.head, own.postures, familiarity, doubt) * px_per_radian
        error = math.hypot(own.expected_error.px, added)
        if own.method == 1:
            return point, error
        return likeliest_point(point, np.full(2, _SPREAD * error), _ODDS, self.screen), error

    def _with_gaze(
        self,
        sample: Sample,
        seen: Observation,
        sightline: Sightlines,
        reading: Reading | None,
        time: float | None,
    ) -> Sample:
        angles, familiarity = self._angles(seen, sightline, reading)
        self._recent.append((time, sightline, angles))
        doubt = self._follower.identity.doubt if self._follower.identity else 0.0
        point = self._plane.camera_cm_to_px(sightline.points(angles + self._drift.offset)[0])
        point, error = self._weighed(point, seen, sightline.distance_cm.item(), familiarity, doubt)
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
            confidence=seen.face.presence
            * facing
            * uncovered
            * (1 + familiarity)
            / 2
            * (1 - 0.8 * doubt),
            error=error,
            state=EyeState.OPEN,
            off_screen=off_screen,
            camera_x_cm=x_cm,
            camera_y_cm=y_cm,
        )
