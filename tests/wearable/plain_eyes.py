"""A plainly drawn eye. It shares no code with the simulator that the network was fitted to."""

import cv2
import numpy as np

from gazelab.media import write_video

_FINER = 4


def plain_eye(x=160.0, y=120.0, axes=(36, 30), angle=30.0, shut=False):
    """320 x 240, grey."""
    picture = np.full((240 * _FINER, 320 * _FINER), 175, np.uint8)

    def oval(centre, size, degrees, shade, thickness=-1):
        place = [(value + 0.5) * _FINER - 0.5 for value in centre]
        cv2.ellipse(picture, (place, [_FINER * side for side in size], degrees), shade, thickness)

    if shut:
        oval((160, 130), (220, 5), 0, 70)
        for left in range(70, 250, 6):
            oval((left, 138), (1.5, 22), (160 - left) / 3, 70)
    else:
        oval((160, 120), (240, 140), 0, 215)
        oval((x, y), (100, 96), angle, 120)
        oval((x, y), axes, angle, 30)
        oval((x + 10, y + 24), (6, 6), 0, 255)
        oval((160, 120), (240, 140), 0, 90, 3 * _FINER)
    return cv2.resize(picture, (320, 240), interpolation=cv2.INTER_AREA)


def write_film(path, pictures, fps=10):
    with write_video(path) as add:
        for index, picture in enumerate(pictures):
            add(cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB), index / fps)
    return path
