"""Training signals: Lund2013 and the simulator, each seen through many made-up trackers."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from gazelab.core.intervals import true_runs
from gazelab.events.detector import Detector
from gazelab.events.kinds import Label
from gazelab.events.learned.grid import STEP, Grid
from gazelab.events.segments import GazeSegment, step_of
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel
from tests.events.scoring import labels_at

RATES_HZ = (
    6,
    10,
    15,
    20,
    25,
    30,
    30,
    30,
    50,
    60,
    60,
    60,
    90,
    120,
    120,
    150,
    200,
    250,
    250,
    300,
    300,
)
FAST_RATES_HZ = (500, 500, 1000, 2000)
_PIECE_S = 12.0


class Source(IntEnum):
    """Whose labels an example has. They draw the borders of events a little differently."""

    MN = 0
    RA = 1
    SIMULATOR = 2


@dataclass(frozen=True)
class Example:
    grid: Grid
    seen: np.ndarray
    usable: np.ndarray
    labels: np.ndarray
    source: Source
    participant: str


def lund_examples(trials, rng, rounds):
    """Each round shows the two-coder recordings twice for MN and once for RA, and half the rest."""
    for _ in range(rounds):
        for trial in trials:
            time, gaze = trial.time, trial.degrees
            coders = ("MN", "MN", "RA") if "MN" in trial.labels else ("RA",)
            for piece in np.array_split(np.arange(len(time)), np.ceil(time[-1] / _PIECE_S)):
                if len(piece) < len(time) and rng.random() < 0.5:
                    continue
                for coder in coders:
                    labels = trial.labels[coder][piece]
                    if trial.stimulus == "image":
                        # Nothing in a still image moves, so nothing in it can be pursued.
                        labels = np.where(labels == Label.PURSUIT, Label.FIXATION, labels)
                    made = _remake(time[piece] - time[piece[0]], gaze[:, piece], labels, rng)
                    if made:
                        yield Example(*made, Source[coder], trial.participant)


def simulated_examples(rng, count):
    for _ in range(count):
        viewer, tracker = _viewer(rng), _tracker(rng, rng.choice(RATES_HZ + FAST_RATES_HZ))
        style = rng.choice(
            ["usual", "plain eye", "flawless", "smeared"], p=[0.66, 0.16, 0.06, 0.12]
        )
        if style == "plain eye":
            viewer = replace(viewer, drift_deg_s=0, pso_share=0)
        elif style == "flawless":
            viewer = replace(viewer, drift_deg_s=0)
            tracker = TrackerModel(rate_hz=tracker.rate_hz, noise_deg=0)
        elif style == "smeared":
            viewer = replace(viewer, pursuit_share=0, blinks_per_min=0)
            tracker = _tracker(rng, rng.choice([7, 15, 25, 30, 30, 30, 60]))
            tracker = replace(tracker, smoothing_ms=_spread(rng, 60, 300), loss_share=0, held_ms=0)
        seconds, seed = rng.choice([2, _PIECE_S, _PIECE_S]), int(rng.integers(2**32))
        made = simulate_gaze(seconds, viewer, tracker, seed=seed)
        time, *gaze = made.recording.samples.to_numpy().T
        truth_time = np.arange(0, seconds, STEP / 2)
        truth = labels_at(made.events, truth_time)
        if style == "smeared":
            quiet = replace(tracker, noise_deg=0, wander_deg=0, resolution_deg=0)
            truth = _smeared_truth(simulate_gaze(seconds, viewer, quiet, seed=seed), truth_time)
        if made := _on_grid(time, np.stack(gaze), truth_time, truth, rng, style != "smeared"):
            yield Example(*made, Source.SIMULATOR, "")


def _smeared_truth(noiseless, truth_time):
    """Behind a browser tracker's strong filter, a saccade lasts while the gaze is under way."""
    time, *gaze = noiseless.recording.samples.to_numpy().T
    speed = np.hypot(*np.diff(gaze)) / np.median(np.diff(time))
    under_way = np.interp(truth_time, (time[1:] + time[:-1]) / 2, speed) > 10
    return np.where(under_way, Label.SACCADE, Label.FIXATION)


def _viewer(rng):
    stares = rng.random() < 0.16
    return Viewer(
        fixation_ms=_spread(rng, 1500, 10_000) if stares else _spread(rng, 180, 900),
        saccade_deg=_spread(rng, 0.4, 3) if stares else _spread(rng, 2, 10),
        saccade_slowness=_spread(rng, *rng.choice([(0.85, 1.5), (0.03, 2.2)], p=[0.85, 0.15])),
        drift_deg_s=_spread(rng, 0.1, 1.4),
        pso_share=rng.uniform(0, 1),
        pursuit_share=rng.choice([0, 0.4] if stares else [0, 0, 0, 0.1, 0.3, 0.9]),
        pursuit_deg_s=_spread(rng, 3, 22),
        blinks_per_min=_spread(rng, 3, 40),
        unnoticed_blink_share=rng.choice([0, 0, 0.9]),
    )


def _spread(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _tracker(rng, rate_hz):
    def sometimes(share, low, high):
        return _spread(rng, low, high) if rng.random() < share else 0.0

    noise = _spread(rng, 0.05, 2) if rate_hz <= 30 else _spread(rng, 0.005, 0.8)
    return TrackerModel(
        rate_hz=rate_hz,
        jitter=sometimes(0.6 if rate_hz <= 30 else 0.2, 0.03, 0.4),
        noise_deg=noise,
        wander_deg=min(noise * sometimes(0.6, 0.3, 2), 1.5),
        wander_ms=_spread(rng, 5, 400),
        vertical_noise_ratio=sometimes(0.5, 0.4, 2.5) or 1,
        unsteadiness=sometimes(0.5, 0.1, 0.6),
        spikes_per_s=sometimes(0.35, 0.2, 4),
        smoothing_ms=min(1000 / rate_hz, 40) * sometimes(0.3, 0.6, 2),
        held_ms=min(1000 / rate_hz * sometimes(0.08, 1.3, 5), 70),
        resolution_deg=sometimes(0.15, 0.005, 0.04),
        loss_share=sometimes(0.4, 0.01, 0.35),
        loss_ms=_spread(rng, 3, 300),
    )


def _remake(time, gaze, labels, rng):
    """A recording as another eye might have made it, and as another tracker might have seen it."""
    time = time * rng.choice([1, _spread(rng, 0.85, 1.25)])
    gaze = gaze * _spread(rng, 0.75, 1.5) * np.array([[rng.choice([-1, 1])], [1]])
    step = time[1]
    style = rng.choice(["as it is", "thinned", "disturbed"], p=[0.36, 0.26, 0.38])
    rates = (*RATES_HZ[3:], 500) if style == "disturbed" else (30, 50, 60, 60, 60, 70, 120, 250)
    every = 1 if style == "as it is" else max(round(1 / step / rng.choice(rates)), 1)
    kept = np.arange(rng.integers(every + 2), len(time), every)
    kept_gaze = gaze[:, kept]
    if style == "disturbed":
        kept_gaze = _tracker(rng, 1 / step / every).disturb(kept_gaze, rng)
    return _on_grid(time[kept], kept_gaze, time, labels, rng)


def _on_grid(time, gaze, truth_time, truth, rng, sharp=True):
    missing = np.isnan(gaze[0])
    if (~missing).sum() < 8:
        return None
    step = step_of(time)
    grid = Grid.of(time, gaze, step, in_degrees=rng.random() < 0.7)
    nearest = np.rint(np.interp(grid.time, truth_time, np.arange(len(truth)))).astype(int)
    labels = truth[nearest].astype(np.int8)
    if sharp:
        _centre_saccades(labels, grid.time, time, step)
    segment = GazeSegment(time, gaze, missing.astype(np.int8), step, time[-1] + step)
    usable = segment.usable(Detector.max_dropout_ms / 1000)
    labels[~usable[grid.nearest] | (grid.time > time[-1])] = Label.NONE
    return grid, segment.seen, usable, labels


def _centre_saccades(labels, grid_time, sample_time, step):
    """Slow sampling shows between which two samples a saccade fell, but not when."""
    starts, stops = true_runs(labels == Label.SACCADE)
    if step <= 0.02:
        brief = (stops - starts) * STEP < max(step, 0.007)
        starts, stops = starts[brief], stops[brief]
    if step > 0.045:
        fast = (labels == Label.SACCADE) | (labels == Label.PSO)
        before = np.maximum.accumulate(np.where(fast, 0, np.arange(len(labels))))
        labels[:] = np.where(fast[before], Label.FIXATION, labels[before])
    after = np.searchsorted(sample_time, grid_time[(starts + stops) // 2])
    after = after[(after > 0) & (after < len(sample_time))]
    for middle in (sample_time[after - 1] + sample_time[after]) / 2:
        labels[np.abs(grid_time - middle) <= np.clip(step / 3, 0.0041, 0.02)] = Label.SACCADE
