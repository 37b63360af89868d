"""Whether a face is the one that calibrated, by its light and dark at the mesh's points.

This is no face recognition. Glare on glasses or a hand on the chin changes a signature as much as
another person does, so a poor likeness alone only casts doubt.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from gazelab.camera.face import head_of
from gazelab.camera.face.crop import Box, cut
from gazelab.camera.face.mesh import Face, FaceMesher
from gazelab.core.arrays import Floats, Image

ALIKE, UNLIKE = 0.83, 0.76  # likenesses of signatures

_SIZE, _SIDE = 48, 4  # pixels, and times the mesh's radius
_BLACK_LEVEL, _CONTRAST_BLUR, _FLAT = 10, 3, 4e-4
_BANDS = ((0.5, 2.0), (1.0, 4.0))  # blurs in pixels, whose differences leave out broad shadows
_TURN_COSTS = np.array([0.2, 0.5, 0.2])  # of likeness, for a radian of roll, yaw and pitch
_LEAST_ASYMMETRY = 0.02
_CHECK_EVERY_S = 0.5
_JUMP = 0.03  # of the face's box, from one frame to the next


def signature(image: Image, face: Face) -> Floats:
    """The face's pattern, then the head's roll, yaw and pitch. Signatures may be averaged."""
    centre = face.mesh.mean(axis=0)
    side = _SIDE * math.sqrt(((face.mesh - centre) ** 2).sum() / len(face.mesh))
    to_frame = Box(centre[0], centre[1], side, 0).matrix(2 * _SIZE)
    grey = cv2.cvtColor(cut(image, to_frame, 2 * _SIZE, 2 * _SIZE), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey.astype(np.float32), (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)
    levels = np.log(small + _BLACK_LEVEL)
    places = ((face.mesh[:, :2] - to_frame[:, 2]) * _SIZE / side - 0.5).astype(np.float32)
    bands = []
    for fine, coarse in _BANDS:
        band = cv2.GaussianBlur(levels, (0, 0), fine) - cv2.GaussianBlur(levels, (0, 0), coarse)
        band /= np.sqrt(cv2.GaussianBlur(band * band, (0, 0), _CONTRAST_BLUR) + _FLAT)
        values = cv2.remap(
            band, places[:, :1], places[:, 1:], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        bands.append(_unit(values.ravel().astype(float) - values.mean()))
    return np.concatenate([*bands, head_of(face)[3:]])


def correlation(first: Floats, second: Floats) -> float:
    return float(_unit(first[:-3]) @ _unit(second[:-3]))


def turn_cost(first: Floats, second: Floats) -> float:
    """The correlation that the same face may lose between these two poses."""
    return math.hypot(*((first[-3:] - second[-3:]) * _TURN_COSTS))


def likeness(first: Floats, second: Floats) -> float:
    return correlation(first, second) + turn_cost(first, second)


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-12))


class Identity:
    """Compares the followed face with the calibration's, twice a second and whenever it jumps.

    It is a `stranger` if the participant was recognised earlier, and the face was then lost or
    jumped, and is now unlike theirs.
    """

    def __init__(self, own: Floats) -> None:
        self.own, self._last_own = own, own
        self.likeness, self.recognised, self.stranger = 1.0, False, False
        self._box: Box | None = None
        self._checked = -math.inf

    @property
    def unlike(self) -> bool:
        """Whether the last frame showed a face, and not the participant's by the look of it."""
        return self._box is not None and (self.stranger or self.likeness < UNLIKE)

    @property
    def doubt(self) -> float:
        """From 0, for the participant's face, to 1."""
        return min(max((ALIKE - self.likeness) / (ALIKE - UNLIKE), 0.0), 1.0)

    def likeness_of(self, image: Image, face: Face) -> float:
        return likeness(signature(image, face), self.own)

    def update(self, image: Image, face: Face | None, time: float | None) -> None:
        before, self._box = self._box, face.box if face else None
        if face is None:
            return
        steady = before is not None and face.box.apart(before) < _JUMP
        if steady and time is not None and 0 <= time - self._checked < _CHECK_EVERY_S:
            return
        seen = signature(image, face)
        self.likeness, self._checked = likeness(seen, self.own), time or 0.0
        best = max(self.likeness, likeness(seen, self._last_own))
        changed = best < ALIKE if self.stranger else best < UNLIKE and not steady
        self.stranger = changed and self.recognised and time is not None
        if not self.stranger:
            self._last_own = seen
            self.recognised |= self.likeness >= ALIKE and time is not None

    def mirror_evidence(self, image: Image, face: Face, mesher: FaceMesher) -> float | None:
        """How much of the face's unlikeness goes when the frame is flipped, up to 1.

        None if it is unlike the participant's either way. A head that is turned the other way
        also looks mirrored, and so counts against the evidence.
        """
        flipped = np.ascontiguousarray(image[:, ::-1])
        box = replace(face.box, x=image.shape[1] - face.box.x, angle=-face.box.angle)
        if (twin := mesher(flipped, box)) is None:
            return None
        seen, mirrored = signature(image, face), signature(flipped, twin)
        as_it_is, flipped_back = correlation(seen, self.own), correlation(mirrored, self.own)
        if max(as_it_is, flipped_back) < UNLIKE:
            return None
        excuse = 2 * max(turn_cost(seen, self.own) - turn_cost(mirrored, self.own) - 0.03, 0)
        gain = flipped_back - as_it_is
        if gain < _LEAST_ASYMMETRY:
            return 0.0
        return max(gain - excuse, gain / 3) / (1 - as_it_is)
