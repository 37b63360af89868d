"""A second pass over the scene video, for the key frames and the overlay video."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing

import PIL.Image
import polars as pl

from gazelab.attention.description import Description, key_frame_path
from gazelab.attention.scene.blurring import Blur, People
from gazelab.attention.scene.overlay import Marks, draw
from gazelab.attention.scene.survey import Progress, Survey
from gazelab.attention.scene.tracks import Placed
from gazelab.attention.scene.vocabulary import PERSON, WEARER, phrase
from gazelab.core.outputs import Output, ResultFolder, write_result
from gazelab.media import FrameSource, read_ahead, write_video

_KEY_FRAME_PX, _OVERLAY_PX = 640, 960
_MOST_LINES = 4
_LEAST_SCORE = 0.3


def write_pictures(
    description: Description,
    scene: FrameSource,
    survey: Survey,
    placed: Iterable[Placed],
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
            moment = max(n for n in survey.moments[step.frames[0]] if n <= number)
            boxes = [
                (box, labels[track.number], track.number == looked_at[number])
                for track, box in zip(step.tracks, step.boxes[number - step.frames[0]], strict=True)
                if track.number in labels and (box[2:] > box[:2]).all()
            ]
            places = range(len(survey.detections[step.frames[0]]))
            bodies = [body for place in places if (body := survey.bodies.get((moment, place)))]
            if number in keys:
                image = frame.image
                if blur:
                    image = blur(image, _people(survey, index, step, number, moment))
                picture = draw(image, Marks(gaze[number], radius, boxes, bodies, []), _KEY_FRAME_PX)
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
                        frame.image, Marks(gaze[number], radius, boxes, bodies, said), _OVERLAY_PX
                    ),
                    time,
                )


def _people(survey: Survey, index: int, step: Placed, frame: int, moment: int) -> People:
    """Those who are tracked, and those whom the detector only suspects or the user ignores."""
    tracked = [
        (track.place_in(index), box)
        for track, box in zip(step.tracks, step.boxes[frame - step.frames[0]], strict=True)
        if track.label == PERSON
    ]
    others = [
        (place, each.box)
        for place, each in enumerate(survey.detections[step.frames[0]])
        if each.label == PERSON and place not in dict(tracked)
    ]
    return [
        (box, None if place is None else survey.bodies.get((moment, place)))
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
