"""One pass over a recording: where the face is in each usable frame, and what it looks at."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera.calibration.alignment import align
from gazelab.camera.calibration.footage import observe
from gazelab.camera.calibration.targets import check_on_screen
from gazelab.camera.encoders import Shift
from gazelab.camera.face import Observation, frame_size
from gazelab.camera.face.crop import Box
from gazelab.camera.face.eyes import TYPICAL_OPEN_GAP, blinking
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.network_crops import Regions
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Booleans, Floats, Image
from gazelab.core.errors import CalibrationError, GeometryError, InputError
from gazelab.core.screen import Edge, Screen
from gazelab.formats.annotations.targets import Targets, read_targets
from gazelab.formats.device_motion import N_MOTION
from gazelab.formats.gazecapture import (
    FRAMES_FOLDER,
    DamagedSubject,
    count_frames,
    device_kind,
    orientation_of,
    read_info,
    read_subject,
)
from gazelab.itracker.data.sources import Source
from gazelab.media import ImageFolder, open_frames, read_ahead
from gazelab.media.images import UNREADABLE, read_still

CAUSES = {
    "invalid_box": "with an invalid face or eye box",
    "invalid_target": "with an invalid dot or screen",
    "unreadable": "missing or corrupt",
    "no_face": "without a face",
    "unsettled": "before the eyes were on a target",
    "skipped": "in a recording that is unusable as a whole",
}

MESH_BOX = ("box_x", "box_y", "box_side", "box_angle")
_MESH_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class UsableFrames:
    """A row for each usable frame, and the number of the others by cause."""

    frames: pl.DataFrame = field(default_factory=pl.DataFrame)
    faults: Counter[str] = field(default_factory=Counter)
    note: str = ""


def find_usable_frames(source: Source, follower: FaceFollower) -> UsableFrames:
    if source.targets is not None:
        return _of_frames(source, read_targets(source.targets), follower)
    try:
        return _of_subject(source, follower)
    except DamagedSubject as error:
        return UsableFrames(faults=Counter(skipped=count_frames(source.frames)), note=str(error))


def pictures(source: Source, frames: pl.DataFrame) -> Iterator[Image]:
    """The upright picture for each usable frame."""
    camera = replace(source.camera, mirrored=frames["mirrored"][0])
    opened = None if source.targets is None else open_frames(source.frames, source.fps)
    if opened is None or isinstance(opened, ImageFolder):
        folder = source.frames / FRAMES_FOLDER if opened is None else opened.files[0].parent
        yield from (camera.upright(_read(folder / file)) for file in frames["file"])
        return
    wanted = set(frames["frame"])
    with closing(read_ahead(opened)) as film:
        for frame in film:
            if frame.index in wanted and frame.image is not None:
                yield camera.upright(frame.image)


def _read(file: Path) -> Image:
    return np.asarray(read_still(file, "RGB"))


def _of_subject(source: Source, follower: FaceFollower) -> UsableFrames:
    device, subject = read_info(source.frames)[1], read_subject(source.frames, source.screen)
    faults, kept, faces = subject.faults, [], []
    for row, (file, boxes) in enumerate(zip(subject.files, subject.boxes, strict=True)):
        try:
            image = source.camera.upright(_read(file))
        except UNREADABLE:
            faults["unreadable"] += 1
            continue
        regions, size = Regions.of_boxes(boxes), frame_size(image)
        middles = boxes[:, :2] + boxes[:, 2:] / 2
        if (middles < 0).any() or (middles > size).any() or regions.face_side > 2 * max(size):
            faults["invalid_box"] += 1
            continue
        box = Box(regions.face_x, regions.face_y, regions.face_side * _MESH_MARGIN, 0)
        face = follower.mesher(image, box)
        seen = Observation.of(image, face and follower.mesher(image, face.box))
        head = _head(np.array([seen.head]), source, size)[0] if seen else np.full(5, np.nan)
        places = _places(seen) if seen else (*regions, *astuple(box))
        kept.append(row)
        faces.append([seen.lid_gap if seen else np.nan, *size, *head, *places])
    if not kept:
        return UsableFrames(faults=faults)
    table = np.array(faces)
    frames = pl.DataFrame(
        {
            "device": device,
            "orientation": subject.orientations[kept],
            "frame": subject.indices[kept],
            "file": [subject.files[row].name for row in kept],
            "time": subject.times[kept],
            "dot": subject.dots[kept],
            "closed": _closed(None, table[:, 0]),
            "mirrored": source.camera.mirrored,
            "motion": subject.motion[kept].astype(np.float32),
        }
    )
    screens = [subject.screens[row] for row in kept]
    return UsableFrames(_completed(frames, table[:, 1:], subject.dot_px[kept], screens), faults)


class _Locator:
    """An encoder whose features are the frame's number and the places of the face and eyes."""

    name, sees_pixels, spread = "places", False, np.zeros((0, 2))
    index = 0

    def count(self, done: int, _: int | None) -> None:
        self.index = done - 1

    def encode(self, seen: Observation, shift: Shift) -> Floats:
        return np.array([self.index, *_places(seen)])


def _of_frames(source: Source, targets: Targets, follower: FaceFollower) -> UsableFrames:
    if (screen := source.screen) is None:
        raise GeometryError(
            f"{source.name}: give `screen`, its size in pixels, as in 1920x1080. With "
            "`width_cm` too, the network learns centimetres and can serve other screens."
        )
    if screen.width_cm and not screen.camera_cm:
        screen = screen.with_camera_at(Edge.TOP)
    check_on_screen(targets, screen)
    opened, locator, camera = open_frames(source.frames, source.fps), _Locator(), source.camera
    n_labelled = 0 if targets.key == "time" else targets.rows["x"].count()
    for may_flip in (True, False):
        try:
            footage = observe(opened, targets, follower, [locator], camera, locator.count)
        except (CalibrationError, InputError) as error:
            return UsableFrames(
                faults=Counter(skipped=n_labelled or opened.count or 0), note=str(error)
            )
        aligned = align(footage, np.ones(len(footage.clock), bool), screen)
        if not (may_flip and _is_mirrored(footage.features[aligned.rows, 0], aligned.target_px)):
            break
        camera = replace(camera, mirrored=not camera.mirrored)
    rows, n_seen = aligned.rows, len(footage.clock)
    faults = Counter(no_face=footage.n_frames - n_seen, unsettled=n_seen - len(rows))
    if targets.key != "time":
        faults["unreadable"] = len(targets.rows) - footage.n_frames
    if not len(rows):
        return UsableFrames(faults=faults)
    indices = footage.features[rows, 2].astype(int)
    moves = np.diff(aligned.places, axis=0, prepend=aligned.places[:1]).any(axis=1)
    files = [opened.files[i].name for i in indices] if isinstance(opened, ImageFolder) else None
    frames = pl.DataFrame(
        {
            "device": f"computer {screen.width_px}x{screen.height_px}",
            "orientation": orientation_of(screen) if screen.camera_cm else 1,
            "frame": indices,
            "file": files,
            "time": footage.clock[rows] if footage.timed else None,
            "dot": moves.cumsum(),
            "closed": _closed(footage.clock if footage.timed else None, footage.lid_gaps)[rows],
            "mirrored": camera.mirrored,
            "motion": np.zeros((len(rows), N_MOTION), np.float32),
        }
    )
    heads = _head(footage.heads[rows], source, footage.frame_size)
    faces = np.hstack(
        [np.tile(footage.frame_size, (len(rows), 1)), heads, footage.features[rows, 3:]]
    )
    notes = ["the frames are mirrored"] * (camera != source.camera)
    if aligned.lag and not footage.timed:
        notes.append(f"the eyes lag the targets by {aligned.lag:g} images")
    frames = _completed(frames, faces, aligned.target_px, [screen] * len(rows))
    return UsableFrames(frames, faults, "; ".join(notes))


def _is_mirrored(yaws: Floats, target_px: Floats) -> bool:
    """In a true picture the eyes turn to the frame's left to see the screen's right."""
    with np.errstate(all="ignore"):
        return len(yaws) > 3 and bool(np.corrcoef(yaws, target_px[:, 0])[0, 1] > 0.3)


def _places(seen: Observation) -> tuple[float, ...]:
    return (*Regions.of(seen), *astuple(seen.face.box))


def _head(heads: Floats, source: Source, size: tuple[int, int]) -> Floats:
    """Yaw to the participant's right and pitch up, then the eyes' place in the camera's space."""
    eyes = Sightlines(heads, source.camera, size).eyes * (-1, -1, 1)
    return np.hstack([-np.degrees(heads[:, 4:6]), eyes])


def _closed(times: Floats | None, lid_gaps: Floats) -> Booleans:
    measured = lid_gaps[np.isfinite(lid_gaps)]
    open_gap = float(np.quantile(measured, 0.9)) if len(measured) else 0
    return blinking(times, lid_gaps, max(open_gap, TYPICAL_OPEN_GAP / 2))


def _completed(
    frames: pl.DataFrame, faces: Floats, target_px: Floats, screens: Sequence[Screen]
) -> pl.DataFrame:
    """`x`, `y` and the screen's edges are in cm from the camera or, failing that, in pixels."""
    geometry = np.empty((len(frames), 8))
    for screen in set(screens):
        rows = np.array([each == screen for each in screens])
        points = np.vstack([(0, 0), screen.size_px, target_px[rows]])
        points = screen.px_to_camera_cm(points) if screen.width_cm else points
        geometry[rows, :2], geometry[rows, 2:] = points[2:], (*points[:2].ravel(), *screen.size_px)
    on_screen = ("x", "y", "left", "top", "right", "bottom", "screen_width_px", "screen_height_px")
    head = ("head_yaw", "head_pitch", "eye_x_cm", "eye_y_cm", "eye_z_cm")
    in_frame = ("frame_width", "frame_height", *head, *Regions._fields, *MESH_BOX)
    counts = ("frame", "dot", *on_screen[-2:], *in_frame[:2])
    return frames.with_columns(
        *pl.DataFrame(geometry, on_screen, orient="row"),
        *pl.DataFrame(faces, in_frame, orient="row").fill_nan(None),
        x_px=target_px[:, 0],
        y_px=target_px[:, 1],
        device_kind=pl.lit(device_kind(frames["device"][0])),
        in_cm=screens[0].width_cm is not None,
    ).cast(
        {
            **dict.fromkeys(head, pl.Float32),
            **dict.fromkeys(counts, pl.Int32),
            **{"file": pl.String, "time": pl.Float64, "orientation": pl.Int8},
        }
    )
