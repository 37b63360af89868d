"""Rebuild the `hmax` model that ships, from OSIE's training images. It takes about two minutes.

Run: python -m training.saliency.hmax
"""

import numpy as np

from gazelab.saliency.hmax.network import (
    HmaxSaliency,
    log_likelihood,
    pictures_of,
    train,
    untrained,
)
from gazelab.saliency.models import SHIPPED, fingerprint
from tests.saliency.osie import load_osie

STEPS, RATE = 2500, 4e-3


def main():
    stimuli = load_osie("train"), load_osie("validation")
    used, held = ([picture for one in split for picture in pictures_of(one)] for split in stimuli)
    start = untrained(used)
    model = HmaxSaliency(train(start, used, held, steps=STEPS, rate=RATE))
    model.trained_on = frozenset(fingerprint(one) for split in stimuli for one in split)
    model.save(SHIPPED["hmax"])
    gain = log_likelihood(model.weights, held) - log_likelihood(start, held)
    bits = gain / np.log(2) / sum(one.fixations.sum() for one in held)
    print(f"Wrote {SHIPPED['hmax']}: {bits:.2f} bits over a centre blob on the validation images")


if __name__ == "__main__":
    main()
