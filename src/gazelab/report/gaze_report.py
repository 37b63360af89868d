"""The report of one recording or of many."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.atomic import atomic_write, check_writable
from gazelab.core.errors import GazelabError, InputError, OutputError
from gazelab.core.recording import Recording
from gazelab.formats.table_output import write_table
from gazelab.report.analysis import Analysis, analyse, recorded_s, stacked
from gazelab.report.aoi_section import aoi_section
from gazelab.report.cells import AS_IS, NUMBER, SECONDS, shown
from gazelab.report.findings import findings, shared_findings
from gazelab.report.methods import methods_record
from gazelab.report.page import Block, Findings, Folded, Section, write_page
from gazelab.report.quality_section import quality_columns
from gazelab.report.recording_sections import sections_of
from gazelab.report.scene_section import scene_section
from gazelab.report.traces import BUDGET_BYTES

TABLES = (
    *("quality", "trials", "events", "events_by_trial", "messages"),
    *("aoi_measures", "aoi_visits", "aoi_transitions", "looks_over_time", "reading"),
)
_PROVENANCE = "gazelab-report.json"
_LEAST_TRACE_BYTES = 500_000
_SCENES_EACH = 3


def recording_sections(recording: Recording, **options: Any) -> list[Section]:
    """A recording's report as sections for `write_page`. The options are those of `analyse`."""
    return sections_of(analyse(recording, **options))


def write_report(
    recordings: Recording | Mapping[str, Recording | Callable[[], Recording]],
    path: str | Path,
    *,
    scenes: int | None = None,
    tables: str | Path | None = None,
    **options: Any,
) -> dict[str, list[str]]:
    """Write one self-contained page, and return each recording's findings by its name.

    Several recordings are given by name. A function in place of one reads it when its turn comes,
    so that only one is in memory. `scenes` is the most scanpaths to draw, and `tables` a folder for
    the numbers as CSV files. The other options are those of `analyse`.
    """
    check_report_output(path, tables)
    if isinstance(recordings, Recording):
        recordings = {str(recordings.metadata.get("source", "Recording")): recordings}
    if not recordings:
        raise InputError("There is no recording to report on. Give at least one.")
    alone = len(recordings) == 1
    each = scenes if alone else min(_SCENES_EACH, _SCENES_EACH if scenes is None else scenes)
    trace_bytes = max(BUDGET_BYTES // len(recordings), _LEAST_TRACE_BYTES)
    analyses, rows, sections, notes, news, records = [], [], {}, {}, {}, {}
    for name, source in recordings.items():
        analysis = _analyse(source() if callable(source) else source, name, options)
        sections[name] = sections_of(analysis, scenes=each, trace_bytes=trace_bytes)
        notes[name], records[name] = findings(analysis), methods_record(analysis)
        news[name] = findings(analysis, notes=False)
        rows.append(_overview_row(analysis))
        bare = replace(analysis.recording, samples=analysis.recording.samples.clear())
        analyses.append(analysis := replace(analysis, recording=bare, cleaned=None))

    if alone:
        write_page(path, *sections.popitem())
    else:
        together = [_overview(rows, notes), scene_section(analyses, scenes), aoi_section(analyses)]
        folded = [Folded.of(name, own) for name, own in sections.items()]
        page = [*filter(None, together), Section("Each recording", folded)]
        write_page(path, f"{len(analyses)} recordings", page)
    if tables is not None:
        _write_tables(Path(tables), analyses, records)
    return news


def check_report_output(
    path: str | Path, tables: str | Path | None = None, *inputs: str | Path | None
) -> None:
    """Fail before the work if the page or a table cannot be written, or would replace an input."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"{path}: a report is a web page. End its name in .html.")
    check_writable(path, *inputs)
    if tables is not None:
        files = [Path(tables, f"{name}.csv") for name in TABLES]
        record = Path(tables, _PROVENANCE)
        # Exports have files called events.csv too.
        if not record.exists() and (found := [file for file in files if file.exists()]):
            raise OutputError(f"{found[0]} is not from an earlier report. Choose another folder.")
        for file in (*files, record):
            check_writable(file, *inputs)


def _analyse(recording: Recording, name: str, options: Mapping[str, Any]) -> Analysis:
    try:
        return analyse(recording, name, **options)
    except GazelabError as error:
        raise type(error)(f"{name}: {error}") from error


def _overview_row(analysis: Analysis) -> dict[str, Any]:
    quality = analysis.tables["quality"].row(0, named=True) if "quality" in analysis.tables else {}
    return quality | {
        "recording": analysis.name,
        "recorded": recorded_s(analysis.recording),
        "trials": len(analysis.trials),
        "fixations": len(analysis.events.filter(kind="fixation")),
    }


def _overview(rows: Sequence[Mapping[str, Any]], notes: Mapping[str, list[str]]) -> Section:
    columns = {
        "recording": ("Recording", AS_IS),
        "recorded": ("Recorded", SECONDS),
        "trials": ("Trials", AS_IS),
        "fixations": ("Fixations", AS_IS),
        "rate_hz": ("Rate (Hz)", NUMBER),
        **quality_columns("deg"),
    }
    table = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
    if "unit" in table.columns and (table["unit"] != "deg").any():
        columns |= {
            "rms_s2s": ("RMS", NUMBER),
            "sd": ("SD", NUMBER),
            "unit": ("Unit of RMS, SD", AS_IS),
        }
    blocks: list[Block] = [shown(table, columns, "Each recording's own report is at the end.")]
    if lines := shared_findings(notes):
        blocks.append(Findings(lines))
    return Section("Data quality", blocks)


def _write_tables(folder: Path, analyses: Sequence[Analysis], records: Mapping[str, Any]) -> None:
    with atomic_write(folder / _PROVENANCE) as scratch:
        scratch.write_text(json.dumps(records, indent=1), encoding="utf-8")
    for name in TABLES:
        if (table := stacked(analyses, name)) is not None:
            write_table(table, folder / f"{name}.csv")
        else:
            # One left by an earlier report would pass for this one's.
            (folder / f"{name}.csv").unlink(missing_ok=True)
