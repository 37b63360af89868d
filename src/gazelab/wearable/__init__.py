"""Head-mounted cameras: the pupil in the eye camera, and gaze in the scene camera's frame."""

from gazelab.wearable.footage import Footage, open_footage
from gazelab.wearable.head_motion import HeadMotion, measure_head_motion, without_head_motion
from gazelab.wearable.profiles import Profile, profile_named
from gazelab.wearable.pupil import Pupil, PupilDetector
from gazelab.wearable.tracking import track_pupil

__all__ = [
    "Footage",
    "HeadMotion",
    "Profile",
    "Pupil",
    "PupilDetector",
    "measure_head_motion",
    "open_footage",
    "profile_named",
    "track_pupil",
    "without_head_motion",
]
