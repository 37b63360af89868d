"""Epochs and interest periods, and the looks and the pupil size in each of them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.measures.looks import Looks, aoi_measures
from gazelab.events.measures.stimuli.presentations import Presentations, find_presentations
from gazelab.events.measures.time_course import (
    MAX_ROWS,
    cut_epochs,
    split_by_bin,
    subtract_baseline,
)
from gazelab.events.measures.trials import find_variable, match_messages, split_by_trial
from gazelab.formats.annotations.design import LINE
from gazelab.formats.assembly import trial_variables

BIN_MS, BASELINE_MS, LONGEST_MS, MAX_INTERPOLATED = 50, 200, 10_000, 0.5
_PLACEHOLDER = re.compile(r"(?<!\\)\{([^\W\d]\w*)\}")
# Keeps a sample that lies on an edge from falling to either side by rounding.
_HAIR_S = 1e-9


def find_epochs(
    recording: Recording,
    align: str | pl.DataFrame | None = None,
    trials: pl.DataFrame | Presentations | None = None,
    *,
    message_variables: Sequence[str] = (),
) -> pl.DataFrame:
    r"""A row for each moment that time courses count from.

    Args:
        recording: The recording.
        align: A trial variable with seconds from the trial's onset, a regular expression for
            messages, or a table with `onset` on the recording's clock. By default each stimulus's
            onset.
        trials: A result of `find_trials` or of `find_presentations`. By default the file's own.
        message_variables: Regular expressions whose named groups become variables, from their first
            match in each epoch. `{name}` stands for the value of the trial's variable of that name.

    Returns:
        `epoch` (from 0), its `trial` if any, `onset` (its time 0) and `offset` (the next epoch or
        the trial's end) in seconds on the recording's clock, then its own variables.

    Examples:
        >>> samples = pl.DataFrame({"time": np.arange(50) / 10, "x": 0.0, "y": 0.0})
        >>> said = pl.DataFrame({"time": [1.0, 1.5, 3.0], "text": ["tone", "was high", "tone"]})
        >>> recording = Recording(samples, messages=said)
        >>> epochs = find_epochs(recording, "tone", message_variables=[r"was (?P<pitch>\w+)"])
        >>> epochs.select("onset", "pitch").rows()
        [(1.0, 'high'), (3.0, None)]
    """
    shown = trials if isinstance(trials, Presentations) else find_presentations(recording, trials)
    trials, marker = shown.trials, None
    if align is None:
        zeros = shown.while_shown.select("trial", "onset")
    elif isinstance(align, pl.DataFrame):
        variables = align.drop("participant", "onset", "trial", "epoch", LINE, strict=False)
        own = trial_variables(variables.cast(pl.String).to_dict())
        zeros = _in_trials(pl.DataFrame({"onset": align["onset"].cast(pl.Float64)} | own), trials)
    elif column := find_variable(trials, align):
        zeros = trials.select("trial", onset=pl.col("onset") + _seconds(trials, column))
    else:
        said = _messages(recording, align).unique("time", maintain_order=True)
        said = said.drop("message", "trial", strict=False).rename({"time": "onset"})
        zeros, marker = _in_trials(said, trials), align
    zeros = zeros.drop_nulls("onset").sort("onset", maintain_order=True)
    ends = zeros.select("trial").join(trials, "trial", "left", maintain_order="left")["offset"]
    following = pl.col("onset").shift(-1)
    epochs = zeros.with_columns(
        epoch=pl.int_range(pl.len()), offset=pl.min_horizontal(following, ends).fill_null(np.inf)
    )
    front = ["epoch", "trial", "onset", "offset"]
    epochs = epochs.select(*front, pl.exclude(front))
    for pattern in message_variables:
        texts = _texts_by_epoch(recording, epochs, marker)
        epochs = epochs.with_columns(_said_in(recording, texts, epochs, trials, pattern))
    return epochs


def _texts_by_epoch(
    recording: Recording, epochs: pl.DataFrame, marker: str | None
) -> list[list[str]]:
    """Of messages with one stamp, those before an epoch's `marker` belong to the epoch before."""
    messages = recording.messages.drop_nulls(["time", "text"]).sort("time", maintain_order=True)
    times, texts = messages["time"].to_numpy(), messages["text"].to_list()
    firsts = np.searchsorted(times, epochs["onset"]).tolist()
    if marker:
        firsts = [
            next(row for row in range(first, len(texts)) if re.search(marker, texts[row]))
            for first in firsts
        ]
    ends = np.searchsorted(times, epochs["offset"], "right")
    ends = np.minimum(ends, [*firsts[1:], len(texts)][: len(ends)])
    return [texts[first:end] for first, end in zip(firsts, ends, strict=True)]


def _messages(recording: Recording, pattern: str) -> pl.DataFrame:
    try:
        return match_messages(recording, pattern)
    except InputError as error:
        raise InputError(f"'{pattern}' is no trial variable. {error}") from error


def _in_trials(zeros: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    spans = trials.select("trial", "onset", "offset").sort("onset")
    found = zeros.sort("onset", maintain_order=True).join_asof(spans, on="onset")
    return found.with_columns(pl.when(pl.col("onset") < pl.col("offset")).then("trial"))


def _seconds(trials: pl.DataFrame, column: str) -> pl.Series:
    text = trials[column].cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).fill_nan(None)
    if text.count() and not values.count():
        raise InputError(
            f"The variable '{column}' holds '{text.drop_nulls()[0][:40]}'. Give seconds from the "
            "trial's onset."
        )
    late = (values > trials["offset"] - trials["onset"]).drop_nulls()
    if late.sum() > len(late) / 2:
        raise InputError(
            f"The variable '{column}' is about {values.median()!s:.8}, after most trials have "
            "ended. Give seconds from the trial's onset, not milliseconds."
        )
    return values.set(values.is_infinite().fill_null(False), None)


def _said_in(
    recording: Recording,
    texts: list[list[str]],
    epochs: pl.DataFrame,
    trials: pl.DataFrame,
    pattern: str,
) -> pl.DataFrame:
    """The named groups of the pattern's first match in each epoch."""
    columns = {name: find_variable(trials, name) for name in _PLACEHOLDER.findall(pattern)}
    if absent := [name for name, column in columns.items() if column is None]:
        raise InputError(f"'{pattern}' needs the variable '{absent[0]}', which the trials lack.")
    candidates = match_messages(recording, _PLACEHOLDER.sub(".*", pattern))
    groups = dict.fromkeys(candidates.drop("time", "message", "trial", strict=False).columns, str)
    if not groups:
        raise InputError(rf"'{pattern}' names no variable. Mark one, as in (?P<condition>\w+).")
    values = {row["trial"]: row for row in trials.iter_rows(named=True)}
    rows = []
    for trial, said in zip(epochs["trial"], texts, strict=True):
        own = pattern
        for name, column in columns.items():
            value = values.get(trial, {}).get(column or "")
            own = own.replace(f"{{{name}}}", "(?!)" if value is None else re.escape(str(value)))
        match = next(filter(None, (re.search(own, text) for text in said)), None)
        rows.append([match and match[name] for name in groups])
    return pl.DataFrame(rows, groups, orient="row")


def find_periods(
    recording: Recording,
    epochs: pl.DataFrame,
    trials: pl.DataFrame,
    periods: Mapping[str, tuple[float | str, float | str]],
) -> pl.DataFrame:
    """Interest periods: a row for each epoch and period whose two edges are known.

    Args:
        recording: The recording.
        epochs: A result of `find_epochs`.
        trials: The trials, with their variables.
        periods: Each one's start and end: ms from the epoch's time 0, a trial variable with seconds
            from the trial's onset, or a regular expression for the first such message in the epoch.

    Returns:
        `epoch, trial, period`, and `onset` and `offset` in seconds on the recording's clock.
    """

    def moment(edge: float | str, *, is_end: bool = False) -> pl.Series:
        if not isinstance(edge, str):
            return epochs["onset"] + edge / 1000
        if column := find_variable(trials, edge):
            at = trials.select("trial", at=pl.col("onset") + _seconds(trials, column))
            return epochs.select("trial").join(at, "trial", "left", maintain_order="left")["at"]
        said = _messages(recording, edge).select("time")
        found = epochs.select("onset", "offset").join_asof(
            said,
            left_on="onset",
            right_on="time",
            strategy="forward",
            allow_exact_matches=not is_end,
        )
        return found.select(pl.when(pl.col("time") <= pl.col("offset")).then("time")).to_series()

    spans = pl.concat(
        epochs.select(
            "epoch", "trial", period=pl.lit(name), onset=moment(a), offset=moment(b, is_end=True)
        )
        for name, (a, b) in periods.items()
    )
    return spans.filter(pl.col("offset") > pl.col("onset")).sort("epoch", maintain_order=True)


def looks_by_period(looks: Looks, periods: pl.DataFrame) -> pl.DataFrame:
    """`aoi_measures` within each interest period. A fixation is cut at the period's edges.

    Args:
        looks: A result of `find_looks`.
        periods: A result of `find_periods`.

    Returns:
        `epoch, trial, period, aoi` and the measures, with times from the period's start.
    """
    measures = aoi_measures(_during(looks, periods))
    labels = periods.select("epoch", "trial", "period")[measures["trial"].cast(pl.Int64)]
    return labels.hstack(measures.drop("trial"))


def _during(looks: Looks, windows: pl.DataFrame) -> Looks:
    """The looks in windows of their trials. Here `trial` is a window's row, as text."""
    windows = windows.select(
        "onset", "offset", own="trial", trial=pl.int_range(pl.len()).cast(pl.String)
    )
    zeros = looks.trials.select(own="trial", zero="onset")
    placed = windows.join(zeros, "own", maintain_order="left")
    placed = placed.select("trial", window_of="own", lead=pl.col("onset") - pl.col("zero"))
    times = pl.col("onset", "offset")
    table = looks.table.rename({"trial": "own"}).join(zeros, "own", maintain_order="left")
    table = table.with_columns(times + pl.col("zero"))
    if looks.counts_samples:  # A sample lies in a window or not, and is never cut.
        table = table.rename({"onset": "time"}).with_columns(pl.col("time") + _HAIR_S)
    table = split_by_trial(table, windows).rename({"time": "onset"}, strict=False)
    table = table.join(placed, "trial", maintain_order="left").filter(own=pl.col("window_of"))
    table = table.with_columns(times - pl.col("zero") - pl.col("lead"))
    areas = placed.join(
        looks.areas, left_on="window_of", right_on="trial", maintain_order="left_right"
    ).with_columns(pl.col("time", "onset", "offset") - pl.col("lead"))
    return replace(
        looks,
        table=table.select(looks.table.columns),
        areas=areas.select(looks.areas.columns),
        trials=windows,
    )


def _windows(
    epochs: pl.DataFrame, epoch_ms: tuple[float, float] | None, bin_ms: float
) -> tuple[pl.DataFrame, float, float]:
    """The epochs' spans on the recording's clock, and the start and the latest end in ms."""
    start, end = epoch_ms or (0, LONGEST_MS)
    if not (start < end and bin_ms >= 1):
        raise InputError("`epoch_ms` must end after it starts, and `bin_ms` must be 1 or more.")
    if (end - start) / bin_ms * len(epochs) > MAX_ROWS / 100:
        raise InputError("These epochs have too many bins. Shorten `epoch_ms`, or widen `bin_ms`.")
    offset = pl.col("onset") + end / 1000
    windows = epochs.select(
        "epoch",
        "trial",
        onset=pl.col("onset") + start / 1000,
        offset=offset if epoch_ms else pl.min_horizontal(offset, "offset"),
    )
    longest = windows.select((pl.col("offset") - pl.col("onset")).max()).item() or 0
    return windows, start, end if epoch_ms else max(1000 * longest, bin_ms)


def _bin_of(seconds: pl.Expr, bin_ms: float) -> pl.Expr:
    return (seconds * 1000 / bin_ms).round(5).floor().cast(pl.Int64)


def _start_of_bin(start_ms: float, bin_ms: float) -> pl.Expr:
    return ((start_ms + pl.col("bin") * float(bin_ms)) / 1000).round(9)


def looks_by_epoch(
    looks: Looks,
    epochs: pl.DataFrame,
    epoch_ms: tuple[float, float] | None = None,
    bin_ms: float = BIN_MS,
) -> pl.DataFrame:
    """Each area's share of each bin of each epoch. A bin with no gaze in its trial has no row.

    Args:
        looks: A result of `find_looks`.
        epochs: A result of `find_epochs`.
        epoch_ms: The span around time 0. By default from 0 to the epoch's end, at most 10 s.
        bin_ms: The width of a bin.

    Returns:
        `epoch, aoi, time` (the bin's start, s) and `share`, which is `inside` over `total`. Those
        are numbers of samples with gaze, or else seconds of looking and seconds that were not lost.

    Examples:
        >>> from gazelab.events.measures import find_looks
        >>> x = [0.0, 0.0, 0.0, 50.0, 50.0, 50.0]
        >>> recording = Recording(pl.DataFrame({"time": np.arange(6) / 10, "x": x, "y": 5.0}))
        >>> face = pl.DataFrame([{"name": "face", "shape": "box", "x": [20, 80], "y": [0, 9]}])
        >>> looks = find_looks(recording, None, face)
        >>> looks_by_epoch(looks, find_epochs(recording), bin_ms=200)["time", "share"].rows()
        [(0.0, 0.0), (0.2, 0.5), (0.4, 1.0)]
    """
    windows, start_ms, _ = _windows(epochs, epoch_ms, bin_ms)
    within, keys = _during(looks, windows), ["trial", "bin"]
    if looks.counts_samples:
        binned = within.table.with_columns(bin=_bin_of(pl.col("onset"), bin_ms))
        inside = binned.group_by(*keys, "aoi").agg(inside=pl.len())
        total = binned.filter("innermost").group_by(keys).agg(total=pl.len())
    else:
        binned = split_by_bin(within.table, bin_ms / 1000)
        inside = binned.group_by(*keys, "aoi").agg(inside=stable_sum(pl.col("time")).round(9))
        total = _tracked(looks, within.trials, bin_ms / 1000)
    rows = within.shown.join(total.sort("bin"), "trial", maintain_order="left_right")
    rows = rows.join(inside, [*keys, "aoi"], "left", maintain_order="left")
    return rows.with_columns(pl.col("inside").fill_null(0)).select(
        epoch=windows["epoch"].gather(rows["trial"].cast(pl.Int64)),
        aoi="aoi",
        time=_start_of_bin(start_ms, bin_ms),
        share=(pl.col("inside") / pl.col("total")).clip(upper_bound=1),
        inside="inside",
        total="total",
    )


def _tracked(looks: Looks, windows: pl.DataFrame, width: float) -> pl.DataFrame:
    """The seconds of each window's bins that lie in its trial and were not lost."""
    seen = looks.trials.join(looks.table, "trial", "semi")
    spans = windows.join(seen.select(own="trial", first="onset", last="offset"), "own").select(
        "trial",
        zero="onset",
        onset=pl.max_horizontal("onset", "first"),
        offset=pl.min_horizontal("offset", "last"),
    )
    spans = spans.filter(pl.col("offset") > pl.col("onset")).sort("onset", "trial")
    lost = split_by_trial(looks.lost, spans).join(
        spans.select("trial", "zero"), "trial", maintain_order="left"
    )
    both = pl.concat(
        [spans.with_columns(sign=1), lost.select(spans.columns).with_columns(sign=-1)]
    ).with_columns(pl.col("onset", "offset") - pl.col("zero"))
    total = stable_sum(pl.col("time") * pl.col("sign")).round(9)
    bins = split_by_bin(both, width).group_by("trial", "bin").agg(total=total)
    return bins.filter(pl.col("total") > width / 1000)


def default_baseline(epoch_ms: tuple[float, float] | None) -> tuple[float, float]:
    """The 200 ms before time 0, or the epoch's first 200 ms if it starts later than those."""
    start = max(epoch_ms[0] if epoch_ms else 0, -BASELINE_MS)
    return start, start + BASELINE_MS


def pupil_by_epoch(
    cleaned: Recording,
    epochs: pl.DataFrame,
    epoch_ms: tuple[float, float] | None = None,
    bin_ms: float = BIN_MS,
    *,
    baseline_ms: tuple[float, float] | None = None,
    baseline: Literal["percent", "difference"] = "percent",
    max_interpolated: float = MAX_INTERPOLATED,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pupil's change from its baseline in each bin of each epoch that is not rejected.

    Args:
        cleaned: A result of `clean_pupil`.
        epochs: A result of `find_epochs`.
        epoch_ms: The span around time 0. By default from 0 to the epoch's end, at most 10 s.
        bin_ms: The width of a bin.
        baseline_ms: The span whose median is the baseline. By default the 200 ms before time 0, or
            the epoch's first 200 ms if it starts later than those.
        baseline: The change in percent, or in the pupil's own unit.
        max_interpolated: An epoch is rejected if a larger share of it was filled in or is missing.

    Returns:
        The curves: `epoch, time` (the bin's start, s) and its mean `pupil`. And a row per `epoch`:
        its `pupil_baseline`, the share `interpolated`, and the reason for a `rejection`.
    """
    windows, start_ms, end_ms = _windows(epochs, epoch_ms, bin_ms)
    first, last = baseline_ms or default_baseline(epoch_ms)
    # A whole number of points in each bin, and no fewer than the tracker took.
    rate = math.ceil(round((cleaned.rate_hz or 1) * bin_ms / 1000, 2)) * 1000 / bin_ms
    points = cut_epochs(
        cleaned,
        epochs.select("onset"),
        min(start_ms, first),
        max(end_ms, last),
        columns=["pupil", "pupil_interpolated"],
        rate_hz=rate,
    )
    since = pl.col("time") - start_ms / 1000
    length = pl.lit(windows["offset"] - windows["onset"]).gather("epoch")
    points = subtract_baseline(points, first, last, method=baseline).filter(
        since.is_between(-_HAIR_S, length - _HAIR_S)
    )
    # What follows the end of a recording block was not filled in: the trial was merely short.
    flag = pl.col("pupil_interpolated")
    is_recorded = flag.backward_fill().is_not_null()
    missing = (flag.fill_null(True) | pl.col("pupil").is_null()).filter(is_recorded)
    quality = points.group_by("epoch").agg(
        pupil_baseline=pl.first("baseline"), interpolated=missing.mean()
    )
    share = pl.col("interpolated")
    quality = (
        pl.DataFrame({"epoch": np.arange(len(epochs))})
        .join(quality, "epoch", "left", maintain_order="left")
        .with_columns(
            interpolated=pl.when(pl.col("pupil_baseline").is_not_null()).then(share),
            rejection=pl.when(pl.col("pupil_baseline").is_null())
            .then(pl.lit("most of its baseline is missing"))
            .when(share.fill_null(1) > max_interpolated)
            .then(pl.lit(f"over {max_interpolated:.0%} of it is filled in or missing")),
        )
    )
    kept = points.filter(pl.lit(quality["rejection"].is_null()).gather("epoch"))
    curves = (
        kept.drop_nulls("pupil")
        .group_by("epoch", bin=_bin_of(since, bin_ms), maintain_order=True)
        .agg(stable_mean(pl.col("pupil")))
        .select("epoch", time=_start_of_bin(start_ms, bin_ms), pupil="pupil")
    )
    named = pl.lit(epochs["epoch"]).gather("epoch").alias("epoch")
    return curves.with_columns(named), quality.with_columns(named)
