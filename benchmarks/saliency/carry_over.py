"""The default model on other sizes and shapes: python -m benchmarks.saliency.carry_over

Test images are cut, joined, shrunk or greyed, and keep their fixations. The reference is the
prediction on the whole originals, changed in the same way, since that is what the observers saw.
"""

import cv2
import numpy as np
import polars as pl

from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.saliency import CentreBias, metrics
from gazelab.saliency.maps import as_density, resized, size_of
from gazelab.saliency.models import scored_points
from tests.saliency.osie import PX_PER_DEGREE, load_osie

COUNT = 16


def cases(image, points, whole, other):
    """Each is the image shown, its pixels per degree, the fixations and the reference."""
    for name, (left, top, right, bottom), degree in (
        ("portrait, 340 x 600", (230, 0, 570, 600), PX_PER_DEGREE),
        ("banner, 800 x 240", (0, 160, 800, 400), PX_PER_DEGREE),
        ("small, 400 x 300", (200, 130, 600, 430), PX_PER_DEGREE),
        ("small, degrees unknown", (200, 130, 600, 430), None),
    ):
        inside = ((points >= (left, top)) & (points < (right, bottom))).all(axis=1)
        window = np.s_[top:bottom, left:right]
        yield name, image[window], degree, points[inside] - (left, top), whole[window]
    yield "thumbnail, 240 x 180", resized(image, (240, 180)), None, points * 0.3, whole
    yield "grey", cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), PX_PER_DEGREE, points, whole
    yield (
        "two joined, 1600 x 600",
        np.hstack([image, other[0]]),
        PX_PER_DEGREE,
        np.vstack([points, np.add(other[1], (800, 0))]),
        np.hstack([whole, other[2]]),
    )


def main():
    model, rows = default_model(__doc__), []
    originals = [
        (one.image(), scored_points(one), model.density(one.image(), PX_PER_DEGREE))
        for one in load_osie("test")[:COUNT]
    ]
    for index, original in enumerate(originals):
        for name, image, degree, points, whole in cases(*original, originals[index ^ 1]):
            if name.startswith("two") and index % 2:
                continue
            density = model.density(image, degree)
            bias, reference = (
                as_density(m, size_of(image)) for m in (CentreBias.usual().grid, whole)
            )
            row = {"case": name}
            for label, found in (("", density), ("reference ", reference)):
                row[f"{label}bits"] = metrics.information_gain(found, bias, points)
                row[f"{label}AUC"] = metrics.auc_judd(found, points)
            rows.append(row)
    show(pl.DataFrame(rows).group_by("case", maintain_order=True).agg(pl.all().mean().round(3)))


if __name__ == "__main__":
    main()
