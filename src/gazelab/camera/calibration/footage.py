"""One pass over calibration frames, keeping their features and never their pictures."""

import itertools
import math
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np

from gazelab.camera.encoders import Encoder, Geometry, features_of, geometric_angles
from gazelab.camera.face import Head, Observation, brightness, frame_size, why_no_face
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.face.identity import signature
from gazelab.camera.networks import GazeModel
from gazelab.core.arrays import Floats
from gazelab.core.errors import CalibrationError, GazelabWarning
from gazelab.core.progress import Progress
from gazelab.core.screen import Camera
from gazelab.formats.annotations.targets import Targets
from gazelab.media import Frame, FrameSource, ImageFolder, read_ahead

MAX_CLOCK_OFFSET_S = 15.0
_USUAL_CLOCK_OFFSET_S = 2.0
MAX_FRAMES = 60_000
_JITTERED_FRAMES = 32
_SHIFTS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
_FACE_SHIFT = 1 / 25  # of the box
_EYE_SHIFT = 0.03  # eye widths
_ZOOM = 1.03


@dataclass(frozen=True, eq=False)
class Footage:
    """The frames that show a face, and the targets on the same clock.

    The clock is in seconds or, for stills, counts images.
    """

    timed: bool
    frame_size: tuple[int, int]
    clock: Floats
    heads: Floats
    lid_gaps: Floats
    features: Floats
    jitter: Floats
    signature: Floats
    target_clock: Floats
    target_px: Floats
    n_frames: int


def observe(
    source: FrameSource,
    targets: Targets,
    follower: FaceFollower,
    encoders: Sequence[Encoder],
    camera: Camera,
    progress: Progress | None,
    geometry: Geometry = geometric_angles,
) -> Footage:
    matcher = _Matcher(source, targets)
    follower.reset()
    rows: list[tuple[float, Head, float, Floats]] = []
    sampled: list[tuple[float, Floats, Floats]] = []
    stride, size, brightest, timed = 1, None, 0.0, False
    with closing(read_ahead(source)) as frames:
        for frame in frames:
            if progress:
                progress(frame.index + 1, source.count)
            if frame.image is None or not matcher.wants(frame):
                continue
            image, timed = camera.upright(frame.image), frame.time is not None
            if (size := size or frame_size(image)) != frame_size(image):
                raise CalibrationError(
                    f"{source.name}: {frame.file or f'frame {frame.index}'} differs in size from "
                    "the frames before it. Calibrate on whole frames from one camera."
                )
            if (seen := Observation.of(image, follower(image, frame.time))) is None:
                brightest = max(brightest, brightness(image))
                continue
            features = features_of(seen, encoders, geometry=geometry)
            if len(rows) % stride == 0:
                jitter = _jitter(seen, follower, encoders, len(rows))
                sampled.append((_clock(frame), jitter, signature(image, seen.face)))
                if len(sampled) == 2 * _JITTERED_FRAMES:  # stays even over any length
                    sampled, stride = sampled[::2], 2 * stride
            rows.append((_clock(frame), seen.head, seen.lid_gap, features))
    target_clock, target_px = matcher.targets_on_clock()
    rows = [row for row in rows if row[0] > follower.stranger_until]
    if size is None or not rows:
        raise CalibrationError(why_no_face(source.name, brightest))
    clock, heads, lid_gaps, all_features = (np.array(column) for column in zip(*rows, strict=True))
    own = [each for each in sampled if each[0] > follower.stranger_until] or sampled
    return Footage(
        timed=timed,
        frame_size=size,
        clock=clock,
        heads=heads,
        lid_gaps=lid_gaps,
        features=all_features,
        jitter=np.vstack([jitter for _, jitter, _ in own]),
        signature=np.median([each for _, _, each in own], axis=0),
        target_clock=target_clock,
        target_px=target_px,
        n_frames=matcher.n_wanted,
    )


def _jitter(
    seen: Observation,
    follower: FaceFollower,
    encoders: Sequence[Encoder],
    turn: int,
) -> Floats:
    """What Krafka's 25 crops, five of the face by five of the eyes, and a zoom do to features.

    A network is too slow for all of them on every frame, so frames take turns at five each.
    """
    box = seen.face.box
    moved = [
        replace(box, x=box.x + x, y=box.y + y) for x, y in _SHIFTS[1:] * box.side * _FACE_SHIFT
    ]
    views = [seen, *(Observation.of(seen.image, follower.mesher(seen.image, b)) for b in moved)]
    faces, shifts = filter(None, views), _SHIFTS * _EYE_SHIFT
    if any(isinstance(encoder, GazeModel) for encoder in encoders):
        crops = list(zip(faces, np.roll(shifts, turn, axis=0), strict=False))
    else:
        crops = list(itertools.product(faces, shifts))
    zoomed = replace(seen, head=seen.head._replace(span=seen.head.span * _ZOOM))
    rows = np.array(
        [features_of(view, encoders, (x, y)) for view, (x, y) in [*crops, (zoomed, (0, 0))]]
    )
    rows -= features_of(seen, encoders)
    rows[-1] *= math.sqrt(len(rows))  # It stands for a zoom of every crop.
    return rows


def _clock(frame: Frame) -> float:
    return frame.index if frame.time is None else frame.time


def _spellings(name: str) -> tuple[str, str, str]:
    # A Windows path splits at either kind of slash. macOS stores accents apart from their letters.
    path = PureWindowsPath(unicodedata.normalize("NFC", name))
    return path.name, path.name.casefold(), path.stem.casefold()


class _Matcher:
    """Picks the frames that have a target, and puts the targets on the frames' clock."""

    def __init__(self, source: FrameSource, targets: Targets) -> None:
        self._source, self._targets = source, targets
        self._keys = targets.rows[targets.key].to_list()
        self._points = targets.rows.select("x", "y").to_numpy()
        self._clock = np.full(len(self._keys), np.nan)
        self._row_of: dict[float, int] = {}
        self._last: Frame | None = None
        self.n_wanted = 0
        if targets.key == "time":
            self._clock[:] = self._keys
            self._last_dwell = np.diff(self._clock).max() if len(self._keys) > 1 else math.inf
        else:
            indices = self._keys if targets.key == "frame" else self._indices_of_files()
            self._row_of = {index: row for row, index in enumerate(indices) if index is not None}

    def wants(self, frame: Frame) -> bool:
        self._last = frame
        if self._targets.key != "time":
            if wanted := frame.index in self._row_of:
                self._clock[self._row_of[frame.index]] = _clock(frame)
        elif frame.time is None:
            raise CalibrationError(
                f"{self._targets.name} goes by time, and the images in {self._source.name} have "
                "none. Give their rate with `fps`, or a column 'file' or 'frame'."
            )
        else:
            end = self._clock[-1] + self._last_dwell
            wanted = self._clock[0] - MAX_CLOCK_OFFSET_S <= frame.time <= end + MAX_CLOCK_OFFSET_S
        self.n_wanted += bool(wanted)
        if self.n_wanted > MAX_FRAMES:
            raise CalibrationError(
                f"{self._targets.name} covers more than the limit of {MAX_FRAMES} frames. "
                "A minute of targets is plenty: remove rows."
            )
        return bool(wanted)

    def targets_on_clock(self) -> tuple[Floats, Floats]:
        end = _clock(self._last) if self._last else 0
        matched = near = np.isfinite(self._clock)
        if self._targets.key == "time":
            beyond = np.abs(self._clock - end / 2) - end / 2
            matched, near = beyond <= MAX_CLOCK_OFFSET_S, beyond <= _USUAL_CLOCK_OFFSET_S
        name, key = self._targets.name, self._targets.key
        if not self.n_wanted or matched.sum() < min(2, len(matched)):
            raise CalibrationError(
                f"{name} matches no frame of {self._source.name}: its {key} runs from "
                f"{self._keys[0]} to {self._keys[-1]}. {self._advice()}"
            )
        if not near.all():
            warnings.warn(
                f"{name}: {(~near).sum()} of {len(matched)} rows match no frame, the first "
                f"being {key} {self._keys[int(near.argmin())]}. {self._advice()}",
                GazelabWarning,
                stacklevel=2,
            )
        order = np.flatnonzero(matched)[self._clock[matched].argsort(kind="stable")]
        return self._clock[order], self._points[order]

    def _advice(self) -> str:
        last = self._last or Frame(0, None, None)
        return {
            "file": f"Name images in that folder, such as {last.file}.",
            "frame": f"Count frames from 0 to {last.index}.",
            "time": f"Give seconds from the first frame, up to {last.time or 0:.2f}.",
        }[self._targets.key]

    def _indices_of_files(self) -> list[int | None]:
        """A name matches without its folder and, if that leaves one image, its case and suffix."""
        if not isinstance(self._source, ImageFolder):
            raise CalibrationError(
                f"{self._targets.name} names files, and {self._source.name} is not a folder of "
                "images. Give a column 'frame' or 'time' instead."
            )
        spellings: dict[str, list[int]] = {}
        for index, file in enumerate(self._source.files):
            for spelling in set(_spellings(file.name)):
                spellings.setdefault(spelling, []).append(index)
        indices: list[int | None] = []
        rows: dict[int, str] = {}
        for key in map(str, self._keys):
            tries = _spellings(key)
            found = next((spellings[t][0] for t in tries if len(spellings.get(t, ())) == 1), None)
            if found is not None and rows.setdefault(found, key) != key:
                raise CalibrationError(
                    f"{self._targets.name}: {rows[found]} and {key} both name the image "
                    f"{self._source.files[found].name}. Keep only the rows for this folder."
                )
            indices.append(found)
        return indices
