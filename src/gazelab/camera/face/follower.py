"""Staying on one face from frame to frame."""

import math
from collections.abc import Sequence

from gazelab.camera.face.crop import Box
from gazelab.camera.face.detector import FaceDetector, OrientationCheck
from gazelab.camera.face.identity import ALIKE, UNLIKE, Identity
from gazelab.camera.face.mesh import Face, FaceMesher
from gazelab.core.arrays import Floats, Image
from gazelab.models import ModelStore
from gazelab.models.catalog import FACE_MESH, FAR_FACES, NEAR_FACES

FACE_MODELS = {model.name: model.sha256 for model in (NEAR_FACES, FAR_FACES, FACE_MESH)}

_SCAN_EVERY_S, _SCAN_ALONE_S = 0.5, 2.0  # A scan costs as much as two frames.
_FORGET_BYSTANDER_S = 3.0
_PASSER_BY_S, _GONE_S = 1.5, 0.2
_EARLY_S = 20.0
_SAME_PLACE = 0.35  # of a box's side
_BACKGROUND = 0.35  # of the frame's short side: a box this small is a metre from a webcam
_WELL_IN_FRONT = 1.7
_SETTLED = 0.04


class FaceFollower:
    """Starts on the most prominent face, or on the one with this `signature`, and follows it.

    Faces seen at the same time as the participant's are bystanders. They are followed too, so
    that none is taken for the participant when the participant is lost. The first face gives way
    only if it leaves almost at once, if it leaves early while another that was there from the
    start stays, if it is in the background when someone sits down in front, or if another has the
    signature. It was then someone else's, in view until `stranger_until`.
    """

    def __init__(self, store: ModelStore, signature: Floats | None = None) -> None:
        self.mesher = FaceMesher(store)
        self._near, self._far = FaceDetector.near(store), FaceDetector.far(store)
        self._signature = signature
        self.reset()

    def reset(self) -> None:
        """Begin another recording."""
        self._check_orientation = OrientationCheck((self._near, self._far))
        self.identity = None if self._signature is None else Identity(self._signature)
        self._forget()

    def _forget(self, stranger_until: float = -math.inf) -> None:
        self.stranger_until = stranger_until
        self._box: Box | None = None
        self._lost, self._rival = True, False
        self._bystanders: list[tuple[Box, float]] = []
        self._scanned = -math.inf
        self._first_seen, self._last_seen = math.inf, -math.inf

    def __call__(self, image: Image, time: float | None) -> Face | None:
        """The participant's face. A frame with no time owes nothing to the frames before it."""
        if time is None or time < self._scanned:
            self._forget()
        face = None if self._lost or self._box is None else self._settle(image, self._box, 1)
        face = face or self._search(image, time or 0)
        if face is not None:
            self._check_orientation(image, face.box.angle)
        if face is not None and time is not None:
            alone = not self._bystanders and time - self._first_seen > _SCAN_ALONE_S
            if time - self._scanned >= (_SCAN_ALONE_S if alone else _SCAN_EVERY_S):
                face = self._scan(image, time, face)
            self._box = face.box
            self._first_seen, self._last_seen = min(self._first_seen, time), time
        self._lost = face is None or time is None
        if self.identity:
            self.identity.update(image, face, time)
        return face

    def _settle(self, image: Image, box: Box, passes: int) -> Face | None:
        """The mesh is biased in a box that is off the face, so it is rerun from its own box."""
        for done in range(1, 4):
            face = self.mesher(image, box)
            if face is None or (done >= passes and box.apart(face.box) < _SETTLED):
                break
            box = face.box
        return face

    def _scan(self, image: Image, time: float, face: Face) -> Face:
        others = [box for box in self._far(image) if box.apart(face.box) > _SAME_PLACE]
        known = bool(others and self.identity and self.identity.likeness_of(image, face) >= ALIKE)
        if not known and (own := self._recognise(image, others)):
            return own
        for box in [] if known else others:
            if _behind(face.box, box, image) and (nearer := self._settle(image, box, 3)):
                self._give_way()
                return nearer
        self._rival |= bool(others) and self._box is None
        self._note_bystanders(others, time)
        self._scanned = time
        return face

    def _recognise(self, image: Image, boxes: Sequence[Box]) -> Face | None:
        """Change to the face that has the signature, if it is among these."""
        if face := self._with_likeness(image, boxes, ALIKE):
            self._give_way()
        return face

    def _with_likeness(self, image: Image, boxes: Sequence[Box], least: float) -> Face | None:
        for box in boxes if self.identity else ():
            face = self._settle(image, box, 3)
            if self.identity and face and self.identity.likeness_of(image, face) >= least:
                return face
        return None

    def _give_way(self) -> None:
        """The face so far was someone else's, unless the participant was recognised in it."""
        was_own = self.identity and self.identity.recognised
        self._forget(self.stranger_until if was_own else self._last_seen)

    def _search(self, image: Image, time: float) -> Face | None:
        last = self._box
        stayed, gone = self._last_seen - self._first_seen, time - self._last_seen
        was_passing = stayed < _PASSER_BY_S and gone >= _GONE_S
        was_passing |= self._rival and stayed < _EARLY_S and gone >= stayed / 2
        was_passing &= not (self.identity and self.identity.recognised)
        for detector in (self._near, self._far):
            found = detector(image)
            further = [box for box in found if last and _behind(box, last, image)]
            if leaning_back := self._with_likeness(image, further, UNLIKE):
                return leaning_back
            boxes = [box for box in found if box not in further]
            others = [box for box in boxes if self._is_bystander(box)]
            if (others or len(boxes) > 1) and (own := self._recognise(image, boxes)):
                return own
            self._note_bystanders(others, time)
            boxes.sort(
                key=lambda b: (b in others, b.apart(last) if last else -_prominence(b, image))
            )
            for box in boxes:
                succeeds = (
                    was_passing and last and (self._rival or box.side * _WELL_IN_FRONT > last.side)
                )
                if (succeeds or box not in others) and (face := self._settle(image, box, 3)):
                    if box in others:
                        self._forget(self._last_seen)
                    return face
        return None

    def _is_bystander(self, box: Box) -> bool:
        nearest = min((box.apart(other) for other, _ in self._bystanders), default=math.inf)
        return nearest < 1 and (self._box is None or nearest < box.apart(self._box))

    def _note_bystanders(self, boxes: Sequence[Box], time: float) -> None:
        unseen = [
            (old, seen)
            for old, seen in self._bystanders
            if time - seen < _FORGET_BYSTANDER_S and all(old.apart(b) > _SAME_PLACE for b in boxes)
        ]
        self._bystanders = unseen + [(box, time) for box in boxes]


def _prominence(box: Box, image: Image) -> float:
    """A participant is near the camera, and in front of it."""
    return float(box.side * (1 - abs(box.x / image.shape[1] - 0.5)))


def _behind(box: Box, other: Box, image: Image) -> bool:
    """Whether a face is in the background, and the other well in front of it."""
    return box.side < min(_BACKGROUND * min(image.shape[:2]), other.side / _WELL_IN_FRONT)
