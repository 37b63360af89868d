"""Calibration and validation: what is collected while dots are shown, and what is made of it."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import polars as pl

from gazelab.camera import Calibration, Sample
from gazelab.camera.calibration.alignment import SETTLE_S
from gazelab.camera.face import Head
from gazelab.camera.sightline import Sightlines
from gazelab.capture.live.commands import Dot
from gazelab.capture.web.face_check import decode_frame
from gazelab.core.errors import CalibrationError
from gazelab.media import Frame, FrameSource

# Fractions of the screen, none of them a calibration dot.
VALIDATION_DOTS = (
    (0.2, 0.2), (0.72, 0.5), (0.2, 0.8), (0.5, 0.28),
    (0.8, 0.8), (0.28, 0.5), (0.8, 0.2), (0.5, 0.72),
)  # fmt: skip
GOOD_DEG, FAIR_DEG = 2.0, 4.0
_MAX_FRAMES, _MAX_BYTES = 4000, 500_000_000


class CalibrationFrames(FrameSource):
    """Calibration frames. They stay compressed, and in memory: no face is written to disk."""

    def __init__(self) -> None:
        self.name, self.metadata = "the camera", {"kind": "browser"}
        self._frames: list[tuple[float, bytes]] = []
        self._bytes = 0

    def add(self, time: float, jpeg: bytes) -> None:
        if len(self._frames) < _MAX_FRAMES and self._bytes < _MAX_BYTES:
            self._frames.append((time, jpeg))
            self._bytes += len(jpeg)

    def targets(self, dots: Sequence[Dot]) -> pl.DataFrame:
        if not self._frames:
            raise CalibrationError("The camera sent no frames. Check it, and try again.")
        rows: list[tuple[float, float | None, float | None]] = []
        for dot, following in zip(dots, [*dots[1:], None], strict=True):
            rows.append((dot.onset, dot.x, dot.y))
            if following is None or following.onset > dot.offset:
                rows.append((dot.offset, None, None))
        table = pl.DataFrame(rows, schema=dict.fromkeys(("time", "x", "y"), float), orient="row")
        return table.with_columns(pl.col("time") - self._frames[0][0])

    def __iter__(self) -> Generator[Frame]:
        for index, (time, jpeg) in enumerate(self._frames):
            yield Frame(index, time - self._frames[0][0], decode_frame(jpeg))


class Validation:
    """Gaze on dots that the calibration never saw."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._rows: list[tuple[float, ...]] = []

    def add(self, time: float, sample: Sample, head: Head) -> None:
        if sample.x is not None and sample.y is not None and len(self._rows) < _MAX_FRAMES:
            self._rows.append((time, sample.x, sample.y, *head))

    def score(self, dots: Sequence[Dot]) -> dict[str, Any]:
        """A dot's error is the mean over its frames, so it holds both offset and noise."""
        table = np.array(self._rows).reshape(-1, 3 + len(Head._fields))
        times = table[:, 0]
        frames = [table[(times >= dot.onset + SETTLE_S) & (times < dot.offset)] for dot in dots]
        scored = [self._score(d, rows) for d, rows in zip(dots, frames, strict=True) if len(rows)]
        if len(scored) < 0.75 * len(dots):
            raise CalibrationError(
                f"Open eyes were seen on only {len(scored)} of {len(dots)} dots. "
                "Check the light and your place, and try again."
            )
        means = {key: float(np.mean([dot[key] for dot in scored])) for key in ("px", "cm", "deg")}
        grade = (
            "good" if means["deg"] <= GOOD_DEG else "fair" if means["deg"] <= FAIR_DEG else "poor"
        )
        targets = np.array([(dot["x"], dot["y"]) for dot in scored])
        centre = np.hypot(*(targets - self._calibration.screen.centre_px).T).mean()
        return {
            **means,
            "centre_px": float(centre),
            "grade": grade,
            "time": dots[-1].offset,
            "dots": scored,
            "missed": len(dots) - len(scored),
        }

    def _score(self, dot: Dot, rows: np.ndarray) -> dict[str, Any]:
        own, gaze = self._calibration, rows[:, 1:3]
        target = np.broadcast_to((dot.x, dot.y), gaze.shape)
        gaze_cm, target_cm = own.plane.px_to_camera_cm(gaze), own.plane.px_to_camera_cm(target)
        sightlines = Sightlines(rows[:, 3:], own.camera, own.frame_size)
        return {
            "x": dot.x,
            "y": dot.y,
            "gaze": gaze.round().tolist(),
            "px": float(np.hypot(*(gaze - target).T).mean()),
            "cm": float(np.hypot(*(gaze_cm - target_cm).T).mean()),
            "deg": float(sightlines.degrees_between(gaze_cm, target_cm).mean()),
        }
