"""A subject's motion.json, in Apple's terms or a browser's, as numbers for each frame."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gazelab.core.arrays import Floats

N_MOTION = 9
"""Gravity and acceleration in g, then rotation in radians a second, each about the device's x, y
and z. Gravity is never 0, so a row of zeros says that nothing was sensed.
"""

_G = 9.80665
_REACH_S = 0.25
_MOST = 20.0  # g or radians a second: a sensor's range ends about here


def motion_at(samples: Sequence[Any], dots: Floats, times: Floats) -> Floats:
    """For each frame, the nearest whole sample of its dot."""
    by_dot = defaultdict(list)
    for sample in samples:
        try:
            row = [float(sample["Time"]), *_numbers(sample)]
            if math.isfinite(sum(row)):
                by_dot[float(sample["DotNum"])].append(row)
        except (AttributeError, KeyError, TypeError, ValueError):
            continue
    motion = np.zeros((len(dots), N_MOTION))
    for dot, rows in by_dot.items():
        table, frames = np.array(sorted(rows)), np.flatnonzero(dots == dot)
        nearest = table[np.searchsorted((table[1:, 0] + table[:-1, 0]) / 2, times[frames])]
        close = np.abs(nearest[:, 0] - times[frames]) <= _REACH_S
        motion[frames[close]] = nearest[close, 1:]
    return motion.clip(-_MOST, _MOST)


def _numbers(sample: Mapping[str, Any]) -> list[float]:
    if "UserAcceleration" in sample:
        # The public set keeps the whole vector of gravity under the name GravityX.
        gravity_name = "GravityX" if isinstance(sample.get("GravityX"), dict) else "Gravity"
        names = (gravity_name, "UserAcceleration", "RotationRate")
        return [value for name in names for value in _axes(sample, name)]
    own, whole = _axes(sample, "Acceleration"), _axes(sample, "AccelerationIncludingGravity")
    # Safari reports Apple's signs, and other browsers the opposite.
    gravity = [(total - part) / _G for total, part in zip(whole, own, strict=True)]
    sign = _apple_sign(sample.get("Attitude"), gravity)
    turning = _axes(sample, "RotationRate", ("Alpha", "Beta", "Gamma"))
    return [
        *(sign * value for value in gravity),
        *(sign * value / _G for value in own),
        *map(math.radians, turning),
    ]


def _apple_sign(attitude: Mapping[str, float] | None, gravity: Sequence[float]) -> float:
    """1 if gravity points to the floor. The attitude, on which all browsers agree, says where that
    is; without it the device is taken to lean back.
    """
    beta, gamma = (math.radians(attitude[k]) for k in ("Beta", "Gamma")) if attitude else (0.5, 0)
    down = (math.cos(beta) * math.sin(gamma), -math.sin(beta), -math.cos(beta) * math.cos(gamma))
    return math.copysign(1, sum(a * b for a, b in zip(down, gravity, strict=True)))


def _axes(sample: Mapping[str, Any], name: str, axes: Sequence[str] = "XYZ") -> list[float]:
    """A vector, stored as `Name: {X: ...}` or as `NameX`."""
    return [float(sample[name][axis] if name in sample else sample[name + axis]) for axis in axes]
