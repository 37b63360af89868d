"""A video as BORIS plays it: by the file's own times, and part after part with no gap between."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Self

import cv2
import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.clock import gaps, sampling_interval
from gazelab.wearable.stamped_video import Part

_ROUNDING_S = 0.001
_WITHIN_FRAMES = 0.25


def player_clock(parts: Sequence[Part]) -> list[list[float]]:
    """Pairs of the player's time and the recording's, between which both run evenly.

    A file may play at a steady rate though its stamps show that the camera dropped frames.
    """
    pairs, begins = [], 0.0
    for part in parts:
        step = sampling_interval(part.own_times) or part.step
        own = np.append(part.own_times, part.own_times[-1] + step) - part.own_times[0] + begins
        times = np.append(part.times, part.span[1])
        begins, own = float(own[-1]), own[: len(times)]
        # Within a gap the player's time stands still.
        jumps = np.flatnonzero(gaps(times) & (np.diff(times - own) > part.step / 2)) + 1
        ends = times[jumps - 1] + own[jumps] - own[jumps - 1]
        own, times = np.insert(own, jumps, own[jumps]), np.insert(times, jumps, ends)
        line = np.column_stack([np.arange(len(own)), times - own]).astype(np.float32)
        corners = cv2.approxPolyDP(line, _WITHIN_FRAMES * step, closed=False)[:, 0, 0].astype(int)
        pairs += np.column_stack([own, times])[corners].tolist()
    return pairs


@dataclass(frozen=True, eq=False)
class Playlist:
    """The parts' file names, and moments on the player's clock and on the recording's."""

    names: list[str]
    player: Floats
    recording: Floats

    @classmethod
    def of(cls, facts: dict[str, Any]) -> Self:
        """From what `describe` says of a recording."""
        names = [PureWindowsPath(path).name for path in facts.get("scene") or ()]
        if pairs := facts.get("player_clock"):
            return cls(names, *np.array(pairs, dtype=float).T)
        spans = np.array(facts.get("scene_spans") or [[0.0, 0.0]], dtype=float)
        ends = np.cumsum(spans[:, 1] - spans[:, 0])
        return cls(names, np.append(0, ends.repeat(2)[:-1]), spans.ravel())

    def played(self, bouts: pl.DataFrame) -> pl.DataFrame:
        """`onset` and `offset` on the player's clock. A gap's times all go to one moment."""
        for edge in ("onset", "offset"):
            skipped = np.interp(bouts[edge], self.recording, self.recording - self.player)
            bouts = bouts.with_columns(pl.col(edge) - pl.Series(np.asarray(skipped)))
        return bouts

    def recorded(self, bouts: pl.DataFrame) -> pl.DataFrame:
        """On the recording's clock, for the bouts whose `media` names one of the parts."""
        if not self.names:
            return bouts
        is_played = pl.col("media").str.contains_any(self.names)
        # At a gap, a bout starts after it and stops before it.
        for edge, slack in (("onset", _ROUNDING_S), ("offset", -_ROUNDING_S)):
            skipped = np.interp(bouts[edge] + slack, self.player, self.recording - self.player)
            moved = pl.when(is_played).then(pl.Series(np.asarray(skipped))).otherwise(0)
            bouts = bouts.with_columns(pl.col(edge) + moved)
        return bouts
