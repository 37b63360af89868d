"""Writing a subject's folder in GazeCapture's layout."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gazelab.core.screen import Screen
from gazelab.formats.gazecapture import (
    FRAMES_FOLDER,
    Box,
    face_grid,
    frame_name,
    orientation_of,
)


class FaceBoxes(NamedTuple):
    """In frame pixels. Left is the subject's left."""

    face: Box
    left_eye: Box
    right_eye: Box


@dataclass(frozen=True)
class CapturedFrame:
    """`time` is seconds since the dot appeared, and `screen` is as it was then held."""

    jpeg: bytes
    size: tuple[int, int]
    boxes: FaceBoxes | None
    dot_number: int
    dot_px: tuple[float, float]
    time: float
    screen: Screen


class SubjectWriter:
    """Fills a new folder. Frames go to disk as they are added, and `finish` describes them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: list[str] = []
        self._tables: dict[str, dict[str, list[float]]] = {}
        (folder / FRAMES_FOLDER).mkdir(parents=True)

    def add(self, frame: CapturedFrame) -> str:
        """Returns the frame's file name."""
        name = frame_name(len(self._names))
        (self._folder / FRAMES_FOLDER / name).write_bytes(frame.jpeg)
        self._names.append(name)
        for table, row in _rows(frame).items():
            for field, value in row.items():
                self._tables.setdefault(table, {}).setdefault(field, []).append(value)
        return name

    def finish(self, split: str, device: str, motion: Sequence[Mapping[str, Any]]) -> None:
        """Each sample of `motion` has a DotNum and a Time."""
        n_faces = sum(self._tables["appleFace"]["IsValid"])
        info = {
            "TotalFrames": len(self._names),
            "NumFaceDetections": n_faces,
            "NumEyeDetections": n_faces,
            "Dataset": split,
            "DeviceName": device,
        }
        files = {**self._tables, "frames": self._names, "motion": motion, "info": info}
        for name, content in files.items():
            (self._folder / f"{name}.json").write_text(json.dumps(content, allow_nan=False))


def _rows(frame: CapturedFrame) -> dict[str, dict[str, float]]:
    screen, (x, y) = frame.screen, frame.dot_px
    x_cm, y_cm = screen.px_to_camera_cm((x, y)).tolist()
    boxes: Iterable[Box] = [(0, 0, 0, 0)] * 4
    if frame.boxes:
        face, *eyes = frame.boxes
        within_face = [(left - face[0], top - face[1], w, h) for left, top, w, h in eyes]
        boxes = [face, *within_face, face_grid(face, frame.size)]
    names = ("appleFace", "appleLeftEye", "appleRightEye", "faceGrid")
    return {
        **{
            name: dict(zip("XYWH", box, strict=True), IsValid=int(frame.boxes is not None))
            for name, box in zip(names, boxes, strict=True)
        },
        "dotInfo": {
            "DotNum": frame.dot_number,
            "XPts": x,
            "YPts": y,
            "XCam": x_cm,
            "YCam": y_cm,
            "Time": frame.time,
        },
        "screen": {
            "W": screen.width_px,
            "H": screen.height_px,
            "Orientation": orientation_of(screen),
        },
    }
