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
from gazelab.core.sums import stable_mean, stable_sum
from gazelab.core.units import Unit
from gazelab.events import detect_events
from gazelab.events.measures.analysis import Analysis, analyse, recorded_s
from gazelab.events.measures.stimuli import Placement
from gazelab.events.measures.stimuli.viewings import image_size, viewings_of
from gazelab.events.measures.summary import sized_saccades
from gazelab.events.measures.trials import split_by_trial, stimulus_key
from gazelab.fatigue.closure import Definition, eye_closure
from gazelab.fatigue.perclos import closures, eye_measures, overall_perclos, perclos_in
from gazelab.fatigue.windows import Windows
from gazelab.formats import RecordingFile
from gazelab.formats.annotations.aois import read_aois
from gazelab.formats.bids.layout import PHYSIO_NAME
from gazelab.formats.eyelink import asc as eyelink_asc
from gazelab.formats.eyelink import edf as eyelink_edf
from gazelab.formats.source import SeveralRecordings, Source
from gazelab.report.page import Section, page_text
from gazelab.report.plots.scene import data_bounds, screen_bounds
from gazelab.report.sections.perclos import perclos_section, perclos_summary
from gazelab.report.sections.quality import findings
from gazelab.report.sections.recording import methods_record, procedure_text, sections_of
from gazelab.report.sections.scenes import heat_sigma
from gazelab.study.cache import Job, Result, Step, content_of, describe_failure, noting
from gazelab.study.design import as_variable
from gazelab.study.settings import Settings
from gazelab.study.steps.tracking import tracked_recording

_SCENES, _TRACE_BYTES = 3, 2_000_000
_SIGNALS = ("x", "y", "openness")


def analyse_input(job: Job) -> None:
    """The facts list the input's `recordings`, whose members start with their `number`."""
    result = Result({"recordings": [], "failures": [], "consulted": {}})
    parts: list[str] = []
    file = _file_of(job)
    try:
        _add_recording(job, file, result, 0, None)
    except SeveralRecordings as several:
        parts = several.names
    for number, part in enumerate(parts):
        try:
            _add_recording(job, file, result, number, part)
        except Exception as error:
            result.facts["failures"].append(f"{part}: {describe_failure(error)}")
    job.analysis.keep(result)


def _add_recording(
    job: Job, file: RecordingFile, result: Result, number: int, part: str | None
) -> None:
    settings, name = job.settings, job.input.file + (f" [{part}]" if part else "")
    with noting() as notes:
        recording, tracked, consulted = _open(job, file, part)
        detection = job.events(number, consulted)
        analysis = analyse(
            recording,
            part or job.input.path.name,
            stimuli=settings.stimuli,
            aois=read_aois(settings.aois) if settings.aois else None,
            placement=settings.placement and Placement(settings.placement),
            detect=lambda *arguments: _kept_events(detection, *arguments),
            **settings.some("trials", "trial_end", "method", "aois_move_with_head"),
        )
        tables = measure(analysis) | scene_tables(analysis, settings)
        row, record = recording_row(analysis, tracked.get("error")), methods_record(analysis)
        record["models"] |= recording.metadata.get("models", {})
        is_wanted = settings.perclos and sees_blinks(analysis)
        fatigue = _fatigue(analysis, settings, tables, row, record) if is_wanted else []
    notes = [*tracked.get("notes", []), *notes]
    if settings.pages != "none":
        told = {"notes": [*dict.fromkeys([*recording.metadata.get("notes", []), *notes])]}
        shown = replace(
            analysis, recording=replace(recording, metadata={**recording.metadata, **told})
        )
        *sections, methods = sections_of(
            shown, scenes=_SCENES, trace_bytes=_TRACE_BYTES, plots=settings.pages == "full"
        )
        page = page_text(name, [*sections, *fatigue, methods])
        result.members[f"{number}/page.html"] = page.encode()
    result.add_tables(tables, f"{number}/")
    procedure = procedure_text(analysis)
    if "perclos" in row:
        procedure += f" PERCLOS was {Definition(row['perclos_definition']).meaning}."
    result.facts["consulted"] |= consulted
    result.facts["recordings"].append(
        {"number": number, "name": name, "part": part, "row": row, "record": record}
        | {"notes": notes, "findings": findings(analysis, notes=False), "procedure": procedure}
        | {"named": recording.participant, "fingerprint": _fingerprint(recording)}
        | {"source": recording.metadata.get("source")}
        | {"is_empty": recording.samples.is_empty() and analysis.events.is_empty()}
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


def _kept_events(step: Step, recording: Recording, *method: Any) -> pl.DataFrame:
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


_AS_THEY_ARE = ("aoi_measures", "aoi_transitions", "reading")
_DURATION = pl.col("offset") - pl.col("onset")


def measure(analysis: Analysis) -> dict[str, pl.DataFrame]:
    tables = {name: analysis.tables[name] for name in _AS_THEY_ARE if name in analysis.tables}
    events = _in_trials(analysis.events.drop("detector", strict=False), analysis.trials)
    if len(events):
        tables["events"] = events
    return tables | {"trials": _trials(analysis, events)}


def recording_row(analysis: Analysis, calibration: Mapping[str, Any] | None) -> dict[str, Any]:
    """`accuracy` is in degrees: the tracker's validation, or a calibration's expected error."""
    recording = analysis.recording
    row: dict[str, Any] = {
        "format": "camera" if calibration else recording.metadata.get("format"),
        "recorded": float(np.nan_to_num(recorded_s(recording))) or None,
        "trials": len(analysis.trials),
    }
    if "quality" in analysis.tables:
        whole = analysis.tables["quality"].row(0, named=True)
        gaze = ("loss", "off_screen", "rms_s2s", "sd", "unit", "accuracy")
        row |= {name: whole[name] for name in ("rate_hz", *(gaze if _has_gaze(analysis) else ()))}
    elif len(recording.samples):
        row["loss"] = recording.samples["x"].null_count() / len(recording.samples)
    if calibration:
        row |= {"accuracy": calibration["deg"]}
        row |= {f"calibration_error_{unit}": calibration[unit] for unit in ("px", "cm")}
    return row


def sees_blinks(analysis: Analysis) -> bool:
    """WebGazer reports gaze right through them."""
    return analysis.recording.metadata.get("format") != "jspsych"


def _has_gaze(analysis: Analysis) -> bool:
    """A table of lid opening has none to lose."""
    samples = analysis.recording.samples
    return bool(samples["x"].count()) or "openness" not in samples.columns


def _in_trials(events: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """Each event once and whole, with the trial in which it begins."""
    spans = trials.select("trial", start="onset", end="offset").drop_nulls().sort("start")
    found = events.drop("trial", strict=False).sort("onset", maintain_order=True)
    found = found.join_asof(spans, left_on="onset", right_on="start")
    trial = pl.when(pl.col("onset") < pl.col("end")).then("trial")
    return found.select(trial, pl.exclude("trial", "start", "end"))


def _trials(analysis: Analysis, events: pl.DataFrame) -> pl.DataFrame:
    variables = analysis.trials.drop("trial", "onset", "offset", "stimulus")
    measured = analysis.tables["trials"]
    table = measured[:, : measured.width - variables.width]
    if len(events) and _has_gaze(analysis):
        table = table.join(_movements(analysis, events), "trial", "left", maintain_order="left")
        table = table.with_columns(unit=pl.lit(events["unit"][0]))
        if not analysis.detection:
            table = table.drop(_unreported(events))
        elif not sees_blinks(analysis):
            table = table.drop("blinks", "blink_rate")
    else:
        gone = ("fixations", "saccades", "blinks", "loss")
        table = table.drop(gone[:3] if _has_gaze(analysis) else gone, strict=False)
    if analysis.cleaned is not None:
        pupils = split_by_trial(analysis.cleaned.samples.select("time", "pupil"), analysis.trials)
        means = pupils.group_by("trial").agg(stable_mean(pl.col("pupil")))
        table = table.join(means, "trial", "left", maintain_order="left").with_columns(
            pupil_unit=pl.lit(analysis.cleaned.metadata.get("pupil_unit"), pl.String)
        )
    return table.with_columns(
        column.cast(pl.String).alias(as_variable(column.name)) for column in variables
    )


def _unreported(events: pl.DataFrame) -> list[str]:
    """A list of fixations alone does not say that nobody blinked, nor how long the eye was seen."""
    kinds = set(events["kind"])
    gone = [] if "blink" in kinds else ["blinks", "blink_rate"]
    if not kinds >= {"fixation", "saccade"}:
        gone += ["observed", "fixation_rate", "blink_rate"]
        gone += [f"{kind}s" for kind in ("fixation", "saccade") if kind not in kinds]
    return [*dict.fromkeys(gone)]


def _movements(analysis: Analysis, events: pl.DataFrame) -> pl.DataFrame:
    """Means over the events that begin in each trial, and rates over its time that is not lost."""
    kind = pl.col("kind")
    pieces = analysis.tables["events_by_trial"].filter(kind != "lost")
    observed = pieces.group_by("trial").agg(observed=stable_sum(_DURATION))
    looks = events.group_by("trial").agg(
        fixation_duration=stable_mean(_DURATION.filter(kind == "fixation")),
        fixation_rate=(kind == "fixation").sum(),
        blink_rate=60 * (kind == "blink").sum(),
    )
    sizes = (
        sized_saccades(events)
        .group_by("trial")
        .agg(saccade_amplitude=stable_mean(pl.col("amplitude")))
    )
    joined = observed.join(looks, "trial", "left").join(sizes, "trial", "left")
    return joined.with_columns(
        pl.col("fixation_rate", "blink_rate").fill_null(0) / pl.col("observed")
    )


_EDGES = ("left", "right", "top", "bottom")


def scene_tables(analysis: Analysis, settings: Settings) -> dict[str, pl.DataFrame]:
    """`looks`, `scenes` with a row for each `viewing`, and `landings` for the saliency model.

    Viewings of one `scene` can be pooled. It is null for those that cannot be.
    """
    recording = analysis.recording
    if recording.metadata.get("head_mounted") or not (viewings := [*viewings_of(analysis)]):
        return {}
    looks = pl.concat(
        one.looks.select("kind", "onset", "offset", "x", "y", viewing=pl.lit(number, pl.Int64))
        for number, one in enumerate(viewings)
    )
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
                events=settings.method or "learned",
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
