"""Fixations and pursuit matched to areas of interest, and their dwell, visits and transitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.measures.aoi import Shape, place_aois, shapes_of, stimuli_of
from gazelab.events.measures.stimuli.presentations import Presentations, find_presentations
from gazelab.events.measures.trials import split_by_trial

LOOKING = ("fixation", "pursuit")
PIECE_S = 0.01
"""Where gaze or an area moves, the two are compared this often."""

_COARSE_BELOW_HZ, _FEWEST_HZ = 50, 12  # Webcams in dim light run at about 15.
# A fixation's width plus its height, in degrees, in screen widths or in pixels of no known screen.
_WIDEST_DEG, _WIDEST_SCREENS, _WIDEST_PX = 8, 0.2, 320
_WEBCAM_FORMATS = ("jspsych", "gorilla")
_LONGEST_STEPS = 3
_FIXATION_MEASURES = (
    *("fixations", "time_to_first_fixation", "first_fixation_duration"),
    *("visits", "mean_visit_duration"),
)
_SPAN = {"onset": pl.Float64, "offset": pl.Float64}
_SCHEMA = {
    "trial": pl.String,
    "step": pl.Int64,
    "event": pl.Int64,
    "onset": pl.Float64,
    "offset": pl.Float64,
    "aoi": pl.String,
    "innermost": pl.Boolean,
}


@dataclass(frozen=True, eq=False)
class Looks:
    """What every area-of-interest measure is computed from.

    `table` has a row per look and area that holds it, with a null `aoi` for a look elsewhere.
    `step` counts the trial's looks, `event` is the row of the events, and `onset` and `offset` are
    seconds from the trial's onset. Of overlapping areas, the smallest is `innermost`. `trials` are
    cut to when their stimulus was shown, and `areas` is the result of `place_aois` on that clock.
    With `counts_samples`, each sample that has gaze is a look. `lost` has the `onset` and `offset`
    of blinks and lost data, on the recording's clock.
    """

    table: pl.DataFrame
    areas: pl.DataFrame
    trials: pl.DataFrame
    counts_samples: bool = False
    lost: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SPAN))

    @property
    def shown(self) -> pl.DataFrame:
        """A row per trial and area: `trial, aoi, order`, and when it `appears`."""
        appears = pl.coalesce("onset", "time", 0).clip(lower_bound=0).min()
        return self.areas.group_by("trial", aoi="name", maintain_order=True).agg(
            pl.col("order").min(), appears=appears
        )


def find_looks(
    recording: Recording,
    events: pl.DataFrame | None,
    aois: pl.DataFrame | None = None,
    trials: pl.DataFrame | Presentations | None = None,
    *,
    aois_move_with_head: bool = False,
    roles: Mapping[str, Sequence[str]] | None = None,
) -> Looks:
    """Match one eye's events to `aois` in each of the `trials`; both default to the file's own.

    A fixation lies where its mean position does. Pursuit is followed sample by sample, and a moving
    area moment by moment, so either can divide one event into several looks. Looks count while
    the trial's stimulus is shown. Fixed areas on head-mounted gaze need `aois_move_with_head`.

    Args:
        recording: The recording.
        events: One eye's events, as from `detect_events`. With None, samples are counted.
        aois: A table of areas, as from `read_aois`.
        trials: A result of `find_trials` or of `find_presentations`.
        aois_move_with_head: Allow fixed areas on head-mounted gaze.
        roles: As for `place_aois`.

    Returns:
        What `aoi_measures`, `reading_measures` and the others take.

    Examples:
        >>> recording = Recording(pl.DataFrame({"time": [0.0, 0.5, 1.0], "x": 50.0, "y": 50.0}))
        >>> events = pl.DataFrame(
        ...     {"onset": [0.0, 0.5], "offset": [0.25, 1.0], "x": [5.0, 50.0], "y": 5.0}
        ... ).with_columns(kind=pl.lit("fixation"))
        >>> face = {"name": "face", "shape": "rectangle", "x": [20, 80], "y": [0, 9]}
        >>> looks = find_looks(recording, events, pl.DataFrame([face]))
        >>> aoi_measures(looks).select("aoi", "dwell", "time_to_first_fixation").rows()
        [('face', 0.5, 0.5)]
    """
    if not isinstance(trials, Presentations):
        trials = find_presentations(recording, trials, others=stimuli_of(aois))
    areas = place_aois(
        recording, aois, trials.trials, aois_move_with_head=aois_move_with_head, roles=roles
    )
    areas, trials = _while_shown(areas, trials, to_the_end=aois is None)
    if events is None:
        return Looks(_match_samples(recording, areas, trials), areas, trials, counts_samples=True)
    looking = events.with_row_index("event").filter(pl.col("kind").is_in(LOOKING))
    looking = (
        looking.select("event", "kind", "onset", "offset", "x", "y").drop_nulls().sort("onset")
    )
    overlap = (pl.col("offset").shift() - pl.col("onset")).clip(lower_bound=0).sum()
    if looking.select(overlap > 0.1 * (pl.col("offset") - pl.col("onset")).sum()).item():
        raise InputError(
            "These fixations overlap in time, as those of two eyes do, and would count twice. "
            "Give one eye's events, such as those of measures.vendor_events_of_one_eye."
        )
    gaze = recording.samples.select("time", "x", "y").drop_nulls().to_numpy(order="fortran").T
    per_trial = split_by_trial(looking, trials).partition_by("trial", as_dict=True)
    onsets = dict(trials.select("trial", "onset").iter_rows())
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for key, rows in areas.partition_by("trial", as_dict=True).items():
        shapes = sorted(shapes_of(rows), key=lambda shape: shape.size)
        if key in per_trial:
            parts.append(_match(per_trial[key], shapes, gaze, onsets[key[0]]))
    lost = events.filter(pl.col("kind").is_in(["blink", "lost"])).select(*_SPAN)
    return Looks(pl.concat(parts), areas, trials, lost=lost)


def is_too_coarse(recording: Recording, events: pl.DataFrame) -> bool:
    """Whether the gaze is too sparse or too scattered for its fixations to mean anything.

    That holds for WebGazer and Gorilla, under 12 Hz, and under 50 Hz if most fixation time is
    spread over more than 8 degrees, in width plus height.

    Args:
        recording: The recording.
        events: Its result of `detect_events`.
    """
    rate = recording.rate_hz
    if rate is None or not recording.samples["x"].count():
        return False
    if recording.metadata.get("format") in _WEBCAM_FORMATS or rate < _FEWEST_HZ:
        return True
    if rate >= _COARSE_BELOW_HZ or recording.metadata.get("head_mounted") or events.is_empty():
        return False
    screen = recording.screen
    widest = {
        "deg": _WIDEST_DEG,
        "fraction": _WIDEST_SCREENS,
        "px": _WIDEST_SCREENS * screen.width_px if screen else _WIDEST_PX,
    }.get(events["unit"][0], np.inf)
    is_wide = _DURATION.filter(pl.col("dispersion") > widest).sum() > _DURATION.sum() / 2
    return bool(events.filter(kind="fixation").select(is_wide).item())


def _match_samples(recording: Recording, areas: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    if recording.rate_hz is None:
        raise InputError('The recording has no timed samples to count. Set `looks="fixations"`.')
    time, step = pl.col("time"), 1 / recording.rate_hz
    until_next = (time.shift(-1) - time).fill_null(np.inf)
    samples = recording.samples.with_row_index("event").with_columns(
        lasts=pl.when(until_next > _LONGEST_STEPS * step).then(step).otherwise(until_next)
    )
    samples = samples.drop_nulls(["time", "x", "y"])
    stamps = samples["time"].to_numpy()
    spans = {trial: span for trial, *span in trials["trial", "onset", "offset"].iter_rows()}
    # jsPsych stores with each trial the gaze that arrived in it, though taken just before.
    is_stored = recording.metadata.get("format") == "jspsych" and "block" in samples.columns
    blocks = {}
    if is_stored:
        onsets, stored = recording.trials["onset"], recording.samples
        firsts = stored["time"].search_sorted(onsets, "left").clip(0, len(stored) - 1)
        blocks = dict(zip(onsets, stored["block"].gather(firsts), strict=True))
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for (trial,), rows in areas.partition_by("trial", as_dict=True).items():
        zero = spans[trial][0]
        first, last = np.searchsorted(stamps, spans[trial])
        if zero in blocks:
            first, end = np.searchsorted(samples["block"], [blocks[zero], blocks[zero] + 1])
            last = min(last, end)
        if len(own := samples[first:last]):
            at, x, y, lasts = own["time", "x", "y", "lasts"].to_numpy().T
            shapes = sorted(shapes_of(rows), key=lambda shape: shape.size)
            names, inside = _holding(shapes, x, y, at - zero)
            looks = (own["event"].to_numpy(), at - zero, at - zero + lasts)
            parts.append(_look_rows(trial, names, inside, *looks))
    return pl.concat(parts)


def _while_shown(
    areas: pl.DataFrame, presentations: Presentations, *, to_the_end: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The areas and the trials, timed from the stimulus. An area's own times may widen that span.

    A file's own areas last `to_the_end`, since they may be those of a later display.
    """
    whole = presentations.trials.select("trial", zero="onset", end="offset")
    timed = areas.group_by("trial").agg(
        first=pl.min_horizontal("onset", "time").min(),
        last=pl.max_horizontal("offset", "time").max(),
    )
    zero = pl.col("zero")
    spans = presentations.while_shown.select("trial", "onset", "offset").hstack(whole.drop("trial"))
    spans = spans.join(timed, "trial", "left", maintain_order="left").with_columns(
        onset=pl.min_horizontal("onset", zero + pl.col("first").clip(0)),
        offset=pl.col("end")
        if to_the_end
        else pl.min_horizontal("end", pl.max_horizontal("offset", zero + pl.col("last"))),
    )
    leads = spans.select("trial", lead=pl.col("onset") - zero)
    areas = areas.join(leads, "trial", "left", maintain_order="left")
    areas = areas.with_columns(pl.col("time", "onset", "offset") - pl.col("lead")).drop("lead")
    return areas, presentations.trials.with_columns(spans["onset"], spans["offset"])


def _match(events: pl.DataFrame, shapes: list[Shape], gaze: Floats, zero: float) -> pl.DataFrame:
    begin, end, x, y = events.select("onset", "offset", "x", "y").to_numpy().T
    pursuit = (events["kind"] == "pursuit").to_numpy() & bool(gaze.size)
    changing = any(len(s.times) > 1 or np.isfinite([s.onset, s.offset]).any() for s in shapes)
    counts = np.where(pursuit | changing, np.ceil((end - begin) / PIECE_S), 1).astype(int)
    event = np.repeat(np.arange(len(events)), counts)
    place = np.arange(len(event)) - (np.cumsum(counts) - counts)[event]
    length = ((end - begin) / counts)[event]
    onset = begin[event] + place * length
    middle, x, y, follows = onset + length / 2, x[event], y[event], pursuit[event]
    if follows.any():
        first, last = np.searchsorted(gaze[0], [begin[0], end.max()])
        near = gaze[:, max(first - 1, 0) : last + 1]
        x[follows], y[follows] = (np.interp(middle[follows], near[0], axis) for axis in near[1:])

    names, inside = _holding(shapes, x, y, middle - zero)
    starts = np.flatnonzero((place == 0) | np.r_[True, (inside[1:] != inside[:-1]).any(axis=1)])
    offset = (onset + length)[np.r_[starts[1:], len(event)] - 1]
    looks = events["event"].to_numpy()[event[starts]], onset[starts] - zero, offset - zero
    return _look_rows(events["trial"][0], names, inside[starts], *looks)


def _holding(shapes: list[Shape], x: Floats, y: Floats, at: Floats) -> tuple[list[str], Booleans]:
    """The areas' names, and points x areas: whether the area holds the point at its time."""
    held: dict[str, np.ndarray] = {}
    order = np.argsort(at, kind="stable")
    time = at[order]
    for shape in shapes:
        # An EyeLink's moving area is a shape for each frame, so each is tried only while it lasts.
        during = slice(*np.searchsorted(time, [shape.onset, shape.offset]))
        rows = order[during]
        if shape.name not in held:
            held[shape.name] = np.zeros(len(x), dtype=bool)
        held[shape.name][rows] |= shape.contains(x[rows], y[rows], time[during])
    return list(held), np.stack(list(held.values()), axis=1)


def _look_rows(
    trial: str, names: list[str], inside: Booleans, event: Integers, onset: Floats, offset: Floats
) -> pl.DataFrame:
    step, area = np.nonzero(np.c_[inside, ~inside.any(axis=1)])
    table = {
        "trial": trial,
        "step": step,
        "event": event[step],
        "onset": onset[step],
        "offset": offset[step],
        "aoi": pl.Series([*names, None], dtype=pl.String).gather(area),
        "innermost": np.diff(step, prepend=-1) > 0,
    }
    return pl.DataFrame(table).cast(pl.Schema(_SCHEMA))


MAX_GAP_MS = 1000
"""With no look at all for longer than this, a visit is over and no transition is counted."""

_DURATION = pl.col("offset") - pl.col("onset")


def aoi_visits(looks: Looks, *, max_gap_ms: float = MAX_GAP_MS) -> pl.DataFrame:
    """A row per unbroken run of looks at an area: `trial, aoi, visit, onset, offset, dwell`.

    `dwell` adds up its looks, leaving out the saccades and blinks between them.

    Args:
        looks: A result of `find_looks`.
        max_gap_ms: A longer time without any look ends a visit.

    Returns:
        Times are seconds from the stimulus's onset.
    """
    goes_on = (pl.col("step").diff() == 1) & (
        pl.col("onset") - pl.col("offset").shift() <= max_gap_ms / 1000
    )
    return (
        looks.table.drop_nulls("aoi")
        .with_columns(visit=(~goes_on.fill_null(False)).cum_sum().over("trial", "aoi"))
        .group_by("trial", "aoi", "visit", maintain_order=True)
        .agg(pl.min("onset"), pl.max("offset"), dwell=stable_sum(_DURATION))
    )


def aoi_measures(looks: Looks, *, max_gap_ms: float = MAX_GAP_MS) -> pl.DataFrame:
    """A row per trial and area shown in it.

    An area that was never looked at has 0 `fixations`, `dwell` and `visits`, and a null
    `time_to_first_fixation`. A trial with no look at all has nulls throughout: it says nothing of
    where the person looked. `dwell_share` is a share of the trial's looking time. A look at
    overlapping areas counts for each. `time_to_first_fixation` runs from when the area appears, and
    is 0 if gaze was there already. Where samples are counted, `dwell_share` is the share of the
    samples with gaze, and the measures of fixations and visits are null.

    Args:
        looks: A result of `find_looks`.
        max_gap_ms: A longer time without any look ends a visit.

    Returns:
        `trial, aoi, fixations, dwell, dwell_share, time_to_first_fixation, first_fixation_duration,
        visits, mean_visit_duration`, with times in seconds.
    """
    keys = ["trial", "aoi"]
    weight = pl.len() if looks.counts_samples else stable_sum(_DURATION)
    first_event = pl.col("event") == pl.col("event").first()
    looked = looks.table.group_by(keys).agg(
        fixations=pl.col("event").n_unique(),
        dwell=stable_sum(_DURATION),
        inside=weight,
        first=pl.col("onset").first(),
        first_fixation_duration=stable_sum(_DURATION.filter(first_event)),
    )
    visits = aoi_visits(looks, max_gap_ms=max_gap_ms)
    visited = visits.group_by(keys).agg(visits=pl.len(), mean_visit_duration=stable_mean(_DURATION))
    total = looks.table.filter("innermost").group_by("trial").agg(looking=weight)
    counts = pl.col("fixations", "dwell", "inside", "visits").fill_null(0)
    measures = (
        looks.shown.join(looked, on=keys, how="left", maintain_order="left")
        .join(visited, on=keys, how="left", maintain_order="left")
        .join(total, on="trial", how="left", maintain_order="left")
        .with_columns(pl.when(pl.col("looking").is_not_null()).then(counts).name.keep())
        .select(
            *keys,
            pl.col("fixations").cast(pl.Int64),
            "dwell",
            (pl.col("inside") / pl.col("looking")).alias("dwell_share"),
            (pl.col("first") - pl.col("appears")).clip(0).alias("time_to_first_fixation"),
            "first_fixation_duration",
            pl.col("visits").cast(pl.Int64),
            "mean_visit_duration",
        )
    )
    unknown = _FIXATION_MEASURES if looks.counts_samples else ()
    return measures.with_columns(pl.lit(None, measures.schema[n]).alias(n) for n in unknown)


def summarise_aois(measures: pl.DataFrame) -> pl.DataFrame:
    """Each area's means over the `trials` with data, and the share in which it was `looked_at`.

    Args:
        measures: One or more results of `aoi_measures`, stacked.
    """
    return measures.group_by("aoi", maintain_order=True).agg(
        pl.col("dwell").count().alias("trials"),
        (pl.col("dwell") > 0).mean().alias("looked_at"),
        pl.col(pl.Float64, pl.Int64).mean(),
    )


def aoi_transitions(
    looks: Looks, *, direct: bool = False, max_gap_ms: float = MAX_GAP_MS
) -> pl.DataFrame:
    """How often gaze went from one area to another: `trial, source, target, count`.

    Looks at no area are passed over, unless `direct` makes them break the chain.

    Args:
        looks: A result of `find_looks`.
        direct: Count only moves with no look elsewhere between.
        max_gap_ms: No move is counted across a longer time without any look.
    """
    silence = pl.col("onset") - pl.col("offset").shift() > max_gap_ms / 1000
    path = looks.table.filter("innermost").with_columns(
        chain=silence.fill_null(False).cum_sum().over("trial")
    )
    return (
        (path if direct else path.drop_nulls("aoi"))
        .select("trial", source=pl.col("aoi").shift().over("trial", "chain"), target="aoi")
        .filter(pl.col("source") != pl.col("target"))
        .group_by("trial", "source", "target", maintain_order=True)
        .agg(count=pl.len().cast(pl.Int64))
    )
