"""Where eyes will go in images and video: models, their scores, and scanpaths."""

from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.loading import load_model
from gazelab.saliency.model import SaliencyModel
from gazelab.saliency.viewed import ViewedStimulus

__all__ = [
    "CentreBias",
    "SaliencyModel",
    "ViewedStimulus",
    "load_model",
]
