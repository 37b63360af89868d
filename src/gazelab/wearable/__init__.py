"""Head-mounted cameras: the pupil in an infrared picture of the eye."""

from gazelab.wearable.pupil import Pupil, PupilDetector
from gazelab.wearable.tracking import track_pupil

__all__ = ["Pupil", "PupilDetector", "track_pupil"]
