"""Drift with no target at all: the shift that makes the fixations likeliest on their pictures.

The offset is a hidden state that may jump between one picture and the next. How often it jumps, how
far, and how noisy the gaze is, are what explain this recording best. One explanation is no drift.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
from scipy.ndimage import map_coordinates

from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.provenance import with_parameters
from gazelab.core.recording import Recording
from gazelab.events import measures
from gazelab.events.measures.analysis import analyse
from gazelab.events.measures.drift import SALIENCY_DRIFT
from gazelab.events.measures.stimuli import read_stimulus
from gazelab.events.measures.stimuli.viewings import image_size, viewings_of
from gazelab.saliency.maps import Map, as_density, degree_px, shrunk, size_of
from gazelab.saliency.models import DEFAULT, SaliencyModel, load_model

_CELL_DEG, _REACH_DEG = 0.25, 10.0
_AXIS = np.arange(-_REACH_DEG, _REACH_DEG + _CELL_DEG / 2, _CELL_DEG)
_SHIFTS = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1).reshape(-1, 2)
_NOISES_DEG = (0.25, 0.75, 1.5, 3.0)
_SIZES_DEG = (0.5, 1.0, 2.0, 4.0)
_JUMP_CHANCES = (0.0, 0.03, 0.1, 0.25, 0.5)
_STRAY, _LATENCY_S, _MOST_CELLS = 0.02, 0.08, 20_000
# Successive fixations are not independent, and a person looks at some things for long.
_WEIGHT, _MOST_FIXATIONS = 0.7, 15
_ODDS_AGAINST_DRIFT = 20
_LEAST_DEG = 1.0
"""A smaller mean offset cannot be told from a person's own way of looking, and is left."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """One look at a picture. Its size and the fixations are in degrees from its top left."""

    density: Map
    size_deg: tuple[float, float]
    fixations: Floats


def correct_drift(
    recording: Recording,
    stimuli: str | Path,
    *,
    model: str | Path | SaliencyModel = DEFAULT,
    **options: Any,
) -> Recording:
    """Take out the drift that the pictures show, with no target at all.

    The gaze is moved towards what the model expects, so saliency is never scored on the result.

    Args:
        recording: Any screen tracker's recording of free viewing.
        stimuli: The folder of the images that its trials showed. Videos are passed over.
        model: A saliency model, as for `load_model`.
        **options: `trials`, `trial_end`, `placement` and `method`, as for `analyse`.

    Returns:
        The recording, row for row. `saliency_drift_x` and `saliency_drift_y` hold what was taken
        out, and `metadata["drift_correction"]` lists it by picture.
    """
    name = recording.metadata.get("source")
    name = name if isinstance(name, str) else "recording"
    saliency, spans, evidence, degrees = load_model(model), [], [], []

    @lru_cache(maxsize=256)
    def density(file: Path, px_per_degree: float) -> Map:
        image = read_stimulus(file)
        return as_density(saliency.map(image, px_per_degree), shrunk(size_of(image), _MOST_CELLS))

    for viewing in viewings_of(analyse(recording, name, stimuli=stimuli, **options)):
        file, bounds, shown = viewing.frame.image, viewing.frame.bounds, viewing.presentation
        if viewing.frame.problem:
            raise viewing.frame.problem
        # The first look was aimed before the picture came.
        looks = viewing.looks.filter(pl.col("onset") > shown.onset + _LATENCY_S)
        if file is None or bounds is None or looks.is_empty():
            continue
        corner, extent = np.array(bounds[::2]), np.subtract(bounds[1::2], bounds[::2])
        size = image_size(file)
        size_deg = np.divide(size, degree_px(size, None))
        if recording.has_degrees:
            size_deg = np.ptp(recording.to_degrees([corner, corner + extent]), axis=0)
        degrees.append(extent / size_deg)
        fixations = (looks["x", "y"].to_numpy() - corner) / degrees[-1]
        scale = round(size[0] / size_deg[0], 2)
        evidence.append(Evidence(density(file, scale), (size_deg[0], size_deg[1]), fixations))
        spans.append((shown.onset, shown.offset))
    if not evidence:
        raise InputError(
            f"No fixation of {name} falls in a trial that showed an image of {stimuli}. Name each "
            "stimulus as its file is named, and check `trials`."
        )
    dx, dy = (likeliest_offsets(evidence) * degrees).T
    onset, offset = np.array(spans).T
    onset[0] = min(onset[0], 0)  # What came before the first picture goes with it.
    shifts = pl.DataFrame({"onset": onset, "offset": offset, "dx": dx, "dy": dy, "used": True})
    corrected = measures.correct_drift(recording, shifts)
    record = with_parameters(corrected.metadata["drift_correction"], method="saliency")
    latest = (np.searchsorted(onset, recording.samples["time"], "right") - 1).clip(0)
    taken = (
        pl.Series(*pair) for pair in zip(SALIENCY_DRIFT, (dx[latest], dy[latest]), strict=True)
    )
    return replace(
        corrected,
        samples=corrected.samples.with_columns(taken),
        metadata={**corrected.metadata, "drift_correction": record | {"models": saliency.hashes()}},
    )


def likeliest_offsets(viewings: Sequence[Evidence]) -> Floats:
    """The gaze's offset in degrees, x and y, in each of successive viewings."""
    still = int(np.abs(_SHIFTS).sum(axis=1).argmin())
    best, found = -np.inf, np.zeros((len(viewings), 2))
    for noise in _NOISES_DEG:
        scores = np.array([_log_likelihoods(viewing, noise) for viewing in viewings])
        peaks = scores.max(axis=1, keepdims=True)
        likelihoods = np.exp(np.maximum(scores - peaks, -60))
        if (evidence := scores[:, still].sum() + np.log(_ODDS_AGAINST_DRIFT)) > best:
            best, found = evidence, np.zeros_like(found)
        for size, chance in product(_SIZES_DEG, _JUMP_CHANCES):
            prior = np.exp(-0.5 * (_SHIFTS**2).sum(axis=1) / size**2)
            prior /= prior.sum()
            before, evidence = _predictions(likelihoods, prior, chance)
            if (evidence := evidence + peaks.sum()) > best:
                after = _predictions(likelihoods[::-1], prior, chance)[0][::-1]
                posterior = before * likelihoods * (after / np.maximum(prior, 1e-200))
                best, found = evidence, posterior @ _SHIFTS / posterior.sum(axis=1, keepdims=True)
    return found if np.linalg.norm(found, axis=1).mean() >= _LEAST_DEG else np.zeros_like(found)


def _predictions(likelihoods: Floats, prior: Floats, chance: float) -> tuple[Floats, float]:
    """The belief in each shift before each viewing, and the log evidence of them all."""
    beliefs, belief, evidence = np.empty_like(likelihoods), prior, 0.0
    for index, likelihood in enumerate(likelihoods):
        beliefs[index] = belief
        total = float(belief @ likelihood)
        evidence += np.log(total)
        belief = (1 - chance) / total * belief * likelihood + chance * prior
    return beliefs, evidence


def _log_likelihoods(viewing: Evidence, noise_deg: float) -> Floats:
    """Of the viewing's fixations, under each shift."""
    width, height = (max(round(side / _CELL_DEG), 1) for side in viewing.size_deg)
    margin = round(3 * noise_deg / _CELL_DEG)
    density = np.pad(as_density(viewing.density, (width, height)), margin)
    blurred = cv2.GaussianBlur(density, (0, 0), noise_deg / _CELL_DEG)
    stray = _STRAY / (width * height)
    scores = np.log(blurred + stray, dtype=float)
    cells = (viewing.fixations[:, None] - _SHIFTS) / _CELL_DEG + margin - 0.5
    each = map_coordinates(scores, cells[..., ::-1].transpose(2, 0, 1), order=1, cval=np.log(stray))
    return np.asarray(each.sum(axis=0) * _WEIGHT * min(1, _MOST_FIXATIONS / max(len(each), 1)))
