"""From the cached results to the study's tables, pages and report, one recording at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabError, listing
from gazelab.core.provenance import provenance
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.events.measures.statistics import (
    MEASURES,
    compare_conditions,
    compared,
    condition_intervals,
    condition_means,
    counts_for,
    period_means,
)
from gazelab.formats.tables.output import as_spreadsheet_text, write_table
from gazelab.report.figure_files import figure_files
from gazelab.report.page import page_text
from gazelab.report.study_report import StudyResults, study_sections
from gazelab.study.cache import AnalysedRecording, Job
from gazelab.study.design import Design, make_design
from gazelab.study.output import FIGURES, PROVENANCE, RECORDINGS, REPORT
from gazelab.study.reading import reading_results, region_means, without_words
from gazelab.study.results.heat_maps import group_maps
from gazelab.study.results.methods import study_methods
from gazelab.study.results.roles import shares_by_role
from gazelab.study.results.time_courses import by_epoch, pupil_unit, time_courses
from gazelab.study.settings import Settings
from gazelab.study.steps.tracking import CALIBRATION, GAZE
from gazelab.study.variables import WEB_VALIDATION

_BY_EPOCH = ("looks_by_epoch", "pupil_by_epoch", "aoi_periods", "pupil_periods")
_BY_TRIAL = ("events", "aoi_measures", "aoi_transitions", "reading", "reading_regions")
_Parts = Callable[[str], Iterable[pl.DataFrame]]
_RECORDING_FRONT = ("participant", "recording", "file", "excluded", "exclusion")


def write_results(
    folder: Path,
    settings: Settings,
    analysed: Sequence[AnalysedRecording],
    calibration_jobs: Sequence[Job],
    failed: Mapping[str, str],
    passed_over: Mapping[str, str],
) -> dict[str, Any]:
    """Fill the folder, and return the counts and the notes that a user is told."""
    results = StudyResults(failed, passed_over)
    record = provenance(settings.parameters, {})
    if analysed:
        design = make_design(analysed, settings)
        if settings.saliency:
            design = _with_saliency(folder, analysed, design, settings, record)
        results = _write_tables(folder, analysed, design, settings, results)
        results = replace(results, pages=_write_recordings(folder, analysed, calibration_jobs))
        record["methods"] = study_methods(analysed, design, settings, results, record)
        results = replace(results, methods=record["methods"])
    for one in analysed:
        record["models"] |= one.facts["record"]["models"]
    record["recordings"] = {
        one.name: {"sha256": dict(one.job.content), **one.facts["record"]} for one in analysed
    }
    sections = study_sections(results)
    record["figures"] = list(figures := figure_files(sections))
    for name, content in figures.items():
        (folder / FIGURES).mkdir(exist_ok=True)
        (folder / FIGURES / name).write_bytes(content)
    (folder / PROVENANCE).write_text(json.dumps(record, indent=1), encoding="utf-8")
    page = page_text(f"Study: {settings.folder.name}", sections)
    (folder / REPORT).write_text(page, encoding="utf-8")
    return {
        "participants": len(results.participants),
        "recordings": len(results.recordings),
        "excluded": int(results.recordings["excluded"].sum()) if analysed else 0,
        "notes": list(results.notes),
    }


def _with_saliency(
    folder: Path,
    analysed: Sequence[AnalysedRecording],
    design: Design,
    settings: Settings,
    record: dict[str, Any],
) -> Design:
    from gazelab.study.steps.saliency import saliency_step

    try:
        step = saliency_step(analysed, design, settings)
    except GazelabError as error:
        raise type(error)(f"The saliency comparison failed. {error}") from error
    if step is None:
        design.notes.append("No fixation falls on a stimulus, so there is no saliency comparison.")
        return design
    table, facts = pl.DataFrame(step.table("saliency")), step.facts() or {}
    record["saliency"] = facts["label"]
    record["models"] |= facts["record"]["models"]
    (folder / "saliency.html").write_bytes(step.member("page.html") or b"")
    keys = ["recording", "trial"]
    labelled = _labels(design).join(table, keys, maintain_order="left_right")
    write_table(labelled, folder / "saliency.csv")
    bits = {key: own["bits"].to_numpy().mean() for key, own in table.group_by(keys)}
    column = [bits.get(key) for key in design.trials[keys].iter_rows()]
    trials = design.trials.with_columns(saliency_bits=pl.Series(column, dtype=pl.Float64))
    return replace(design, trials=trials)


def _labels(design: Design) -> pl.DataFrame:
    names = ["participant", "recording", "trial", "stimulus", *design.factors, "excluded"]
    return design.trials.select(*dict.fromkeys(names))


def _write_tables(
    folder: Path,
    analysed: Sequence[AnalysedRecording],
    design: Design,
    settings: Settings,
    results: StudyResults,
) -> StudyResults:
    labels = _labels(design).partition_by("recording", as_dict=True)
    whole = design.recordings.partition_by("recording", as_dict=True)

    def labelled(name: str) -> Iterator[pl.DataFrame]:
        for one in analysed:
            if (table := one.table(name)) is not None and len(table):
                yield _labelled(table, labels[one.name,], whole[one.name,], design.factors)

    for name in (*_BY_TRIAL, "windows"):
        _write_long(folder / f"{name}.csv", partial(labelled, name))
    for name in _BY_EPOCH:
        _write_long(folder / f"{name}.csv", partial(by_epoch, analysed, design, name))
    unit = pupil_unit(design, settings) if settings.has_time_courses else ""
    courses, over_time = time_courses(analysed, design, settings, unit)
    for name, table in over_time.items():
        write_table(table, folder / f"{name}.csv")
    means = _means(labelled, partial(by_epoch, analysed, design), design, settings, unit)
    is_asked = pl.col("aoi").is_in(list(settings.roles)) | (pl.col("measure") != "dwell_share")
    tested = means.filter(is_asked.fill_null(True)) if settings.roles else means
    tests, people = compare_conditions(tested), participant_table(design)
    if design.alike and len(tests):
        tests = tests.clear()
        design.notes.append(
            f"Nothing was tested, since {listing(design.alike, 4)} may be one person's. Say who is "
            "who with names in study.toml, as in names = '(?P<participant>[a-z]+)_', or with a row "
            "for each person in participants.csv."
        )
    last = ["calibration", "findings"]
    recordings = design.recordings.select(
        *_RECORDING_FRONT, pl.exclude(*_RECORDING_FRONT, *last, "by_hand"), *last
    )
    tables = {
        "participants": people,
        "recordings": recordings,
        "trials": design.trials.filter(_is_trial(design)),
    }
    tables["epochs"] = design.epochs
    for name, table in (tables | {"conditions": means, "comparisons": tests}).items():
        if len(table):
            write_table(table.drop("by_hand", strict=False), folder / f"{name}.csv")
    maps, scenes = group_maps(analysed, design, settings)
    findings = {one.name: [*one.facts["notes"], *one.facts["findings"]] for one in analysed}
    return replace(
        results,
        participants=people,
        recordings=recordings,
        means=compared(tested),
        courses=courses,
        epochs=tables["epochs"],
        intervals=condition_intervals(means),
        comparisons=tests,
        factors=design.factors,
        maps=maps,
        reading=reading_results(analysed, design, settings),
        scenes=scenes,
        findings=findings,
        notes=design.notes,
        files=sorted(file.name for file in folder.iterdir() if file.is_file()),
    )


def _means(
    by_trial: _Parts, in_epochs: _Parts, design: Design, settings: Settings, pupil_unit: str
) -> pl.DataFrame:
    """Each participant's means, with the narrowest question first: roles, periods, trials."""
    roles = pl.concat(
        [
            period_means(shares_by_role(in_epochs("aoi_periods"), settings), ["role"]),
            condition_means(
                pl.DataFrame(),
                shares_by_role(without_words(by_trial("aoi_measures")), settings),
                ["role"],
            ),
        ]
    )
    roles = roles.filter(pl.n_unique("level") > 1).with_columns(factor=pl.lit("aoi"))
    pupils = in_epochs("pupil_periods") if pupil_unit else ()
    pupils = (table.with_columns(unit=pl.lit(pupil_unit)) for table in pupils)
    periods = period_means(chain(in_epochs("aoi_periods"), pupils), design.epoch_factors)
    regions = region_means(by_trial("reading_regions"), design.factors)
    areas = chain(without_words(by_trial("aoi_measures")), regions)
    return pl.concat([roles, periods, condition_means(design.trials, areas, design.factors)])


def _labelled(
    table: pl.DataFrame, trials: pl.DataFrame, recording: pl.DataFrame, factors: Sequence[str]
) -> pl.DataFrame:
    """A row outside any trial has the labels that all the recording's trials share."""
    table = table.rename({name: f"own_{name}" for name in factors if name in table.columns})
    shared = trials.select(
        pl.when(pl.col(name).n_unique() == 1).then(pl.first(name)).alias(name) for name in factors
    )
    outside = recording.select("participant", "recording", "excluded").with_columns(*shared)
    if "trial" not in table.columns:
        outside = outside.select(name for name in trials.columns if name in outside.columns)
        return outside.join(table, how="cross")
    known = pl.concat([trials, outside], how="diagonal")
    joined = table.join(known, "trial", "left", nulls_equal=True, maintain_order="left")
    return joined.select(*trials.columns, *table.drop("trial").columns)


def _write_long(path: Path, parts: Callable[[], Iterator[pl.DataFrame]]) -> None:
    """The parts are gone through twice, so that only one of them is in memory."""
    if not (layouts := [part.clear() for part in parts()]):
        return
    empty = pl.concat(layouts, how="diagonal_relaxed")
    with path.open("wb") as file:
        as_spreadsheet_text(empty).write_csv(file)
        for part in parts():
            rows = pl.concat([empty, part], how="diagonal_relaxed")
            as_spreadsheet_text(rows).write_csv(file, include_header=False)


def _write_recordings(
    folder: Path, analysed: Sequence[AnalysedRecording], calibration_jobs: Sequence[Job]
) -> dict[str, str]:
    """Returns each page's address. The folders are laid out as the study's are."""

    def write(name: str, content: bytes | None) -> str | None:
        if content is None:
            return None
        file = folder / RECORDINGS / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return f"{RECORDINGS}/{name}"

    for job in calibration_jobs:
        write(f"{job.input.file}.cal", job.calibration.member(CALIBRATION))
    pages = {}
    for one in analysed:
        name, part = one.job.input.file, one.facts["part"]
        if one.job.input.is_face:
            write(f"{name}.gaze", one.job.tracking.member(GAZE))
        if part := " ".join(filter(None, [part, one.facts["surface"]])):
            name += f"/{one.facts['number'] + 1}-{re.sub(r'[^A-Za-z0-9]+', '-', part)[:40]}"
        if one.facts["surface"]:
            write(f"{name}.gaze", one.member(GAZE))
        if address := write(f"{name}.html", one.member("page.html")):
            pages[one.name] = address
    return pages


_UNIT_COLUMNS = {"saccade_amplitude": "amplitude_unit", "perclos": "perclos_definition"}


def participant_table(design: Design) -> pl.DataFrame:
    """Quality is over all their recordings, by length. Means are over the trials that are used."""
    kept = ~pl.col("excluded")
    quality = design.recordings.group_by("participant", maintain_order=True).agg(
        recordings=pl.len(),
        recordings_used=kept.sum(),
        recorded=pl.when(pl.col("recorded").count() > 0).then(stable_sum(pl.col("recorded"))),
        loss=_by_length("loss"),
        rms_s2s=pl.when(_only(pl.col("unit")).is_not_null()).then(_by_length("rms_s2s")),
        unit=_only(pl.col("unit")),
        **{name: _by_length(name) for name in ("accuracy", *WEB_VALIDATION)},
    )
    means = []
    for name in (name for name in MEASURES if name in design.trials.columns):
        used = counts_for(name) & pl.col(name).is_not_null()
        mean = stable_mean(pl.col(name).filter(used))
        if name in _UNIT_COLUMNS:
            unit = _only(MEASURES[name].filter(used))
            means += [pl.when(unit.is_not_null()).then(mean), unit.alias(_UNIT_COLUMNS[name])]
        else:
            means.append(mean)
    reasons = pl.col("exclusion").unique(maintain_order=True).head(3).str.join("; ")
    trials = design.trials.group_by("participant", maintain_order=True).agg(
        pl.col("excluded").all(),
        pl.when(pl.col("excluded").all()).then(reasons).alias("exclusion"),
        _is_trial(design).sum().alias("trials"),
        kept.sum().alias("trials_used"),
        *means,
    )
    # A factor that never changes within a person describes that person.
    between = [
        name
        for name in design.factors
        if name != "stimulus"
        and design.trials.select(pl.n_unique(name).over("participant").max()).item() == 1
    ]
    levels = design.trials.select("participant", *between).unique("participant")
    table = design.people.drop(between, strict=False)
    for more in (levels, trials["participant", "excluded", "exclusion"], quality):
        table = table.join(more, "participant", maintain_order="left")
    return table.join(trials.drop("excluded", "exclusion"), "participant", maintain_order="left")


def _is_trial(design: Design) -> pl.Expr:
    """An empty recording has one row among the trials, by which it keeps its variables."""
    return ~pl.col("recording").is_in(design.recordings.filter(trials=0)["recording"].implode())


def _by_length(name: str) -> pl.Expr:
    weight = pl.col("recorded").fill_null(1).filter(pl.col(name).is_not_null())
    return (stable_sum(pl.col(name).drop_nulls() * weight) / stable_sum(weight)).fill_nan(None)


def _only(values: pl.Expr) -> pl.Expr:
    """The one value that they all have, or null."""
    return pl.when(values.drop_nulls().n_unique() == 1).then(values.drop_nulls().first())
