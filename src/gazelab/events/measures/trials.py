"""Trials from messages, and the stimuli that they showed."""

import re
from collections.abc import Callable, Collection, Iterable

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.recording import Recording
from gazelab.core.recording.tables import conform
from gazelab.formats.annotations.design import LINE
from gazelab.formats.annotations.design import read_epoch_table as read_epoch_table
from gazelab.formats.annotations.design import read_trial_table as read_trial_table
from gazelab.formats.annotations.design import rows_of as rows_of
from gazelab.formats.assembly import trial_variables, unique_names

WHOLE = "all"
"""The name of the one trial of a recording that has none of its own."""
SOURCE_TRIAL = "source_trial"
_LAST_WORD = re.compile(r"(?:[\s:=_-]+|(?<=[\s:=_-])|(?<!\d)(?=\d))(\S+)\s*")
_MEDIA_SUFFIX = r"\.(?:png|jpe?g|bmp|gif|tiff?|webp|mp4|avi|mov|mkv|xvd|wmv|webm|m4v|mpe?g)"


def find_trials(
    recording: Recording, start: str | None = None, end: str | None = None
) -> pl.DataFrame:
    r"""A row per trial: `trial`, `onset` and `offset` (s), `stimulus`, then its variables.

    Without `start` these are the file's own trials, or the whole recording as one. With it, each
    message that the regular expression `start` matches opens a trial. It runs to the next match of
    `end`; failing that, to the next trial or to the end of the file's own trial around it, whose
    variables it takes over. Named groups become columns, as in `show (?P<stimulus>\S+)`.

    Args:
        recording: The recording.
        start: A regular expression for the messages that start a trial.
        end: One for those that end it.

    Examples:
        >>> samples = pl.DataFrame({"time": [0.0, 1.0, 2.0], "x": 0.0, "y": 0.0})
        >>> said = pl.DataFrame({"time": [0.0, 1.5], "text": ["show cat", "show dog"]})
        >>> trials = find_trials(Recording(samples, messages=said), r"show (?P<stimulus>\w+)")
        >>> trials.select("trial", "stimulus", "onset").rows()
        [('1', 'cat', 0.0), ('2', 'dog', 1.5)]
    """
    own = _own_trials(recording)
    if start is None:
        if end is None:
            return own if len(own) else _whole(recording)
        if own.is_empty():
            raise InputError("The file marks no trials. Give the message that starts them too.")
        stops = _first_between(own["onset"], own["offset"], _times(recording, end))
        return own.with_columns(offset=stops)

    found = match_messages(recording, start).unique("time", keep="first", maintain_order=True)
    next_start = found["time"].shift(-1).fill_null(max(_span(recording)[1], found["time"][-1]))
    trials = found.with_columns(offset=next_start).rename({"time": "onset"})
    around = _trials_around(trials, own)
    if end is None:
        stops = np.fmin(trials["offset"].to_numpy(), around["offset"].to_numpy())
    else:
        stops = _first_between(trials["onset"], trials["offset"], _times(recording, end))
    names = _names(trials, around, re.compile(start))
    inherited = around.rename({"trial": SOURCE_TRIAL}).drop("onset", "offset")
    inherited = inherited.drop(trials.columns, strict=False)
    trials = trials.with_columns(*(inherited if len(own) else []), trial=names, offset=stops)
    return conform("trials", trials)


def join_trial_table(trials: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The trials with a table's variables, which take the place of their own of the same name.

    Rows are matched by `trial` and `stimulus`, where the table has them. A trial with no stimulus
    takes its row's. A trial with no row has nulls.

    Args:
        trials: A result of `find_trials`.
        table: One participant's rows, as from `read_trial_table` and `rows_of`.

    Examples:
        >>> trials = pl.DataFrame({"trial": ["1", "2"], "stimulus": ["a.png", "b.png"]})
        >>> table = pl.DataFrame({"stimulus": ["B"], "condition": ["hard"]})
        >>> join_trial_table(trials, table)["condition"].to_list()
        [None, 'hard']
    """
    rows = rows_by_trial(trials, table)
    given = pl.concat([table, table.clear(1)])[rows.fill_null(len(table))]
    if "stimulus" in given.columns:
        trials = trials.with_columns(pl.coalesce("stimulus", given["stimulus"].cast(pl.String)))
    variables = given.drop("participant", "trial", "stimulus", LINE, strict=False)
    own = {name.lower(): name for name in trials.columns}
    for name, values in trial_variables(variables.cast(pl.String).to_dict()).items():
        known = [pl.col(name := own[name.lower()]).cast(pl.String)] if name.lower() in own else []
        trials = trials.with_columns(pl.coalesce(values, *known).alias(name))
    return trials


def rows_by_trial(trials: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    """Each trial's row in the table, or null."""

    def keys(rows: pl.DataFrame) -> list[tuple[str | None, str | None]]:
        names = pl.col("trial") if "trial" in table.columns else pl.lit(None, pl.String)
        shown = pl.col("stimulus") if "stimulus" in table.columns else pl.lit(None)
        both = rows.with_columns(trial=typed_key(names), stimulus=shown.cast(pl.String))
        return both.select("trial", "stimulus").rows()

    def group(trial: str | None, stimulus: str | None) -> str | None:
        return trial if "trial" in table.columns else stimulus and stimulus_key(stimulus)

    listed: dict[str | None, list[tuple[int, str | None]]] = {}
    for row, (trial, stimulus) in enumerate(keys(table)):
        listed.setdefault(group(trial, stimulus), []).append((row, stimulus))
    if {"trial", "stimulus"} & {*table.columns}:
        listed.pop(None, None)
    found = []
    for name, (trial, shown) in zip(trials["trial"], keys(trials), strict=True):
        fitting = [
            row
            for row, stimulus in listed.get(group(trial, shown), [])
            if not (shown and stimulus) or same_stimulus(shown, stimulus)
        ]
        if len(fitting) > 1 and table[fitting].drop(LINE, strict=False).n_unique() > 1:
            lines = table[LINE].gather(fitting) if LINE in table.columns else fitting
            raise InputError(
                f"Trial {name} fits lines {listing(map(str, lines), 4)} of `trial_table`, which "
                "differ. Keep one, or add a column participant, trial or stimulus that tells them "
                "apart."
            )
        found.append(fitting[0] if fitting else None)
    return pl.Series(found, dtype=pl.Int64)


def typed_key(labels: pl.Expr) -> pl.Expr:
    """What all spellings of a label share: a spreadsheet turns 01 into 1 or 1.0."""
    text = labels.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.str.replace(r"^(-?)0*(\d+)(?:[.,]0+)?$", "${1}${2}")


def find_variable(table: pl.DataFrame, name: str) -> str | None:
    """The column that a user means, whatever its letter case, and with spaces or underscores."""

    def plain(text: str) -> str:
        return text.lower().replace(" ", "_")

    meant = (plain(f"var_{name}"), plain(name))
    return next((c for form in meant for c in table.columns if plain(c) == form), None)


def variable_named(trials: pl.DataFrame, name: str) -> str:
    if (column := find_variable(trials, name)) is None:
        known = listing(trials.drop("trial", "onset", "offset").columns, 30)
        raise InputError(f"The trials have no variable '{name}'. They have: {known}.")
    return column


def match_messages(recording: Recording, pattern: str) -> pl.DataFrame:
    """The `time` and `message` of each match of a regular expression, and its named groups."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"'{pattern}' is not a regular expression ({error}). Write .* for any text, "
            "and put \\ before a bracket, * or + that stands for itself."
        ) from error
    if taken := {"time", "onset", "offset", "message", "epoch"} & set(expression.groupindex):
        raise InputError(f"'{pattern}' has a group named '{min(taken)}'. Give it another name.")
    messages = recording.messages.drop_nulls(["time", "text"]).sort("time", maintain_order=True)
    rows = [
        {"time": time, "message": text, **match.groupdict()}
        for time, text in messages.select("time", "text").iter_rows()
        if (match := expression.search(text))
    ]
    if not rows:
        examples = "; ".join(common_messages(recording)["example"].head(8).str.slice(0, 60))
        advice = f"Letter case counts. Its messages include: {examples}"
        raise InputError(
            f"No message matches '{pattern}'. "
            + (advice if examples else "The recording has no messages: leave the pattern out.")
        )
    groups = dict.fromkeys(expression.groupindex, pl.String)
    return pl.DataFrame(rows, schema={"time": pl.Float64, "message": pl.String, **groups})


def common_messages(recording: Recording) -> pl.DataFrame:
    """Messages that differ only in their numbers, counted together.

    The commonest come first, but those that only state an EyeLink's settings come last.

    Args:
        recording: The recording.

    Returns:
        A row per kind: an `example`, the `count`, and the time of the `first` (s).
    """
    settings = r"^(?:!CAL|!MODE|VALIDATE|RECCFG|ELCL|GAZE_COORDS|THRESHOLDS|PUPIL_DATA|CAMERA_LENS)"
    text = pl.col("text")
    return (
        recording.messages.drop_nulls("text")
        .group_by(text.str.replace_all(r"-?\d+(?:\.\d+)?", "0").alias("form"), maintain_order=True)
        .agg(example=text.first(), count=pl.len(), first=pl.col("time").min())
        .sort(pl.col("example").str.contains(settings), -pl.col("count").cast(int), "first")
        .drop("form")
    )


def split_by_trial(table: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """The rows that fall in each trial, with a `trial` column.

    Samples and messages go by `time`. Events are cut at the trial's edges, and `cut` marks those.

    Args:
        table: Rows with `time`, or with `onset` and `offset`, in seconds.
        trials: A result of `find_trials`.
    """
    begin, end = ("onset", "offset") if "onset" in table.columns else ("time", "time")
    table = table.drop("trial", strict=False).drop_nulls([begin, end])
    table = table.sort(begin, maintain_order=True)
    reached = np.maximum.accumulate(table[end].to_numpy())
    first = np.searchsorted(reached, trials["onset"].to_numpy())
    last = np.maximum(first, np.searchsorted(table[begin].to_numpy(), trials["offset"].to_numpy()))
    rows = np.concatenate([np.empty(0, int), *map(np.arange, first, last)])
    holder = trials.select("trial", "onset", "offset")[
        np.repeat(np.arange(len(trials)), last - first)
    ]
    table = table[rows].insert_column(0, holder["trial"])
    if begin == "time":
        return table
    onset = pl.col("onset").clip(lower_bound=holder["onset"])
    offset = pl.col("offset").clip(upper_bound=holder["offset"])
    cut = (onset != pl.col("onset")) | (offset != pl.col("offset"))
    table = table.with_columns(onset, offset, cut=cut)
    if "duration" in table.columns:
        table = table.with_columns(duration=pl.col("offset") - pl.col("onset"))
    return table.filter(pl.col("offset") > pl.col("onset"))


def stimulus_parts(name: str) -> tuple[str, ...]:
    """A stimulus's name and then its folders, innermost first, with no suffix or letter case."""
    bare, is_file = re.subn(f"{_MEDIA_SUFFIX}$", "", name.strip().casefold())
    *folders, own = re.split(r"[/\\]+", bare) if is_file else [bare]
    return own, *(folder for folder in reversed(folders) if folder.strip("."))


def stimulus_key(name: str) -> str:
    """What all spellings of one stimulus share."""
    return stimulus_parts(name)[0]


def same_stimulus(first: str, second: str) -> bool:
    """Whether the names agree, and the folders too as far as both give them."""
    return all(a == b for a, b in zip(stimulus_parts(first), stimulus_parts(second), strict=False))


def name_stimuli(
    trials: pl.DataFrame, recording: Recording, known: Collection[str]
) -> pl.DataFrame:
    """Fill in a trial's missing `stimulus` where the recording names one of the `known` ones.

    A variable, a file name in a message, or the trial's own name may do so.
    """
    if not known:
        return trials
    named_in = _namer(known)
    # A fixation cross is named in every trial, so the source that varies most goes first.
    variables = trials.drop("trial", "stimulus", SOURCE_TRIAL, strict=False).select(pl.col(str))
    sources = [[*map(named_in, column)] for column in variables if _could_name_stimuli(column)]
    said = stimuli_in_messages(trials, recording, known)
    rarest = said.sort(pl.n_unique("trial").over("name"), maintain_order=True)
    by_trial = dict(rarest.reverse().iter_rows())
    sources.append([by_trial.get(trial) for trial in trials["trial"]])
    sources.sort(key=lambda names: -len({*names} - {None}))
    sources.append([*map(named_in, trials["trial"])])
    found = (pl.Series(names, dtype=pl.String) for names in sources)
    return trials.with_columns(stimulus=pl.coalesce("stimulus", *found))


def stimuli_in_messages(
    trials: pl.DataFrame, recording: Recording, known: Collection[str]
) -> pl.DataFrame:
    """`trial, name` for each message that holds the file name of one of the `known` stimuli."""
    files = recording.messages.filter(pl.col("text").str.contains(f"(?i){_MEDIA_SUFFIX}"))
    said = split_by_trial(files, trials)
    names = pl.Series([*map(_namer(known), said["text"])], dtype=pl.String)
    return said.select("trial", name=names).drop_nulls()


def _namer(known: Collection[str]) -> Callable[[str | None], str | None]:
    spelling = {stimulus_key(name): name for name in sorted(known)}

    def named_in(text: str | None) -> str | None:
        for candidate in _file_names(text or ""):
            if (key := stimulus_key(candidate)) in spelling:
                return candidate if len(stimulus_parts(candidate)) > 1 else spelling[key]
        return None

    return named_in


def _could_name_stimuli(variable: pl.Series) -> bool:
    """A trial counter would match images called 1.png, 2.png and so on by accident."""
    says_so = re.search(r"stim|image|img|pic|photo|item|page|file", variable.name, re.IGNORECASE)
    return bool(says_so) or not variable.str.contains(r"^\d+$").all()


def _file_names(text: str) -> Iterable[str]:
    """Each part of the text that could be a file's name, which may hold spaces; then the text."""
    for suffix in re.finditer(rf"{_MEDIA_SUFFIX}\b", text, re.IGNORECASE):
        head = text[max(0, suffix.end() - 255) : suffix.end()]
        starts = [0, *(mark.end() for mark in re.finditer(r"[\s=:,;'\"]", head))]
        # A path starts after the last space before its first folder.
        first_folder = re.search(r"[/\\]|$", head).start()  # type: ignore[union-attr]
        is_path = first_folder < len(head)
        before = [start for start in starts if start <= first_folder]
        yield from (head[start:] for start in (before[-1:] if is_path else before))
    yield text


def _span(recording: Recording) -> tuple[float, float]:
    """From the first sample or event to just past the last."""
    time, events = recording.samples["time"].drop_nulls(), recording.vendor_events
    if len(time):
        return time[0], time[-1] + 1 / (recording.rate_hz or 1000)
    edges = pl.concat([events["onset"], events["offset"]]).drop_nulls().sort()
    return (edges[0], edges[-1]) if len(edges) else (0.0, 0.0)


def _whole(recording: Recording) -> pl.DataFrame:
    onset, offset = _span(recording)
    return conform("trials", pl.DataFrame({"trial": WHOLE, "onset": onset, "offset": offset}))


def _own_trials(recording: Recording) -> pl.DataFrame:
    trials = recording.trials.drop_nulls("onset").sort("onset", maintain_order=True)
    end = pl.col("onset").clip(lower_bound=_span(recording)[1])
    return trials.with_columns(pl.coalesce("offset", pl.col("onset").shift(-1), end))


def _times(recording: Recording, pattern: str) -> np.ndarray:
    return match_messages(recording, pattern)["time"].to_numpy()


def _first_between(onsets: pl.Series, limits: pl.Series, marks: np.ndarray) -> np.ndarray:
    following = np.r_[marks, np.inf][np.searchsorted(marks, onsets.to_numpy(), side="right")]
    return np.asarray(np.minimum(following, limits.to_numpy()))


def _trials_around(trials: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """For each trial the file's own one that it starts in, or else the only one inside it."""
    onsets, offsets = own["onset"].to_numpy(), own["offset"].to_numpy()
    after = np.searchsorted(onsets, trials["onset"].to_numpy(), side="right")
    within = np.r_[-np.inf, offsets][after] > trials["onset"].to_numpy()
    holds_one = np.searchsorted(onsets, trials["offset"].to_numpy()) - after == 1
    row = np.select([within, holds_one], [after - 1, after], len(own))
    return pl.concat([own, own.clear(1)])[row]


def _names(trials: pl.DataFrame, around: pl.DataFrame, start: re.Pattern[str]) -> pl.Series:
    """The first of these that can name every trial: the group `trial`, the first unnamed group,
    the file's own names, the word after the match, a count from 1."""
    matches = [match for text in trials["message"] if (match := start.search(text))]
    unnamed = sorted(set(range(1, start.groups + 1)) - set(start.groupindex.values()))
    group = start.groupindex.get("trial") or (unnamed[0] if unnamed else None)
    counted = [str(number) for number in range(1, len(matches) + 1)]
    if group is not None:
        named = [match[group] or n for match, n in zip(matches, counted, strict=True)]
        return pl.Series(unique_names(named))
    words = [_LAST_WORD.fullmatch(match.string, match.end()) for match in matches]
    for names in (around["trial"].to_list(), [word and word[1] for word in words]):
        if all(names) and len(set(names)) == len(names):
            return pl.Series(names)
    return pl.Series(counted)
