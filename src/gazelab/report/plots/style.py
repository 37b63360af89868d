"""The look that all plots share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1d2733"
MUTED = "#66717e"
RULE = "#d9dee4"
BLUE = "#1769c2"
ORANGE = "#dd6b10"
_WIDTH_IN = 9.6


def new_figure(height_in: float) -> Figure:
    """A figure as wide as the page's column."""
    return Figure(figsize=(_WIDTH_IN, height_in), layout="constrained")


def side_by_side(height_in: float) -> tuple[Figure, Axes, Axes]:
    """Two axes with room for a title and small numbers, drawn twice as fast as a fitted layout."""
    figure = Figure(figsize=(_WIDTH_IN, height_in))
    margins = {"left": 0.05, "right": 0.985, "top": 1 - 0.3 / height_in, "bottom": 0.25 / height_in}
    left, right = figure.subplots(1, 2, gridspec_kw=margins | {"wspace": 0.12})
    return figure, left, right


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=9)
    axes.xaxis.label.set_color(MUTED)
    axes.yaxis.label.set_color(MUTED)


# Told apart under the common colour-vision deficiencies.
KIND_COLOURS = {
    "fixation": BLUE,
    "saccade": ORANGE,
    "pso": "#e3b505",
    "pursuit": "#0a9b75",
    "blink": "#b565a7",
    "lost": "#a3acb7",
}
KIND_NAMES = {"pso": "post-saccadic oscillation", "pursuit": "smooth pursuit"}
SERIES_COLOURS = (
    *(BLUE, ORANGE, "#0a9b75", "#b565a7", "#e3b505"),
    *("#56b4e9", "#8c564b", INK, "#d1344b", "#7f8f2a"),
)


def literal(text: str) -> str:
    """Users' text for a label: Matplotlib would set what stands between two $ as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= 24 else f"{text[:10]}\u2026{text[-13:]}").replace("$", r"\$")


def title(axes: Axes, text: str) -> None:
    # Matplotlib's search for a free height measures every label, at each pass of the layout.
    height = None if axes.name == "polar" else 1
    axes.set_title(text, loc="left", y=height, fontsize=10.5, color=INK)


def say_empty(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, transform=axes.transAxes)
    axes.set_axis_off()
