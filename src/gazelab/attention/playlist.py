"""A video's parts as BORIS plays them: one after another, with no gap between."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Self

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats

_ROUNDING_S = 0.001


@dataclass(frozen=True, eq=False)
class Playlist:
    """The parts' file names, the player's time at which each begins, and the gaps before that."""

    names: list[str]
    begins: Floats
    skipped: Floats

    @classmethod
    def of(cls, facts: dict[str, Any]) -> Self:
        """From what `describe` says of a recording."""
        start, end = np.array(facts.get("scene_spans") or [[0.0, 0.0]], dtype=float).T
        begins = np.append(0, np.cumsum(end - start)[:-1])
        names = [PureWindowsPath(path).name for path in facts.get("scene") or ()]
        return cls(names, begins, start - begins)

    def played(self, bouts: pl.DataFrame) -> pl.DataFrame:
        """`onset` and `offset` on the player's clock. A time in a gap goes to where parts meet."""
        starts, ends = self.begins + self.skipped, np.append(self.begins[1:], np.inf)
        for edge in ("onset", "offset"):
            times = bouts[edge].to_numpy()
            part = np.searchsorted(starts[1:], times, side="right")
            moved = np.minimum(times - self.skipped[part], ends[part])
            bouts = bouts.with_columns(pl.Series(edge, moved, nan_to_null=True))
        return bouts

    def recorded(self, bouts: pl.DataFrame) -> pl.DataFrame:
        """On the recording's clock, for the bouts whose `media` names one of the parts."""
        if not self.names:
            return bouts
        is_played = pl.col("media").str.contains_any(self.names)
        # Where two parts meet, a bout starts in the later and stops in the earlier.
        for edge, slack in (("onset", _ROUNDING_S), ("offset", -_ROUNDING_S)):
            part = np.searchsorted(self.begins[1:], bouts[edge].to_numpy() + slack)
            skipped = pl.when(is_played).then(pl.Series(self.skipped[part])).otherwise(0)
            bouts = bouts.with_columns(pl.col(edge) + skipped)
        return bouts
