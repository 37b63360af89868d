"""Finding pictures in a video: a search now and then, and alignment from frame to frame."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import combinations

import cv2
import numpy as np
import scipy

from gazelab.core.arrays import Floats
from gazelab.wearable.surfaces.alignment import (
    COARSE_PX,
    FINE_PX,
    Alignment,
    GreyFrame,
    align,
    carried,
)
from gazelab.wearable.surfaces.pose import Fitter, Pose, SceneCamera
from gazelab.wearable.surfaces.reference import Features, Reference
from gazelab.wearable.surfaces.track import Track

SEARCH_EVERY_S = 0.3
_KEPT_S, _MOST_KEPT = 1.3, 60
_RETRIED_S = 0.5
_LIMIT = 0.0012  # Of the frame's width
_WHOLE_PX, _AT_GAZE_PX, _SCENE_FEATURES = 500, 440, 1200
_FEWEST_MATCHES, _MATCH_TOLERANCE = 7, 0.005
_SETTLED_PX, _MOST_PASSES = 2.5, 3
_SAME_PLACE, _COMPARED_FRAMES = 0.1, 5


class _Follower:
    """One picture. `recent` has the last frames in which it was found, with its pose."""

    def __init__(self, reference: Reference, track: Track) -> None:
        self.reference, self.track = reference, track
        self.fitter = Fitter(track.camera)
        self.recent: deque[tuple[GreyFrame, Pose]] = deque(maxlen=2)

    def is_in(self, frame: GreyFrame) -> bool:
        return bool(self.recent) and self.recent[-1][0] is frame

    def follow(self, frame: GreyFrame) -> bool:
        """From the last frame that showed it, which may also be a later one."""
        if not self.recent or abs(frame.time - self.recent[-1][0].time) > _RETRIED_S:
            return False
        last, pose = self.recent[-1]
        if abs(frame.index - last.index) == 1:
            before, earlier = self.recent[0]
            is_steady = last.index - before.index == frame.index - last.index
            if self._settle(frame, pose.moved_on(earlier) if is_steady else pose, FINE_PX):
                return True
        moved = carried(self.reference, pose, last, frame, self.fitter)
        return any(self._settle(frame, guess, COARSE_PX) for guess in (moved, pose) if guess)

    def find(self, frame: GreyFrame, scene: Features, close: bool) -> bool:
        own = (close and self.reference.close_features) or self.reference.features
        on_picture, in_frame = own.matches(scene)
        if len(on_picture) < _FEWEST_MATCHES:
            return False
        tolerance = _MATCH_TOLERANCE * self.track.camera.size[0]
        straight = np.nan_to_num(self.track.camera.straighten(in_frame, 0.0))
        # The matches come clearest first, which this method makes use of.
        _, mask = cv2.findHomography(
            on_picture, straight * self.track.camera.reach, cv2.USAC_PROSAC, tolerance
        )
        if mask is None or (kept := np.asarray(mask.ravel() == 1)).sum() < _FEWEST_MATCHES:
            return False
        fit = self.fitter(on_picture[kept], in_frame[kept], tolerance, robust=False)
        return fit is not None and self._settle(frame, fit.pose, COARSE_PX)

    def go_back(self, frames: Sequence[GreyFrame], until: int) -> None:
        """Through the frames between two searches, in which it may have been already."""
        found = self.recent[-1]
        self.recent = deque([found], maxlen=2)
        for frame in reversed(frames):
            if until < frame.index < found[0].index:
                self.follow(frame)
        self.recent = deque([found], maxlen=2)

    def _settle(self, frame: GreyFrame, guess: Pose, side: float) -> bool:
        best: Alignment | None = None
        last = self.recent[-1][0].index if self.recent else -2
        before = self.track.agreement[last] if abs(frame.index - last) == 1 else None
        for _ in range(_MOST_PASSES):
            found = align(self.reference, frame, guess, self.fitter, side)
            if found is None:
                break
            guess, is_settled = found.fit.pose, found.shift < _SETTLED_PX
            if found.is_sure(before):
                # In a blurred frame the coarse alignment is the only one.
                best = found if is_settled or side == FINE_PX else best or found
                if side == FINE_PX and is_settled:
                    break
                side = FINE_PX
            elif is_settled:
                break
        if best is None:
            return False
        self.fitter.accept(best.fit)
        self.track.add(frame.index, best.fit, best.matched, best.agreement, local=True)
        self.recent.append((frame, best.fit.pose))
        return True


class PictureFinder:
    """Takes a video's frames in order. `gaze` has a point for each, or NaN."""

    def __init__(
        self, references: Sequence[Reference], camera: SceneCamera, times: Floats, gaze: Floats
    ) -> None:
        limit = _LIMIT * camera.size[0]
        self._followers = [
            _Follower(one, Track(one.surface, camera, times, gaze, limit)) for one in references
        ]
        self._camera, self._gaze, self._last = camera, gaze, len(times) - 1
        self._kept: deque[GreyFrame] = deque(maxlen=_MOST_KEPT)
        self._searched_at, self._searches = -np.inf, 0

    def add(self, frame: GreyFrame) -> None:
        while self._kept and frame.time - self._kept[0].time > _KEPT_S:
            self._kept.popleft()
        missing = [one for one in self._followers if not one.follow(frame)]
        is_due = frame.time - self._searched_at >= SEARCH_EVERY_S or frame.index == self._last
        if missing and is_due:
            self._search(frame, missing)
        self._kept.append(frame)

    def tracks(self) -> list[Track]:
        tracks = [one.track for one in self._followers]
        losses = [loss for pair in combinations(tracks, 2) for loss in _rivalry(*pair)]
        for track, frames in losses:
            track.found[frames] = False
        return tracks

    def _search(self, frame: GreyFrame, missing: list[_Follower]) -> None:
        """The whole frame; and in turn a close view of a picture, or a far one at the gaze."""
        self._searched_at, self._searches = frame.time, self._searches + 1
        is_odd = self._searches % 2 == 1
        views = [self._whole, *[self._at_gaze] * is_odd]
        for view in views:
            if not (missing := [one for one in missing if not one.is_in(frame)]):
                return
            scene = view(frame)
            for one in missing:
                until = one.recent[-1][0].index if one.recent else -1
                if one.find(frame, scene, False) or (not is_odd and one.find(frame, scene, True)):
                    one.go_back(self._kept, until)

    def _whole(self, frame: GreyFrame) -> Features:
        return Features.of(frame.halved(), _WHOLE_PX, _SCENE_FEATURES)

    def _at_gaze(self, frame: GreyFrame) -> Features:
        gaze, size = self._gaze[frame.index], np.array(self._camera.size)
        centre = gaze if np.isfinite(gaze).all() else size / 2
        side = int(min(0.4 * np.sqrt(size.prod()), *size))
        left, top = corner = np.clip(centre - side / 2, 0, size - side).astype(int)
        part = frame.halved()[top : top + side, left : left + side]
        return Features.of(part, _AT_GAZE_PX, _SCENE_FEATURES, corner)


def _rivalry(first: Track, second: Track) -> Iterator[tuple[Track, np.ndarray]]:
    """Of two pictures that are found in one place, such as two versions, the worse match loses."""
    if not len(frames := np.flatnonzero(first.found & second.found)):
        return
    inner = np.array([[0.3, 0.3], [0.7, 0.3], [0.5, 0.7]])
    apart = np.zeros(len(frames))
    for share in inner:
        shown = first.pose(frames).to_frame(share * first.surface.size)
        other = second.pose(frames).to_surface(shown) / second.surface.size
        apart = np.maximum(apart, np.hypot(*(other - share).T))
    if len(frames := frames[apart < _SAME_PLACE]):
        lead = first.agreement[frames] - second.agreement[frames]
        lead = scipy.ndimage.uniform_filter1d(lead, _COMPARED_FRAMES) + lead
        yield first, frames[lead < 0]
        yield second, frames[lead > 0]
