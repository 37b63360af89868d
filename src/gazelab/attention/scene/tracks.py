"""Detections joined into tracks that follow the head's turns, with a box in every frame."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
import scipy

from gazelab.attention.scene.detections import SURE, Detection, area, centre, overlap
from gazelab.attention.scene.vocabulary import PERSON
from gazelab.core.arrays import Floats
from gazelab.core.clock import sampling_interval

_MISSED_STEPS, _MISSED_S = 2, 1.0  # A track ends after a silence longer than both.
_LEAST_LIKENESS = 0.15
_SURE_ALONE = 0.85  # What a thing must score if it is seen only once.


class CameraPath:
    """`HeadMotion.table` as a homography from each frame to the next."""

    def __init__(self, motion: pl.DataFrame, size: tuple[int, int]) -> None:
        self.size = size
        self._times = motion["time"].to_numpy()
        half = size[0] / 2
        flow = motion.select(
            "dx_u", "dx_v", "dx", "dy_u", "dy_v", "dy", -pl.col("bend_u", "bend_v"), corner=0
        )
        steps = np.eye(3) + flow.fill_null(0).to_numpy().reshape(-1, 3, 3) / half
        to_pixels = np.array([[half, 0, half], [0, half, size[1] / 2], [0, 0, 1]])
        self._steps = to_pixels @ steps @ np.linalg.inv(to_pixels)

    def between(self, start: float, end: float) -> Floats:
        """From the frame at one time to that at another, a few seconds apart at most."""
        first, last = np.searchsorted(self._times, sorted((start, end)), side="right")
        total = np.eye(3)
        for step in self._steps[first:last]:
            total = step @ total
        return total if start <= end else np.asarray(np.linalg.inv(total), dtype=float)


def carry_points(points: Floats, homography: Floats) -> Floats:
    moved = points @ homography[:, :2].T + homography[:, 2]
    # What the head has turned right away from stays far outside, on its own side.
    return np.asarray(moved[..., :2] / np.maximum(moved[..., 2:], 0.05))


def carry_boxes(boxes: Floats, homography: Floats) -> Floats:
    """By the middles of their sides, since a box around the corners grows as the head tilts."""
    middle, half = centre(boxes), (boxes[..., 2:] - boxes[..., :2]) / 2
    reach = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
    sides = carry_points(middle[..., None, :] + reach * half[..., None, :], homography)
    half = np.linalg.norm(sides[..., 1::2, :] - sides[..., ::2, :], axis=-1) / 2
    middle = sides.mean(axis=-2)
    return np.concatenate([middle - half, middle + half], axis=-1)


@dataclass(eq=False)
class Track:
    """`steps` counts the frames that the detector saw, and `places` the detections in one."""

    steps: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    found: list[Detection] = field(default_factory=list)
    number: int = 0

    @cached_property
    def label(self) -> str:
        """By vote: a bottle that is a vase in one frame stays a bottle."""
        votes: Counter[str] = Counter()
        for each in self.found:
            votes.update({each.label: each.score})
        return votes.most_common(1)[0][0]

    @cached_property
    def score(self) -> float:
        return float(np.mean([each.score for each in self.found]))

    def place_in(self, step: int) -> int | None:
        last = bisect_right(self.steps, step) - 1
        return self.places[last] if self.steps[last] == step else None


def follow(steps: Sequence[list[Detection]], times: Floats, path: CameraPath) -> list[Track]:
    """Tracks, numbered from 1. Boxes are compared where the head's turn has taken them."""
    tracks: list[Track] = []
    live: list[Track] = []
    boxes = np.empty((0, 4))
    patience = max(_MISSED_S, (_MISSED_STEPS + 0.5) * sampling_interval(times))
    for step, found in enumerate(steps):
        boxes = carry_boxes(boxes, path.between(times[max(step - 1, 0)], times[step]))
        stays = [times[step] - times[track.steps[-1]] <= patience for track in live]
        live, boxes = [t for t, on in zip(live, stays, strict=True) if on], boxes[stays]
        owners = _match(live, boxes, found, path.size)
        for place, each in enumerate(found):
            if place not in owners and each.score >= SURE:
                owners[place] = len(live)
                live.append(Track())
                tracks.append(live[-1])
                boxes = np.r_[boxes, [each.box]]
            if place in owners:
                track, boxes[owners[place]] = live[owners[place]], each.box
                track.steps.append(step)
                track.places.append(place)
                track.found.append(each)
    kept = [track for track in tracks if track.score >= (SURE if track.steps[1:] else _SURE_ALONE)]
    for number, track in enumerate(kept, 1):
        track.number = number
    return kept


def _match(
    live: list[Track], boxes: Floats, found: list[Detection], size: tuple[int, int]
) -> dict[int, int]:
    """For each detection that continues a track, that track's place in `live`."""
    if not live or not found:
        return {}
    old, new = boxes.clip(0, size * 2)[:, None], np.array([each.box for each in found])[None]
    shared = overlap(old, new)
    # A small thing nearby moves by more than its width when the wearer takes a step.
    sides = np.sqrt(np.maximum(area(old), 1)), np.sqrt(np.maximum(area(new), 1))
    apart = np.linalg.norm(centre(old) - centre(new), axis=-1)
    reach = np.maximum(*sides) + 0.05 * size[0]
    near = np.exp(-((apart / reach) ** 2)) * (np.minimum(*sides) / np.maximum(*sides)) ** 2
    had = np.array([track.found[-1].label for track in live])[:, None]
    has = np.array([each.label for each in found])[None]
    renamed = (shared > 0.5) & (had != PERSON) & (has != PERSON)
    likeness = np.where(had == has, (shared + near) / 2, renamed * shared / 2)
    likeness[likeness < _LEAST_LIKENESS] = 0
    weights = np.array([each.score for each in found]) ** 0.5
    rows, columns = scipy.optimize.linear_sum_assignment(likeness * weights, maximize=True)
    return {int(c): int(r) for r, c in zip(rows, columns, strict=True) if likeness[r, c]}


@dataclass(frozen=True, eq=False)
class TrackedStep:
    """The tracks of one step, and their boxes in each of its `frames`: frames x tracks x 4."""

    frames: range
    tracks: list[Track]
    boxes: Floats


def place(
    tracks: Sequence[Track], firsts: Sequence[int], times: Floats, path: CameraPath
) -> Iterator[TrackedStep]:
    """A box follows the head from the detections on either side, and leans to the nearer one.

    `firsts` is each step's first frame, and `times` each frame's time.
    """
    present: Mapping[int, list[Track]] = {step: [] for step in range(len(firsts))}
    for track in tracks:
        for step in range(track.steps[0], track.steps[-1] + 1):
            present[step].append(track)
    for step, frames in enumerate(map(range, firsts, [*firsts[1:], len(times)])):
        own, start = present[step], times[frames[0]]
        ends, spans = np.empty((2, len(own), 4)), np.empty((2, len(own)))
        back: dict[float, Floats] = {}
        for column, track in enumerate(own):
            last = bisect_right(track.steps, step) - 1
            for end, index in enumerate((last, min(last + 1, len(track.steps) - 1))):
                spans[end, column] = time = times[firsts[track.steps[index]]]
                if time not in back:
                    back[time] = path.between(time, start)
                ends[end, column] = carry_boxes(track.found[index].box, back[time])
        boxes, turn = np.empty((len(frames), len(own), 4)), np.eye(3)
        lengths = np.where(spans[1] > spans[0], spans[1] - spans[0], np.inf)
        for row, frame in enumerate(frames):
            turn = path.between(times[max(frame - 1, frames[0])], times[frame]) @ turn
            share = ((times[frame] - spans[0]) / lengths)[:, None]
            boxes[row] = carry_boxes((1 - share) * ends[0] + share * ends[1], turn)
        yield TrackedStep(frames, own, boxes.clip(0, path.size * 2))
