"""Maps and fixations on which the metrics are compared with pysaliency's."""

import numpy as np
from scipy.ndimage import gaussian_filter

SHAPE = (45, 60)


def case(seed, levels=None):
    """A map, a baseline, fixations, other fixations, and the fixations' map. `levels` add ties."""
    random = np.random.RandomState(seed)  # Its numbers are the same in every NumPy.
    saliency, baseline = (np.exp(8 * gaussian_filter(random.randn(*SHAPE), s)) for s in (3, 6))
    if levels:
        saliency = np.ceil(levels * saliency / saliency.max())
    cells = random.choice(saliency.size, 80, p=saliency.ravel() / saliency.sum())
    fixations = np.column_stack(np.unravel_index(cells, SHAPE)[::-1])
    others = np.column_stack([random.randint(0, side, 200) for side in SHAPE[::-1]])
    counts = np.bincount(cells, minlength=saliency.size).reshape(SHAPE).astype(float)
    return saliency, baseline, fixations, others, gaussian_filter(counts, 2)
