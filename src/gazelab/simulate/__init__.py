"""Participants with known truth."""

from gazelab.simulate.behaviour import Script, dots, moving_target
from gazelab.simulate.drawing import Moment, draw
from gazelab.simulate.participant import Participant
from gazelab.simulate.sitting import Sitting

__all__ = ["Moment", "Participant", "Script", "Sitting", "dots", "draw", "moving_target"]
