"""The report of a recording from the browser."""

from pathlib import Path

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures.analysis import analyse
from gazelab.fatigue.closure import eye_closure
from gazelab.fatigue.perclos import closures, eye_measures, overall_perclos
from gazelab.fatigue.vigilance import has_signs
from gazelab.fatigue.windows import Windows
from gazelab.report.page import Section, Text, write_page
from gazelab.report.sections.perclos import perclos_section
from gazelab.report.sections.recording import notice_of, sections_of


def write_live_report(recording: Recording, name: str, path: Path, stimuli: Path | None) -> None:
    analysis = analyse(recording, name, stimuli=stimuli)
    sections = sections_of(analysis, scenes=0 if has_signs(recording) else None)
    lead = 1 + has_signs(recording)
    write_page(
        path,
        name,
        [*sections[:lead], *_alertness(recording), *sections[lead:]],
        notice=notice_of(recording),
    )


def _alertness(recording: Recording) -> list[Section]:
    if (recording.duration_s or 0) < Windows().length_s:
        return []
    try:
        closure = eye_closure(recording)
        table = eye_measures(recording, closure)
        return [perclos_section(table, closures(closure), overall_perclos(closure))]
    except InputError as error:
        return [Section("PERCLOS", [Text(str(error))])]
