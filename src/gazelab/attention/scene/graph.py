"""The scene graph over time: claims at each moment, kept where they persist, weighed by gaze."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.scene.bodies import MODELS, BodyReader
from gazelab.attention.scene.detections import SURE, Detector
from gazelab.attention.scene.detector import PretrainedDetector
from gazelab.attention.scene.observations import Observations, people_to_follow
from gazelab.attention.scene.relations import Relation, Vocabulary
from gazelab.attention.scene.relations.moment import MEMORY_S, Moment, Thing
from gazelab.attention.scene.tracks import CameraPath, TrackedStep
from gazelab.attention.scene.vocabulary import SURFACES
from gazelab.core.arrays import Floats, Image
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.formats.annotations.triplets import BOX_COLUMNS
from gazelab.media import open_frames
from gazelab.models import ModelStore

TRIPLET = ("subject", "relation", "object")
TRACKS = ("subject_track", "object_track")
CLAIM_SCHEMA = pl.Schema(
    {
        "frame": pl.Int64(),
        "time": pl.Float64(),
        **dict.fromkeys(TRIPLET, pl.String()),
        "score": pl.Float64(),
        **dict.fromkeys(TRACKS, pl.Int64()),
        **dict.fromkeys(BOX_COLUMNS, pl.Float32()),
    }
)
FAINTEST = 0.02
"""A triplet with a lower score, once gaze is weighed in, is too far from the gaze to list."""

_BRIDGED = 2.5  # In moments: a relation that drops out for one goes on.
_PLACING = ("near", "in front of")
_NO_BOX = (None,) * 4
_SMALLEST_PX = 2
_ROWS_AT_ONCE = 20_000


def moments_of(
    observed: Observations, placed: Iterable[TrackedStep], times: Floats, path: CameraPath
) -> Iterator[tuple[int, Moment]]:
    """Each moment with its frame's number. Only the last few are held in memory."""
    past: deque[Moment] = deque()
    for step, each in enumerate(placed):
        for frame in observed.moments[each.frames[0]]:
            time = float(times[frame])
            while past and time - past[0].time > MEMORY_S:
                past.popleft().past = ()
            things = []
            for track, box in zip(each.tracks, each.boxes[frame - each.frames[0]], strict=True):
                if (box[2:] - box[:2]).min() >= _SMALLEST_PX:
                    place = track.place_in(step)
                    body = None if place is None else observed.bodies.get((frame, place))
                    things.append(Thing(track.number, track.label, track.score, box, body))
            turn = path.between(past[-1].time if past else time, time)
            past.append(Moment(time, path.size, things, tuple(past), turn))
            yield frame, past[-1]


def claims_of(moments: Iterable[tuple[int, Moment]], relations: Sequence[Relation]) -> pl.DataFrame:
    """A row for each thing in each moment, with no relation, and one for each claim."""
    rows = (row for frame, moment in moments for row in _rows(frame, moment, relations))
    parts = [pl.DataFrame(schema=CLAIM_SCHEMA)]
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        parts.append(pl.DataFrame(some, CLAIM_SCHEMA, orient="row"))
    return pl.concat(parts)


def _rows(frame: int, moment: Moment, relations: Sequence[Relation]) -> Iterator[tuple[Any, ...]]:
    for thing in moment.things:
        own = (thing.label, None, None, thing.score, thing.track, None)
        yield frame, moment.time, *own, *thing.box.tolist(), *_NO_BOX
    for relation in relations:
        moment.claims[relation.name] = claims = list(relation.rule(moment))
        for subject, other, strength in claims:
            name: str | None
            if isinstance(other, Thing):
                name, track, score = other.label, other.track, min(subject.score, other.score)
            else:
                name, track, score = other, None, subject.score
            box = other.box.tolist() if isinstance(other, Thing) else _NO_BOX
            words = (subject.label, relation.name, name, score * strength, subject.track, track)
            yield frame, moment.time, *words, *subject.box.tolist(), *box


def persistent(
    claims: pl.DataFrame, relations: Sequence[Relation], ends: Floats, moment_s: float
) -> pl.DataFrame:
    """Without claims that pass too quickly. `ends` is the end of each frame's step, and `moment_s`
    the usual time from one moment to the next.

    A claim must have lasted long enough by the end of its own step, so that no step owes anything
    to what came after it: that could be the wearer's response.
    """
    least = {each.name: each.min_ms / 1000 for each in relations}
    time, key = pl.col("time"), [*TRIPLET, *TRACKS]
    lasted = time - time.first().over(*key, "run")
    needed = pl.col("relation").replace_strict(least, default=0, return_dtype=pl.Float64)
    return (
        claims.with_columns(
            run=(time.diff() > _BRIDGED * moment_s).fill_null(False).cum_sum().over(key),
            end=ends[claims["frame"].to_numpy()],
        )
        .with_columns(lasted=lasted)
        .filter(pl.col("lasted").max().over(*key, "run", "end") >= needed.fill_null(0) - 1e-6)
        .select(CLAIM_SCHEMA.names())
    )


def in_users_words(claims: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """With the vocabulary's names and combined relations, and without what it ignores."""
    claims = claims.with_columns(pl.col("subject", "object").replace(dict(vocabulary.rename)))
    present = claims["relation"].drop_nulls().unique().to_list()
    who = ["frame", "subject", "subject_track"]
    for name in vocabulary.combined:
        first, *others = (
            claims.filter(relation=relation, **({"object": thing} if thing else {}))
            for relation, thing in vocabulary.parts(name, present)
        )
        for other in others:
            weakest = other.group_by(who).agg(other_score=pl.max("score"))
            first = first.join(weakest, who, nulls_equal=True, maintain_order="left")
            first = first.with_columns(score=pl.min_horizontal("score", "other_score"))
            first = first.drop("other_score")
        claims = pl.concat([claims, first.with_columns(relation=pl.lit(name))])
    is_ignored = pl.any_horizontal(pl.col(TRIPLET).is_in(list(vocabulary.ignore)).fill_null(False))
    return claims.filter(~is_ignored)


def weighed(claims: pl.DataFrame, frames: pl.DataFrame, sigma_px: float) -> pl.DataFrame:
    """The scores table: a row per claim in each of the `frames`, and a bare one for an empty frame.

    `gaze_weight` is a Gaussian of the distance from the gaze to the nearer of the row's boxes. It
    is 1 for a row without boxes, and null where the gaze is lost. A table or seat that only says
    where a thing is does not count, or a look at one cup would be a look at all on its table.
    """

    def squared_gap(part: str) -> pl.Expr:
        left, top, right, bottom = (pl.col(n) for n in BOX_COLUMNS if n.startswith(part))
        x, y = pl.col("x"), pl.col("y")
        return (x - x.clip(left, right)) ** 2 + (y - y.clip(top, bottom)) ** 2 + 0 * left

    own, other = squared_gap("subject"), squared_gap("object")
    is_surface = [pl.col(part).is_in(SURFACES) for part in ("subject", "object")]
    is_placing = pl.col("relation").is_in(_PLACING)
    gap = (
        pl.when((pl.col("relation") == "on") | (is_placing & is_surface[1] & ~is_surface[0]))
        .then(pl.coalesce(own, other))
        .when(is_placing & is_surface[0] & ~is_surface[1])
        .then(pl.coalesce(other, own))
        .otherwise(pl.min_horizontal(own, other))
        .fill_null(0)
    )
    has_weight = pl.col("x").is_not_null() & pl.col("subject").is_not_null()
    return (
        frames.select("frame", "time", "x", "y")
        .join(claims.drop("time"), "frame", "left", maintain_order="left_right")
        .with_columns(gaze_weight=pl.when(has_weight).then((-gap / (2 * sigma_px**2)).exp()))
        .select("frame", "time", *TRIPLET, "score", "gaze_weight", *TRACKS)
    )


def session_triplets(
    scores: pl.DataFrame, steps: pl.DataFrame, sessions: pl.DataFrame, *, by_gaze: bool = True
) -> pl.DataFrame:
    """A row per triplet and step (`onset`, `offset`) of a session, with the step cut to fit.

    `confidence` is the mean over the step's moments, with 0 where the triplet does not hold.
    """
    spans = [
        each.select("onset", "offset").rename(lambda name, part=part: f"{part}_{name}")  # type: ignore[misc]
        for part, each in (("step", steps), ("session", sessions))
    ]
    during = (
        scores.join_asof(spans[0], left_on="time", right_on="step_onset")
        .join_asof(
            spans[1].with_columns(sessions["session"]), left_on="time", right_on="session_onset"
        )
        .filter(pl.col("time") < pl.col("session_offset"))
        .with_columns(
            onset=pl.max_horizontal("step_onset", "session_onset"),
            offset=pl.min_horizontal("step_offset", "session_offset"),
        )
        .with_columns(moments=pl.col("frame").n_unique().over("session", "onset"))
        .drop_nulls("relation")
    )
    weight = pl.col("gaze_weight") if by_gaze else pl.lit(1)
    return (
        during.group_by("session", "onset", "offset", *TRIPLET, *TRACKS, maintain_order=True)
        .agg(
            confidence=(pl.sum("score") / pl.first("moments")).clip(0, 1),
            gaze_weight=pl.mean("gaze_weight"),
        )
        .with_columns(score=pl.col("confidence") * weight)
        .filter(pl.col("score") >= FAINTEST)
        .sort("session", "onset", "score", descending=[False, False, True], maintain_order=True)
        .select(
            "session", "onset", "offset", *TRIPLET, "score", "confidence", "gaze_weight", *TRACKS
        )
    )


def episodes(scores: pl.DataFrame, end: float) -> pl.DataFrame:
    """A row per unbroken run of a triplet, attended or not, with its mean score and gaze weight."""
    times = scores["time"].unique(maintain_order=True).to_numpy()
    usual = sampling_interval(times) or end
    # A moment lasts until the next, but not across a gap between a video's parts.
    offsets = np.minimum(np.append(times[1:], end), times + 2 * usual)
    key = [*TRIPLET, *TRACKS]
    gap = pl.col("time") - pl.col("offset").shift()
    return (
        scores.drop_nulls("relation")
        .join(pl.DataFrame({"time": times, "offset": offsets}), "time", maintain_order="left")
        .with_columns(run=(gap > _BRIDGED * usual).fill_null(False).cum_sum().over(key))
        .group_by(*key, "run", maintain_order=True)
        .agg(pl.max("offset"), pl.mean("score", "gaze_weight"), onset=pl.min("time"))
        .select("onset", "offset", *TRIPLET, "score", "gaze_weight", *TRACKS)
    )


class PictureDescriber:
    """Finds objects and relations in still pictures.

    Call it with an RGB array or an image file, for a row per object and per triplet: `subject`,
    `relation`, `object`, `score`, and the tracks and boxes of both. A picture shows no motion, so
    walking, waving and their like are never found in one.

    Args:
        vocabulary: Your own objects, names and relations.
        detector: Replaces the pretrained ones.
    """

    def __init__(self, vocabulary: Vocabulary | None = None, detector: Detector | None = None):
        self._vocabulary = vocabulary or Vocabulary()
        self._detector = detector or PretrainedDetector(self._vocabulary.objects)
        self._bodies = BodyReader(ModelStore(catalog=MODELS))

    def __call__(self, picture: Image | str | Path) -> pl.DataFrame:
        image = (
            next(iter(open_frames(picture))).image if isinstance(picture, str | Path) else picture
        )
        if image is None:
            raise InputError(f"{picture} cannot be read as an image. Save it as PNG or JPEG.")
        found = [
            each
            for each in self._detector([image])[0]
            if each.score >= SURE and each.label not in self._vocabulary.ignore
        ]
        bodies = {n: self._bodies.find(image, found[n].box) for n in people_to_follow(found)}
        things = [
            Thing(n + 1, each.label, each.score, each.box, (bodies.get(n) or (None,))[0])
            for n, each in enumerate(found)
        ]
        moment = Moment(0.0, (image.shape[1], image.shape[0]), things)
        claims = claims_of([(0, moment)], self._vocabulary.relations)
        return in_users_words(claims, self._vocabulary).drop("frame", "time")
