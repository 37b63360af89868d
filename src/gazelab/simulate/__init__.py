"""Participants with known truth."""

from gazelab.simulate.participant import Moment, Participant, draw
from gazelab.simulate.sitting import Script, Sitting, dots, moving_target

__all__ = ["Moment", "Participant", "Script", "Sitting", "dots", "draw", "moving_target"]
