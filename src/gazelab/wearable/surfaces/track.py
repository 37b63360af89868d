"""A surface's pose in each frame of a video, and the gaze that follows from it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazelab.core.arrays import Booleans, Floats, Integers
from gazelab.core.clock import sampling_interval
from gazelab.wearable.surfaces.pose import Fit, Pose, SceneCamera, corners_of, project

_AT_A_FRAME_S = 0.002
_BRIDGED_S, _BRIDGED_FRAMES = 0.11, 1.5
_OUTLINE_STEPS, _LOCAL_FROM = 12, 50


@dataclass(frozen=True, eq=False)
class Surface:
    """`size` is in pixels, or 1 x 1 if it is not known. `image` is the picture that it shows."""

    name: str
    size: Floats
    image: Path | None = None


class Track:
    """One surface through a video whose frames are at `times`, with the `gaze` in each frame.

    A frame counts as `found` only if the fit places the gaze to within `limit` frame pixels.
    """

    def __init__(
        self, surface: Surface, camera: SceneCamera, times: Floats, gaze: Floats, limit: float
    ) -> None:
        self.surface, self.camera, self.times = surface, camera, times
        self._gaze, self._limit = gaze, limit
        self.found: Booleans = np.zeros(len(times), dtype=bool)
        self.matrices = np.tile(np.eye(3), (len(times), 1, 1))
        self.bends, self.errors, self.agreement = np.zeros((3, len(times)))

    def add(
        self, frame: int, fit: Fit, matched: Floats, agreement: float = 1.0, local: bool = False
    ) -> None:
        """`matched` are the points of the surface that the fit stands on.

        If there are enough of them to be `local`, those near the gaze count most.
        """
        point = fit.pose.to_surface(self._gaze[frame]).clip(0, self.surface.size)
        middle = matched.mean(axis=0)
        has_gaze = np.isfinite(project(fit.pose.matrix, point)).all()
        self.found[frame] = fit.uncertainty_at(point if has_gaze else middle) <= self._limit
        pose = fit.near(point) if local and has_gaze and len(matched) >= _LOCAL_FROM else fit.pose
        self.matrices[frame], self.bends[frame] = pose.matrix, pose.bend
        self.errors[frame] = fit.error / fit.pose.scale_at(middle)
        self.agreement[frame] = agreement

    def pose(self, frames: Integers | int) -> Pose:
        return Pose(self.camera, self.matrices[frames], self.bends[frames])

    def outline(self, frame: int) -> Floats:
        """The surface's edge in that frame, as the lens curves it. NaN where it has no image."""
        corners = corners_of(self.surface.size)
        along = np.linspace(corners, np.roll(corners, -1, axis=0), _OUTLINE_STEPS, axis=1)
        return self.pose(frame).to_frame(along.reshape(-1, 2))

    def frames_at(self, time: Floats, nearest: bool) -> tuple[Integers, Integers, Floats, Booleans]:
        """The frames before and after each time, its share of the way, and whether both are found.

        The `nearest` frame alone may serve for both. So does the last one, if the head is still.
        """
        times, last = self.times, len(self.times) - 1
        step = sampling_interval(times) or _BRIDGED_S
        before = (np.searchsorted(times, time, side="right") - 1).clip(0, last)
        after = np.minimum(before + 1, last)
        closest = np.where(time - times[before] <= times[after] - time, before, after)
        apart = np.abs(time - times[closest])
        alone = (apart <= _AT_A_FRAME_S) & ~(self.found[before] & self.found[after]) | nearest
        before, after = np.where(alone, closest, before), np.where(alone, closest, after)
        length = times[after] - times[before]
        share = ((time - times[before]) / np.where(length > 0, length, np.inf)).clip(0, 1)
        longest = max(_BRIDGED_S, _BRIDGED_FRAMES * step)
        found = self.found[before] & self.found[after] & (length <= longest) & (apart < longest)
        reach = step / 2 if nearest else _AT_A_FRAME_S
        found &= (time >= times[0] - reach) & (time < times[-1] + max(reach, self._held(step)))
        return before, after, share, found

    def _held(self, step: float) -> float:
        """For how long after the last frame its pose stays within the limit."""
        if len(self.times) < 2 or not self.found[-2:].all():
            return 0.0
        middle = self.camera.centre
        moved = np.hypot(*(self.pose(-1).to_frame(self.pose(-2).to_surface(middle)) - middle))
        return float(step * min(self._limit / (moved + 1e-9), 1)) if np.isfinite(moved) else 0.0
