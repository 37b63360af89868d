"""How alert someone was: PERCLOS, EOG features and the model from one to the other."""

from gazelab.core.eog import Eog
from gazelab.fatigue.eog import Alignment, Movements, align, eog_events, eog_features
from gazelab.fatigue.evaluation import Evaluation, evaluate, grade
from gazelab.fatigue.model import FatigueModel
from gazelab.fatigue.pairing import with_perclos
from gazelab.fatigue.sessions import read_sessions
from gazelab.formats.biosignals import read_eog

__all__ = [
    "Alignment",
    "Eog",
    "Evaluation",
    "FatigueModel",
    "Movements",
    "align",
    "eog_events",
    "eog_features",
    "evaluate",
    "grade",
    "read_eog",
    "read_sessions",
    "with_perclos",
]
