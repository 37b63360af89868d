"""The one step that takes everyone at once: a saliency model against all the fixations."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gazelab.report.page import page_text, reworded
from gazelab.report.saliency_report import comparison_sections
from gazelab.saliency import ViewedStimulus, compare
from gazelab.study.cache import WHOLE_STUDY, AnalysedRecording, Result, Step
from gazelab.study.design import Design
from gazelab.study.settings import Settings, in_keys


def saliency_step(
    analysed: Sequence[AnalysedRecording], design: Design, settings: Settings
) -> Step | None:
    """It holds the table `saliency` and `page.html`. None if no fixation is on a stimulus."""
    parts = [
        table.with_columns(recording=pl.lit(one.name))
        for one in analysed
        if (table := one.table("landings")) is not None
    ]
    if not parts:
        return None
    used = design.trials.filter(~pl.col("excluded")).select("participant", "recording", "trial")
    landings = pl.concat(parts).join(
        used.with_row_index("viewing").cast({"viewing": pl.Int64}),
        ["recording", "trial"],
        maintain_order="left",
    )
    if landings.is_empty():
        return None
    job = analysed[0].job
    depends_on = landings.write_csv().encode(), job.shared["stimuli"], job.shared["saliency_model"]
    step = Step.of(job.cache, WHOLE_STUDY, "saliency", *depends_on)
    step.ensure(lambda: _compare(landings, settings))
    return step


def _compare(landings: pl.DataFrame, settings: Settings) -> Result:
    stimuli = [
        ViewedStimulus.of(
            Path(settings.stimuli or "", name),
            own.rename({"participant": "observer"}),
            name=name,
            px_per_degree=own.select(pl.median("px_per_degree")).item(),
        )
        for (name,), own in landings.group_by("image", maintain_order=True)
    ]
    comparison = compare(stimuli, model=settings.saliency_model)
    whose = landings.select("viewing", "recording", "trial").unique()
    table = comparison.fixations.join(whose, "viewing", maintain_order="left")
    page = page_text("Expected and looked at", reworded(comparison_sections(comparison), in_keys))
    facts = {"label": comparison.label, "record": comparison.evaluation.provenance}
    result = Result(facts, {"page.html": page.encode()})
    result.add_tables({"saliency": table.drop("viewing", "stimulus")})
    return result
