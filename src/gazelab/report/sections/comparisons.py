"""Each participant's means by condition, and the tests between conditions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from gazelab.core.file_names import natural_order
from gazelab.report.figure_files import saved_picture
from gazelab.report.formatting import (
    AS_IS,
    NUMBER,
    p_value,
    rounded,
    table_block,
)
from gazelab.report.page import (
    Block,
    Heading,
)
from gazelab.report.plots.style import (
    INK,
    RULE,
    SERIES_COLOURS,
    literal,
    new_figure,
    tidy,
    title,
)
from gazelab.report.sections.reading import READING_NAMES

_NAMES = {
    "fixation_duration": "Fixation duration",
    "fixation_rate": "Fixation rate",
    "saccade_amplitude": "Saccade amplitude",
    "blink_rate": "Blink rate",
    "perclos": "PERCLOS",
    "saliency_bits": "Saliency gain",
    "dwell_share": "Looking",
    **READING_NAMES,
    "pupil": "Pupil size",
}
_PANELS_IN_A_ROW = 4
_COLUMNS = {
    "what": ("Measure", AS_IS),
    "pair": ("Comparison", AS_IS),
    "n": ("People", AS_IS),
    "difference": ("Difference", NUMBER),
    "interval": ("95% interval", AS_IS),
    "effect_size": ("Effect size", NUMBER),
    "p": ("p", AS_IS),
    "p_holm": ("p (Holm)", AS_IS),
}


def comparison_blocks(
    means: pl.DataFrame, intervals: pl.DataFrame, comparisons: pl.DataFrame, name: str = "means"
) -> Iterator[Block]:
    """From `condition_means`, `condition_intervals` and `compare_conditions`, factor by factor."""
    by_panel = intervals.partition_by("factor", "measure", "aoi", "unit", as_dict=True)
    for (factor,), own in means.group_by("factor", maintain_order=True):
        by = "role" if factor == "aoi" else factor
        yield Heading(f"By {by}")
        levels = sorted(own["level"].unique(maintain_order=True), key=natural_order)
        panels = list(own.group_by("measure", "aoi", "unit", maintain_order=True))
        rows = -(-len(panels) // _PANELS_IN_A_ROW)
        picture = new_figure(rows * (2.3 + 0.5 * (len(levels) > 2)))
        for place, ((measure, aoi, unit), table) in enumerate(panels, 1):
            axes = picture.add_subplot(rows, _PANELS_IN_A_ROW, place)
            plot_levels(axes, table, by_panel[factor, measure, aoi, unit], levels)
            title(axes, _name(measure, aoi and literal(aoi)))
            axes.set_ylabel(
                f"share ({unit})" if measure == "perclos" else literal(unit), fontsize=9
            )
        caption = "A dot for each participant's mean. In black, their mean with its 95% interval."
        yield saved_picture(picture, f"{name} by {by}", caption)
        if len(tests := comparisons.filter(factor=factor)):
            caption = (
                "Effect sizes are Cohen's dz for paired tests and d between groups. Holm's "
                "correction is over all the tests of this factor."
            )
            yield table_block(_worded(tests), _COLUMNS, caption, "comparisons.csv")


def _name(measure: str, aoi: str | None) -> str:
    link = " at " if measure == "dwell_share" else ", "
    return _NAMES[measure] + (link + aoi if aoi else "")


def plot_levels(
    axes: Axes, table: pl.DataFrame, intervals: pl.DataFrame, levels: list[str]
) -> None:
    """One measure's rows of `condition_means` as dots, and of `condition_intervals` in black."""
    people = table["participant"].unique(maintain_order=True).to_list()
    values = np.full((len(people), len(levels)), np.nan)
    rows = {name: row for row, name in enumerate(people)}
    for person, level, value in table["participant", "level", "value"].iter_rows():
        values[rows[person], levels.index(level)] = value
    across = np.arange(len(levels)) + np.random.default_rng(0).uniform(-0.2, 0.05, (len(people), 1))
    # One path with gaps, since a line for each of hundreds would swell the page.
    gap = np.full((len(people), 1), np.nan)
    axes.plot(np.hstack([across, gap]).ravel(), np.hstack([values, gap]).ravel(), c=RULE, lw=0.6)
    for place, column in enumerate(values.T):
        colour = SERIES_COLOURS[place % len(SERIES_COLOURS)]
        axes.plot(across[:, place], column, ".", color=colour, markersize=5, alpha=0.7)
    for level, mean, high in intervals["level", "mean", "high"].drop_nulls().iter_rows():
        place = levels.index(level)
        axes.errorbar(place + 0.2, mean, high - mean, fmt="o", color=INK, markersize=4)
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(levels) > 2 else {}
    axes.set_xticks(range(len(levels)), map(literal, levels), **slanted)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    tidy(axes)


def _worded(tests: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        [
            {
                "what": f"{_name(row['measure'], row['aoi'])} ({row['unit']})",
                "pair": f"{row['second']} \u2212 {row['first']}",
                "n": f"{row['n_first']} paired"
                if row["test"] == "paired"
                else f"{row['n_second']} and {row['n_first']}",
                "interval": f"{rounded(row['low'])} to {rounded(row['high'])}"
                if row["df"]
                else None,
                **{name: row[name] for name in ("difference", "effect_size")},
                **{
                    name: None if row[name] is None else p_value(row[name])
                    for name in ("p", "p_holm")
                },
            }
            for row in tests.iter_rows(named=True)
        ],
        infer_schema_length=None,
    )
