"""The step that turns one input into its tables and its page."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabError
from gazelab.core.recording import Recording
from gazelab.events import detect_events
from gazelab.events.stimuli import Placement
from gazelab.fatigue.closure import Definition, eye_closure
from gazelab.fatigue.episodes import closures, eye_measures
from gazelab.fatigue.perclos import overall_perclos, perclos_in
from gazelab.fatigue.windows import Windows
from gazelab.formats import RecordingFile
from gazelab.formats.annotations.aois import read_aois
from gazelab.formats.bids.layout import PHYSIO_NAME
from gazelab.formats.eyelink import asc as eyelink_asc
from gazelab.formats.eyelink import edf as eyelink_edf
from gazelab.formats.source import SeveralRecordings, Source
from gazelab.report.analysis import Analysis, analyse
from gazelab.report.findings import findings
from gazelab.report.methods import methods_record, procedure_text
from gazelab.report.page import Section, page_text
from gazelab.report.perclos_section import perclos_section, perclos_summary
from gazelab.report.recording_sections import sections_of
from gazelab.study.cache import Result, Step, content_of
from gazelab.study.jobs import Job, describe_failure
from gazelab.study.measuring import measure, recording_row, sees_blinks
from gazelab.study.notes import noting
from gazelab.study.scenes import scene_tables
from gazelab.study.settings import Settings
from gazelab.study.tracking import tracked_recording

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
