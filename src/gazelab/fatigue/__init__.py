"""How alert someone was: PERCLOS, EOG features and the model from one to the other."""

from gazelab.core.recording.eog import Eog
from gazelab.fatigue.agreement import Agreement, agreement
from gazelab.fatigue.alarm import Alarm
from gazelab.fatigue.analysis import (
    EogAnalysis,
    PerclosAnalysis,
    analyse_eog,
    analyse_perclos,
    evaluate_tables,
)
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.eog import Alignment, Movements, align, eog_events, eog_features
from gazelab.fatigue.eyes import read_eye_pair, read_eyes
from gazelab.fatigue.model import FatigueModel
from gazelab.fatigue.model.evaluation import Evaluation, evaluate, grade, with_perclos
from gazelab.fatigue.model.sessions import read_sessions
from gazelab.fatigue.perclos import closures, eye_measures, overall_perclos, perclos
from gazelab.fatigue.windows import Windows
from gazelab.formats.biosignals import read_eog

__all__ = [
    "Agreement",
    "Alarm",
    "Alignment",
    "Eog",
    "EogAnalysis",
    "Evaluation",
    "FatigueModel",
    "Movements",
    "PerclosAnalysis",
    "Windows",
    "agreement",
    "align",
    "analyse_eog",
    "analyse_perclos",
    "closures",
    "eog_events",
    "eog_features",
    "evaluate",
    "evaluate_tables",
    "eye_closure",
    "eye_measures",
    "grade",
    "overall_perclos",
    "perclos",
    "read_eog",
    "read_eye_pair",
    "read_eyes",
    "read_sessions",
    "with_perclos",
]
