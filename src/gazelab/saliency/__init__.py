"""Where eyes will go in images and video: models, their scores, and scanpaths."""

from gazelab.events.stimuli import read_stimulus
from gazelab.saliency import hmax, metrics
from gazelab.saliency.comparison import Comparison, compare
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.data.gaze import GazeSet, load_gaze
from gazelab.saliency.data.spikes import FiringRates, load_firing_rates
from gazelab.saliency.evaluation import Evaluation, evaluate
from gazelab.saliency.fitting import Fit, fit
from gazelab.saliency.hmax.paper_model import fit_hmax
from gazelab.saliency.hmax.validation import validate_hmax
from gazelab.saliency.models import CentreBias, SaliencyModel, load_model
from gazelab.saliency.models.saccades import SaccadeModel, fit_saccades
from gazelab.saliency.prediction import predict, predict_scanpaths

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
