"""What a drawn participant looks like, and how they sit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

Colour = tuple[float, float, float]

_SKIN_RANGE = np.array([(250, 218, 196), (226, 180, 146), (180, 128, 92), (112, 74, 52)])
_HAIR: list[Colour] = [(28, 24, 22), (62, 42, 28), (110, 72, 40), (168, 132, 78), (140, 138, 135)]
_IRISES: list[Colour] = [(58, 36, 22), (92, 60, 32), (72, 92, 64), (70, 102, 134)]


@dataclass(frozen=True)
class Participant:
    """A drawn person's face and posture.

    Lengths are in cm and angles in degrees. `light` scales the scene's brightness, and
    `side_light` makes one side of it brighter than the other by that share.
    """

    skin: Colour = (226, 180, 146)
    hair: Colour = (62, 42, 28)
    iris: Colour = (92, 60, 32)
    shirt: Colour = (52, 86, 128)
    wall: Colour = (196, 202, 208)
    face_width: float = 14.6
    face_height: float = 21.0
    eye_span: float = 6.3
    eye_width: float = 2.8
    lid_gap: float = 1.0
    brow_height: float = 1.9
    light: float = 1.0
    side_light: float = 0.1
    distance: float = 50.0
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    @classmethod
    def random(cls, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        shade = rng.uniform(0, len(_SKIN_RANGE) - 1)
        red, green, blue = (np.interp(shade, range(len(c)), c).item() for c in _SKIN_RANGE.T)
        return cls(
            skin=(red, green, blue),
            hair=_HAIR[rng.integers(len(_HAIR) if shade < 1.5 else 2)],
            iris=_IRISES[rng.integers(len(_IRISES))],
            shirt=tuple(rng.uniform(30, 190, 3)),
            wall=tuple(rng.uniform(140, 210) + rng.uniform(-20, 20, 3)),
            face_width=rng.uniform(13.8, 15.4),
            face_height=rng.uniform(20, 22),
            eye_span=rng.uniform(5.9, 6.7),
            eye_width=rng.uniform(2.6, 3.0),
            lid_gap=rng.uniform(0.85, 1.15),
            brow_height=rng.uniform(1.6, 2.2),
            light=rng.uniform(0.65, 1.1),
            side_light=rng.uniform(-0.4, 0.4),
            distance=rng.uniform(42, 60),
            yaw=rng.uniform(-7, 7),
            pitch=rng.uniform(-7, 3),
            roll=rng.uniform(-5, 5),
        )
