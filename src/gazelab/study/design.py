"""A study's recordings and trials, with whose each is, its variables and its exclusion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.events.measures.reading import SUMMARIES
from gazelab.events.measures.trials import stimulus_key
from gazelab.formats.annotations.design import match_people
from gazelab.formats.tables.numbers import MISSING
from gazelab.study.cache import AnalysedRecording
from gazelab.study.inputs import (
    Input,
    name_in,
    one_spelling,
    participant_group,
    path_variables,
    read_participants,
    stated_participant,
)
from gazelab.study.participants import copies, doubts, one_person_perhaps, participants_of
from gazelab.study.settings import Settings

TRIAL_MEASURES = (
    *("onset", "offset", "duration", "observed", "loss", "rms_s2s", "sd", "accuracy", "unit"),
    *("stimulus_onset", "stimulus_offset"),
    *("fixations", "saccades", "blinks", "fixation_duration", "fixation_rate", "blink_rate"),
    *("saccade_amplitude", "pupil", "pupil_unit", "perclos", "perclos_definition", "saliency_bits"),
    *(*SUMMARIES, "set_aside", "line_drift", "line_doubt"),
)
RECORDING_MEASURES = pl.Schema(
    {
        "format": pl.String(),
        "trials": pl.Int64(),
        **dict.fromkeys(
            ("recorded", "rate_hz", "loss", "off_screen", "rms_s2s", "sd"), pl.Float64()
        ),
        "unit": pl.String(),
        **dict.fromkeys(("accuracy", "calibration_error_px", "calibration_error_cm"), pl.Float64()),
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


_USUAL_FACTORS = ("condition", "group")
# "none" is a level, as in no drug or no music.
_NO_LEVEL = sorted(
    {*MISSING, "n.a.", "n.a", "<na>", "nil", "undefined", "undefinednull", "missing", "?", "--"}
    - {"none"}
)


@dataclass(frozen=True, eq=False)
class Design:
    """`people` has the table of participants' columns. `factors` are the columns to compare.

    `by_hand` marks the exclusions that are not for quality: named, empty or a copy. `alike` are
    participants who may be one person, so that nothing can be tested.
    """

    recordings: pl.DataFrame
    trials: pl.DataFrame
    people: pl.DataFrame
    factors: list[str]
    notes: list[str]
    alike: list[str]


def make_design(analysed: Sequence[AnalysedRecording], settings: Settings) -> Design:
    notes: list[str] = []
    recordings = _recordings(analysed, settings, notes)
    people = _people(recordings, settings, notes)
    recordings = _with_variables(recordings, people, "participant")
    recordings = _excluded(recordings, _unusable(analysed, recordings, notes), settings, notes)
    own = [*RECORDING_MEASURES, "file", "calibration", "findings"]
    trials = pl.concat(
        (
            pl.DataFrame(one.table("trials")).with_columns(recording=pl.lit(one.name))
            for one in analysed
        ),
        how="diagonal_relaxed",
    )
    trials = _with_variables(
        _by_stimulus(trials, settings, notes), recordings.drop(own), "recording"
    )
    if "loss" in trials.columns:
        too_much = _over("loss", settings.max_trial_loss, "the trial's share of lost gaze")
        trials = trials.with_columns(exclusion=pl.coalesce("exclusion", too_much))
    trials = trials.with_columns(excluded=pl.col("exclusion").is_not_null())
    trials, factors = _factors(trials, settings, notes)
    front = ["participant", "recording", "trial", "stimulus", *factors, "excluded", "exclusion"]
    front += [name for name in TRIAL_MEASURES if name in trials.columns]
    trials = trials.select(*dict.fromkeys([*front, *trials.columns]))
    used = recordings.with_row_index().filter(~pl.col("by_hand"))
    alike = one_person_perhaps(
        [analysed[row] for row in used["index"]], used["participant"].to_list(), settings
    )
    return Design(recordings, trials, people, factors, notes, alike)


def _recordings(
    analysed: Sequence[AnalysedRecording], settings: Settings, notes: list[str]
) -> pl.DataFrame:
    rows, unmatched = [], []
    people = participants_of(analysed, settings)
    notes += doubts(analysed, people, settings)
    for one, person in zip(analysed, people, strict=True):
        source, part = one.job.input, one.facts["part"]
        stated = stated_participant(source.file, settings.names)
        variables = path_variables(source.file, settings.names)
        if settings.names and not (
            part or stated if participant_group(settings.names) else variables
        ):
            unmatched.append(source.file)
        origin = source.calibration
        rows.append(
            {
                "participant": person,
                "recording": one.name,
                "file": source.file,
                "calibration": origin
                and (origin.file if isinstance(origin, Input) else name_in(settings, origin)),
                "findings": " ".join([*one.facts["notes"], *one.facts["findings"]]) or None,
            }
            | {as_variable(name): value for name, value in variables.items()}
        )
    if unmatched:
        notes.append(f"The pattern in names does not fit {listing(unmatched)}.")
    schema = dict.fromkeys((name for row in rows for name in row), pl.String)
    measures = pl.DataFrame([one.facts["row"] for one in analysed], RECORDING_MEASURES)
    return pl.DataFrame(rows, schema).hstack(measures)


def _people(recordings: pl.DataFrame, settings: Settings, notes: list[str]) -> pl.DataFrame:
    people = recordings.select("participant").unique(maintain_order=True)
    if settings.participants is None:
        return people
    typed = read_participants(settings.participants)
    matched = match_people(typed["participant"], people["participant"])
    if lacking := [name for name in people["participant"] if name not in matched]:
        notes.append(f"{settings.participants.name} has no row for {listing(lacking)}.")
    if absent := [name for name in typed["participant"] if name not in matched.values()]:
        notes.append(f"{settings.participants.name} lists {listing(absent)}, with no recording.")
    typed = typed.rename(lambda name: " typed" if name == "participant" else as_variable(name))
    as_typed = pl.Series(" typed", [*map(matched.get, people["participant"])], pl.String)
    return (
        people.with_columns(as_typed)
        .join(typed, " typed", "left", maintain_order="left")
        .drop(" typed")
    )


def _with_variables(table: pl.DataFrame, wider: pl.DataFrame, key: str) -> pl.DataFrame:
    """A variable that both have takes the finer table's value, where that has one."""
    joined = table.join(wider, key, "left", suffix=" wider", maintain_order="left")
    shared = [name for name in wider.columns if name in table.columns and name != key]
    merged = (pl.coalesce(name, pl.col(f"{name} wider").cast(pl.String)) for name in shared)
    return joined.with_columns(merged).drop(f"{name} wider" for name in shared)


def _unusable(
    analysed: Sequence[AnalysedRecording], recordings: pl.DataFrame, notes: list[str]
) -> list[str | None]:
    originals = copies(analysed, recordings["participant"].to_list(), notes)
    return [
        one.facts["unusable"] or (first and f"it is a copy of {first}")
        for one, first in zip(analysed, originals, strict=True)
    ]


def _excluded(
    recordings: pl.DataFrame, reasons: list[str | None], settings: Settings, notes: list[str]
) -> pl.DataFrame:
    people = {
        typed: person
        for person, typed in match_people(
            settings.exclude, recordings["participant"].unique()
        ).items()
    }
    for typed, reason in settings.exclude.items():
        spelled = typed.replace("\\", "/").casefold()
        rows = recordings["participant", "recording", "file"].rows()
        meant = [
            place
            for place, (person, *names) in enumerate(rows)
            if person == people.get(typed) or spelled in map(str.casefold, names)
        ]
        if not meant:
            notes.append(f"exclude names '{typed}', which is no participant and no recording here.")
        for place in meant:
            reasons[place] = reason or "named in exclude"
    by_hand = pl.Series(reasons, dtype=pl.String)
    rules = [by_hand, _over("loss", settings.max_loss, "the share of lost gaze")]
    if settings.max_error_deg:
        rules.append(_over("accuracy", settings.max_error_deg, "the error in degrees"))
    exclusion = pl.coalesce(rules)
    return recordings.with_columns(
        excluded=exclusion.is_not_null(), exclusion=exclusion, by_hand=by_hand.is_not_null()
    )


def _over(column: str, limit: float, what: str) -> pl.Expr:
    value = pl.col(column)
    return pl.when(value > limit).then(pl.format(f"{what} is {{}}, over {limit:g}", value.round(3)))


def _by_stimulus(trials: pl.DataFrame, settings: Settings, notes: list[str]) -> pl.DataFrame:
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


def _factors(
    trials: pl.DataFrame, settings: Settings, notes: list[str]
) -> tuple[pl.DataFrame, list[str]]:
    """Each factor as one column of text, whatever the letter case of its name and its levels."""
    variables = [name for name in trials.columns if name not in RESERVED or name == "stimulus"]
    factors = []
    for typed in _USUAL_FACTORS if settings.conditions is None else settings.conditions:
        name = typed.strip().lower()
        name = name if name == "stimulus" else as_variable(name)
        if name in factors:
            continue
        if alike := [variable for variable in variables if variable.lower() == name]:
            merged = pl.coalesce(_level(pl.col(variable).cast(pl.String)) for variable in alike)
            trials = trials.with_columns(one_spelling(merged).alias(name))
            trials = trials.drop(variable for variable in alike if variable != name)
            factors.append(name)
        elif settings.conditions is not None:
            notes.append(
                f"conditions names '{typed}'. The variables are: {listing(variables, 30)}."
            )
    return trials, factors
