"""From a camera that faces a person to where on the screen they look."""

from gazelab.camera.calibration import Calibration
from gazelab.camera.calibration.accuracy import errors_against
from gazelab.camera.calibration.fit import calibrate, recentre
from gazelab.camera.calibration.targets import calibration_dots
from gazelab.camera.encoders import Encoder
from gazelab.camera.networks import GazeModel, load_model
from gazelab.camera.samples import smooth
from gazelab.camera.track import TrackingInterrupted, track
from gazelab.camera.tracker import Sample, Tracker
from gazelab.core.screen import Camera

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
