"""Where eyes will go in images and video: models, their scores, and scanpaths."""

from gazelab.events.stimuli import read_stimulus
from gazelab.saliency import hmax, metrics
from gazelab.saliency.centre_bias import CentreBias
from gazelab.saliency.comparison import Comparison, compare
from gazelab.saliency.evaluation import Evaluation, evaluate
from gazelab.saliency.fitting import Fit, fit
from gazelab.saliency.gaze_loading import GazeSet, load_gaze
from gazelab.saliency.hmax.fitting import fit_hmax
from gazelab.saliency.hmax.validation import validate_hmax
from gazelab.saliency.loading import load_model
from gazelab.saliency.model import SaliencyModel
from gazelab.saliency.neural import FiringRates, load_firing_rates
from gazelab.saliency.prediction import predict, predict_scanpaths
from gazelab.saliency.saccade_fitting import fit_saccades
from gazelab.saliency.saccades import SaccadeModel
from gazelab.saliency.viewed import ViewedStimulus

__all__ = [
    "CentreBias",
    "Comparison",
    "Evaluation",
    "FiringRates",
    "Fit",
    "GazeSet",
    "SaccadeModel",
    "SaliencyModel",
    "ViewedStimulus",
    "compare",
    "evaluate",
    "fit",
    "fit_hmax",
    "fit_saccades",
    "hmax",
    "load_firing_rates",
    "load_gaze",
    "load_model",
    "metrics",
    "predict",
    "predict_scanpaths",
    "read_stimulus",
    "validate_hmax",
]
