"""One recording's rows of the tables that describe the study, and its epochs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.sums import stable_mean
from gazelab.events.measures.analysis import Analysis
from gazelab.events.measures.looks import Looks
from gazelab.events.measures.pupil import correct_pupil_for_gaze
from gazelab.events.measures.time_course.epochs import BIN_MS, find_epochs, find_periods
from gazelab.events.measures.time_course.looks import looks_by_epoch, looks_by_period
from gazelab.events.measures.time_course.pupil import pupil_by_epoch
from gazelab.events.measures.trials import rows_by_trial, split_by_trial
from gazelab.formats.annotations.aois import read_aois
from gazelab.formats.annotations.design import LINE, read_epoch_table, read_trial_table, rows_of
from gazelab.study.cache import Job
from gazelab.study.inputs import bare_name
from gazelab.study.participants import possible_names
from gazelab.study.settings import Settings
from gazelab.study.variables import as_variable


@dataclass(frozen=True, eq=False)
class OwnRows:
    """`typed` is, for each of the three settings, what its table calls this participant."""

    aois: pl.DataFrame | None
    trial_table: pl.DataFrame | None
    align: pl.DataFrame | None
    typed: dict[str, str]

    @classmethod
    def of(cls, job: Job, part: str | None, named: str | None) -> Self:
        settings, typed = job.settings, {}
        names = possible_names(job.input, part, named, settings)

        def own(key: str, read: Callable[[Path], pl.DataFrame], path: Path | None) -> Any:
            if path is None:
                return None
            table = _read(read, path, job.shared[key], path.stat().st_mtime_ns)
            if "participant" not in table.columns or not table["participant"].count():
                return table
            rows = rows_of(table, _as_file(table, job), *names)
            if rows["participant"].count():
                typed[key] = rows["participant"].drop_nulls()[0]
            elif rows.is_empty():
                warnings.warn(f"{path.name} has no row for {names[0]}.", GazelabWarning, 2)
            return rows.with_columns(participant=pl.lit(None, pl.String))

        aois = own("aois", read_aois, settings.aois)
        if aois is not None and settings.relative_to:
            aois = aois.with_columns(pl.col("relative_to").fill_null(settings.relative_to))
        trials = own("trial_table", read_trial_table, settings.trial_table)
        return cls(aois, trials, own("align", read_epoch_table, settings.epoch_table), typed)

    def lines_used(self, analysis: Analysis) -> list[int]:
        if self.trial_table is None:
            return []
        rows = rows_by_trial(analysis.trials, self.trial_table).drop_nulls()
        return self.trial_table[LINE].gather(rows).to_list()


@lru_cache(maxsize=6)
def _read(read: Callable[[Path], pl.DataFrame], path: Path, *_version: object) -> pl.DataFrame:
    """A table with rows for everyone is read once by each worker, not once for each person."""
    return read(path)


def _as_file(table: pl.DataFrame, job: Job) -> str | None:
    """Someone with several recordings has a row name the file. A bare number is a person's."""
    file = job.input.file
    names = {name.casefold() for name in (file, bare_name(file), job.input.path.name)}
    names.add(bare_name(job.input.path.name).casefold())
    typed = table["participant"].drop_nulls().unique(maintain_order=True)
    return next((name for name in typed if name.casefold() in names and not name.isdigit()), None)


def epoch_tables(analysis: Analysis, own: OwnRows, settings: Settings) -> dict[str, pl.DataFrame]:
    """`epochs`, and the looks and the pupil in their bins and periods."""
    if not (settings.has_time_courses or settings.periods):
        return {}
    recording, trials = analysis.recording, analysis.trials
    epochs = find_epochs(
        recording,
        settings.align if own.align is None else own.align,
        analysis.presentations,
        message_variables=settings.message_variables,
    )
    if epochs.is_empty():
        return {}
    _check_clock(epochs, analysis, settings)
    periods = (
        find_periods(recording, epochs, trials, settings.periods) if settings.periods else None
    )
    bins = settings.epoch_ms, settings.bin_ms or BIN_MS
    variables = {name: as_variable(name) for name in epochs.columns[4:]}
    tables = {"epochs": epochs.drop("offset").rename(variables)}
    if (looks := _at_things(analysis)) is not None and len(looks.areas):
        if settings.has_time_courses:
            tables["looks_by_epoch"] = looks_by_epoch(looks, epochs, *bins)
        if periods is not None:
            tables["aoi_periods"] = looks_by_period(looks, periods).drop("trial")
    if (cleaned := analysis.cleaned) is not None and settings.has_time_courses:
        curves, quality = pupil_by_epoch(
            correct_pupil_for_gaze(cleaned) if settings.pupil_gaze_correction else cleaned,
            epochs,
            *bins,
            baseline=settings.baseline or "percent",
            **settings.some("baseline_ms", "max_interpolated"),
        )
        tables |= {"pupil_by_epoch": curves, "pupil_epochs": quality}
        if periods is not None:
            tables["pupil_periods"] = _pupil_in(periods, curves, epochs, bins[1])
    return tables


def _at_things(analysis: Analysis) -> Looks | None:
    """The words of a text get no curves: texts differ, and there are hundreds."""
    looks, measures = analysis.looks, analysis.tables.get("aoi_measures")
    if looks is None or measures is None or "is_word" not in measures.columns:
        return looks
    words = measures.filter("is_word").select("trial", name="aoi")
    return replace(
        looks, areas=looks.areas.join(words, words.columns, "anti", maintain_order="left")
    )


def _check_clock(epochs: pl.DataFrame, analysis: Analysis, settings: Settings) -> None:
    if settings.epoch_table is None:
        return
    end = float(analysis.trials["offset"].to_numpy().max())
    end = max(end, analysis.recording.duration_s or 0)
    if (late := (epochs["onset"] > end).sum()) > len(epochs) / 2:
        raise InputError(
            f"{settings.epoch_table.name}: {late} onsets lie after the recording's end at "
            f"{end:.1f} s. Give seconds from its start, as `gazelab.read` times it."
        )


def _pupil_in(
    periods: pl.DataFrame, curves: pl.DataFrame, epochs: pl.DataFrame, bin_ms: float
) -> pl.DataFrame:
    """The mean of the bins whose middle lies in each period."""
    windows = periods.with_columns(trial=pl.int_range(pl.len()))
    zeros = pl.lit(epochs["onset"]).gather("epoch")
    middles = curves.with_columns(pl.col("time") + zeros + bin_ms / 2000)
    inside = split_by_trial(middles, windows).join(
        windows, ["trial", "epoch"], maintain_order="left"
    )
    return inside.group_by("epoch", "period", maintain_order=True).agg(stable_mean(pl.col("pupil")))
