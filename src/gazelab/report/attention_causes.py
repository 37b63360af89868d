"""The pages and folders of `gazelab attention explain`, `evaluate` and `share`."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.attention.causes import (
    CAVEAT,
    Evaluation,
    Explanation,
    anova_across_wearers,
    score_by_trial,
)
from gazelab.attention.causes.evaluation import SIGNIFICANCE
from gazelab.attention.causes.pooling import PARTS
from gazelab.attention.causes.statistics import known_shares
from gazelab.attention.results import FACTS_FILE, PAGE_FILE, TABLE_FILES, Description, key_frame
from gazelab.core.errors import InputError
from gazelab.core.outputs import Kind, Output, Outputs
from gazelab.core.outputs.kinds import BEHAVIOUR_SCORES, EXPLANATION, SHARES
from gazelab.core.provenance import provenance
from gazelab.formats.tables.output import save_table
from gazelab.report.attention_scene import description_sections
from gazelab.report.formatting import AS_IS, NUMBER, PERCENT, SECONDS, count, percent, table_block
from gazelab.report.page import (
    Block,
    Findings,
    Folded,
    Heading,
    Headline,
    Headlines,
    Picture,
    Section,
    Text,
    write_page,
)
from gazelab.report.plots.causes import (
    MOST_LINES,
    rationale_figure,
    shares_figure,
    timeline_figure,
    trials_figure,
)

_MOST_EXAMPLES, _MOST_DESCRIPTIONS = 8, 3
_INTERVAL = {"low": ("95% from", PERCENT), "high": ("to", PERCENT)}
_SCORES = {
    "method": ("Method", AS_IS),
    "accuracy": ("Accuracy", PERCENT),
    **{f"accuracy_{edge}": style for edge, style in _INTERVAL.items()},
    "precision": ("Precision", PERCENT),
    "recall": ("Recall", PERCENT),
    "balanced_accuracy": ("Balanced", PERCENT),
    "skill": ("Skill", NUMBER),
    "p": ("p", NUMBER),
    "action_accuracy": ("Action right", PERCENT),
}
_EFFECTS = {
    "behaviour": ("Behaviour", AS_IS),
    "cause": ("Cause", AS_IS),
    "sessions": ("Sessions", AS_IS),
    "rationale_score": ("Score", NUMBER),
    "share_with": ("With it", PERCENT),
    "share_without": ("Without", PERCENT),
    "gain": ("Gain (95%)", AS_IS),
    "evidence": ("Evidence", AS_IS),
}
_SESSIONS = {
    "recording": ("Recording", AS_IS),
    "session": ("Session", AS_IS),
    "rationale_score": ("Score", NUMBER),
    "sentence": ("Explanation", AS_IS),
}
_ANOVA = {
    "condition": ("Condition", AS_IS),
    "observations": ("Trials", AS_IS),
    "mean": ("Mean score", NUMBER),
    "df_between": ("df between", AS_IS),
    "df_within": ("df within", AS_IS),
    "f": ("F", NUMBER),
    "p": ("p", NUMBER),
}


def evaluation_section(result: Evaluation) -> Section:
    caption = (
        "Each method on the wearer it has not seen. Precision and recall are weighted by how "
        "common each behaviour is. Skill is the share of squared error saved against knowing only "
        f"that; above chance means a skill over 0 with p of at most {SIGNIFICANCE}."
    )
    blocks = [*verdict_blocks(result), table_block(result.scores, _SCORES, caption)]
    return Section("Does what was seen predict the behaviour?", blocks)


def verdict_blocks(result: Evaluation) -> list[Block]:
    best, majority = result.scores.row(0, named=True), result.scores.row(-1, named=True)
    sessions = result.predictions.filter(method=best["method"])
    headlines = [
        Headline(
            percent(best["accuracy"]),
            "of behaviours predicted",
            f"by the {best['method']} model, held out",
        ),
        Headline(percent(majority["accuracy"]), "baseline", "always the commonest behaviour"),
        Headline(f"{best['p']:.3g}", "p", "against shuffled behaviours"),
        Headline(f"{len(sessions):,}", "sessions", count(sessions["wearer"].n_unique(), "wearer")),
    ]
    findings = [Findings(result.findings)] if result.findings else []
    return [Headlines(headlines), Text(result.text), *findings]


def explanation_sections(result: Explanation) -> list[Section]:
    sections = [
        Section("Why did they act?", [*verdict_blocks(result.evaluation), *effect_blocks(result)]),
        Section("Timeline", [*timeline_blocks(result), *_descriptions(result)]),
        Section("Sessions", [*example_blocks(result), _all_sessions(result)]),
        Section("Rationale Score", score_blocks(result)),
        Section("Time spent attending", share_blocks(known_shares(result.study))),
    ]
    return [section for section in sections if section.blocks]


def effect_blocks(result: Explanation) -> list[Block]:
    if result.effects.is_empty():
        nothing = [Text("No one triplet stands out enough to be named.")]
        return [*nothing * result.evaluation.above_chance, Text(CAVEAT)]
    low, high = ((100 * pl.col(edge)).round().cast(pl.Int64) for edge in ("low", "high"))
    effects = result.effects.with_columns(
        cause=pl.concat_str(PARTS, separator=" \u00b7 ", ignore_nulls=True),
        gain=pl.format("{} to {} points", low, high),
    )
    caption = (
        "Each cause, its mean Rationale Score where it is named, and how often the behaviour "
        "follows with it in view and without. The intervals count wearers as the units, and do "
        "not allow for the cause having been picked from many."
    )
    doubts = [
        f"\u201c{cause}\u201d nearly always comes with {others}, so either may be the cause."
        for cause, others in effects.select("cause", "comes_with")
        .drop_nulls()
        .unique(maintain_order=True)
        .rows()
    ]
    return [table_block(effects, _EFFECTS, caption), Findings([CAVEAT, *doubts])]


def timeline_blocks(result: Explanation) -> list[Block]:
    sessions = result.sessions.drop_nulls("onset")
    if sessions.is_empty():
        return []
    caption = "Attention sessions by the behaviour that followed. A stroke marks each response."
    if (lines := sessions.n_unique(["recording", "wearer"])) > MOST_LINES:
        caption += f" These are the first {MOST_LINES} of {lines} recordings."
    return [Picture.of(timeline_figure(sessions), caption, "svg")]


def _descriptions(result: Explanation) -> list[Block]:
    """The timeline and key frames of `describe`, for the first few folders that it filled."""
    recordings = result.study.described.recordings.drop_nulls("folder")
    whole = [
        (name, folder)
        for name, folder in recordings.select("recording", "folder").rows()
        if all(Path(folder, file).is_file() for file in (FACTS_FILE, *TABLE_FILES.values()))
    ]
    blocks: list[Block] = []
    for name, folder in whole[:_MOST_DESCRIPTIONS]:
        # A table that was edited by hand may still be fit to explain.
        with suppress(InputError):
            sections = description_sections(Description.load(folder))
            pictures = [one for part in sections for one in part.blocks if isinstance(one, Picture)]
            blocks.append(Folded(f"What was looked at in {name}", pictures))
    if len(whole) > _MOST_DESCRIPTIONS:
        blocks.append(Text(f"For the other recordings, open {PAGE_FILE} in their folders."))
    return blocks


def example_blocks(result: Explanation, most: int = _MOST_EXAMPLES) -> list[Block]:
    """For each behaviour and action, a session of middling score: its key frame and its graph."""
    folders = dict(result.study.described.recordings.select("recording", "folder").rows())
    sessions = result.sessions.with_row_index("row")
    explained = sessions.filter(pl.col("speaks_for") == pl.col("behaviour"))
    kinds = (explained if len(explained) else sessions).partition_by("behaviour", "action")
    blocks: list[Block] = []
    for kind in sorted(kinds, key=len, reverse=True)[:most]:
        session = kind.sort("rationale_score", "row").row(len(kind) // 2, named=True)
        pictures = _key_frame(folders[session["recording"]], session)
        if len(explained):
            caption = (
                "The scene graph up to the response. The rationale is orange, and the thicker the "
                "higher its score."
            )
            graph = result.graph.filter(row=session["row"])
            pictures.append(Picture.of(rationale_figure(graph), caption, "svg"))
        if pictures:
            name = f"{session['wearer']}, session {session['session']}"
            blocks += [Heading(name), Text(session["sentence"]), *pictures]
    return blocks


def _key_frame(folder: str | None, session: dict[str, Any]) -> list[Block]:
    if not (path := folder and key_frame(folder, session["session"])):
        return []
    uri = f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return [Picture(uri, "The session's key frame, with the gaze and the boxes.")]


def _all_sessions(result: Explanation) -> Block:
    caption = "Each session's Rationale Score is the mean over the triplets present."
    return Folded(
        "Every session", [table_block(result.sessions, _SESSIONS, caption, "explanations.csv")]
    )


def score_blocks(result: Explanation) -> list[Block]:
    if not len(by_trial := score_by_trial(result.sessions)):
        return []
    return [
        Picture.of(
            trials_figure(by_trial),
            "The sessions' Rationale Score by trial and condition: the mean over wearers, and one "
            "standard deviation.",
            "svg",
        ),
        table_block(
            anova_across_wearers(result.sessions),
            _ANOVA,
            "One-way ANOVA of Rationale Score across wearers, in each condition. The score also "
            "falls with the number of triplets in view, so a difference may be the scene's.",
        ),
    ]


def share_blocks(shares: pl.DataFrame | None) -> list[Block]:
    if shares is None:
        return []
    by = shares.columns[: shares.columns.index("wearers")]
    columns = {
        **{name: (name.capitalize(), AS_IS) for name in by},
        "wearers": ("Wearers", AS_IS),
        "duration": ("Recorded", SECONDS),
        "attending": ("Attending", SECONDS),
        "share": ("Share", PERCENT),
        **_INTERVAL,
    }
    caption = "The share of time inside attention sessions, with 95% intervals over wearers."
    return [
        Picture.of(shares_figure(shares, by), caption, "svg"),
        Folded("The figures", [table_block(shares, columns, caption)]),
    ]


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
    """Write `causes.csv`, `explanations.csv`, `effects.csv` and `report.html`.

    Args:
        result: A result of `gazelab.attention.causes.explain`.
        folder: Where they go.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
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
    """Write `shares.csv` and `shares.html`.

    Args:
        shares: A result of `share_attending`.
        folder: Where they go.
        inputs: The files that it was made from, which are never replaced.
        overwrite: Also replace a file that is not gazelab's own result of this kind.
    """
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
