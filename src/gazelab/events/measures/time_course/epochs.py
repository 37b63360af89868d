"""Epochs, their bins and their interest periods."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.recording import Recording
from gazelab.events.measures.stimuli.presentations import Presentations, find_presentations
from gazelab.events.measures.time_course import (
    MAX_ROWS,
)
from gazelab.events.measures.trials import find_variable, match_messages
from gazelab.formats.annotations.design import LINE
from gazelab.formats.assembly import trial_variables
from gazelab.formats.tables.numbers import parse_numbers

BIN_MS, LONGEST_MS = 50, 10_000
_PLACEHOLDER = re.compile(r"(?<!\\)\{([^\W\d]\w*)\}")
# Keeps a sample that lies on an edge from falling to either side by rounding.
HAIR_S = 1e-9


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
        said = _messages(recording, align, trials).unique("time", maintain_order=True)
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


def _messages(recording: Recording, pattern: str, trials: pl.DataFrame) -> pl.DataFrame:
    try:
        return match_messages(recording, pattern)
    except InputError as error:
        known = listing(trials.drop("trial", "onset", "offset").columns, 20)
        raise InputError(
            f"'{pattern}' is none of the trial variables ({known}). {error}"
        ) from error


def _in_trials(zeros: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    spans = trials.select("trial", "onset", "offset").sort("onset")
    found = zeros.sort("onset", maintain_order=True).join_asof(spans, on="onset")
    return found.with_columns(pl.when(pl.col("onset") < pl.col("offset")).then("trial"))


def _seconds(trials: pl.DataFrame, column: str) -> pl.Series:
    text = trials[column].cast(pl.String).replace("undefined", None)  # JavaScript's missing value
    values, wrong = parse_numbers(text, could_be_grouped=False, known_mark=None)
    if wrong is not None:
        raise InputError(
            f"In trial {trials['trial'][wrong]}, the variable '{column}' holds "
            f"'{text[wrong][:40]}'. Give seconds from the trial's onset, or leave it empty."
        )
    late = (values > trials["offset"] - trials["onset"]).drop_nulls()
    if late.sum() > len(late) / 2:
        raise InputError(
            f"The variable '{column}' is about {values.median()!s:.8}, after most trials have "
            "ended. Give seconds from the trial's onset, not milliseconds."
        )
    return values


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
        said = _messages(recording, edge, trials).select("time")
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


def epoch_windows(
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


def bin_of(seconds: pl.Expr, bin_ms: float) -> pl.Expr:
    return (seconds * 1000 / bin_ms).round(5).floor().cast(pl.Int64)


def start_of_bin(start_ms: float, bin_ms: float) -> pl.Expr:
    return ((start_ms + pl.col("bin") * float(bin_ms)) / 1000).round(9)
