"""From a camera that faces a person to where on the screen they look."""

from gazelab.camera.calibrating import calibrate, recentre
from gazelab.camera.calibration import Calibration
from gazelab.camera.dots import calibration_dots
from gazelab.camera.encoders import Encoder
from gazelab.camera.gaze_model import GazeModel
from gazelab.camera.model_choice import load_model
from gazelab.camera.scoring import errors_against
from gazelab.camera.smoothing import smooth
from gazelab.camera.tracker import Sample, Tracker
from gazelab.camera.tracking import TrackingInterrupted, track
from gazelab.core.camera import Camera

__all__ = [
    "Calibration",
    "Camera",
    "Encoder",
    "GazeModel",
    "Sample",
    "Tracker",
    "TrackingInterrupted",
    "calibrate",
    "calibration_dots",
    "errors_against",
    "load_model",
    "recentre",
    "smooth",
    "track",
]
