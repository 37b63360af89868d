"""A study's variables: their names, the levels of its conditions, and which trials are kept."""

from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import PurePosixPath

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.events.measures.reading import SUMMARIES
from gazelab.events.measures.trials import find_variable, stimulus_key, typed_key
from gazelab.formats.annotations.design import (
    TRIAL_KEYS,
)
from gazelab.formats.tables.numbers import MISSING
from gazelab.study.settings import Settings

TRIAL_MEASURES = (
    *("onset", "offset", "duration", "observed", "loss", "rms_s2s", "sd", "accuracy", "unit"),
    *("stimulus_onset", "stimulus_offset"),
    *("fixations", "saccades", "blinks", "fixation_duration", "fixation_rate", "blink_rate"),
    *("saccade_amplitude", "pupil", "pupil_unit", "perclos", "perclos_definition", "saliency_bits"),
    *(*SUMMARIES, "set_aside", "line_drift", "line_doubt"),
)
WEB_VALIDATION = ("accuracy_px", "final_accuracy_px", "in_roi")
RECORDING_MEASURES = pl.Schema(
    {
        "format": pl.String(),
        "trials": pl.Int64(),
        **dict.fromkeys(
            ("recorded", "rate_hz", "loss", "off_screen", "rms_s2s", "sd"), pl.Float64()
        ),
        "unit": pl.String(),
        **dict.fromkeys(("accuracy", "calibration_error_px", "calibration_error_cm"), pl.Float64()),
        **dict.fromkeys(WEB_VALIDATION, pl.Float64()),
        **dict.fromkeys(("surface_found", "surface_looked_at", "fit_error"), pl.Float64()),
        "perclos": pl.Float64(),
        "perclos_definition": pl.String(),
    }
)
RESERVED = {
    *("participant", "recording", "file", "trial", "stimulus", "excluded", "exclusion"),
    *("recordings", "recordings_used", "trials_used", "calibration", "findings", "by_hand"),
    *("aoi", "kind", "x", "y"),
    *TRIAL_MEASURES,
    *RECORDING_MEASURES,
}


def as_variable(name: str) -> str:
    return f"var_{name}" if name.lower() in RESERVED else name


NOT_KEPT = "keep leaves it out"
_USUAL_FACTORS = ("condition", "group")
# "none" is a level, as in no drug or no music.
_NO_LEVEL = sorted(
    {*MISSING, "n.a.", "n.a", "<na>", "nil", "undefined", "undefinednull", "missing", "?", "--"}
    - {"none"}
)


def check_names(
    trials: pl.DataFrame, epochs: pl.DataFrame, settings: Settings, notes: list[str]
) -> None:
    """Say which names in `conditions` and `keep` mean nothing."""
    own = epochs.drop("epoch", strict=False).columns
    variables = [n for n in dict.fromkeys([*trials.columns, *own]) if _is_variable(n)]
    known = f"The variables are: {listing(variables, 30)}."
    for typed in settings.conditions or ():
        if _factor_name(typed) not in map(str.lower, variables):
            notes.append(f"conditions names '{typed}'. {known}")
    for typed, wanted in settings.keep.items():
        tables = [table for table in (epochs, trials) if _kept_column(table, typed)]
        if not tables:
            raise InputError(f"keep names '{typed}', which no trial has. {known}")
        column = tables[0][_kept_column(tables[0], typed) or ""].drop_nulls()
        present = pl.select(_keys(column, settings)).to_series()
        keys = pl.select(_keys(pl.Series(wanted), settings)).to_series()
        if absent := [value for value, key in zip(wanted, keys, strict=True) if key not in present]:
            values = listing(column.cast(pl.String).unique(maintain_order=True))
            notes.append(f"keep names {listing(absent)}, but {typed} is only ever {values}.")


def _kept_column(table: pl.DataFrame, typed: str) -> str | None:
    name = _factor_name(typed)
    return find_variable(table, name) or (
        typed if typed in TRIAL_KEYS and typed in table.columns else None
    )


def _keys(values: pl.Series | pl.Expr, settings: Settings) -> pl.Expr:
    """A level goes by its name in the data, or by that in `levels`."""
    return typed_key(
        _renamed(pl.lit(values) if isinstance(values, pl.Series) else values, settings)
    )


def _renamed(values: pl.Expr, settings: Settings) -> pl.Expr:
    if not settings.levels:
        return values
    old = pl.select(typed_key(pl.lit(pl.Series(list(settings.levels))))).to_series()
    new = dict(zip(old, settings.levels.values(), strict=True))
    return typed_key(values).replace_strict(new, default=values.cast(pl.String))


def with_kept(table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    rules = [
        _keys(pl.col(column), settings).is_in(_keys(pl.Series(wanted), settings).implode())
        for typed, wanted in settings.keep.items()
        if (column := _kept_column(table, typed))
    ]
    if not rules:
        return table
    is_out = ~pl.all_horizontal(rules).fill_null(False)
    return table.with_columns(
        exclusion=pl.coalesce("exclusion", pl.when(is_out).then(pl.lit(NOT_KEPT))),
        by_hand=pl.col("by_hand") | is_out,
    )


def with_stimulus_conditions(
    trials: pl.DataFrame, settings: Settings, notes: list[str]
) -> pl.DataFrame:
    if not settings.stimulus_conditions:
        return trials
    found: dict[str, str] = {}
    for stimulus in trials["stimulus"].drop_nulls().unique(maintain_order=True):
        fitting = list(_conditions_of(stimulus, settings.stimulus_conditions))
        if len(fitting) > 1:
            raise InputError(
                f"In stimulus_conditions, {stimulus} fits both {fitting[0]} and {fitting[1]}. "
                "Make the patterns narrower."
            )
        found |= dict.fromkeys([stimulus] * len(fitting), "".join(fitting))
    if unused := [name for name in settings.stimulus_conditions if name not in found.values()]:
        notes.append(f"No stimulus fits {listing(unused)} in stimulus_conditions.")
    condition = pl.col("stimulus").replace_strict(found, default=None, return_dtype=pl.String)
    return trials.rename({"condition": "var_condition"}, strict=False).with_columns(
        condition=condition
    )


def _conditions_of(stimulus: str, conditions: Mapping[str, list[str]]) -> Iterator[str]:
    path = stimulus.replace("\\", "/").casefold()
    names = (path, PurePosixPath(path).name, stimulus_key(stimulus))
    for condition, patterns in conditions.items():
        if any(fnmatch(name, pattern.casefold()) for name in names for pattern in patterns):
            yield condition


def _level(values: pl.Expr) -> pl.Expr:
    """Null for the ways of writing that a trial has no condition, as a filler has none."""
    text = values.str.strip_chars().str.to_lowercase()
    is_sign = (text == "-") & (text == "+").any()
    return pl.when(~text.is_in(_NO_LEVEL) | is_sign).then(values)


def _is_variable(name: str) -> bool:
    return name not in RESERVED or name == "stimulus"


def _factor_name(typed: str) -> str:
    name = typed.strip().lower()
    return name if name == "stimulus" else as_variable(name)


def with_factors(
    trials: pl.DataFrame, settings: Settings, renamed: Collection[str] | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """Each factor as one column of text, whatever the letter case of its name and its levels.

    `levels` apply to the factors in `renamed`, and by default to all.
    """
    variables = [*filter(_is_variable, trials.columns)]
    factors = []
    for typed in _USUAL_FACTORS if settings.conditions is None else settings.conditions:
        if (name := _factor_name(typed)) in factors:
            continue
        if alike := [variable for variable in variables if variable.lower() == name]:
            merged = pl.coalesce(_level(pl.col(variable).cast(pl.String)) for variable in alike)
            merged = _renamed(merged, settings) if renamed is None or name in renamed else merged
            trials = trials.with_columns(_one_spelling(merged).alias(name))
            trials = trials.drop(variable for variable in alike if variable != name)
            factors.append(name)
    return trials, factors


def _one_spelling(values: pl.Expr) -> pl.Expr:
    """Levels that differ only in case, width, a last period, or as 1 and 1.0, as first spelled."""
    text = values.cast(pl.String).str.strip_chars().replace("", None)
    return text.first().over(loose_key(text))


def loose_key(labels: pl.Expr) -> pl.Expr:
    return typed_key(labels.str.normalize("NFKC").str.strip_chars_end("."))
