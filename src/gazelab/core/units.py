"""The units that gaze positions come in, and conversion between them."""

from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.errors import GeometryError
from gazelab.core.screen import Screen


class Unit(StrEnum):
    """Positions count from the screen's top left, and y points down.

    Degrees count from its centre. So do the last two, which PsychoPy's data keeps only while the
    screen's size is unknown: pixels, and heights of the screen.
    """

    PX = "px"
    CM = "cm"
    DEG = "deg"
    FRACTION = "fraction"
    CENTRED_PX = "centred_px"
    HEIGHT = "height"


def convert(points: ArrayLike, source: Unit, target: Unit, screen: Screen | None) -> Floats:
    """Convert points, with x and y along the last axis, from one unit to another."""
    values = np.asarray(points, dtype=float)
    if source == target:
        return values
    if screen is None:
        raise GeometryError(f"Converting {source} to {target} needs the screen's geometry.")
    match source:
        case Unit.CM:
            values = screen.cm_to_px(values)
        case Unit.DEG:
            values = screen.deg_to_px(values)
        case Unit.FRACTION:
            values = values * screen.size_px
        case Unit.CENTRED_PX:
            values = values + screen.centre_px
        case Unit.HEIGHT:
            values = values * screen.height_px + screen.centre_px
    match target:
        case Unit.CM:
            return screen.px_to_cm(values)
        case Unit.DEG:
            return screen.px_to_deg(values)
        case Unit.FRACTION:
            return np.asarray(values / screen.size_px)
        case Unit.CENTRED_PX:
            return np.asarray(values - screen.centre_px)
        case Unit.HEIGHT:
            return np.asarray((values - screen.centre_px) / screen.height_px)
    return values
