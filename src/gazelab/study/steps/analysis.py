"""The step that turns one input into its tables and its page."""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import GazelabError, GazelabWarning, GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.recording.metadata import Metadata
from gazelab.core.units import Unit
from gazelab.events import detect_events
from gazelab.events.measures.analysis import (
    Analysis,
    analyse,
    events_in_trials,
    has_gaze,
    recorded_s,
    sees_blinks,
    trial_measures,
)
from gazelab.events.measures.drift import correct_on_checks
from gazelab.events.measures.quality import gaze_points, web_validation
from gazelab.events.measures.stimuli import Placement, data_bounds, screen_bounds
from gazelab.events.measures.stimuli.viewings import image_size, viewings_of
from gazelab.events.measures.summary import heat_sigma
from gazelab.events.measures.trials import stimulus_key
from gazelab.events.noise import gaze_noise
from gazelab.fatigue.closure import Definition, eye_closure
from gazelab.fatigue.perclos import closures, eye_measures, overall_perclos, perclos_in
from gazelab.fatigue.windows import Windows
from gazelab.formats import RecordingFile
from gazelab.formats.annotations.targets import checks_of, read_checks
from gazelab.formats.bids.layout import PHYSIO_NAME
from gazelab.formats.eyelink import asc as eyelink_asc
from gazelab.formats.eyelink import edf as eyelink_edf
from gazelab.formats.source import SeveralRecordings, Source
from gazelab.report.page import Section, page_text, reworded
from gazelab.report.sections.perclos import perclos_section, perclos_summary
from gazelab.report.sections.quality import findings
from gazelab.report.sections.recording import methods_record, procedure_text, sections_of
from gazelab.study.cache import Job, Result, Step, content_of
from gazelab.study.reading import reading_options, study_areas
from gazelab.study.settings import Settings, in_keys
from gazelab.study.steps import collect_notes, describe_failure
from gazelab.study.steps.epochs import OwnRows, epoch_tables
from gazelab.study.steps.surfaces import mapped_recordings, scene_files
from gazelab.study.steps.tracking import GAZE, tracked_recording
from gazelab.study.variables import as_variable

_SCENES, _TRACE_BYTES = 3, 2_000_000
_SIGNALS = ("x", "y", "openness")


def analyse_input(job: Job) -> None:
    """The facts list the input's `recordings`, whose members start with their `number`."""
    result = Result({"recordings": [], "failures": [], "consulted": {}})
    parts: list[str] = []
    file = _file_of(job)
    try:
        _add_part(job, file, result, 0, None)
    except SeveralRecordings as several:
        parts = several.names
    for number, part in enumerate(parts):
        try:
            _add_part(job, file, result, number, part)
        except Exception as error:
            result.facts["failures"].append(f"{part}: {describe_failure(error)}")
    job.analysis.save(result.facts, result.members)


def _add_part(job: Job, file: RecordingFile, result: Result, number: int, part: str | None) -> None:
    """Gaze from glasses becomes a recording for each surface that it was mapped onto."""
    with collect_notes() as notes:
        recording, made, consulted = _open(job, file, part)
        files = scene_files(recording, job.settings)
    notes = [*made.get("notes", []), *notes]
    consulted |= content_of(files or (), job.input.path.parent)
    result.facts["consulted"] |= consulted
    if files is None:
        _add_recording(job, result, recording, made | {"notes": notes}, part)
        return
    for surface, mapped, stored, made in mapped_recordings(job, recording, number, consulted):
        result.members[f"{len(result.facts['recordings'])}/{GAZE}"] = stored
        _add_recording(job, result, mapped, {"notes": notes + made["notes"]}, part, surface)


def _add_recording(
    job: Job,
    result: Result,
    recording: Recording,
    tracked: dict[str, Any],
    part: str | None,
    surface: str | None = None,
) -> None:
    settings, number = job.settings, len(result.facts["recordings"])
    name = job.input.file + "".join(f" [{own}]" for own in (part, surface) if own)
    with collect_notes() as notes:
        recording = _without_drift(recording, job, part)
        detection = job.events(number, name, result.facts["consulted"])
        own = OwnRows.of(job, part, recording.participant)
        analysis = analyse(
            recording,
            part or job.input.path.name,
            stimuli=settings.stimuli,
            aois=study_areas(settings, own.aois),
            **reading_options(settings, name),
            trial_table=own.trial_table,
            roles=settings.roles,
            looks=settings.looks,
            placement=settings.placement and Placement(settings.placement),
            detect=lambda *arguments: _cached_events(detection, *arguments),
            **settings.some("trials", "trial_end", "method", "aois_move_with_head"),
        )
        tables = tidy_tables(analysis) | scene_tables(analysis, settings)
        tables |= epoch_tables(analysis, own, settings)
        row, record = recording_row(analysis, tracked.get("error")), methods_record(analysis)
        record["models"] |= recording.metadata.get("models", {})
        shows_closure = sees_blinks(recording) or "openness" in recording.samples.columns
        is_wanted = settings.perclos and shows_closure
        fatigue = _fatigue(analysis, settings, tables, row, record) if is_wanted else []
    notes = [*tracked.get("notes", []), *notes]
    if settings.pages != "none":
        shown, said = analysis, recording.metadata.get("notes", [])
        if (told := [*dict.fromkeys([*said, *notes])]) != said:
            metadata: Metadata = {**recording.metadata, "notes": told}
            shown = replace(analysis, recording=replace(recording, metadata=metadata))
        *sections, methods = sections_of(
            shown, scenes=_SCENES, trace_bytes=_TRACE_BYTES, plots=settings.pages == "full"
        )
        page = page_text(name, reworded([*sections, *fatigue, methods], in_keys))
        result.members[f"{number}/page.html"] = page.encode()
    result.add_tables(tables, f"{number}/")
    procedure = procedure_text(analysis)
    if "perclos" in row:
        procedure += f" PERCLOS was {Definition(row['perclos_definition']).meaning}."
    result.facts["recordings"].append(
        {"number": number, "name": name, "part": part, "row": row, "record": record}
        | {"notes": notes, "procedure": procedure}
        | {"findings": [*map(in_keys, findings(analysis, notes=False))]}
        | {"named": recording.participant, "fingerprint": _fingerprint(recording)}
        | {"typed": own.typed, "lines": own.lines_used(analysis), "is_coarse": analysis.is_coarse}
        | {"source": recording.metadata.get("source"), "surface": surface}
        | {"unusable": _why_unusable(analysis)}
    )


def _open(
    job: Job, file: RecordingFile, part: str | None
) -> tuple[Recording, dict[str, Any], dict[str, str | None]]:
    one, settings = job.input, job.settings
    if one.is_face:
        return *tracked_recording(job), {}
    recording = file.read(part or settings.select)
    further = sorted({*recording.files} - {*one.content, one.path})
    return recording, {}, content_of(further, one.path.parent)


def _without_drift(recording: Recording, job: Job, part: str | None) -> Recording:
    settings = job.settings
    if settings.drift == "saliency" and settings.stimuli:
        from gazelab.saliency import correct_drift

        shown = settings.some("trials", "trial_end", "placement", "method")
        return correct_drift(recording, settings.stimuli, model=settings.saliency_model, **shown)
    if settings.drift == "checks" and settings.checks:
        own = checks_of(read_checks(settings.checks), job.input.path, part or recording.participant)
        return correct_on_checks(recording, own)
    return correct_on_checks(recording) if settings.drift else recording


def _file_of(job: Job) -> RecordingFile:
    one, settings = job.input, job.settings
    is_table = one.is_face or not ((settings.columns or settings.origin) and _is_no_table(one.path))
    return RecordingFile(one.path, **settings.geometry, **(settings.reading if is_table else {}))


def _is_no_table(path: Path) -> bool:
    """`columns`, `unit` and `origin` are for a study's plain tables, and would spoil these."""
    if path.is_dir() or PHYSIO_NAME.fullmatch(path.name) or path.suffix.lower() in (".hdf5", ".h5"):
        return True
    return any(reader.recognises(Source(path)) for reader in (eyelink_asc, eyelink_edf))


def _fingerprint(recording: Recording) -> str | None:
    """The same for a recording's gaze in whichever format it is stored."""
    for table in (recording.samples, recording.vendor_events):
        values = [table[name].drop_nulls() for name in _SIGNALS if name in table.columns]
        if content := b"".join(column.cast(pl.Float32).to_numpy().tobytes() for column in values):
            return hashlib.sha256(content).hexdigest()
    return None


def _cached_events(step: Step, recording: Recording, *method: Any) -> pl.DataFrame:
    def detect() -> Result:
        (result := Result()).add_tables({"events": detect_events(recording, *method)})
        return result

    step.ensure(detect)
    return pl.DataFrame(step.table("events"))


def _fatigue(
    analysis: Analysis,
    settings: Settings,
    tables: dict[str, pl.DataFrame],
    row: dict[str, Any],
    record: dict[str, Any],
) -> list[Section]:
    """Add PERCLOS to the tables, the row and the record, where the recording allows it."""
    try:
        closure = eye_closure(analysis.recording, settings.definition)
    except GazelabError:
        if settings.definition:
            raise
        return []
    whole = overall_perclos(closure)
    row |= {"perclos": whole["perclos"], "perclos_definition": whole["definition"]}
    record["perclos"] = whole["parameters"] | {"window_s": settings.window, "step_s": settings.step}
    record["methods"] += f" {whole['text']}"
    in_trials = perclos_in(closure, analysis.trials.select("onset", "offset"))
    tables["trials"] = tables["trials"].with_columns(
        in_trials["perclos"], perclos_definition=in_trials["definition"]
    )
    windows, found = Windows(settings.window, settings.step), closures(closure)
    if whole["offset"] - whole["onset"] >= windows.shortest_span_s:
        events = analysis.events if analysis.detection else None
        tables["windows"] = eye_measures(analysis.recording, closure, windows, events=events)
        if settings.pages == "full":
            return [perclos_section(tables["windows"], found, whole)]
    return [perclos_summary(found, whole)]


_AS_THEY_ARE = ("aoi_measures", "aoi_transitions", "reading", "reading_regions")


def tidy_tables(analysis: Analysis) -> dict[str, pl.DataFrame]:
    """One recording's rows in the study's tables."""
    tables = {name: analysis.tables[name] for name in _AS_THEY_ARE if name in analysis.tables}
    events = events_in_trials(analysis.events.drop("detector", strict=False), analysis.trials)
    if analysis.is_coarse:
        events = events.filter(pl.col("kind").is_in(["blink", "lost"]))
    if len(events):
        tables["events"] = events
    if analysis.lines:
        tables |= {"words": analysis.lines.words, "on_lines": analysis.lines.fixations}
    variables = analysis.trials.drop("trial", "onset", "offset", "stimulus")
    tables["trials"] = trial_measures(analysis).with_columns(
        column.cast(pl.String).alias(as_variable(column.name)) for column in variables
    )
    return tables


def recording_row(analysis: Analysis, calibration: Mapping[str, Any] | None) -> dict[str, Any]:
    """`accuracy` is in degrees: the tracker's validation, or a calibration's expected error."""
    recording = analysis.recording
    row: dict[str, Any] = {
        "format": "camera" if calibration else recording.metadata.get("format"),
        "recorded": float(np.nan_to_num(recorded_s(recording))) or None,
        "trials": 0 if _is_empty(analysis) else len(analysis.trials),
    }
    if "quality" in analysis.tables:
        whole = analysis.tables["quality"].row(0, named=True)
        gaze = ("loss", "off_screen", "rms_s2s", "sd", "unit", "accuracy")
        row |= {name: whole[name] for name in ("rate_hz", *(gaze if has_gaze(recording) else ()))}
    elif len(recording.samples):
        row["loss"] = recording.samples["x"].null_count() / len(recording.samples)
    row |= web_validation(recording)
    if surface := recording.metadata.get("surface"):
        row |= {f"surface_{name}": surface[name] for name in ("found", "looked_at")}
        row["fit_error"] = surface["fit_error"]
    if calibration:
        row |= {"accuracy": calibration["deg"]}
        row |= {f"calibration_error_{unit}": calibration[unit] for unit in ("px", "cm")}
    return row


def _why_unusable(analysis: Analysis) -> str | None:
    recording = analysis.recording
    if reason := recording.metadata.get("exclusion"):
        return reason
    if analysis.undetected:
        try:
            gaze_noise(recording, gaze_points(recording).T, analysis.name)
        except InputError:
            return "its gaze is noise"
    return "it holds no data" if _is_empty(analysis) else None


def _is_empty(analysis: Analysis) -> bool:
    return analysis.recording.samples.is_empty() and analysis.events.is_empty()


_EDGES = ("left", "right", "top", "bottom")


def scene_tables(analysis: Analysis, settings: Settings) -> dict[str, pl.DataFrame]:
    """`looks`, `scenes` with a row for each `viewing`, and `landings` for the saliency model.

    Viewings of one `scene` can be pooled. It is null for those that cannot be.
    """
    recording = analysis.recording
    if recording.metadata.get("head_mounted"):
        return {}
    if not (viewings := [*viewings_of(analysis, samples=analysis.is_coarse)]):
        return {}
    numbers = np.repeat(np.arange(len(viewings)), [len(one.looks) for one in viewings])
    looks = pl.concat([one.looks for one in viewings], rechunk=True)
    looks = looks.select("kind", "onset", "offset", "x", "y", viewing=numbers)
    whole = screen_bounds(recording) or data_bounds(looks)
    rows = []
    for number, one in enumerate(viewings):
        frame, stimulus = one.frame, one.presentation.stimulus
        if frame.problem:
            warnings.warn(str(frame.problem), GazelabWarning, stacklevel=2)
        left, right, top, bottom = bounds = frame.bounds or whole
        scene = frame.kind and f"{stimulus_key(stimulus) if stimulus else ''} {frame.kind}"
        shape = (bottom - top) / (right - left) if frame.bounds else None
        image = None
        if frame.image and settings.stimuli:
            scene = image = frame.image.relative_to(settings.stimuli).as_posix()
            width, height = image_size(frame.image)
            shape = height / width
        elif recording.screen and recording.unit != Unit.PX:
            shape = recording.screen.height_px / recording.screen.width_px
        sigma = heat_sigma(recording, screen_bounds(recording) or bounds)
        spread = sigma / np.abs([right - left, bottom - top])
        row: dict[str, Any] = {
            "viewing": number,
            "trial": one.presentation.trial,
            "stimulus": stimulus,
        }
        row |= {"image": image, "scene": scene, "label": frame.label, "shape": shape}
        row |= {"on_screen": frame.bounds is not None}
        row |= zip(("sigma_x", "sigma_y", *_EDGES), map(float, (*spread, *bounds)), strict=True)
        rows.append(row)
    text = dict.fromkeys(("stimulus", "image", "scene"), pl.String)
    scenes = pl.DataFrame(rows, schema_overrides=text | {"shape": pl.Float64})
    tables = {"looks": looks, "scenes": scenes}
    return tables | _landings(analysis, settings) if settings.saliency else tables


def _landings(analysis: Analysis, settings: Settings) -> dict[str, pl.DataFrame]:
    from gazelab.saliency import load_gaze

    try:
        with warnings.catch_warnings(action="ignore", category=GazelabWarning):
            gaze = load_gaze(
                settings.stimuli or "",
                {analysis.name: analysis.recording},
                events=analysis.events if analysis.detection else settings.method or "learned",
                **settings.some("trials", "trial_end", "placement"),
            )
    except (InputError, GeometryError) as error:
        warnings.warn(f"It is left out of the saliency comparison. {error}", GazelabWarning, 2)
        return {}
    trials = pl.Series(gaze.trials)
    parts = [
        one.fixations.drop("observer", "viewing").with_columns(
            trial=trials.gather(one.fixations["viewing"]),
            image=pl.lit(one.name),
            px_per_degree=pl.lit(one.px_per_degree, pl.Float64),
        )
        for one in gaze.stimuli
    ]
    return {"landings": pl.concat(parts)}
