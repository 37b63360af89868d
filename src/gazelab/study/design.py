"""A study's recordings and trials, with whose each is, its variables and its exclusion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.formats.annotations.aois import read_aois
from gazelab.formats.annotations.design import (
    LINE,
    TRIAL_KEYS,
    match_people,
    read_epoch_table,
    read_trial_table,
)
from gazelab.study.cache import AnalysedRecording
from gazelab.study.inputs import (
    Input,
    name_in,
    participant_group,
    path_variables,
    read_participants,
    stated_participant,
)
from gazelab.study.participants import copies, doubts, one_person_perhaps, participants_of
from gazelab.study.settings import Settings
from gazelab.study.variables import (
    RECORDING_MEASURES,
    TRIAL_MEASURES,
    as_variable,
    check_names,
    loose_key,
    with_factors,
    with_kept,
    with_stimulus_conditions,
)

_EPOCH_COLUMNS = (
    *("epoch", "time", "share", "inside", "total", "period", "value", "epochs"),
    *("pupil_baseline", "interpolated", "rejection"),
)


@dataclass(frozen=True, eq=False)
class Design:
    """`people` has the table of participants' columns. `factors` are the columns to compare.

    `by_hand` marks the exclusions that are not for quality: named, empty or a copy. `alike` are
    participants who may be one person, so that nothing can be tested. `epochs` have variables of
    their own, and so their own `epoch_factors`, and say whose pupil size was rejected.
    """

    recordings: pl.DataFrame
    trials: pl.DataFrame
    people: pl.DataFrame
    factors: list[str]
    notes: list[str]
    alike: list[str]
    epochs: pl.DataFrame
    epoch_factors: list[str]


def make_design(analysed: Sequence[AnalysedRecording], settings: Settings) -> Design:
    notes: list[str] = []
    recordings = _recordings(analysed, settings, notes)
    people = _people(recordings, settings, notes)
    recordings = _with_variables(recordings, people, "participant")
    recordings = _excluded(recordings, _unusable(analysed, recordings, notes), settings, notes)
    own = [*RECORDING_MEASURES, "file", "calibration", "findings"]
    trials = _stacked(analysed, "trials")
    trials = _with_variables(
        with_stimulus_conditions(trials, settings, notes), recordings.drop(own), "recording"
    )
    notes += _unmatched(analysed, recordings, settings)
    notes += _coarse(analysed, recordings)
    epochs = _stacked(analysed, "epochs")
    check_names(trials, epochs, settings, notes)
    trials, factors = with_factors(trials, settings)
    # An epoch may have another condition than its trial, so `keep` judges each for itself.
    usable = _with_losses(trials, settings)
    epochs, epoch_factors = _epochs(epochs, usable, recordings.drop(own), settings)
    if len(quality := _stacked(analysed, "pupil_epochs")):
        epochs = epochs.join(quality, ["recording", "epoch"], "left", maintain_order="left")
    trials = _with_losses(with_kept(trials, settings), settings)
    front = ["participant", "recording", "trial", "stimulus", *factors, "excluded", "exclusion"]
    front += [name for name in TRIAL_MEASURES if name in trials.columns]
    trials = trials.select(*dict.fromkeys([*front, *trials.columns]))
    used = recordings.with_row_index().filter(~pl.col("by_hand"))
    alike = one_person_perhaps(
        [analysed[row] for row in used["index"]], used["participant"].to_list(), settings
    )
    return Design(recordings, trials, people, factors, notes, alike, epochs, epoch_factors)


def _with_losses(trials: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    if "loss" in trials.columns:
        too_much = _over("loss", settings.max_trial_loss, "the trial's share of lost gaze")
        trials = trials.with_columns(exclusion=pl.coalesce("exclusion", too_much))
    return trials.with_columns(excluded=pl.col("exclusion").is_not_null())


def _stacked(analysed: Sequence[AnalysedRecording], name: str) -> pl.DataFrame:
    parts = [
        table.with_columns(recording=pl.lit(one.name))
        for one in analysed
        if (table := one.table(name)) is not None
    ]
    return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()


def _epochs(
    epochs: pl.DataFrame, trials: pl.DataFrame, recordings: pl.DataFrame, settings: Settings
) -> tuple[pl.DataFrame, list[str]]:
    """An epoch has its trial's variables and exclusion, or outside any, its recording's."""
    if epochs.is_empty():
        return epochs, []
    own = epochs.drop("recording", "trial", "epoch", "onset").columns
    wider = trials.drop(TRIAL_MEASURES, strict=False)
    spelled = {name.lower(): name for name in own}
    wider = wider.rename(lambda name: spelled.get(name, name))
    labelled = _with_variables(epochs.drop("epoch"), wider, "recording", "trial")
    labelled = _with_variables(labelled, recordings.drop("excluded", "by_hand"), "recording")
    labelled, factors = with_factors(labelled, settings, renamed={*spelled})
    labelled = with_kept(labelled, settings)
    variables = [*dict.fromkeys([*factors, *(name for name in own if name in labelled.columns)])]
    names = {name: f"var_{name}" if name in _EPOCH_COLUMNS else name for name in variables}
    labelled = labelled.rename(names).with_columns(
        epochs["epoch"], excluded=pl.col("exclusion").is_not_null()
    )
    factors = [names[name] for name in factors]
    front = ["participant", "recording", "trial", "stimulus", "epoch", *factors]
    front += ["excluded", "exclusion", "onset", *names.values()]
    return labelled.select(*dict.fromkeys(front)), factors


def _unmatched(
    analysed: Sequence[AnalysedRecording], recordings: pl.DataFrame, settings: Settings
) -> Iterator[str]:
    """The keys in the study's tables that fit nothing, or fit too much."""
    tables = {
        "trial_table": (settings.trial_table, read_trial_table),
        "align": (settings.epoch_table, read_epoch_table),
        "aois": (settings.aois, read_aois),
    }
    for key, (path, read) in tables.items():
        if path is None:
            continue
        table = read(path)
        typed = pl.Series([one.facts["typed"].get(key) for one in analysed], dtype=pl.String)
        users = recordings.with_columns(typed=typed).drop_nulls("typed").filter(~pl.col("by_hand"))
        # Onsets are on one recording's clock. The rest holds for all of a person's recordings.
        whose = "recording" if key == "align" else "participant"
        if len(shared := users.filter(pl.n_unique(whose).over("typed") > 1)):
            first = shared.filter(typed=shared["typed"][0])
            raise InputError(
                f"{path.name}: '{first['typed'][0]}' fits {listing(first[whose].unique().sort())}. "
                f"Give each {whose} rows of its own, under its name in the column participant."
            )
        if "participant" in table.columns:
            is_absent = ~pl.col("participant").is_in(typed.drop_nulls().implode())
            if len(absent := table.filter(is_absent)["participant"].unique(maintain_order=True)):
                yield f"{path.name} lists {listing(absent)}, with no analysed recording."
            table = table.filter(~is_absent.fill_null(False))
        if key == "aois":
            names = table.filter(pl.col("order").is_null())["name"].unique(maintain_order=True)
            if len(alike := names.to_frame().filter(loose_key(pl.col("name")).is_duplicated())):
                yield f"In {path.name}, {listing(alike['name'])} count as different areas."
        if key == "trial_table":
            lines = [line for one in analysed for line in one.facts["lines"]]
            keys = [name for name in TRIAL_KEYS if name in table.columns]
            used = table.filter(pl.col(LINE).is_in(lines))
            if len(rest := table.join(used, keys, "anti", nulls_equal=True, maintain_order="left")):
                rows = (
                    " ".join(f"{name} {row[name] or '(empty)'}" for name in keys)
                    + f" (line {row[LINE]})"
                    for row in rest.iter_rows(named=True)
                )
                yield f"In {path.name}, no trial fits {listing(rows, 6)}."


def _coarse(analysed: Sequence[AnalysedRecording], recordings: pl.DataFrame) -> Iterator[str]:
    used = [one for one, out in zip(analysed, recordings["excluded"], strict=True) if not out]
    if 0 < len(coarse := [one.name for one in used if one.facts["is_coarse"]]) < len(used):
        yield (
            f"The gaze of {listing(coarse, 6)} is too coarse for fixations, so it has none, and "
            'its areas count samples. To count alike for everyone, set looks = "samples".'
        )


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


def _with_variables(table: pl.DataFrame, wider: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """A variable that both have takes the finer table's value, where that has one."""
    joined = table.join(wider, keys, "left", suffix=" wider", maintain_order="left")
    shared = [name for name in wider.columns if name in table.columns and name not in keys]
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
