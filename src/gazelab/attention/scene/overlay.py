"""Key frames and the overlay video: people blurred, and gaze, boxes and triplets drawn in."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
import polars as pl
from PIL import ImageDraw, ImageFont

from gazelab.attention.results import Description, key_frame_path
from gazelab.attention.scene.bodies import ANKLE, EAR, ELBOW, HIP, KNEE, NOSE, SHOULDER, WRIST, Body
from gazelab.attention.scene.observations import Observations
from gazelab.attention.scene.tracks import TrackedStep
from gazelab.attention.scene.vocabulary import PERSON, WEARER, phrase
from gazelab.core.arrays import Floats, Image
from gazelab.core.outputs import Output, ResultFolder, write_result
from gazelab.core.progress import Progress
from gazelab.media import FrameSource, read_ahead, write_video

People = Sequence[tuple[Floats, Body | None]]
"""The box of each person, and their pose if it was made out."""
Blur = Callable[[Image, People], Image]

_HEAD_CELLS, _PERSON_CELLS, _FRAME_CELLS = 5, 10, 24
_MARGIN = 0.05  # Of the person's size, since a box lags behind someone who moves.

_WHITE, _GREEN, _ORANGE, _DARK = (255, 255, 255), (70, 230, 140), (255, 150, 40), (25, 32, 42)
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
            _blur(image, np.r_[nose - reach, nose + reach], _HEAD_CELLS)
        else:
            _blur(image, box + _MARGIN * size * np.array([-1, -1, 1, 1]), _PERSON_CELLS)
    return image


def all_blurred(image: Image, _: People) -> Image:
    image = image.copy()
    _blur(image, np.array([0.0, 0.0, *image.shape[1::-1]]), _FRAME_CELLS)
    return image


def _blur(image: Image, box: Floats, cells: int) -> None:
    """In place, down to `cells` along the box's long side."""
    left, top, right, bottom = box.clip(0, image.shape[1::-1] * 2).round().astype(int)
    if (part := image[top:bottom, left:right]).size:
        size = part.shape[1::-1]
        few = [max(round(side * cells / max(size)), 1) for side in size]
        part[:] = cv2.resize(cv2.resize(part, few, interpolation=cv2.INTER_AREA), size)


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
    text_px = max(round(long_side / 64), 12)

    def at(points: Floats) -> list[list[int]]:
        return [[round(x), round(y)] for x, y in (points.reshape(-1, 2) * scale).tolist()]

    for body in marks.bodies:
        for bone in _BONES:
            if body.shows(*bone):
                start, end = at(body.points[list(bone)])
                cv2.line(canvas, start, end, _GREEN, 1 + long_side // 900, cv2.LINE_AA)
    for box, label, is_looked_at in sorted(marks.boxes, key=lambda each: each[2]):
        start, end = at(box)
        colour = _ORANGE if is_looked_at else _WHITE
        cv2.rectangle(canvas, start, end, colour, 1 + is_looked_at)
        tag = _tag(label, text_px, *((_DARK, _ORANGE) if is_looked_at else (_WHITE, _DARK)))
        _paste(canvas, tag, start[0], start[1] - len(tag))
    if not np.isnan(marks.gaze).any():
        radius = max(round(marks.gaze_radius * scale), 5)
        for colour, thickness in ((_WHITE, 4), ((225, 30, 60), 2)):
            cv2.circle(canvas, at(marks.gaze)[0], radius, colour, thickness, cv2.LINE_AA)
    for row, line in enumerate(marks.lines):
        tag = _tag(line, text_px, _WHITE, _DARK)
        _paste(canvas, tag, 0, row * len(tag))
    return canvas


@functools.lru_cache(256)
def _tag(text: str, size: int, ink: tuple[int, ...], paper: tuple[int, ...]) -> Image:
    """By Pillow with Matplotlib's font, since users' words need more letters than OpenCV 4 has."""
    from matplotlib.font_manager import findfont

    font = ImageFont.truetype(findfont("DejaVu Sans"), size)
    text = " ".join(text[:200].split())
    tag = PIL.Image.new("RGB", (round(font.getlength(text)) + 8, round(1.4 * size)), paper)
    ImageDraw.Draw(tag).text((4, 1), text, ink, font)
    return np.asarray(tag)


def _paste(canvas: Image, tag: Image, left: int, top: int) -> None:
    tag = tag[: canvas.shape[0], : canvas.shape[1]]
    top, left = np.clip((top, left), 0, np.subtract(canvas.shape[:2], tag.shape[:2]))
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag


def write_pictures(
    description: Description,
    scene: FrameSource,
    observed: Observations,
    placed: Iterable[TrackedStep],
    labels: Mapping[int, str],
    files: ResultFolder,
    overlay: Output | None,
    blur: Blur | None,
    progress: Progress | None = None,
) -> None:
    """`labels` names the tracks to draw. Key frames go through `blur` into the folder."""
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
        for frame in stack.enter_context(closing(read_ahead(scene))):
            number = frame.index
            if not add and number > max(keys):
                break
            if progress:
                progress(number + 1, scene.count if add else max(keys) + 1)
            if frame.image is None or not (add or number in keys):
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
            if number in keys:
                image = frame.image
                if blur:
                    image = blur(image, _people(observed, index, step, number, moment))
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
                add(
                    draw(
                        frame.image,
                        FrameMarks(gaze[number], radius, boxes, bodies, said),
                        _OVERLAY_PX,
                    ),
                    time,
                )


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
