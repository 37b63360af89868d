"""The report's section on the vigilance task."""

import numpy as np
import polars as pl

from gazelab.fatigue.vigilance import LAPSE_MS
from gazelab.report.formatting import count, percent
from gazelab.report.page import Headline, Headlines, Picture, Section
from gazelab.report.plots.style import BLUE, INK, ORANGE, RULE, new_figure, tidy, title


def vigilance_section(scores: pl.DataFrame) -> Section:
    """From the table of `score_vigilance`."""
    right, wrong = scores.filter("correct"), scores.filter(~pl.col("correct"))
    missed = scores.filter(pl.col("lapse"), pl.col("response").is_null())
    times = right["reaction_time"].to_numpy()
    median = f"{1000 * np.median(times):.0f} ms" if len(times) else "\u2013"
    lapses = scores["lapse"].drop_nulls().to_numpy()
    headlines = [
        Headline(f"{len(scores):,}", "signs", count(int(scores["extra_keys"].sum()), "extra key")),
        Headline(median, "median reaction time", "of right answers"),
        Headline(f"{len(wrong):,}", "wrong answers"),
        Headline(f"{lapses.sum():,}", "lapses", percent(lapses.mean()) if len(lapses) else ""),
    ]
    figure = new_figure(2.6)
    axes = figure.subplots()
    for rows, label, colour, marker in ((right, "right", BLUE, "o"), (wrong, "wrong", ORANGE, "x")):
        minutes, ms = rows["onset"] / 60, 1000 * rows["reaction_time"]
        axes.scatter(minutes, ms, s=16, color=colour, marker=marker, label=label)
    top = axes.get_xaxis_transform()
    axes.plot(missed["onset"] / 60, [0.96] * len(missed), "|", c=INK, transform=top, label="none")
    axes.axhline(LAPSE_MS, color=RULE, linewidth=1, zorder=0)
    axes.set(xlabel="minutes", ylabel="ms", ylim=(0, 1.15 * axes.get_ylim()[1]))
    figure.legend(loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    title(axes, "Reaction time")
    tidy(axes)
    caption = f"A lapse is an answer later than {LAPSE_MS} ms (the line), or none."
    return Section("Vigilance task", [Headlines(headlines), Picture.of(figure, caption)])
