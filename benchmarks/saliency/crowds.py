"""Whether a face detector would help in crowds: python -m benchmarks.saliency.crowds

The faces that MediaPipe's detector finds, in tiles so that it finds small ones too, get a share of
the density or have theirs raised. Fixations are scored on OSIE's test images, and on mosaics of
four of those with faces, which stand in for crowds: many faces, at half the size.
"""

import math

import numpy as np
import polars as pl

from benchmarks.saliency.images import show
from benchmarks.saliency.kept_features import default_model
from gazelab.camera.face.detector import FaceDetector
from gazelab.models import ModelStore
from gazelab.saliency import metrics
from gazelab.saliency.maps import as_density, fixation_map, resized
from gazelab.saliency.models import scored_points
from tests.saliency.osie import PX_PER_DEGREE, SIZE, load_osie

TILE, STEP, CROWD = 300, 165, 4


def faces_in(image, detector):
    """The centre of each."""
    found = [(box.x, box.y, box.side) for box in detector(image)]
    for top in range(0, image.shape[0] - TILE + STEP, STEP):
        for left in range(0, image.shape[1] - TILE + STEP, STEP):
            for box in detector(image[top : top + TILE, left : left + TILE]):
                place = left + box.x, top + box.y
                if all(math.dist(place, (x, y)) > side / 2 for x, y, side in found):
                    found.append((*place, box.side))
    return [(x, y) for x, y, _ in found]


def mosaic(four):
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * SIZE
    rows = [np.hstack([image for image, _ in pair]) for pair in (four[:2], four[2:])]
    points = [(own + corner) / 2 for (_, own), corner in zip(four, corners, strict=True)]
    return resized(np.vstack(rows), SIZE), np.vstack(points)


def main():
    model, detector, rows = default_model(__doc__), FaceDetector.far(ModelStore()), []

    def score(image, points, case=None):
        if not (faces := faces_in(image, detector)):
            return False
        density = model.density(image, PX_PER_DEGREE)
        on_faces = fixation_map(faces, SIZE, 0.7 * PX_PER_DEGREE) / len(faces)
        row = {"case": case or (f"{CROWD} faces or more" if len(faces) >= CROWD else "fewer faces")}
        row |= {"faces": len(faces), "NSS": metrics.nss(density, points)}
        ways = {f"{share:.0%}": (1 - share) * density + share * on_faces for share in (0.05, 0.1)}
        ways["raised by half"] = as_density(density * (1 + 0.5 * on_faces / on_faces.max()))
        for way, changed in ways.items():
            row[f"bits, {way}"] = metrics.information_gain(changed, density, points)
            row[f"NSS, {way}"] = metrics.nss(changed, points) - row["NSS"]
        rows.append(row)
        return True

    viewed = [(one.image(), scored_points(one)) for one in load_osie("test")]
    with_faces = [each for each in viewed if score(*each)]
    for start in range(0, len(with_faces) - 3, 4):
        score(*mosaic(with_faces[start : start + 4]), "mosaic")
    show(pl.DataFrame(rows).group_by("case").agg(pl.len(), pl.all().mean().round(3)).sort("case"))


if __name__ == "__main__":
    main()
