"""A room with known truth: the head pans past a bowl and a ball, and the gaze visits both."""

import cv2
import numpy as np
import polars as pl

from gazelab.attention import Detection
from gazelab.media import write_video

SIZE, FPS, SECONDS, PAN = (480, 270), 25, 4, 30
COLOURS = {"table": (0, 0, 255), "bowl": (255, 0, 0), "ball": (0, 255, 0)}
BOXES = {"table": (150, 150, 330, 250), "bowl": (200, 160, 240, 190), "ball": (400, 60, 430, 90)}
# The bowl, the bare wall, the ball.
LOOKS = ((0.0, (220, 175)), (1.5, (250, 40)), (2.8, (415, 75)))


class ColourDetector:
    def __init__(self):
        self.identity = {"colours": 1}
        self.seen = 0

    def __call__(self, images):
        self.seen += len(images)
        return [list(self.find(image)) for image in images]

    def find(self, image):
        for label, colour in COLOURS.items():
            rows, columns = cv2.inRange(
                image, np.subtract(colour, 69), np.add(colour, 69)
            ).nonzero()
            if len(rows) > 100:
                box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
                yield Detection(label, 0.95, np.array(box, float))


def film(folder):
    """Write room.mp4 and room.csv, and return the latter."""
    noise = np.random.default_rng(0).integers(70, 190, (27, 64), np.uint8)
    wall = cv2.cvtColor(cv2.resize(noise, (640, 270)), cv2.COLOR_GRAY2RGB)
    for label, (left, top, right, bottom) in BOXES.items():
        wall[top:bottom, left:right] = COLOURS[label]
    with write_video(folder / "room.mp4") as add:
        for time in np.arange(FPS * SECONDS) / FPS:
            add(cv2.warpAffine(wall, np.array([[1, 0, -PAN * time], [0, 1, 0]]), SIZE), time)
    time = np.arange(100 * SECONDS) / 100
    knots = [
        (at + lag, place)
        for n, (at, place) in enumerate(LOOKS)
        for lag, place in ((0, LOOKS[max(n - 1, 0)][1]), (0.05, place))
    ]
    x, y = (
        np.interp(time, [t for t, _ in knots], [p[axis] for _, p in knots]) for axis in range(2)
    )
    jitter = np.random.default_rng(1).normal(0, 0.15, (2, len(time)))
    gaze = pl.DataFrame({"time": time, "x": x - PAN * time + jitter[0], "y": y + jitter[1]})
    gaze.write_csv(folder / "room.csv")
    return folder / "room.csv"
