"""The default detector: one small network finds the fast movements, a second finds pursuit."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.events.detector import Detector
from gazelab.events.kinds import EventKind, Label, Labels
from gazelab.events.learned.decoding import (
    MOVEMENTS,
    check_oscillations,
    decode_movements,
    decode_pursuit,
    mark_missed_jumps,
    without_slivers,
)
from gazelab.events.learned.features import movement_features, pursuit_features
from gazelab.events.learned.grid import FRAME, STEP, Grid
from gazelab.events.learned.model import EventModel, Network, shipped_model
from gazelab.events.segments import GazeSegment, SignalProperties

PSO_FROM_HZ = 140
PURSUIT_FROM_HZ = 45

_PIECE_S = 60.0
_MARGIN_S = 5.0
_EDGE_STEP_S = 0.006
_SHORTEST_TRACE_S = 0.04


@dataclass(frozen=True, kw_only=True)
class Learned(Detector):
    """The default method. It has no threshold, and works with or without geometry.

    Args:
        model: The networks. By default those that ship with gazelab.
        max_dropout_ms: A shorter loss does not end the event around it.
    """

    name = "learned"

    model: EventModel = field(default_factory=shipped_model, repr=False)

    @property
    def models(self) -> dict[str, str]:
        return {"events": self.model.sha256}

    def kinds(self, signal: SignalProperties) -> set[EventKind]:
        kinds = set(EventKind)
        if signal.rate_hz < PSO_FROM_HZ:
            kinds.remove(EventKind.PSO)
        # Seen from a moving head, gaze that rests on a thing glides just as pursuit does.
        if signal.rate_hz < PURSUIT_FROM_HZ or signal.head_mounted:
            kinds.remove(EventKind.PURSUIT)
        return kinds

    def label_times(self, segment: GazeSegment) -> Floats:
        """Slow sampling leaves whole saccades between two samples, so edges may lie there too."""
        parts = int(np.ceil(segment.step / _EDGE_STEP_S))
        if parts == 1:
            return segment.time
        times = segment.time[:, None] + np.diff(segment.edges)[:, None] * np.arange(parts) / parts
        return np.unique(times[times < segment.end])

    def label(self, segment: GazeSegment, signal: SignalProperties, at: Floats) -> Labels:
        if segment.end - segment.time[0] < _SHORTEST_TRACE_S or len(segment.time) < 2:
            return np.full(len(at), Label.NONE, dtype=np.int8)
        usable = segment.usable(self.max_dropout_ms / 1000)
        labels = np.full(len(at), Label.FIXATION, dtype=np.int8)
        for start, stop in pairwise(
            [*np.arange(segment.time[0], segment.end, _PIECE_S), segment.end]
        ):
            piece = slice(*np.searchsorted(segment.time, [start - _MARGIN_S, stop + _MARGIN_S]))
            if not segment.seen[piece].any():
                continue
            grid = Grid.of(
                segment.time[piece], segment.gaze[:, piece], segment.step, signal.in_degrees
            )
            found = self._label_grid(grid, segment.seen[piece], usable[piece], signal)
            inner = slice(*np.searchsorted(at, [start, stop]))
            points = np.rint((at[inner] - grid.start) / STEP).astype(np.intp)
            labels[inner] = found.take(points, mode="clip")
        return labels

    def _label_grid(
        self, grid: Grid, seen: Booleans, usable: Booleans, signal: SignalProperties
    ) -> Labels:
        kinds = self.kinds(signal)
        found = find_movements(self.model.movements, grid, seen, usable, signal.tells_closed_eyes)
        degree = grid.degree(found != Label.BLINK.value)
        mark_missed_jumps(found, grid, degree)
        slow = slow_frames(found, grid)
        if EventKind.PSO in kinds:
            check_oscillations(found, grid)
        else:
            found[found == Label.PSO.value] = Label.FIXATION
        found = without_slivers(found)
        if EventKind.PURSUIT in kinds:
            features, interval = pursuit_features(grid, slow, degree)
            scores = self.model.pursuit(features)
            pursuit = decode_pursuit(scores[:, 1] - scores[:, 0], interval, slow).repeat(FRAME)
            found[pursuit & (found == Label.FIXATION.value)] = Label.PURSUIT
        return found

    def describe(self) -> str:
        return (
            f"its learned detector (weights {self.model.sha256[:12]}, trained on the expert labels "
            "of Andersson et al., 2017, and on simulated gaze)"
        )


def find_movements(
    network: Network, grid: Grid, seen: Booleans, usable: Booleans, lids_known: bool = False
) -> Labels:
    """A label for each grid point. `seen` and `usable` are those of the source's samples."""
    real = slice(grid.last + 1)
    scores = network(movement_features(grid)).reshape(-1, len(MOVEMENTS))[real]
    labels = decode_movements(
        scores, seen[grid.nearest[real]], usable[grid.nearest[real]], lids_known
    )
    return np.concatenate([labels, labels[-1:].repeat(len(grid) - len(labels))])


def slow_frames(labels: Labels, grid: Grid) -> Booleans:
    slow = labels == Label.FIXATION.value
    slow[grid.last + 1 :] = False
    return np.asarray(np.logical_and.reduce([slow[point::FRAME] for point in range(FRAME)]))
