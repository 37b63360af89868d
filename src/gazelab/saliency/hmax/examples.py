"""What the paper's models learn from: HMAX features beside gaze and firing rates."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.hmax import FEATURE_NAMES, Layer, Sampler, cell_centres, grey_on, grid_of
from gazelab.saliency.labels import SIGMA_PX, EyePositions, endpoints
from gazelab.saliency.neural import FiringRates, Site

CELL_PX = 16
LEAST_STEP_S = 0.027
"""Closer frames are skipped, so that a change of C1 spans about the paper's 33 ms."""
_MOST_CELLS = 1_300_000  # 330 MB of features.
_RUN_STEPS = 60
_CANDIDATES = 20


@dataclass(frozen=True, eq=False)
class Run:
    """Successive steps of a film on the grid. Labels are from 0 to 1, and NaN where unknown."""

    frames: Integers
    features: np.ndarray
    """Steps x rows x columns x 128, as float16."""
    gaze: Layer
    rates: Layer


@dataclass(frozen=True, eq=False)
class Examples:
    """Of one stimulus. `runs` cover all of it, unless that would take too much memory.

    Row i of `targets` has the features at row i of `labels.endpoints`, and row i of `others` those
    at a place in the same frame where nobody looked. `in_fields` has those at each receptive field
    in each step, and `firing` the scaled rates there.
    """

    stimulus: ViewedStimulus
    runs: list[Run]
    is_whole: bool
    targets: Layer
    others: Layer
    in_fields: Layer
    firing: Floats

    def with_endpoints(self, keep: Booleans) -> Self:
        return replace(self, targets=self.targets[keep], others=self.others[keep])


def collect(
    stimuli: Sequence[ViewedStimulus],
    spikes: FiringRates | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[Examples]:
    """One pass of HMAX over each stimulus serves every model and every fold."""
    steps = [_steps(stimulus) for stimulus in stimuli]
    grids = [grid_of((one.width, one.height), one.px_per_degree, CELL_PX) for one in stimuli]
    share = _MOST_CELLS / max(
        1, sum(len(s) * w * h for s, (w, h) in zip(steps, grids, strict=True))
    )
    rng, found = np.random.default_rng(seed), []
    for stimulus, own, grid in zip(stimuli, steps, grids, strict=True):
        sites = spikes.on(stimulus) if spikes else []
        found.append(_Pass(stimulus, own, grid, sites, rng).run(_spans(len(own), share)))
        if progress:
            progress(len(found), len(stimuli))
    return found


def _steps(stimulus: ViewedStimulus) -> Integers:
    steps, then = [], -np.inf
    for frame, time in enumerate([0.0] if stimulus.frame_times is None else stimulus.frame_times):
        if time - then >= LEAST_STEP_S:
            steps.append(frame)
            then = time
    return np.array(steps)


def _spans(steps: int, share: float) -> list[range]:
    """Runs that are spread evenly and hold this share of the steps."""
    if share >= 1:
        return [range(steps)]
    count = max(1, round(steps * share / _RUN_STEPS))
    length = max(min(steps, 2), int(steps * share / count))
    starts = [
        min(int((i + 0.5) * steps / count - length / 2), steps - length) for i in range(count)
    ]
    return [range(start, start + length) for start in starts]


class _Pass:
    def __init__(
        self,
        stimulus: ViewedStimulus,
        steps: Integers,
        grid: tuple[int, int],
        sites: Sequence[Site],
        rng: np.random.Generator,
    ) -> None:
        self._stimulus, self._grid, self._rng = stimulus, grid, rng
        self._gaze = EyePositions(stimulus)
        self._edges = np.r_[steps, len(self._gaze.edges) - 1]
        self._scale = np.multiply(grid, CELL_PX) / (stimulus.width, stimulus.height)
        landings = endpoints(stimulus)
        self._landings = self._working(landings.select("x", "y").to_numpy())
        self._landing_steps = np.searchsorted(steps, landings["frame"].to_numpy(), "right") - 1
        self._fields = self._working(np.reshape([(site.x, site.y) for site in sites], (-1, 2)))
        if any(len(site.saliency) != self._edges[-1] for site in sites):
            raise InputError(f"The firing rates are for another film than {stimulus.name}.")
        sums = [np.add.reduceat(site.saliency, steps) for site in sites]
        self._firing = np.reshape(sums, (len(sites), len(steps))).T / np.diff(self._edges)[:, None]

    def run(self, spans: Sequence[range]) -> Examples:
        width, count = len(FEATURE_NAMES), len(self._edges) - 1
        runs = [self._empty_run(span) for span in spans]
        slots = {
            s: (run, i) for run, span in zip(runs, spans, strict=True) for i, s in enumerate(span)
        }
        order = np.argsort(self._landing_steps, kind="stable")
        landed = np.split(order, np.searchsorted(self._landing_steps[order], np.arange(1, count)))
        needed = [bool(s in slots or len(landed[s]) or len(self._fields)) for s in range(count)]
        targets, others = np.empty((2, len(order), width), np.float32)
        in_fields = np.empty((count, len(self._fields), width), np.float32)
        centres, sampler = cell_centres(self._grid, CELL_PX), Sampler()
        step_of = {frame: step for step, frame in enumerate(self._edges[:-1].tolist())}
        with closing(self._stimulus.frames()) as frames:
            seen = 0
            for seen, frame in enumerate(frames, 1):  # noqa: B007
                step = step_of.get(frame.index)
                # The step before a needed one gives its change of C1.
                if step is None or not any(needed[step : step + 2]):
                    continue
                rows = landed[step]
                points = [self._landings[rows], self._unlooked(step, len(rows)), self._fields]
                grey = grey_on(np.asarray(frame.image), self._grid, CELL_PX)
                values = sampler(grey, np.concatenate([*points, centres]))
                parts = np.split(values, np.cumsum([len(part) for part in points]))
                targets[rows], others[rows], in_fields[step], on_grid = parts
                if step in slots:
                    self._fill(*slots[step], step, on_grid)
        if seen != self._edges[-1]:
            raise InputError(
                f"{self._stimulus.name} has {seen} frames, and its gaze is for {self._edges[-1]}. "
                "Load the gaze again with this file."
            )
        fields = in_fields.reshape(-1, width), self._firing.ravel()
        return Examples(self._stimulus, runs, len(slots) == count, targets, others, *fields)

    def _empty_run(self, span: range) -> Run:
        shape = (len(span), *self._grid[::-1])
        labels = (np.full(shape, np.nan, np.float32) for _ in range(2))
        return Run(self._edges[span], np.empty((*shape, len(FEATURE_NAMES)), np.float16), *labels)

    def _fill(self, run: Run, index: int, step: int, features: Layer) -> None:
        run.features[index] = features.reshape(run.features.shape[1:])
        first, stop = self._edges[step : step + 2]
        gaze = self._gaze.map(first, stop, self._grid, SIGMA_PX / self._scale[0])
        if gaze.any():
            run.gaze[index] = gaze
        columns, rows = (self._fields // CELL_PX).astype(int).T
        cells, owner = np.unique(rows * self._grid[0] + columns, return_inverse=True)
        run.rates[index].flat[cells] = np.bincount(owner, self._firing[step]) / np.bincount(owner)

    def _unlooked(self, step: int, count: int) -> Floats:
        """Random places two sigmas from all gaze or, failing that, as far as was found."""
        looked = self._gaze.during(*self._edges[step : step + 2])[0] * self._scale
        looked = looked[:: 1 + len(looked) // 500]
        tries = self._rng.random((count, _CANDIDATES, 2)) * self._grid * CELL_PX
        gaps = np.linalg.norm(tries[:, :, None] - looked, axis=3).min(axis=2, initial=2 * SIGMA_PX)
        return np.asarray(tries[np.arange(count), gaps.argmax(axis=1)])

    def _working(self, points: Floats) -> Floats:
        return np.asarray(np.minimum(points * self._scale, np.multiply(self._grid, CELL_PX) - 0.5))
