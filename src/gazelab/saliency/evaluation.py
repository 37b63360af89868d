"""Models scored on gaze, between the centre bias below and other observers above."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from gazelab.core.errors import InputError, listing
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.saliency.data import Moment, ViewedStimulus, moments_of
from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG, Map, as_density, degree_px, shrunk, size_of
from gazelab.saliency.models import (
    CentreBias,
    SaliencyModel,
    fingerprint,
    load_model,
    scored_points,
)
from gazelab.saliency.models.saccades import SaccadeModel
from gazelab.saliency.scoring import METRICS, Ceiling, Scorer, maps_for

CENTRE_BIAS, OBSERVERS = "Centre bias", "Other observers"
NEXT_FIXATION = "next_fixation_gain"
_IMAGE_CELLS, _FRAME_CELLS = 120_000, 15_000
_MAX_SHUFFLED = 5000
# What a score can be. An interval is cut there.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("auc_judd", "shuffled_auc", "sim", "itti", "accuracy", "recall"), (0, 1)),
    **dict.fromkeys(("map_kl", "histogram_kl"), (0, np.inf)),
    "cc": (-1, 1),
}

Watcher = Callable[[ViewedStimulus, Moment, Map, Map], None]
Candidate = str | Path | SaliencyModel | Callable[[ViewedStimulus], SaliencyModel]
"""A model, its name or file, or a function that gives the model to use on each stimulus."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Saliency models' scores.

    Attributes:
        scores: A row for each `model` and `stimulus`: `fixations`, `information_gain` (bits over
            the centre bias), `auc_judd`, `shuffled_auc`, `nss`, `cc`, `sim`, `map_kl` (nats, lower
            is better), `itti` and `histogram_kl` (nats).
        notes: What a reader must know about the numbers.
        provenance: The version, the parameters and the models' hashes.
    """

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
        reach = pl.col("spread") * pl.Series(stdtrit(count - 1, 0.975) / np.sqrt(count))
        low, high = pl.col("mean") - reach, pl.col("mean") + reach
        least, most = (
            pl.col("metric").replace_strict(
                {name: float(ends[end]) for name, ends in _RANGES.items()}, default=default
            )
            for end, default in enumerate((-np.inf, np.inf))
        )
        low, high = low.clip(least), high.clip(upper_bound=most)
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
            title = (METRICS | {NEXT_FIXATION: "Next fixation, bits"}).get(metric, metric.title())
            rows.setdefault(metric, {"Metric": title})[model] = cell
        return pl.DataFrame(list(rows.values()))


def evaluate(
    models: Mapping[str, Candidate],
    stimuli: Sequence[ViewedStimulus],
    *,
    observer: str | None = None,
    baseline: CentreBias | None = None,
    include_trained: bool = False,
    saccades: SaccadeModel | None = None,
    watch: Watcher | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score each model, by its label, on everyone's fixations or on those of one `observer`.

    Args:
        models: By label, a model, its name or file, or a function that gives one for a stimulus.
        stimuli: From `load_gaze` or `ViewedStimulus.of`.
        observer: Whose fixations to score. The rest give the ceiling.
        baseline: The centre bias. By default it is fitted to the other stimuli.
        include_trained: Also score stimuli that any of the models was fitted on.
        saccades: Adds `next_fixation_gain` for images, which predicts each fixation from the path
            before it.
        watch: Is shown each moment with a model's density and the centre bias.
        progress: Counts the stimuli.

    Returns:
        The models' scores, with those of "Centre bias" and "Other observers".

    Examples:
        >>> gaze = pl.DataFrame({"observer": ["a", "b"], "x": [20, 22], "y": [30, 28]})
        >>> seen = ViewedStimulus.of(np.zeros((60, 80, 3), np.uint8), gaze)
        >>> scores = evaluate({"blob": "centre"}, [seen]).scores
        >>> scores.sort("nss")["model"][-1]
        'Other observers'
    """
    if taken := {CENTRE_BIAS, OBSERVERS, "Metric"} & set(models):
        raise InputError(f"The table has its own column '{taken.pop()}'. Choose another label.")
    choosers = {label: _chooser(model) for label, model in models.items()}
    moments = [moments_of(stimulus, observer) for stimulus in stimuli]
    scored, notes = _fit_to_score(stimuli, moments, choosers, include_trained)
    biases = [baseline] * len(stimuli) if baseline else CentreBias.of_the_others(stimuli)
    common = np.mean([bias.grid for bias in biases], axis=0, dtype=float)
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
        degree_cells = grid[0] / extents[index][0]
        against_itself = Scorer(
            moments[index], bias, bias, elsewhere, degree_cells, observer is not None
        )
        scorer = replace(against_itself, common_bias=as_density(common, grid))
        maps: Iterator[Map] = repeat(bias, len(moments[index]))
        found = {CENTRE_BIAS: _score(against_itself, maps, stimulus, observer, saccades, None)}
        for label, choose in choosers.items():
            used[label] = model = choose(stimulus)
            maps = maps_for(model, stimulus, moments[index])
            found[label] = _score(scorer, maps, stimulus, observer, saccades, watch)
        company = stimulus.fixations["observer"].n_unique() > 1
        found[OBSERVERS] = scorer.score_observers(ceiling) if company else {}
        count = sum(int(moment.lands.sum()) for moment in moments[index])
        about = {"stimulus": stimulus.name, "fixations": count}
        rows += [{"model": label, **about, **scores} for label, scores in found.items()]
        if progress:
            progress(done, len(scored))

    columns = [*METRICS, NEXT_FIXATION] if saccades else METRICS
    schema = {"model": pl.String, "stimulus": pl.String, "fixations": pl.Int64}
    scores = pl.DataFrame(rows, schema | dict.fromkeys(columns, pl.Float64)).fill_nan(None)
    hashes = {
        f"{label}: {name}": digest
        for label, model in used.items()
        if not callable(models[label])
        for name, digest in model.hashes().items()
    }
    hashes |= {"saccades": saccades.sha256} if saccades else {}
    settings = {"observer": observer, "include_trained": include_trained, **vars(ceiling)}
    if outside := sum(stimulus.outside for stimulus in stimuli):
        notes.append(f"{outside} fixations fell outside their stimulus and are not scored.")
    notes += _limits([stimuli[index] for index in scored])
    return Evaluation(scores, notes, provenance(settings, hashes))


def _score(
    scorer: Scorer,
    maps: Iterator[Map],
    stimulus: ViewedStimulus,
    observer: str | None,
    saccades: SaccadeModel | None,
    watch: Watcher | None,
) -> dict[str, float]:
    extra = {}

    def densities() -> Iterator[Map]:
        for moment, saliency in zip(scorer.moments, maps, strict=True):
            density = as_density(saliency, size_of(scorer.bias))
            if watch:
                watch(stimulus, moment, density, scorer.bias)
            if saccades and not stimulus.is_video:
                gain = saccades.information_gain(density, scorer.bias, stimulus, observer)
                extra[NEXT_FIXATION] = gain
            yield density

    return scorer.score(densities()) | extra


def label_of(model: str | Path | SaliencyModel) -> str:
    return model.kind if isinstance(model, SaliencyModel) else str(model)


def with_notes(evaluation: Evaluation, notes: Sequence[str]) -> Evaluation:
    return replace(evaluation, notes=list(dict.fromkeys([*notes, *evaluation.notes])))


def _named(stimuli: Sequence[ViewedStimulus]) -> str:
    names = listing(stimulus.name for stimulus in stimuli)
    return f"{len(stimuli)} stimuli ({names})" if stimuli[1:] else names


def _chooser(model: Candidate) -> Callable[[ViewedStimulus], SaliencyModel]:
    if callable(model):
        return model
    loaded = load_model(model)
    return lambda _: loaded


def _fit_to_score(
    stimuli: Sequence[ViewedStimulus],
    moments: Sequence[Sequence[Moment]],
    choosers: Mapping[str, Callable[[ViewedStimulus], SaliencyModel]],
    include_trained: bool,
) -> tuple[list[int], list[str]]:
    """The indices of the stimuli that can be scored, and what became of the others."""
    scored, notes = [index for index, found in enumerate(moments) if found], []
    if empty := [stimulus for stimulus, found in zip(stimuli, moments, strict=True) if not found]:
        notes.append(f"No fixation lands on {_named(empty)}: not scored.")
    prints = {index: fingerprint(stimuli[index]) for index in scored}
    for label, choose in choosers.items():
        seen = [index for index in scored if prints[index] in choose(stimuli[index]).trained_on]
        names = _named([stimuli[index] for index in seen])
        if seen and include_trained:
            notes.append(f"{label} was fitted on {names}, so its scores there flatter it.")
        elif seen:
            notes.append(
                f"{label} was fitted on {names}: not scored. "
                "`include_trained` scores them all the same."
            )
            scored = sorted(set(scored) - set(seen))
    if not scored:
        raise InputError(" ".join(["There is no stimulus to score.", *notes]))
    return scored, notes


def _limits(stimuli: Sequence[ViewedStimulus]) -> list[str]:
    notes = []
    if alone := [one for one in stimuli if one.fixations["observer"].n_unique() < 2]:
        notes.append(f"The ceiling needs two observers, and there is one on {_named(alone)}.")
    if len(stimuli) < 2:
        notes.append("Intervals and shuffled AUC need two stimuli or more.")
    if unknown := [stimulus for stimulus in stimuli if stimulus.px_per_degree is None]:
        notes.append(
            f"The size in degrees of {_named(unknown)} is unknown, so the diagonal is taken as "
            f"{ASSUMED_DIAGONAL_DEG:.0f} degrees. Give `px_per_degree` or the screen's geometry."
        )
    return notes
