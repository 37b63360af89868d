"""The look that all plots share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1d2733"
MUTED = "#66717e"
RULE = "#d9dee4"
BLUE = "#1769c2"
ORANGE = "#dd6b10"


def new_figure(height_in: float) -> Figure:
    """A figure as wide as the page's column."""
    return Figure(figsize=(9.6, height_in), layout="constrained")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=9)
    axes.xaxis.label.set_color(MUTED)
    axes.yaxis.label.set_color(MUTED)
