"""Key frames and the overlay video: people blurred, and gaze, boxes and triplets drawn in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
import polars as pl

from gazelab.attention.results import Description, key_frame_path
from gazelab.attention.scene.bodies import ANKLE, EAR, ELBOW, HIP, KNEE, NOSE, SHOULDER, WRIST, Body
from gazelab.attention.scene.observations import Observations
from gazelab.attention.scene.tracks import TrackedStep
from gazelab.attention.scene.vocabulary import PERSON, WEARER, phrase
from gazelab.core.arrays import Floats, Image
from gazelab.core.outputs import Output, ResultFolder, write_result
from gazelab.core.progress import Progress
from gazelab.media import read_ahead, write_video
from gazelab.media.drawing import (
    DARK,
    HEAD_CELLS,
    WHITE,
    blur_box,
    draw_gaze,
    label,
    paste,
    text_px,
)
from gazelab.wearable.stamped_video import StampedVideo

People = Sequence[tuple[Floats, Body | None]]
"""The box of each person, and their pose if it was made out."""
Blur = Callable[[Image, People], Image]

_PERSON_CELLS, _FRAME_CELLS = 10, 24
_MARGIN = 0.05  # Of the person's size, since a box lags behind someone who moves.

_GREEN, _ORANGE = (70, 230, 140), (255, 150, 40)
_LIMBS = ((SHOULDER, ELBOW), (ELBOW, WRIST), (SHOULDER, HIP), (HIP, KNEE), (KNEE, ANKLE))
_BONES = (SHOULDER, HIP, *(bone for limb in _LIMBS for bone in zip(*limb, strict=True)))

_KEY_FRAME_PX, _OVERLAY_PX = 640, 960
_MOST_LINES = 4
_LEAST_SCORE = 0.3


def people_blurred(image: Image, people: People) -> Image:
    """The head where a pose shows it, and otherwise the whole person."""
    image = image.copy()
    for box, body in people:
        size = float((box[2:] - box[:2]).max())
        if body and body.shows(NOSE):
            nose = body.points[NOSE]
            reach = max(0.2 * size, 2 * float(np.hypot(*(body.points[list(EAR)] - nose).T).max()))
            blur_box(image, np.r_[nose - reach, nose + reach], HEAD_CELLS)
        else:
            blur_box(image, box + _MARGIN * size * np.array([-1, -1, 1, 1]), _PERSON_CELLS)
    return image


def all_blurred(image: Image, _: People) -> Image:
    image = image.copy()
    blur_box(image, np.array([0.0, 0.0, *image.shape[1::-1]]), _FRAME_CELLS)
    return image


@dataclass(frozen=True, eq=False)
class FrameMarks:
    """In pixels of the frame. A box comes with its label, and whether it is looked at."""

    gaze: Floats
    gaze_radius: float
    boxes: Sequence[tuple[Floats, str, bool]]
    bodies: Sequence[Body]
    lines: Sequence[str]


def draw(image: Image, marks: FrameMarks, long_side: int) -> Image:
    scale = long_side / max(image.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    canvas = np.asarray(cv2.resize(image, None, None, scale, scale, method), dtype=np.uint8)
    size = text_px(canvas)

    def at(points: Floats) -> list[list[int]]:
        return [[round(x), round(y)] for x, y in (points.reshape(-1, 2) * scale).tolist()]

    for body in marks.bodies:
        for bone in _BONES:
            if body.shows(*bone):
                start, end = at(body.points[list(bone)])
                cv2.line(canvas, start, end, _GREEN, 1 + long_side // 900, cv2.LINE_AA)
    for box, name, is_looked_at in sorted(marks.boxes, key=lambda each: each[2]):
        start, end = at(box)
        colour = _ORANGE if is_looked_at else WHITE
        cv2.rectangle(canvas, start, end, colour, 1 + is_looked_at)
        tag = label(name, size, *((DARK, _ORANGE) if is_looked_at else (WHITE, DARK)))
        paste(canvas, tag, start[0], start[1] - len(tag))
    draw_gaze(canvas, marks.gaze * scale, marks.gaze_radius * scale)
    for row, line in enumerate(marks.lines):
        tag = label(line, size)
        paste(canvas, tag, 0, row * len(tag))
    return canvas


def write_pictures(
    description: Description,
    scene: StampedVideo,
    observed: Observations,
    placed: Iterable[TrackedStep],
    labels: Mapping[int, str],
    files: ResultFolder,
    overlay: Output | None,
    blur: Blur | None,
    progress: Progress | None = None,
) -> None:
    """`labels` names the tracks to draw. Every picture goes through `blur`."""
    keys = dict(description.sessions.select("key_frame", "session").drop_nulls().iter_rows())
    if not (keys or overlay):
        return
    gaze = description.frames.select("x", "y").to_numpy()
    looked_at = description.frames["track"].to_list()
    radius = description.facts["accuracy_px"]
    lines = _captions(description.scores)
    made = description.facts["provenance"]
    steps = enumerate(placed)
    index, step = next(steps)
    with ExitStack() as stack:
        add = stack.enter_context(write_video(overlay, provenance=made)) if overlay else None
        frames = read_ahead(scene) if add else scene.frames_at(sorted(keys))
        for frame in stack.enter_context(closing(frames)):
            number = frame.index
            if progress:
                progress(number + 1, scene.count if add else max(keys) + 1)
            if frame.image is None:
                continue
            while number >= step.frames.stop:
                index, step = next(steps)
            moment = max(n for n in observed.moments[step.frames[0]] if n <= number)
            boxes = [
                (box, labels[track.number], track.number == looked_at[number])
                for track, box in zip(step.tracks, step.boxes[number - step.frames[0]], strict=True)
                if track.number in labels and (box[2:] > box[:2]).all()
            ]
            places = range(len(observed.detections[step.frames[0]]))
            bodies = [body for place in places if (body := observed.bodies.get((moment, place)))]
            image = frame.image
            if blur:
                image = blur(image, _people(observed, index, step, number, moment))
            if number in keys:
                picture = draw(
                    image, FrameMarks(gaze[number], radius, boxes, bodies, []), _KEY_FRAME_PX
                )
                with write_result(
                    files.claim(key_frame_path("", keys[number]).as_posix())
                ) as scratch:
                    PIL.Image.fromarray(picture).save(scratch, quality=85)
            if add:
                time = frame.time or 0.0
                during = description.sessions.filter(
                    pl.col("onset") <= time, pl.col("offset") > time
                )
                heading = f"{time:.2f} s" + "".join(f"  session {n}" for n in during["session"])
                said = [heading, *(phrase(*each.values()) for each in lines.get(moment, ()))]
                marks = FrameMarks(gaze[number], radius, boxes, bodies, said)
                add(draw(image, marks, _OVERLAY_PX), time)


def _people(
    observed: Observations, index: int, step: TrackedStep, frame: int, moment: int
) -> People:
    """Those who are tracked, and those whom the detector only suspects or the user ignores."""
    tracked = [
        (track.place_in(index), box)
        for track, box in zip(step.tracks, step.boxes[frame - step.frames[0]], strict=True)
        if track.label == PERSON
    ]
    others = [
        (place, each.box)
        for place, each in enumerate(observed.detections[step.frames[0]])
        if each.label == PERSON and place not in dict(tracked)
    ]
    return [
        (box, None if place is None else observed.bodies.get((moment, place)))
        for place, box in (*tracked, *others)
    ]


def _captions(scores: pl.DataFrame) -> dict[int, list[dict[str, str]]]:
    """For each moment, what the wearer looks at and the strongest triplets near the gaze."""
    strength = pl.col("score") * pl.col("gaze_weight")
    strongest = (
        scores.drop_nulls("relation")
        .filter(strength >= _LEAST_SCORE)
        .sort(pl.col("subject") != WEARER, -strength, maintain_order=True)
        .group_by("frame")
        .agg(
            pl.struct("subject", "relation", "object").unique(maintain_order=True).head(_MOST_LINES)
        )
    )
    return dict(strongest.iter_rows())
