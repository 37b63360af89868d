"""Rebuild the weights of a reader's moves between lines: python -m training.lines

They are fitted to the corrections of Carr et al. (2022), CC BY 4.0. It takes a few seconds.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import minimize

from gazelab.events.measures import read_aois
from gazelab.events.measures.reading import line_model
from gazelab.events.measures.reading.line_model import MOVES, Choices, Page, Reader, choices
from gazelab.events.measures.reading.lines import page_of
from gazelab.events.measures.reading.text import TextLines

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/studies/reading"
RIDGE = 0.1
CARD = (
    "Conditional logit weights of a reader's moves between lines, rebuilt by training/lines.py. "
    "Fitted to 24 readers' fixations and their corrections by Carr, Pescuma, Furlan, Ktori and "
    "Crepaldi (2022), Behavior Research Methods 54, 287-310, CC BY 4.0."
)


class Trial(NamedTuple):
    page: Page
    lines: np.ndarray
    """From 0, and -1 where the authors discarded the fixation."""


def load_trials(folder=FOLDER):
    words, lines = read_aois(folder / "aois.csv"), pl.read_csv(folder / "reference/lines.csv")
    trials = {}
    for (name,), own in lines.group_by("participant", maintain_order=True):
        fixations = pl.read_csv(folder / f"data/{name}.csv")
        page, near = page_of(
            fixations, TextLines.of(words.filter(stimulus=fixations["stimulus"][0]))
        )
        trials[name] = Trial(page, own["line"].to_numpy()[near] - 1)
    return trials


def examples(trial):
    """Those of the trial, and of a copy with a line left out: these readers never skipped one."""
    page, kept = trial.page, trial.lines != 1 + len(trial.lines) % (len(trial.page.height) - 2)
    skipping = replace(page, x=page.x[kept], y=page.y[kept], duration=page.duration[kept])
    both = zip(_choices(trial), _choices(Trial(skipping, trial.lines[kept])), strict=True)
    options, made = both
    return Choices(*map(np.concatenate, zip(*options, strict=True))), np.concatenate(made)


def _choices(trial):
    """The choices that the reader had at each fixation, and the one that was made."""
    reader, rows = Reader.at_start(), []
    for fixation, line in enumerate(trial.lines):
        rows.append(choices(trial.page, fixation, reader))
        reader = reader.after(trial.page.x[fixation], np.array([line]))
    return Choices(*map(np.concatenate, zip(*rows, strict=True))), trial.lines


def fit(examples):
    def loss(weights):
        total, gradient = RIDGE * weights @ weights, 2 * RIDGE * weights
        for options, made in examples:
            rows, log_p = np.arange(len(made)), options.log_probabilities(weights)
            excess = np.exp(log_p)
            excess[rows, made] -= 1
            by_move = (excess[:, None] @ np.eye(len(MOVES))[options.move])[:, 0]
            total -= log_p[rows, made].sum()
            gradient += np.r_[
                np.tensordot(excess, options.target), (options.saccade.T @ by_move).flat
            ]
        return total, gradient

    options = examples[0][0]
    start = np.zeros(options.target.shape[-1] + options.saccade.shape[-1] * len(MOVES))
    return minimize(loss, start, jac=True, method="L-BFGS-B").x


def main():
    weights = fit([*map(examples, load_trials().values())])
    file = Path(line_model.__file__).with_name(line_model.WEIGHTS_FILE)
    file.write_text(json.dumps({"card": CARD, "weights": weights.round(3).tolist()}) + "\n")
    print(f"Wrote {file}")


if __name__ == "__main__":
    main()
