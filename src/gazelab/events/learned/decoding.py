"""From the networks' scores to labels that an eye could have made."""

import numpy as np
from scipy.special import expit

from gazelab.core.arrays import Booleans, Integers
from gazelab.events.kinds import Label, Labels, runs
from gazelab.events.learned.grid import FRAME, STEP, Singles
from gazelab.events.learned.pursuit_features import STRIDE

MOVEMENTS = np.array([Label.FIXATION, Label.SACCADE, Label.PSO, Label.BLINK], dtype=np.int8)
"""The first network's classes. Its FIXATION is any slow movement."""

_SLOW, _SACCADE, _PSO, _BLINK = map(int, MOVEMENTS)
_SHORTEST = {_SLOW: round(0.024 / STEP), _SACCADE: round(0.006 / STEP), _PSO: round(0.004 / STEP)}
_SHORTEST_BESIDE_LOSS = round(0.04 / STEP)
_SHORTEST_CHANGE = round(0.16 / (STRIDE * FRAME * STEP))
_INTERVAL_SAY = 0.6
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


def decode_pursuit(logits: Singles, interval: Integers, slow: Booleans) -> Booleans:
    """Whether each frame is pursuit. The interval between two saccades votes as a whole too."""
    starts, stops = runs(interval)
    chance = expit(logits)
    vote = np.add.reduceat(chance, starts) / (stops - starts)
    vote = np.repeat(vote, stops - starts)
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
