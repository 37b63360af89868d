"""Models scored on gaze, between the centre bias below and other observers above."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from gazelab.core.errors import InputError
from gazelab.core.provenance import provenance
from gazelab.saliency.ceiling import Ceiling
from gazelab.saliency.centre_bias import CentreBias, scored_points
from gazelab.saliency.loading import load_model
from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG, as_density, degree_px, shrunk
from gazelab.saliency.model import SaliencyModel, fingerprint
from gazelab.saliency.moments import maps_for, moments_of
from gazelab.saliency.scoring import METRICS, Yardstick
from gazelab.saliency.viewed import ViewedStimulus

CENTRE_BIAS, OBSERVERS = "Centre bias", "Other observers"
_IMAGE_CELLS, _FRAME_CELLS = 120_000, 15_000
_MAX_SHUFFLED = 5000

Progress = Callable[[int, int | None], None]
Candidate = str | Path | SaliencyModel | Callable[[ViewedStimulus], SaliencyModel]
"""A model, its name or file, or a function that gives the model to use on each stimulus."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`scores` has a row for each model and stimulus, with `fixations` and each metric."""

    scores: pl.DataFrame
    notes: Sequence[str]
    provenance: Mapping[str, Any]

    @property
    def summary(self) -> pl.DataFrame:
        """`model, metric, mean, low, high, stimuli`: means over stimuli, with 95% t intervals."""
        index = ["model", "stimulus", "fixations"]
        values = pl.col("value")
        table = (
            self.scores.unpivot(index=index, variable_name="metric")
            .group_by("model", "metric", maintain_order=True)
            .agg(mean=values.mean(), spread=values.std(), stimuli=values.count())
        )
        count = table["stimuli"].to_numpy().clip(2)
        reach = pl.col("spread") * pl.Series(stats.t.ppf(0.975, count - 1) / np.sqrt(count))
        low, high = pl.col("mean") - reach, pl.col("mean") + reach
        return table.select(
            "model", "metric", "mean", low.alias("low"), high.alias("high"), "stimuli"
        )

    def table(self) -> pl.DataFrame:
        """The summary as text, with a row for each metric and a column for each model."""
        rows: dict[str, dict[str, str]] = {}
        for model, metric, mean, low, high, _ in self.summary.iter_rows():
            digits = 3 if "auc" in metric else 2
            cell = "" if mean is None else f"{mean:z.{digits}f}"
            cell += "" if low is None else f" [{low:z.{digits}f}, {high:z.{digits}f}]"
            title = METRICS.get(metric, "Next fixation, bits over centre bias")
            rows.setdefault(metric, {"Metric": title})[model] = cell
        return pl.DataFrame(list(rows.values()))


def evaluate(
    models: Mapping[str, Candidate],
    stimuli: Sequence[ViewedStimulus],
    *,
    observer: str | None = None,
    baseline: CentreBias | None = None,
    include_trained: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Score each model, by its label, on everyone's fixations or on those of one `observer`.

    The centre bias comes from the other stimuli, unless `baseline` gives it. A stimulus that any of
    the models was fitted on is left out, unless `include_trained`.
    """
    if taken := {CENTRE_BIAS, OBSERVERS, "Metric"} & set(models):
        raise InputError(f"The table has its own column '{taken.pop()}'. Choose another label.")
    choosers = {label: _chooser(model) for label, model in models.items()}
    moments = [moments_of(stimulus, observer) for stimulus in stimuli]
    scored, notes = _fit_to_score(stimuli, moments, choosers, include_trained)
    biases = [baseline] * len(stimuli) if baseline else CentreBias.of_the_others(stimuli)
    sizes = [(stimulus.width, stimulus.height) for stimulus in stimuli]
    extents = [
        np.divide(size, degree_px(size, stimulus.px_per_degree))
        for size, stimulus in zip(sizes, stimuli, strict=True)
    ]
    ceiling = Ceiling.fit([(m, extents[i], biases[i].grid) for i in scored for m in moments[i]])
    places = [scored_points(one) / size for one, size in zip(stimuli, sizes, strict=True)]
    pool, owners = np.vstack(places), np.repeat(range(len(places)), [len(p) for p in places])
    drawn = np.random.default_rng(0).permutation(len(pool))[:_MAX_SHUFFLED]

    rows, used = [], {}
    for done, index in enumerate(scored, 1):
        stimulus = stimuli[index]
        grid = shrunk(sizes[index], _FRAME_CELLS if stimulus.is_video else _IMAGE_CELLS)
        bias, elsewhere = as_density(biases[index].grid, grid), pool[drawn[owners[drawn] != index]]
        yardstick = Yardstick(moments[index], bias, elsewhere, grid[0] / extents[index][0])
        found = {CENTRE_BIAS: yardstick.score([bias] * len(moments[index]))}
        for label, choose in choosers.items():
            used[label] = model = choose(stimulus)
            found[label] = yardstick.score(maps_for(model, stimulus, moments[index]))
        company = stimulus.fixations["observer"].n_unique() > 1
        found[OBSERVERS] = yardstick.score_observers(ceiling) if company else {}
        count = sum(int(moment.lands.sum()) for moment in moments[index])
        about = {"stimulus": stimulus.name, "fixations": count}
        rows += [{"model": label, **about, **scores} for label, scores in found.items()]
        if progress:
            progress(done, len(scored))

    schema = {"model": pl.String, "stimulus": pl.String, "fixations": pl.Int64}
    scores = pl.DataFrame(rows, schema | dict.fromkeys(METRICS, pl.Float64)).fill_nan(None)
    hashes = {
        f"{label}: {name}": digest
        for label, model in used.items()
        if not callable(models[label])
        for name, digest in model.hashes().items()
    }
    settings = {"observer": observer, "include_trained": include_trained, **vars(ceiling)}
    notes += _limits([stimuli[index] for index in scored])
    return Evaluation(scores, notes, provenance(settings, hashes))


def with_notes(evaluation: Evaluation, notes: Sequence[str]) -> Evaluation:
    return replace(evaluation, notes=list(dict.fromkeys([*notes, *evaluation.notes])))


def named(stimuli: Sequence[ViewedStimulus]) -> str:
    names = [stimulus.name for stimulus in stimuli]
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if names[10:] else "")


def _chooser(model: Candidate) -> Callable[[ViewedStimulus], SaliencyModel]:
    if callable(model):
        return model
    loaded = load_model(model)
    return lambda _: loaded


def _fit_to_score(
    stimuli: Sequence[ViewedStimulus],
    moments: Sequence[Sequence[Any]],
    choosers: Mapping[str, Callable[[ViewedStimulus], SaliencyModel]],
    include_trained: bool,
) -> tuple[list[int], list[str]]:
    """The indices of the stimuli that can be scored, and what became of the others."""
    scored, notes = [index for index, found in enumerate(moments) if found], []
    if empty := [stimulus for stimulus, found in zip(stimuli, moments, strict=True) if not found]:
        notes.append(f"Not scored, since no fixation lands on them: {named(empty)}.")
    prints = {index: fingerprint(stimuli[index]) for index in scored}
    for label, choose in choosers.items():
        seen = [index for index in scored if prints[index] in choose(stimuli[index]).trained_on]
        names = named([stimuli[index] for index in seen])
        if seen and include_trained:
            notes.append(f"{label} was fitted on {names}, so its scores there flatter it.")
        elif seen:
            notes.append(
                f"Not scored, since {label} was fitted on them: {names}. "
                "--include-trained scores them all the same."
            )
            scored = sorted(set(scored) - set(seen))
    if not scored:
        raise InputError(" ".join(["There is no stimulus to score.", *notes]))
    return scored, notes


def _limits(stimuli: Sequence[ViewedStimulus]) -> list[str]:
    notes = []
    if outside := sum(stimulus.outside for stimulus in stimuli):
        notes.append(f"{outside} fixations fell outside their stimulus and are not scored.")
    if alone := [one for one in stimuli if one.fixations["observer"].n_unique() < 2]:
        notes.append(f"The ceiling needs two observers, and there is one on {named(alone)}.")
    if len(stimuli) < 2:
        notes.append("Intervals and shuffled AUC need two stimuli or more.")
    if unknown := [stimulus for stimulus in stimuli if stimulus.px_per_degree is None]:
        notes.append(
            f"The size in degrees of {named(unknown)} is unknown, so the diagonal is taken as "
            f"{ASSUMED_DIAGONAL_DEG:.0f} degrees. Give --px-per-degree or the screen's geometry."
        )
    return notes
