"""The folders that `gazelab attention explain`, `evaluate` and `share` fill."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.attention.causes import Evaluation, Explanation
from gazelab.core.outputs import Kind, Output, Outputs
from gazelab.core.provenance import provenance
from gazelab.core.result_kinds import BEHAVIOUR_SCORES, EXPLANATION, SHARES
from gazelab.formats.tables.output import save_table
from gazelab.report.cause_sections import evaluation_section, explanation_sections, share_blocks
from gazelab.report.page import Section, write_page

_FILES = {
    EXPLANATION: ("causes.csv", "explanations.csv", "effects.csv", "report.html"),
    BEHAVIOUR_SCORES: ("scores.csv", "predictions.csv", "evaluation.html"),
    SHARES: ("shares.csv", "shares.html"),
}


def claim_files(
    folder: str | Path, kind: Kind, inputs: Iterable[Path], overwrite: bool
) -> list[Output]:
    """The tables and then the page. Fails before long work if one of them may not be written."""
    outputs = Outputs(*inputs, overwrite=overwrite)
    return [outputs.claim(Path(folder) / name, kind) for name in _FILES[kind]]


def write_explanation(result: Explanation, folder: str | Path, *, overwrite: bool = False) -> None:
    _write(
        claim_files(folder, EXPLANATION, result.study.files, overwrite),
        [result.causes, result.sessions, result.effects],
        "Causal attention",
        explanation_sections(result),
        result.provenance,
    )


def write_evaluation(
    result: Evaluation, folder: str | Path, inputs: Iterable[Path] = (), *, overwrite: bool = False
) -> None:
    _write(
        claim_files(folder, BEHAVIOUR_SCORES, inputs, overwrite),
        [result.scores, result.predictions],
        "Behaviour from what was seen",
        [evaluation_section(result)],
        result.provenance,
    )


def write_shares(
    shares: pl.DataFrame,
    folder: str | Path,
    inputs: Iterable[Path] = (),
    *,
    overwrite: bool = False,
) -> None:
    _write(
        claim_files(folder, SHARES, inputs, overwrite),
        [shares],
        "Time spent attending",
        [Section("By group", share_blocks(shares))],
        provenance({"by": shares.columns[: shares.columns.index("wearers")]}, {}),
    )


def _write(
    files: Sequence[Output],
    tables: Sequence[pl.DataFrame],
    title: str,
    sections: Sequence[Section],
    made: Mapping[str, Any],
) -> None:
    for table, output in zip(tables, files[:-1], strict=True):
        save_table(table, output, made)
    write_page(files[-1], title, sections, provenance=made)
