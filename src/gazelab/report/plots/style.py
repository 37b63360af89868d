"""The look that all plots share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1d2733"
MUTED = "#66717e"
RULE = "#d9dee4"
BLUE = "#1769c2"
ORANGE = "#dd6b10"
_WIDTH_IN = 9.6


def new_figure(height_in: float) -> Figure:
    """A figure as wide as the page's column, laid out to fit whatever labels it gets."""
    return Figure(figsize=(_WIDTH_IN, height_in), layout="constrained")


def panels(
    height_in: float,
    *rows: Sequence[str | None],
    left_in: float = 0.75,
    below_in: float = 0.5,
    stacked: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Axes with fixed room for a title, numbers and a short label: twice as fast as a fit.

    Each row has a projection for each of its axes, or None. `stacked` rows share their x axis.
    """
    above_in, right_in, width_in = 0.3, 0.15, _WIDTH_IN / len(rows[0])
    between_in = 0.12 if stacked else above_in + below_in + 0.05
    tall_in = (height_in - above_in - below_in + between_in) / len(rows) - between_in
    wide_in = width_in - left_in - right_in
    figure, made = Figure(figsize=(_WIDTH_IN, height_in)), list[Axes]()
    for row, projections in enumerate(rows, 1):
        bottom_in = below_in + (len(rows) - row) * (tall_in + between_in)
        for column, projection in enumerate(projections):
            box = np.array([[left_in + column * width_in, bottom_in], [wide_in, tall_in]])
            box[1, 1] -= 0.25 * (projection == "polar")  # A label stands under its title.
            shared = made[0] if stacked and made else None
            place = tuple((box / figure.get_size_inches()).ravel())
            made.append(axes := figure.add_axes(place, projection=projection, sharex=shared))
            axes.xaxis.set_label_coords(0.5, -0.28 / tall_in)
            axes.yaxis.set_label_coords((0.2 - left_in) / wide_in, 0.5)
    return figure, made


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
