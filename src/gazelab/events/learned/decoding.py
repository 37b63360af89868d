"""From the networks' scores to labels that an eye could have made."""

import numpy as np

from gazelab.core.arrays import Booleans, Integers, length
from gazelab.core.intervals import runs
from gazelab.events.kinds import Label, Labels
from gazelab.events.learned.features import STRIDE
from gazelab.events.learned.grid import FRAME, STEP, Grid, Singles

MOVEMENTS = np.array([Label.FIXATION, Label.SACCADE, Label.PSO, Label.BLINK], dtype=np.int8)
"""The first network's classes. Its FIXATION is any slow movement."""

_SLOW, _SACCADE, _PSO, _BLINK = map(int, MOVEMENTS)
_SHORTEST = {_SLOW: round(0.024 / STEP), _SACCADE: round(0.006 / STEP), _PSO: round(0.004 / STEP)}
_SHORTEST_BESIDE_LOSS = round(0.04 / STEP)
_SHORTEST_CHANGE = round(0.16 / (STRIDE * FRAME * STEP))
_VOTE_REACH = round(0.8 / (STRIDE * FRAME * STEP))
_INTERVAL_SAY = 0.5
_PSO_OVER_NOISE = 4
_JUMP_OVER_NOISE = 6
_JUMP_SIDE_FRAMES = 8
_SURE_LEAD = 1.0


def decode_movements(scores: Singles, seen: Booleans, usable: Booleans, lids_known: bool) -> Labels:
    """A label for each row of scores. BLINK marks all that is lost or disturbed by the lid."""
    labels = MOVEMENTS[scores.argmax(axis=1)]
    labels[~usable] = _BLINK
    # A blink without a loss needs strong evidence, and none outweighs the tracker's own word.
    starts, stops = runs(labels)
    unfounded = (labels[starts] == _BLINK) & np.logical_and.reduceat(seen, starts)
    if unfounded.any() and not lids_known:
        lead = scores[:, -1] - np.maximum(np.maximum(scores[:, 0], scores[:, 1]), scores[:, 2])
        sure = np.add.reduceat(lead > _SURE_LEAD, starts, dtype=np.int32)
        unfounded &= sure < _SHORTEST_BESIDE_LOSS
    unfounded = np.repeat(unfounded, stops - starts)
    labels[unfounded] = MOVEMENTS[scores[unfounded, :-1].argmax(axis=1)]
    return without_slivers(labels)


def without_slivers(labels: Labels) -> Labels:
    """Give runs that are too short for their kind, or out of order, to a neighbour."""
    starts, stops = runs(labels)
    kinds, lengths = labels[starts].tolist(), (stops - starts).tolist()
    for index, (kind, count) in enumerate(zip(kinds, lengths, strict=True)):
        before = kinds[index - 1] if index else None
        after = kinds[index + 1] if index + 1 < len(kinds) else None
        kinds[index] = _plausible(before, kind, after, count)
    return np.repeat(np.array(kinds, dtype=np.int8), lengths)


def _plausible(before: int | None, kind: int, after: int | None, count: int) -> int:
    if kind == _PSO and before not in (_SACCADE, _PSO):
        return _BLINK if before == _BLINK else _SLOW
    if kind == _BLINK or before is None or after is None:
        return kind
    if before == after == _BLINK and count < _SHORTEST_BESIDE_LOSS:
        return _BLINK
    if count >= _SHORTEST[kind] or (kind == _SLOW and before == _SLOW):
        return kind
    return _BLINK if kind == _SLOW and after == _BLINK else before


def mark_missed_jumps(labels: Labels, grid: Grid, degree: float) -> None:
    """Gaze that leaps from one sample to the next and stays there made a saccade.

    No eye is that quick, so the network may doubt it; a fixation in two places is worse.
    """
    path, slow = grid.gaze[:, ::FRAME], labels[::FRAME] == _SLOW
    lag = int(np.ceil(grid.source_step / (FRAME * STEP))) + 1
    side = max(_JUMP_SIDE_FRAMES, 3 * lag)
    leap = length(path[:, lag:] - path[:, :-lag])
    frames = np.flatnonzero(leap > np.maximum(degree, _JUMP_OVER_NOISE * grid.noise[:-lag]))
    frames = frames[(frames >= side) & (frames + lag + side < grid.last // FRAME)]
    frames = frames[slow[frames] & slow[frames + lag]]
    if not len(frames):
        return
    before, after = frames[:, None] - np.arange(side), frames[:, None] + lag + np.arange(side)
    sides = path[:, np.stack([before, after])]
    shift = length(sides[:, 1].mean(axis=2) - sides[:, 0].mean(axis=2))
    scatter = length(sides.std(axis=3)).mean(axis=0)
    # A spike leaves less of a shift than its leap, and pursuit leaves far more.
    lasting = (shift > 0.7 * leap[frames]) & (leap[frames] > 0.6 * shift)
    lasting &= shift > _JUMP_OVER_NOISE * scatter
    frames = frames[lasting & slow[before].all(axis=1) & slow[after].all(axis=1)]
    points = frames[:, None] * FRAME + np.arange(lag * FRAME)
    moves = length(grid.gaze[:, points + 1] - grid.gaze[:, points])
    fastest = (moves > 0.9 * moves.max(axis=1, keepdims=True)).argmax(axis=1)
    width = np.arange(-1, round(grid.source_step / STEP) + 2)
    labels[(frames * FRAME + fastest)[:, None] + width] = _SACCADE


def check_oscillations(labels: Labels, grid: Grid) -> None:
    """One that the noise would hide is a guess, and one that outruns its saccade is part of it."""
    starts, stops = runs(labels)
    index = np.flatnonzero(labels[starts] == _PSO)
    if len(index) == 0:
        return
    launch, starts, stops = starts[index - 1], starts[index], stops[index]
    points, lengths = np.flatnonzero(labels == _PSO), stops - starts
    rest = grid.gaze.take(stops[:, None] + np.arange(FRAME), axis=1, mode="clip").mean(axis=2)
    swing = length(grid.gaze[:, points] - rest.repeat(lengths, axis=1))
    swing = np.maximum.reduceat(swing, lengths.cumsum() - lengths)
    hidden = swing < _PSO_OVER_NOISE * grid.noise[starts // FRAME]
    turn = grid.gaze[:, starts]
    outruns = length(rest - turn) > 2 * length(turn - grid.gaze[:, launch])
    labels[points] = np.select([hidden, outruns], [_SLOW, _SACCADE], _PSO).repeat(lengths)


def decode_pursuit(logits: Singles, interval: Integers, slow: Booleans) -> Booleans:
    """Whether each frame is pursuit. The rest of its interval between saccades has a say too."""
    starts, stops = runs(interval)
    chance = (1 + np.tanh(logits / 2)) / 2
    rows = np.arange(len(chance))
    first = np.maximum(rows - _VOTE_REACH, starts.repeat(stops - starts))
    after = np.minimum(rows + _VOTE_REACH + 1, stops.repeat(stops - starts))
    total = np.concatenate([[0], chance.cumsum(dtype=float)])
    vote = (total[after] - total[first]) / (after - first)
    pursuit = _INTERVAL_SAY * vote + (1 - _INTERVAL_SAY) * chance > 0.5
    starts, stops = runs(2 * interval + pursuit)
    pursuit = np.where(
        np.repeat(stops - starts < _SHORTEST_CHANGE, stops - starts), vote > 0.5, pursuit
    )

    # A frame takes the nearest row of its own interval, and one with no row is a fixation.
    starts, stops = runs(slow)
    own = np.repeat(np.arange(len(starts)), stops - starts)
    row = np.arange(len(slow)) // STRIDE
    row = (row + np.sign(own - interval[row])).clip(0, len(interval) - 1)
    pursuit = pursuit[row] & (interval[row] == own)
    # The slow points of a frame that is only partly slow belong with the interval beside them.
    source = np.where(slow, np.arange(len(slow)), stops[own])
    source[1:] = np.where(slow[:-1] & ~slow[1:], np.arange(len(slow) - 1), source[1:])
    return np.asarray((pursuit & slow).take(source, mode="clip"))
