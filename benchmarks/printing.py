"""The rows of a benchmark's table."""

import numpy as np


def print_row(title, values):
    cells = (v if isinstance(v, str) else "-" if np.isnan(v) else f"{v:.3f}" for v in values)
    print(f"{title:<44}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
