"""From the pupil's place in the eye camera to a point in the scene, through a model of the eye.

The pupil moves on a ball that the eye camera sees in perspective, and the scene camera is turned
and shifted against that ball. Unlike a polynomial, this holds beyond the calibration's points, and
five of them fix it, because each unknown has a known usual range.
"""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gazelab.core.arrays import Floats

# Each unknown's usual value and spread. Lengths in the eye picture are in units of the points' own
# spread, so that no camera's resolution or distance matters.
_UNKNOWNS = {
    "curvature": (0.35, 1.0),  # 1 / the ball's radius
    "centre_x": (0.0, 1.0),  # in radii
    "centre_y": (0.0, 1.0),
    "nearness": (0.25, 0.1),  # the ball's radius / the eye camera's distance
    "eye_aspect": (0.0, 0.02),
    "turn_x": (0.0, 100.0),  # a rotation vector
    "turn_y": (0.0, 100.0),
    "turn_z": (0.0, 100.0),
    "shift_x": (0.0, 0.05),  # of the scene camera from the eye, over the targets' distance
    "shift_y": (0.0, 0.05),
    "shift_z": (0.0, 0.1),
    "scene_aspect": (0.0, 0.06),
    "distortion": (0.0, 0.15),  # 0 is an ideal fisheye, and 1/3 nearly a pinhole
    "log_zoom": (0.0, 0.15),  # against the stated or assumed field of view
}
_USUAL, _SPREAD = np.transpose(list(_UNKNOWNS.values()))
_CENTRE_STARTS = ((0.0, 0.0), (0.5, 0.0), (-0.5, 0.0), (0.0, 0.5), (0.0, -0.5))
_NOISES_PER_TOLERANCE = (0.4, 0.2, 0.8)
# A pupil that is turned more than some 60 degrees from the eye camera would hardly have been found.
_RIM, _RIM_SPREAD = 0.25, 0.05
_MOST_TRIPLES = 300
_NUDGE = 1e-6


@dataclass(frozen=True)
class Eyeball:
    """Gaze is in radians from the scene's centre, as an ideal fisheye would show it."""

    middle: tuple[float, float]
    spread: float
    mirrored: bool
    unknowns: tuple[float, ...]

    def __call__(self, pupils: Floats) -> Floats:
        """n x 2. NaN for a pupil that is not on the ball."""
        points = (pupils - self.middle) / self.spread
        gaze, on_ball = _gaze(np.array([self.unknowns]), points, self.mirrored)
        return np.where(on_ball[0, :, None] > 0, gaze[0], np.nan)

    @classmethod
    def fit(cls, pupils: Floats, targets: Floats, say: Floats, tolerance: float) -> Self:
        """Each target has its `say`, and loses it if missed by far over `tolerance` radians."""
        middle = np.median(pupils, axis=0)
        spread = max(math.sqrt(np.mean(np.sum((pupils - middle) ** 2, axis=1))), 1e-9)
        points = (pupils - middle) / spread
        mirrored, trust = _rough_map(points, targets, tolerance)
        starts = (_start(centre, points, targets, mirrored, trust) for centre in _CENTRE_STARTS)
        refine = partial(_refine, points, targets, mirrored, trust, say, tolerance)
        usual, *others = _NOISES_PER_TOLERANCE
        best = min((refine(start, usual) for start in starts), key=lambda fit: fit[1])
        # How closely to follow the targets depends on how noisy they are, which they tell too.
        fits = [best, *(refine(best[0], noise) for noise in others)]
        unknowns, _ = min(fits, key=lambda fit: fit[1])
        return cls((float(middle[0]), float(middle[1])), spread, mirrored, tuple(unknowns.tolist()))


def _normals(unknowns: Floats, points: Floats, mirrored: bool) -> tuple[Floats, Floats]:
    """For m sets of unknowns, the ball's normal under each point, and above 0 if there is one."""
    curvature, centre_x, centre_y, nearness, aspect = unknowns.T[:5, :, None]
    u = points[:, 0] * curvature - centre_x
    v = (points[:, 1] * curvature - centre_y) * (1 + aspect)
    square = u * u + v * v
    on_ball = 1 + square * (nearness**2 - 1)
    z = (nearness * square + np.sqrt(np.maximum(on_ball, 1e-3))) / (1 + nearness**2 * square)
    depth = 1 - nearness * z
    return np.stack([(-u if mirrored else u) * depth, v * depth, z], axis=-1), on_ball


def _gaze(unknowns: Floats, points: Floats, mirrored: bool) -> tuple[Floats, Floats]:
    from scipy.spatial.transform import Rotation

    normals, on_ball = _normals(unknowns, points, mirrored)
    turns = Rotation.from_rotvec(unknowns[:, 5:8]).as_matrix()
    x, y, z = np.moveaxis(normals @ turns.transpose(0, 2, 1) + unknowns[:, None, 8:11], -1, 0)
    aspect, distortion, log_zoom = unknowns.T[11:, :, None]
    aside = np.maximum(np.hypot(x, y), 1e-12)
    angle = np.arctan2(aside, z)
    stretch = angle * (1 + distortion * angle**2) * np.exp(log_zoom.clip(-3, 3)) / aside
    return np.stack([x * stretch, y * stretch * (1 + aspect)], axis=-1), on_ball


def _rough_map(points: Floats, targets: Floats, tolerance: float) -> tuple[bool, Floats]:
    """From the affine map through three points that suits most of the rest: its hand, and trust."""
    count = len(points)
    if math.comb(count, 3) <= _MOST_TRIPLES:
        triples = np.array(list(itertools.combinations(range(count), 3)))
    else:
        triples = np.random.default_rng(0).integers(count, size=(_MOST_TRIPLES, 3))
    rows = np.column_stack([points, np.ones(count)])
    maps = np.linalg.pinv(rows[triples]) @ targets[triples]
    misses = np.linalg.norm(rows @ maps - targets, axis=-1)
    typical = np.sort(misses, axis=1)[:, min((count + 3) // 2, count - 1)]
    best = int(np.argmin(typical))
    # An affine map is itself some degrees off, so only a gross miss loses trust here.
    scale = 3 * max(typical[best], tolerance)
    return bool(np.linalg.det(maps[best, :2]) < 0), 1 / (1 + (misses[best] / scale) ** 4)


def _start(
    centre: tuple[float, float], points: Floats, targets: Floats, mirrored: bool, trust: Floats
) -> Floats:
    from scipy.spatial.transform import Rotation

    angle = np.hypot(*targets.T)[:, None]
    sights = np.column_stack([targets * np.sinc(angle / np.pi), np.cos(angle)])
    unknowns = _USUAL.copy()
    unknowns[0] = math.sqrt(np.trace(np.cov(sights.T, aweights=trust, ddof=0)))
    unknowns[1:3] = centre
    normals = _normals(unknowns[None], points, mirrored)[0][0]
    unknowns[5:8] = Rotation.from_matrix(_nearest_turn((sights.T * trust) @ normals)).as_rotvec()
    return np.asarray(unknowns)


def _nearest_turn(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left * [1, 1, np.linalg.det(left @ right)] @ right)


def _refine(
    points: Floats,
    targets: Floats,
    mirrored: bool,
    trust: Floats,
    say: Floats,
    tolerance: float,
    unknowns: Floats,
    noise_share: float,
) -> tuple[Floats, float]:
    """Least squares with the trust given, and from there under a Cauchy loss.

    Also gives minus the log of the fit's evidence, by Laplace's approximation.
    """
    from scipy.optimize import least_squares

    noise = noise_share * tolerance / np.sqrt(say)[:, None]

    def residuals(sets: Floats, robust: bool) -> Floats:
        gaze, on_ball = _gaze(sets, points, mirrored)
        miss, at_rim = gaze - targets, np.maximum(_RIM - on_ball, 0) * trust / _RIM_SPREAD
        weight = np.sqrt(trust)[:, None]
        if robust:
            square = np.sum(miss**2, axis=-1, keepdims=True) / tolerance**2 + 1e-12
            weight = np.sqrt(np.log1p(square) / square)
        return np.hstack(
            [(miss * weight / noise).reshape(len(sets), -1), (sets - _USUAL) / _SPREAD, at_rim]
        )

    def slopes(at: Floats, robust: bool) -> Floats:
        values = residuals(at + _NUDGE * np.eye(len(at) + 1, len(at)), robust)
        return np.asarray((values[:-1] - values[-1]).T / _NUDGE)

    for robust in (False, True):
        found = least_squares(
            lambda at, robust: residuals(at[None], robust)[0],
            unknowns,
            slopes,
            method="lm",
            x_scale=np.minimum(_SPREAD, 1),
            ftol=1e-4,
            max_nfev=60,
            args=(robust,),
        )
        unknowns = found.x
    freedom = np.linalg.slogdet(found.jac.T @ found.jac)[1] / 2
    return unknowns, float(found.cost + freedom + 2 * say.sum() * math.log(noise_share))
