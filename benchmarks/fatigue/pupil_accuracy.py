"""Pupil centres against the labels, also as other cameras would show the same eyes.

python -m benchmarks.fatigue.pupil_accuracy
"""

import cv2
import numpy as np

from gazelab.wearable import PupilDetector
from tests.wearable.eye_pictures import stills

RNG = np.random.default_rng(0)


def same(points, size):
    return points


def zoomed(zoom):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return (
        lambda grey: cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=method),
        lambda point, size: (point + 0.5) / zoom - 0.5,
    )


def dim_and_noisy(grey):
    return (0.4 * grey + RNG.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8)


# How a picture is changed, and how a point in it goes back to the original.
CAMERAS = {
    "as they are": (lambda grey: grey, same),
    "half size": zoomed(0.5),
    "2.5 times the size": zoomed(2.5),
    "upside down": (lambda grey: grey[::-1, ::-1], lambda point, size: size - 1 - point),
    "on their side": (lambda grey: grey.T, lambda point, size: point[::-1]),
    "dim and noisy": (dim_and_noisy, same),
}


def errors(pictures, change, back):
    """In the original's pixels. A pupil that is not reported is infinitely far off."""
    detector = PupilDetector()
    for still in pictures:
        pupil = detector.detect(change(still.grey))
        if pupil.visible:
            found = back(np.array([pupil.x, pupil.y]), np.array(still.grey.shape[::-1]))
        yield np.hypot(*(found - (still.x, still.y))) if pupil.visible else np.inf


def main():
    cv2.setNumThreads(1)
    for name in ("pupil_noir", "pupil_itu"):
        pictures = list(stills(name))
        held_out = np.array([still.held_out for still in pictures])
        print(f"{name}: {len(pictures)} pictures, {held_out.sum()} held out")
        for camera, (change, back) in CAMERAS.items():
            off = np.fromiter(errors(pictures, change, back), float)
            print(
                f"  {camera:19} within 5 px: {np.mean(off <= 5):.1%} "
                f"(held out {np.mean(off[held_out] <= 5):.1%}); median {np.median(off):.2f} px; "
                f"not reported {np.mean(np.isinf(off)):.1%}"
            )


if __name__ == "__main__":
    main()
