"""The head's motion from the scene's optical flow, and gaze with that motion taken out."""

import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazelab.core.arrays import Floats, Image, quantile
from gazelab.core.errors import GazelabWarning
from gazelab.core.progress import Progress
from gazelab.core.recording import Recording
from gazelab.media import Frame, FrameSource, read_ahead

# The flow of a camera that turns, or passes a plane, at (u, v) half widths from the centre:
#   dx + dx_u u + dx_v v + (bend_u u + bend_v v) u   and   dy + dy_u u + dy_v v + (...) v
TERMS = ("dx", "dy", "dx_u", "dx_v", "dy_u", "dy_v", "bend_u", "bend_v")
SCHEMA = pl.Schema({"time": pl.Float64(), **dict.fromkeys(TERMS, pl.Float64())})

_WIDTH = 320
_CORNERS, _FEWEST_CORNERS = 120, 8
_FLOW: dict[str, Any] = {
    "winSize": (13, 13),
    "maxLevel": 4,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.02),
}
_ROUND_TRIP_PX = 1.0
_FLOW_NOISE_PX = 0.1
# In corners' worth of evidence. Corners that crowd in one place then give a plain shift.
_STIFFNESS = np.diag([0, 0, *[0.05] * 6])
_LONGEST_STEP_S = 0.5
_TOO_MUCH_UNKNOWN = 0.2
_LAGS_S = np.arange(-20, 21) / 100
_LAG_WINDOW_S, _FEWEST_LAG_WINDOWS = 0.1, 30
_CLEARLY_STEADIER = 0.85


class HeadMotion:
    """Measures how the scene camera turns.

    Takes the scene's frames in order, so that one pass over a video can serve other work too.
    """

    def __init__(self) -> None:
        self._rows: list[Floats] = []
        self._last: tuple[float, Image] | None = None

    def add(self, frame: Frame) -> None:
        """Take the next frame. One without a picture or a time is passed over."""
        if frame.image is None or frame.time is None:
            return
        grey = _small(frame.image)
        terms = None
        if self._last and frame.time - self._last[0] < _LONGEST_STEP_S:
            terms = _flow(self._last[1], grey)
        row = np.full(1 + len(TERMS), np.nan)
        row[0] = frame.time
        if terms is not None:
            row[1:] = terms * frame.image.shape[1] / grey.shape[1]
        self._rows.append(row)
        self._last = frame.time, grey

    def table(self) -> pl.DataFrame:
        """A row per frame: `time`, and how the scene moved since the frame before.

        `dx`, `dy` are pixels at the frame's centre, and the other `TERMS` say how that changes
        across the frame. All are null where the picture had too little to follow.
        """
        rows = np.reshape(self._rows, (-1, len(SCHEMA)))
        return pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)


def measure_head_motion(scene: FrameSource, progress: Progress | None = None) -> pl.DataFrame:
    """Measure how the scene camera turns in a whole video.

    Args:
        scene: The frames, such as `Footage.scene`.
        progress: Called with the frames done and their total.

    Returns:
        A row per frame, as `HeadMotion.table` describes: `time`, `dx`, `dy` and six further terms.
    """
    motion = HeadMotion()
    with closing(read_ahead(scene)) as frames:
        for frame in frames:
            motion.add(frame)
            if progress:
                progress(frame.index + 1, scene.count)
    return motion.table()


def without_head_motion(recording: Recording, motion: pl.DataFrame) -> Recording:
    """The recording with gaze that stands still while the eye rests on a thing that does.

    Args:
        recording: Gaze in scene pixels.
        motion: From `measure_head_motion`. Where it is unknown, none is taken out.

    Returns:
        Steps of `x` and `y` are pixels as before, but the position drifts, and is no place in any
        frame. `scene_x` and `scene_y` keep that. `metadata["gaze_lag_s"]` is how far the eye's
        answer to the head was found to trail the video.
    """
    samples = recording.samples
    time, gaze = samples["time"].to_numpy(), samples.select("x", "y").to_numpy()
    lag = 0.0
    if len(motion) > 1 and samples["x"].count() and recording.screen:
        _warn_if_unknown(motion)
        lag = _lag(time, gaze, motion, recording.screen.size_px)
        gaze = gaze - _scene_shift(time - lag, gaze, motion, recording.screen.size_px)
    x, y = gaze.T
    per_eye = [f"{eye}_{axis}" for eye in ("left", "right") for axis in "xy"]
    samples = samples.drop(per_eye, strict=False).with_columns(scene_x="x", scene_y="y")
    return replace(
        recording,
        samples=samples.with_columns(x=x, y=y),
        metadata={**recording.metadata, "head_mounted": False, "gaze_lag_s": lag},
    )


def moved_with_scene(points: Floats, terms: Floats, size: Floats) -> Floats:
    """Where points of one frame are in the next, whose row of the motion has these `TERMS`."""
    place = (points.clip(0, size) - size / 2) / (size[0] / 2)
    return np.asarray(points + np.stack(_flow_basis(place), axis=-1) @ terms)


def _scene_shift(time: Floats, gaze: Floats, motion: pl.DataFrame, size: Floats) -> Floats:
    """How far the scene under the gaze has moved by each time."""
    seen = np.isfinite(gaze).all(axis=1)
    place = np.stack([np.interp(time, time[seen], axis[seen]) for axis in gaze.T], axis=1)
    place = (place.clip(0, size) - size / 2) / (size[0] / 2)
    totals = motion.select(pl.col(TERMS).fill_null(0).cum_sum()).to_numpy().T
    steps = np.zeros_like(gaze)
    for total, shape in zip(totals, _flow_basis((place[1:] + place[:-1]) / 2), strict=True):
        steps[1:] += shape * np.diff(np.interp(time, motion["time"].to_numpy(), total))[:, None]
    return steps.cumsum(axis=0)


def _lag(time: Floats, gaze: Floats, motion: pl.DataFrame, size: Floats) -> float:
    """The eye cancels a head turn within some 10 ms, so the lag that steadies it is the clocks'."""
    _, rows = np.unique(time // _LAG_WINDOW_S, return_index=True)
    time, gaze = time[rows], gaze[rows]
    if np.isfinite(np.diff(gaze[:, 0])).sum() < _FEWEST_LAG_WINDOWS:
        return 0.0

    def median_step(lag: float) -> float:
        steps = np.diff(gaze - _scene_shift(time - lag, gaze, motion, size), axis=0)
        return float(np.nanmedian(np.hypot(*steps.T)))

    best = float(min(_LAGS_S, key=median_step))
    return best if median_step(best) < _CLEARLY_STEADIER * median_step(0.0) else 0.0


def _warn_if_unknown(motion: pl.DataFrame) -> None:
    unknown = (motion["dx"].null_count() - 1) / (len(motion) - 1)
    if unknown > _TOO_MUCH_UNKNOWN:
        warnings.warn(
            f"The scene is too dark, blurred or plain to show the head's motion in {unknown:.0%} "
            "of its frames. There, gaze is judged as it moves in the frame.",
            GazelabWarning,
            stacklevel=3,
        )


def _small(image: Image) -> Image:
    # Green alone, and only some of its pixels: averaging all of 1080p costs more than the flow.
    height, width = image.shape[:2]
    if width <= _WIDTH:
        return np.ascontiguousarray(image[..., 1])
    size = np.array([_WIDTH, max(round(height * _WIDTH / width), 1)])
    twice = cv2.resize(image, (2 * size).tolist(), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.pyrDown(cv2.extractChannel(twice, 1)), dtype=np.uint8)


def _flow(before: Image, after: Image) -> Floats | None:
    if before.shape != after.shape:
        return None
    corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.003, before.shape[1] / 24)
    if corners is None or len(corners) < _FEWEST_CORNERS:
        return None
    moved, found = _follow(before, after, corners)
    back, found_back = _follow(after, before, moved)
    start, end = corners[:, 0], moved[:, 0]
    sure = found & found_back & (np.hypot(*(back[:, 0] - start).T) < _ROUND_TRIP_PX)
    if sure.sum() < _FEWEST_CORNERS:
        return None
    size = np.array(before.shape[::-1])
    place = ((start[sure] + end[sure] + 1) / 2 - size / 2) / (size[0] / 2)
    return _fit(np.stack(_flow_basis(place), axis=-1), (end - start)[sure].astype(float))


def _follow(first: Image, second: Image, points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, points.copy(), **_FLOW)
    return moved, found[:, 0] == 1


def _flow_basis(place: Floats) -> list[Floats]:
    """The flow that each term makes at each place, n x 2."""
    u, v = place[:, :1], place[:, 1:]
    across, down = np.eye(2)[:, None, :].repeat(len(place), axis=1)
    return [across, down, across * u, across * v, down * u, down * v, place * u, place * v]


def _fit(shapes: Floats, flow: Floats) -> Floats:
    """From the median shift, reweighted: what moves by itself, such as a person, drops out."""
    terms = np.concatenate([quantile(flow.T), np.zeros(len(TERMS) - 2)])
    rows = shapes.reshape(-1, len(TERMS))
    for _ in range(6):
        miss = np.hypot(*(flow - shapes @ terms).T)
        scale = 3 * max(float(quantile(miss)), _FLOW_NOISE_PX)
        weighted = rows.T * (np.maximum(1 - (miss / scale) ** 2, 0) ** 2).repeat(2)
        terms = np.linalg.solve(weighted @ rows + _STIFFNESS, weighted @ flow.ravel())
    return terms
