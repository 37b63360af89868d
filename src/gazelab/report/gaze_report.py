"""The report of one recording or of many."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.outputs import Destination, Output, Outputs, ResultFolder, write_result
from gazelab.core.outputs.kinds import REPORT, REPORT_TABLE
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.events.measures.analysis import Analysis, analyse, recorded_s, stack_tables
from gazelab.formats.tables.output import save_table
from gazelab.report.formatting import AS_IS, NUMBER, SECONDS, table_block
from gazelab.report.page import Block, Findings, Folded, Section, write_page
from gazelab.report.sections.aoi import aoi_section
from gazelab.report.sections.quality import findings, quality_columns, shared_findings
from gazelab.report.sections.recording import methods_record, notice_of, sections_of
from gazelab.report.sections.scenes import scene_section
from gazelab.report.sections.traces import BUDGET_BYTES

TABLES = (
    *("quality", "trials", "events", "events_by_trial", "messages"),
    *("aoi_measures", "aoi_visits", "aoi_transitions", "looks_over_time", "reading"),
)
_PROVENANCE = "gazelab-report.json"
_LEAST_TRACE_BYTES = 500_000
_SCENES_EACH = 3


def recording_sections(recording: Recording, **options: Any) -> list[Section]:
    """A recording's report as sections for `write_page`.

    Args:
        recording: The recording.
        **options: Those of `gazelab.events.measures.analyse`.
    """
    return sections_of(analyse(recording, **options))


def write_report(
    recordings: Recording | Mapping[str, Recording | Callable[[], Recording]],
    path: Destination,
    *,
    scenes: int | None = None,
    tables: str | Path | ResultFolder | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, list[str]]:
    """Write one self-contained page on data quality, eye movements and where people looked.

    Args:
        recordings: One, or several by name. A function in place of one reads it when its turn
            comes, so that only one is in memory.
        path: The HTML file.
        scenes: The most scanpaths to draw. By default 12.
        tables: A folder for the numbers, as CSV files.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
        **options: Those of `gazelab.events.measures.analyse`.

    Returns:
        Each recording's findings, by its name.
    """
    page, folder = claim_report(Outputs(overwrite=overwrite), path, tables)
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
        notice, made = notice_of(analysis.recording), next(iter(records.values()))
        write_page(page, *sections.popitem(), notice=notice, provenance=made)
    else:
        together = [_overview(rows, notes), scene_section(analyses, scenes), aoi_section(analyses)]
        folded = [Folded.of(name, own) for name, own in sections.items()]
        whole = [*filter(None, together), Section("Each recording", folded)]
        made = provenance({"recordings": records}, {})
        write_page(page, f"{len(analyses)} recordings", whole, provenance=made)
    if folder is not None:
        _write_tables(folder, analyses, records)
    return news


def claim_report(
    outputs: Outputs, path: Destination, tables: str | Path | ResultFolder | None
) -> tuple[Output, ResultFolder | None]:
    page = outputs.claim(path, REPORT)
    if tables is None or isinstance(tables, ResultFolder):
        return page, tables
    folder = outputs.folder(tables, REPORT_TABLE)
    for name in (*(f"{table}.csv" for table in TABLES), _PROVENANCE):
        folder.claim(name)
    return page, folder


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
    blocks: list[Block] = [
        table_block(table, columns, "Each recording's own report is at the end.")
    ]
    if lines := shared_findings(notes):
        blocks.append(Findings(lines))
    return Section("Data quality", blocks)


def _write_tables(
    folder: ResultFolder, analyses: Sequence[Analysis], records: Mapping[str, Any]
) -> None:
    with write_result(folder.claim(_PROVENANCE)) as scratch:
        scratch.write_text(json.dumps(records, indent=1), encoding="utf-8")
    for name in TABLES:
        if (table := stack_tables(analyses, name)) is not None:
            save_table(table, folder.claim(f"{name}.csv"))
        else:
            # One left by an earlier report would pass for this one's.
            folder.remove([f"{name}.csv"])
