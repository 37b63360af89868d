"""Which target the eyes were on in each frame: the lag, the time to settle, and the dots."""

from dataclasses import dataclass

import numpy as np

from gazelab.camera.calibration.footage import MAX_CLOCK_OFFSET_S, Footage
from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.intervals import runs
from gazelab.core.screen import Screen

SETTLE_S = 0.5
_USUAL_REACTION_S = 0.25
_JUMP = 0.05  # of the screen's diagonal; a smaller step is a moving target's
_DWELL_S, _DWELL_STILLS = 0.3, 3
_LONE_DOT_S = 1.5
_CELLS = 4  # a side, of the grid whose cells stand in for dots along a moving target's path
_EYE_LAGS_S = np.arange(0, 0.51, 1 / 60)
_CLOCK_LAGS_S = np.arange(-MAX_CLOCK_OFFSET_S, MAX_CLOCK_OFFSET_S + 0.51, 0.2)
_FINER_S = np.arange(-6, 7) / 30
_ROW_LAGS = np.array([-2.0, -1, 1, 2])
_CLEARLY_BETTER = 0.7
_N_FITTED = 3  # numbers on each axis, so that as many frames always fit
_CHANCE = 1.5  # what luck may take off the log of a misfit, times the root of the spare frames


@dataclass(frozen=True, eq=False)
class Alignment:
    """The usable frames, as rows of the footage, with their targets.

    `places` is the same for all frames on one dot or on one stretch of a moving target's path.
    """

    lag: float
    rows: Integers
    target_px: Floats
    places: Floats


def align(footage: Footage, eyes_open: Booleans, screen: Screen) -> Alignment:
    timeline = _Timeline(footage, screen)
    rows = np.flatnonzero(eyes_open)
    lag = _find_lag(timeline, footage.clock[rows], footage.features[rows, :2], footage.timed)
    shown, targets = timeline.at(footage.clock[rows] - lag)
    rows, targets = rows[shown], targets[shown]
    if footage.timed:
        # A lag that no eye could have is mostly an offset between the clocks.
        offset = 0 if 0 <= lag <= _EYE_LAGS_S[-1] else lag - _USUAL_REACTION_S
        on_screen_clock = footage.clock[rows] - offset
        settled = on_screen_clock >= timeline.settled_from[timeline.at(on_screen_clock)[1]] - 1e-6
        rows, targets = rows[settled], targets[settled]
    return Alignment(lag, rows, timeline.points[targets], timeline.places[targets])


class _Timeline:
    """A target holds until the next row, unless that is so late that the log has a gap."""

    def __init__(self, footage: Footage, screen: Screen) -> None:
        self.starts, self.points = footage.target_clock, footage.target_px
        steps = np.linalg.norm(np.diff(self.points, axis=0), axis=1) / np.hypot(*screen.size_px)
        before = np.append(np.inf, np.nan_to_num(steps, nan=np.inf))
        self.ends = self.starts + _holds(self.starts, before, np.isfinite(self.points[:, 0]))
        first, last = _runs(before > 0)
        dwell = self.ends[last] - self.starts[first]
        glides = np.minimum(before[first], np.append(before, np.inf)[last + 1]) < _JUMP
        moving = glides & (dwell < (_DWELL_S if footage.timed else _DWELL_STILLS))
        cells = np.minimum(self.points // (screen.size_px / _CELLS), _CELLS - 1)
        centres = (cells + 0.5) * screen.size_px / _CELLS
        self.places = np.where(moving[:, None], centres, self.points)

        first, last = _runs((before >= _JUMP) | ((before > 0) & ~moving))
        # Where rows cover only a short part of each dot, the user has already done the trimming.
        wait = np.minimum(SETTLE_S, (self.starts[last] - self.starts[first]) * 2 / 3)
        is_onset = (first == last) & (len(self.starts) < footage.n_frames)
        whole_wait = np.minimum(SETTLE_S, (self.ends - self.starts) * 2 / 3)
        self.settled_from = self.starts[first] + np.where(is_onset, whole_wait, wait)

    def at(self, clock: Floats) -> tuple[Booleans, Integers]:
        """Whether a target was shown at each moment, and its row."""
        rows = np.searchsorted(self.starts, clock + 1e-6, side="right") - 1
        shown = (rows >= 0) & (clock + 1e-6 < self.ends[rows])
        return shown & np.isfinite(self.points[rows]).all(axis=1), rows


def _holds(starts: Floats, steps: Floats, shown: Booleans) -> Floats:
    """How long each row lasts. One of a stream is judged by its pace, and a dot by other dots."""
    waits, pace = np.diff(starts, append=np.inf), np.diff(starts, prepend=-np.inf)
    streaming = (pace < _DWELL_S) & (steps < _JUMP)
    dwells = waits[shown & ~streaming & (waits >= _DWELL_S) & np.isfinite(waits)]
    usual = np.where(streaming, pace, np.median(dwells) if len(dwells) else _LONE_DOT_S)
    return np.where(waits > np.maximum(4 * usual, _DWELL_S), usual, waits)


def _runs(begins: Booleans) -> tuple[Integers, Integers]:
    """For each row, the first and the last row of its run."""
    run = begins.cumsum() - 1
    firsts, ends = runs(run)
    return firsts[run], ends[run] - 1


def _find_lag(timeline: _Timeline, clock: Floats, angles: Floats, timed: bool) -> float:
    """The delay at which the targets best explain the geometric gaze.

    A lag that no eye could have, from an offset clock or labels a row out, needs strong evidence.
    """
    n_shown = timeline.at(clock)[0].sum()
    places = np.unique(np.nan_to_num(timeline.places), axis=0, return_inverse=True)[1]
    if n_shown < 7 or places.max() < _N_FITTED:
        return 0.0

    def misfit(lag: float) -> float:
        shown, rows = timeline.at(clock - lag)
        counts = np.bincount(places[rows[shown]], minlength=1)
        n_dots = (counts >= max(np.quantile(counts, 0.75) / 2, 1)).sum()
        # Three dots always fit, and the frames of a dot share its miss.
        if shown.sum() < 0.7 * n_shown or n_dots <= _N_FITTED:
            return np.inf
        design = np.column_stack([timeline.points[rows[shown]], np.ones(shown.sum())])
        weights = np.ones((len(design), 1))
        for _ in range(4):  # least absolute deviations, so that glances away do not decide
            fit = np.linalg.lstsq(design * weights, angles[shown] * weights)[0]
            misses = np.linalg.norm(design @ fit - angles[shown], axis=1, keepdims=True)
            weights = (misses + 0.005) ** -0.5
        if not timed:
            return float(misses.mean())
        # Eyes that rest, as before the first dot, fit any targets with a gain of nothing.
        travel = np.linalg.norm(angles[shown] - np.median(angles[shown], axis=0), axis=1).mean()
        return float(misses.mean() / (travel + 1e-9) / np.sqrt(1 - _N_FITTED / n_dots))

    likely, unlikely = (_EYE_LAGS_S, _CLOCK_LAGS_S) if timed else (np.zeros(1), _ROW_LAGS)
    (cost, lag), (other_cost, other_lag) = (
        min((misfit(lag), float(lag)) for lag in lags) for lags in (likely, unlikely)
    )
    if timed:
        other_cost, other_lag = min((misfit(lag), float(lag)) for lag in other_lag + _FINER_S)
    share = _CLEARLY_BETTER
    if not timed and np.isfinite(other_cost):
        share = min(share, _by_luck(timeline.at(clock - other_lag)[0].sum(), n_shown))
    return other_lag if other_cost < share * cost else lag


def _by_luck(n_shifted: int, n_shown: int) -> float:
    """The share of the true misfit that a wrong lag may reach on few stills, having lost some."""
    spare = n_shifted - _N_FITTED
    overfit = (spare / n_shifted) / (1 - _N_FITTED / n_shown)
    return float(overfit * np.exp(-_CHANCE / np.sqrt(spare)))
