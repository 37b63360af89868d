"""Head-mounted cameras: the pupil in the eye camera, and gaze in the scene camera's frame."""

from gazelab.wearable.calibration import Calibration, fit_calibration
from gazelab.wearable.footage import Footage, open_footage
from gazelab.wearable.gaze import calibrate, map_pupils, track_gaze, write_footage
from gazelab.wearable.head_motion import HeadMotion, measure_head_motion, without_head_motion
from gazelab.wearable.marks import correct_offsets
from gazelab.wearable.profiles import Profile, profile_named
from gazelab.wearable.pupil import Pupil, PupilDetector
from gazelab.wearable.pupil_tracking import track_pupil
from gazelab.wearable.surfaces.mapping import SurfaceGaze, map_gaze
from gazelab.wearable.surfaces.markers import find_markers
from gazelab.wearable.surfaces.sheets import write_layouts, write_markers

__all__ = [
    "Calibration",
    "Footage",
    "HeadMotion",
    "Profile",
    "Pupil",
    "PupilDetector",
    "SurfaceGaze",
    "calibrate",
    "correct_offsets",
    "find_markers",
    "fit_calibration",
    "map_gaze",
    "map_pupils",
    "measure_head_motion",
    "open_footage",
    "profile_named",
    "track_gaze",
    "track_pupil",
    "without_head_motion",
    "write_footage",
    "write_layouts",
    "write_markers",
]
