"""Blinks, slow and rapid eye movements in EOG, and the features that they give each window."""

from gazelab.fatigue.eog.alignment import Alignment, align
from gazelab.fatigue.eog.features import eog_features
from gazelab.fatigue.eog.movements import Movements, eog_events

__all__ = ["Alignment", "Movements", "align", "eog_events", "eog_features"]
