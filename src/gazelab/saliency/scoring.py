"""Every metric on one stimulus, for a model and for the ceiling that other observers set."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import numpy as np

from gazelab.core.arrays import Booleans, Floats
from gazelab.saliency import metrics
from gazelab.saliency.data import Moment, ViewedStimulus
from gazelab.saliency.maps import Map, as_density, blurred, fixation_map, size_of, values_at
from gazelab.saliency.models import SaliencyModel

_BLURS_DEG = np.array([0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3])
_BIAS_SHARES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8])
_FIXATIONS_TRIED = 20_000


@dataclass(frozen=True)
class Ceiling:
    """A Gaussian at each of the others' fixations, mixed with the centre bias."""

    blur_deg: float
    bias_share: float

    @classmethod
    def fit(cls, cases: Sequence[tuple[Moment, Floats, Map]]) -> Self:
        """The two settings that best predict an observer left out.

        A case is a moment, the stimulus's width and height in degrees, and its centre bias.
        """
        likelihood = np.zeros((len(_BLURS_DEG), len(_BIAS_SHARES)))
        variance, share = _BLURS_DEG[:, None, None] ** 2, _BIAS_SHARES[:, None]
        for moment, extent, bias in cases:
            rows = np.flatnonzero(moment.lands)
            rows = rows[:: 1 + len(rows) * max(len(cases), 100) // _FIXATIONS_TRIED]
            others = moment.observers[rows, None] != moment.observers
            apart = (((moment.places[rows, None] - moment.places) * extent) ** 2).sum(axis=2)
            near = np.exp(-apart / (2 * variance)) * extent.prod() / (2 * np.pi * variance)
            theirs = (near * others).sum(axis=2) / others.sum(axis=1).clip(1)
            usual = values_at(bias, moment.places[rows] * size_of(bias)) * bias.size
            likelihood += np.log((1 - share) * theirs[:, None] + share * usual).sum(axis=2)
        blur, bias_share = np.unravel_index(likelihood.argmax(), likelihood.shape)
        return cls(float(_BLURS_DEG[blur]), float(_BIAS_SHARES[bias_share]))

    def density(self, places: Floats, bias: Map, degree_cells: float) -> Map:
        """From the others' `places`, on the grid of `bias`. With none, the bias is all there is."""
        if not len(places):
            return bias
        size = size_of(bias)
        theirs = fixation_map(places * size, size, self.blur_deg * degree_cells) / len(places)
        return as_density((1 - self.bias_share) * theirs + self.bias_share * bias)


METRICS = {
    "information_gain": "Bits over centre bias",
    "auc_judd": "AUC-Judd",
    "shuffled_auc": "Shuffled AUC",
    "nss": "NSS",
    "cc": "CC",
    "sim": "SIM",
    "map_kl": "Map KL",
    "itti": "Itti metric",
    "histogram_kl": "Histogram KL",
}
_MAX_GROUPS = 40  # A larger crowd is left out in groups, so that time grows with its size alone.


@dataclass(frozen=True, eq=False)
class Scorer:
    """What all models on one stimulus are held against, on the grid of `bias`.

    `elsewhere` are fixations on other stimuli, as shares of the width and height. Shuffled AUC
    divides by `common_bias`, which is the same on every stimulus: `bias` may have been fitted to
    those very fixations, and dividing by it would lift even a map that ignores the picture.
    With `one_observer`, whole maps too are those of the person whose fixations land.
    """

    moments: Sequence[Moment]
    bias: Map
    common_bias: Map
    elsewhere: Floats
    degree_cells: float
    one_observer: bool = False

    def score(self, densities: Iterable[Map]) -> dict[str, float]:
        """Of a model that gives these densities, one for each moment."""
        tally = _Tally(self)
        for moment, density in zip(self.moments, densities, strict=True):
            tally.add_fixations(density, moment.places[moment.lands])
            tally.add_map(density, moment.places[self._mapped(moment)], moment.lands.sum())
        return tally.means()

    def score_observers(self, ceiling: Ceiling) -> dict[str, float]:
        """Each observer as the rest predict them; for whole maps, each half as the other does."""
        tally = _Tally(self)
        for moment in self.moments:
            groups = moment.observers % _MAX_GROUPS
            for group in np.unique(groups[moment.lands]):
                own = groups == group
                density = ceiling.density(moment.places[~own], self.bias, self.degree_cells)
                tally.add_fixations(density, moment.places[own & moment.lands])
            odd = np.unique(moment.observers, return_inverse=True)[1] % 2 == 1
            halves = [self._mapped(moment)] if self.one_observer else [odd, ~odd]
            for half in halves if odd.any() else ():
                density = ceiling.density(moment.places[~half], self.bias, self.degree_cells)
                tally.add_map(density, moment.places[half], moment.lands.sum())
        return tally.means()

    def _mapped(self, moment: Moment) -> Booleans:
        own = moment.observers == moment.observers[moment.lands][0]
        return np.asarray(own | (not self.one_observer))


class _Tally:
    """Means in which every fixation counts alike."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._size = scorer, size_of(scorer.bias)
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
        self._histograms = np.zeros((2, metrics.HISTOGRAM_BINS))
        self._alarms: list[Floats] = []

    def add_fixations(self, density: Map, places: Floats) -> None:
        points, bias = places * self._size, self._scorer.bias
        self._histograms += metrics.histograms(density, points)
        self._alarms.append(metrics.false_alarms(density, points))
        # Rounded, so that a model which is the centre bias ties with it everywhere.
        beyond_bias = np.log(density / self._scorer.common_bias).round(4)
        others = self._scorer.elsewhere * self._size
        self._add(
            len(points),
            information_gain=metrics.information_gain(density, bias, points),
            shuffled_auc=metrics.shuffled_auc(beyond_bias, points, others),
            nss=metrics.nss(density, points),
            itti=metrics.itti(density, points),
        )

    def add_map(self, density: Map, places: Floats, weight: float) -> None:
        # The fixations' map is blurred by a degree, so the best guess at it is too.
        expected = blurred(density, self._scorer.degree_cells)
        found = fixation_map(places * self._size, self._size, self._scorer.degree_cells)
        self._add(
            weight,
            cc=metrics.cc(expected, found),
            sim=metrics.sim(expected, found),
            map_kl=metrics.map_kl(expected, found),
        )

    def means(self) -> dict[str, float]:
        means = {name: float(total / weight) for name, (total, weight) in self._sums.items()}
        means["auc_judd"] = metrics.judd_area(np.concatenate(self._alarms))
        return means | {"histogram_kl": metrics.histogram_kl(self._histograms)}

    def _add(self, weight: float, **scores: float) -> None:
        for name, score in scores.items():
            self._sums[name] += (score * weight, weight)


def maps_for(
    model: SaliencyModel, stimulus: ViewedStimulus, moments: Sequence[Moment]
) -> Iterator[Map]:
    """The model's map for each moment: that of the frame shown its latency earlier."""
    if not stimulus.is_video:
        yield model.map(stimulus.image(), stimulus.px_per_degree)
        return
    times = np.array([moment.time for moment in moments]) - model.latency_ms / 1000
    uses = np.bincount(stimulus.frame_at(times).clip(0))
    with closing(stimulus.frames()) as frames:
        for count, (_, saliency) in zip(
            uses, model.maps(frames, stimulus.px_per_degree), strict=False
        ):
            yield from [saliency] * count
