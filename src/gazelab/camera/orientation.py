"""Refusing frames that lie on their side or upside down.

The networks find a face in those too, and its gaze is nonsense.
"""

from collections.abc import Sequence

import numpy as np

from gazelab.camera.detector import FaceDetector
from gazelab.core.arrays import Image
from gazelab.core.errors import GeometryError

_CLEAR_LEAD, _SURE_FACE = 1.0, 2.5  # in the detectors' summed logits
_FRAMES_TO_REFUSE = 3


class OrientationCheck:
    """Call it with frames that show a face. It rests once one of them is upright."""

    def __init__(self, detectors: Sequence[FaceDetector]) -> None:
        self._detectors = detectors
        self._turned_frames = 0
        self._upright = False

    def __call__(self, image: Image, roll: float) -> None:
        if self._upright:
            return
        turned = (np.ascontiguousarray(np.rot90(image, -n)) for n in range(4))
        scores = [sum(d.best_logit(each) for d in self._detectors) for each in turned]
        clear = max(scores) >= max(scores[0] + _CLEAR_LEAD, _SURE_FACE)
        # Where the detectors cannot tell, a mesh that lies on its side does.
        turns = np.argmax(scores) if clear else -round(roll / (np.pi / 2)) % 4
        self._upright = bool(turns == 0)
        self._turned_frames += not self._upright
        if self._turned_frames >= _FRAMES_TO_REFUSE:
            raise GeometryError(
                "The face is not upright in these frames. Add "
                f"{90 * turns} degrees to --rotate, which turns them clockwise."
            )
