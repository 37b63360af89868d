"""A gaze network's errors over the passes of its training."""

from collections.abc import Mapping, Sequence
from typing import Any

from gazelab.core.outputs import Output, write_result
from gazelab.report import style

_LINES = {
    "train_error": ("training frames", style.BLUE, "o-"),
    "val_error": ("validation", style.ORANGE, "o-"),
    "val_centre_error": ("the screen's centre, on validation", style.MUTED, "--"),
}


def save_curves(curves: Sequence[Mapping[str, Any]], output: Output) -> None:
    figure = style.new_figure(4)
    axes = figure.subplots()
    for column, (label, colour, form) in _LINES.items():
        if curves[0][column] is not None:
            points = ([row[name] for row in curves] for name in ("passes", column))
            axes.plot(*points, form, color=colour, label=label, markersize=3)
    axes.set(xlabel="Passes over the training frames", ylabel=f"Mean error ({curves[0]['unit']})")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)
    style.tidy(axes)
    with write_result(output) as scratch:
        figure.savefig(scratch, dpi=120)
