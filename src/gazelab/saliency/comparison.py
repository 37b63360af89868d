"""What a model expected against where someone looked, fixation by fixation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.progress import Progress
from gazelab.saliency.data import Moment, ViewedStimulus
from gazelab.saliency.evaluation import Evaluation, evaluate, label_of
from gazelab.saliency.maps import Map, as_density, shrunk, size_of, values_at
from gazelab.saliency.models import DEFAULT, SaliencyModel, load_model

_KEPT_CELLS = 8000
_FRAMES_KEPT = 6


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        fixations: `stimulus`, `time` (of a video's frame, in seconds), `x`, `y` (the stimulus's
            pixels), `bits`, `rank` and `viewing`. `bits` is what the model knew beyond the centre
            bias. `rank` is the share of the model's density on places that it expected more: near
            0 at its peak, and spread evenly if the model is right.
        views: By stimulus, the density of an image or of a few frames, each with its moment.
    """

    label: str
    participant: str | None
    stimuli: Sequence[ViewedStimulus]
    evaluation: Evaluation
    fixations: pl.DataFrame
    views: dict[str, list[tuple[Moment, Map]]]


def compare(
    stimuli: Sequence[ViewedStimulus],
    *,
    model: str | Path | SaliencyModel = DEFAULT,
    participant: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """What a model expected, against where people looked.

    Args:
        stimuli: From `load_gaze` or `ViewedStimulus.of`.
        model: As for `load_model`.
        participant: Whose gaze, with the others as the ceiling. By default everyone's.
        progress: Counts the stimuli.

    Returns:
        The scores, and a row for each fixation.
    """
    observer, label = _observer(stimuli, participant), label_of(model)
    tables, views = [], defaultdict[str, list[tuple[Moment, Map]]](list)

    def watch(stimulus: ViewedStimulus, moment: Moment, density: Map, bias: Map) -> None:
        places = moment.places[moment.lands]
        expected, usual = (values_at(one, places * size_of(one)) for one in (density, bias))
        ranked = np.sort(density, axis=None)
        below = np.cumsum(ranked, dtype=float)[np.searchsorted(ranked, expected, "right") - 1]
        x, y = (places * (stimulus.width, stimulus.height)).T
        columns = {"x": x, "y": y, "bits": np.log2(expected / usual), "rank": (1 - below).clip(0)}
        time = pl.lit(moment.time if stimulus.is_video else None, pl.Float64)
        table = pl.DataFrame(columns).select(
            pl.lit(stimulus.name).alias("stimulus"),
            time.alias("time"),
            pl.all(),
            viewing=moment.viewings[moment.lands],
        )
        tables.append(table)
        kept = views[stimulus.name]
        if moment.time >= (stimulus.duration_s or 0) * len(kept) / _FRAMES_KEPT:
            kept.append((moment, as_density(density, shrunk(size_of(density), _KEPT_CELLS))))

    evaluation = evaluate(
        {label: load_model(model)},
        stimuli,
        observer=observer,
        include_trained=True,
        watch=watch,
        progress=progress,
    )
    return Comparison(label, observer, stimuli, evaluation, pl.concat(tables), dict(views))


def _observer(stimuli: Sequence[ViewedStimulus], participant: str | None) -> str | None:
    """Any letter case will do, and a file's name without its suffix."""
    known = sorted({name for one in stimuli for name in one.fixations["observer"].unique()})
    if participant is None:
        return known[0] or None if len(known) == 1 else None
    if participant in known:
        return participant
    typed = participant.strip().casefold()
    alike = [name for name in known if typed in (name.casefold(), Path(name).stem.casefold())]
    if len(alike) != 1:
        raise InputError(
            f"'{participant}' names no one participant. Give one of: {listing(alike or known)}."
        )
    return str(alike[0])
