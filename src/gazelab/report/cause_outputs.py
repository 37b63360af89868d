"""The folders that `gazelab attention explain`, `evaluate` and `share` fill."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from gazelab.attention.causes import Evaluation, Explanation
from gazelab.core.atomic import check_writable
from gazelab.formats.provenance_file import provenance_path, write_provenance
from gazelab.formats.table_output import write_table
from gazelab.report.cause_sections import evaluation_section, explanation_sections, share_blocks
from gazelab.report.page import Section, write_page

EXPLANATION_FILES = ("causes.csv", "explanations.csv", "effects.csv", "report.html")
EVALUATION_FILES = ("scores.csv", "predictions.csv", "evaluation.html")
SHARE_FILES = ("shares.csv", "shares.html")


def output_paths(folder: str | Path, names: Sequence[str], inputs: Iterable[Path]) -> list[Path]:
    """Fails before long work if a file cannot be written, or is one of the `inputs`."""
    paths, inputs = [Path(folder) / name for name in names], tuple(inputs)
    for path in [*paths, provenance_path(paths[0])]:
        check_writable(path, *inputs)
    return paths


def write_explanation(result: Explanation, folder: str | Path) -> None:
    *tables, page = output_paths(folder, EXPLANATION_FILES, result.study.files)
    sections = explanation_sections(result)
    for table, path in zip((result.causes, result.sessions, result.effects), tables, strict=True):
        write_table(table, path)
    write_provenance(tables[0], result.provenance)
    write_page(page, "Causal attention", sections)


def write_evaluation(result: Evaluation, folder: str | Path, inputs: Iterable[Path] = ()) -> None:
    scores, predictions, page = output_paths(folder, EVALUATION_FILES, inputs)
    write_table(result.scores, scores)
    write_table(result.predictions, predictions)
    write_provenance(scores, result.provenance)
    write_page(page, "Behaviour from what was seen", [evaluation_section(result)])


def write_shares(shares: pl.DataFrame, folder: str | Path, inputs: Iterable[Path] = ()) -> None:
    table, page = output_paths(folder, SHARE_FILES, inputs)
    write_table(shares, table)
    write_page(page, "Time spent attending", [Section("By group", share_blocks(shares))])
