"""How the event model is fitted: for shipping, and once for each fold of Lund2013."""

from functools import cached_property

import numpy as np
import torch

from gazelab.events.kinds import Label
from gazelab.events.learned import PURSUIT_FROM_HZ, find_movements, slow_frames
from gazelab.events.learned.decoding import MOVEMENTS
from gazelab.events.learned.features import STRIDE, movement_features, pursuit_features
from gazelab.events.learned.grid import FRAME
from gazelab.events.learned.model import EventModel, Network
from training.events.examples import Source, lund_examples, simulated_examples
from training.events.fit import IGNORE, Pool, Twin, fit

# By `Label`: to the first network, fixation and pursuit are one class.
_MOVEMENT_TARGETS = np.array([0, 1, 2, 0, 3, IGNORE, IGNORE])
_CROP_FRAMES = 96


class Recipe:
    """All folds share the examples and a first fit to the simulator, which holds no participant.

    `effort` scales the examples and the steps; the shipped model has 1.
    """

    def __init__(self, trials, effort=1.0):
        self.trials, self.effort = trials, effort
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)

    def model(self, without=()):
        """A model that has seen nothing of these participants."""
        movements = self.movements(without)
        return EventModel(movements, self.pursuit(movements, without))

    def movements(self, without):
        lund, simulated = self._movement_pools
        twin = fit(
            self._pretrained,
            [(lund, 18), (simulated, 8)],
            without=without,
            steps=self._scaled(3200),
            length=_CROP_FRAMES,
            rate=5e-3,
            decay=0.08,
        )
        return Network(twin.weights())

    def pursuit(self, movements, without):
        crops = {Source.MN: 200, Source.RA: 250, Source.SIMULATOR: 110}
        pools = [(self._pursuit_pool(movements, source), count) for source, count in crops.items()]
        torch.manual_seed(0)
        twin = Twin(pools[0][0].features.shape[1], 32, (0,), 2)
        steps = self._scaled(1000)
        twin = fit(twin, pools, without=without, steps=steps, length=1, rate=5e-3, decay=2.0)
        return Network(twin.weights())

    def _scaled(self, count):
        return max(round(count * self.effort), 1)

    @cached_property
    def _movement_pools(self):
        rng = np.random.default_rng(0)
        return [
            Pool.of(
                (
                    movement_features(each.grid),
                    _MOVEMENT_TARGETS[each.labels].reshape(-1, FRAME),
                    each,
                )
                for each in examples
            )
            for examples in (
                lund_examples(self.trials, rng, self._scaled(40)),
                simulated_examples(rng, self._scaled(3500)),
            )
        ]

    @cached_property
    def _pretrained(self):
        _, simulated = self._movement_pools
        torch.manual_seed(0)
        twin = Twin(simulated.features.shape[1], 48, (1, 2, 4, 8, 16, 1), FRAME * len(MOVEMENTS))
        steps = self._scaled(3500)
        return fit(twin, [(simulated, 24)], steps=steps, length=_CROP_FRAMES, rate=7e-3, decay=0.05)

    @cached_property
    def _pursuit_examples(self):
        rng = np.random.default_rng(1)
        examples = (
            *lund_examples(self.trials, rng, self._scaled(8)),
            *simulated_examples(rng, self._scaled(900)),
        )
        return [each for each in examples if each.grid.source_step <= 1 / PURSUIT_FROM_HZ]

    def _pursuit_pool(self, movements, source):
        """The second network learns on the intervals that the first one really finds."""
        examples = (each for each in self._pursuit_examples if each.source == source)
        return Pool.of(_pursuit_rows(each, movements) for each in examples)


def _pursuit_rows(example, movements):
    grid = example.grid
    found = find_movements(movements, grid, example.seen, example.usable)
    slow = slow_frames(found, grid)
    features, _ = pursuit_features(grid, slow, grid.degree(found != Label.BLINK))
    labels = example.labels[FRAME // 2 :: FRAME][STRIDE // 2 :: STRIDE]
    kept = slow[STRIDE // 2 :: STRIDE] & np.isin(labels, [Label.FIXATION, Label.PURSUIT])
    return features[kept], (labels[kept] == Label.PURSUIT)[:, None], example
