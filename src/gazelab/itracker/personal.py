"""Calibrating a network to one person, by support vector regression on fc1 (Krafka, 5.4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gazelab.camera.calibration.targets import calibration_dots
from gazelab.camera.network_crops import N_VIEWS
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.progress import Progress
from gazelab.core.screen import Screen
from gazelab.itracker.baselines import LinearSvr
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import GazeNetwork
from gazelab.itracker.networks.prediction import Predictions, predict
from gazelab.itracker.scores import frame_errors

DOT_COUNTS = (4, 5, 9, 13)
OTHER_DOT = 13

_STRENGTH = 100.0
_SAME_PLACE = 0.002  # of the screen's side
_MOST_FRAMES_A_DOT = 20


@dataclass(frozen=True, eq=False)
class PersonalCalibration:
    """One person's own last layer, in place of fc2.

    `fit` it to what `predict` gave for frames with known targets. Called with other predictions,
    it gives gaze as frames x 2, in the targets' unit.
    """

    regression: LinearSvr

    @classmethod
    def fit(cls, predicted: Predictions, targets: Floats) -> Self:
        """Each view of each frame is one example."""
        _, n_views, width = predicted.features.shape
        rows = predicted.features.reshape(-1, width)
        return cls(LinearSvr.fit(rows, np.repeat(targets, n_views, axis=0), _STRENGTH))

    def __call__(self, predicted: Predictions) -> Floats:
        return self.regression(predicted.features.mean(axis=1))


class CalibratedErrors(NamedTuple):
    """Frame errors by the number of `dots`, from 0, all on the same frames.

    `stand_ins` are the people who lack some of the fixed dots, and `left_out` those who have
    no more than 13 dots.
    """

    errors: dict[int, pl.DataFrame]
    stand_ins: list[str]
    left_out: list[str]


def calibrate_people(
    network: GazeNetwork,
    dataset: Dataset,
    plain: Predictions | None = None,
    *,
    views: Sequence[int] = range(N_VIEWS),
    progress: Progress | None = None,
) -> CalibratedErrors:
    """Fit each person on 4, 5, 9 and 13 dots, and score them on dots that are none of the 13.

    `plain` is `predict(network, dataset)`, if it is at hand.
    """
    plain = plain or predict(network, dataset)
    ranks, exact = pattern_ranks(dataset.frames)
    table = dataset.frames.with_row_index("at").with_columns(rank=ranks)
    gaze = {count: plain.gaze.copy() for count in (0, *DOT_COUNTS)}
    scored = np.zeros(len(dataset), bool)
    people = table.filter(pl.col("rank") >= 0).partition_by("person", "device")
    for done, own in enumerate(people, 1):
        fixed = own.filter(pl.col("rank") < OTHER_DOT, ~pl.col("closed"))
        fixed = fixed.filter(
            pl.int_range(pl.len()).over("orientation", "rank") < _MOST_FRAMES_A_DOT
        )
        rows = own.filter(rank=OTHER_DOT)["at"].to_numpy()
        if not (fixed["rank"] < min(DOT_COUNTS)).any():
            continue
        frames = dataset.where(table["at"].is_in(fixed["at"].implode()))
        seen = predict(network, frames, views=views)
        for count in DOT_COUNTS:
            used = (fixed["rank"] < count).to_numpy()
            fitted = PersonalCalibration.fit(_rows(seen, used), frames.targets[used])
            gaze[count][rows] = fitted(_rows(plain, rows))
        scored[rows] = True
        if progress:
            progress(done, len(people))
    test, everyone = dataset.where(scored), table["person"]
    return CalibratedErrors(
        {count: frame_errors(test, points[scored]) for count, points in gaze.items() if len(test)},
        sorted(set(everyone.filter(scored & ~exact))),
        sorted(set(everyone) - set(everyone.filter(scored))),
    )


def _rows(predicted: Predictions, rows: Booleans | Integers) -> Predictions:
    return Predictions(predicted.gaze[rows], predicted.features[rows], None)


def pattern_ranks(frames: pl.DataFrame) -> tuple[Integers, Booleans]:
    """Each frame's place in `calibration_dots`, or `OTHER_DOT`, or -1 on a screen with too few.

    Where a fixed dot was not shown, the nearest dot stands in, and the second array is False.
    """
    ranks, exact = np.full(len(frames), -1), np.ones(len(frames), bool)
    table = frames.with_row_index("at").with_columns(
        u=(pl.col("x_px") / pl.col("screen_width_px")).mean().over("recording", "dot"),
        v=(pl.col("y_px") / pl.col("screen_height_px")).mean().over("recording", "dot"),
    )
    for own in table.partition_by("person", "device", "orientation"):
        rows = own["at"].to_numpy()
        places, dot = np.unique(
            own.select("u", "v").to_numpy().round(4), axis=0, return_inverse=True
        )
        if len(places) <= OTHER_DOT:
            continue
        chosen, misses = min(
            (_nearest(p, places) for p in _patterns(places)), key=lambda found: found[1].sum()
        )
        apart = cdist(places, places[chosen])
        ranks[rows] = np.where(apart.min(axis=1) < _SAME_PLACE, apart.argmin(axis=1), OTHER_DOT)[
            dot
        ]
        exact[rows] = misses.max() < _SAME_PLACE
    return ranks, exact


def _patterns(places: Floats) -> tuple[Floats, Floats]:
    """As `calibration_dots` lays them out, and out to the margins, as capture apps do."""
    usual = calibration_dots(Screen(1, 1))
    shares = (usual - usual.min()) / np.ptp(usual)
    return usual, places.min(axis=0) + shares * np.ptp(places, axis=0)


def _nearest(pattern: Floats, places: Floats) -> tuple[Integers, Floats]:
    apart = cdist(pattern, places)
    rows, chosen = linear_sum_assignment(apart)
    return chosen, apart[rows, chosen]
