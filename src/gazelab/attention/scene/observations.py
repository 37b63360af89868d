"""The one pass of the networks over a scene video, and the cache that spares a second."""

import hashlib
import io
import json
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention.scene.bodies import Body, BodyReader
from gazelab.attention.scene.detections import SURE, Detection, Detector, area
from gazelab.attention.scene.detector import workers_for
from gazelab.attention.scene.vocabulary import PERSON
from gazelab.core.archive import ArchiveFormat
from gazelab.core.arrays import Image, pack_arrays, unpack_arrays
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.core.provenance import __version__, file_sha256
from gazelab.media import FrameSource, read_ahead
from gazelab.wearable import HeadMotion

MOMENTS_PER_SECOND = 8
"""Bodies are followed and relations judged at least this often: a wave is too quick for less."""
MOST_BODIES = 3
_SMALLEST_BODY_PX = 60

Step = dict[int, Image]

_FORMAT = ArchiveFormat("gazelab detections", 1)
_ARRAYS = "survey.npz"
_BODY_PARTS = ("points", "seen", "world", "fingers")


@dataclass(eq=False)
class Observations:
    """What the networks saw, which is all that costs time.

    A step runs from one frame that the detector saw to the next. `moments` gives the frames of
    each step by its first, `detections` what was found in that one, and `bodies` the body in a
    frame by the place of its person among the step's detections.
    """

    moments: dict[int, list[int]] = field(default_factory=dict)
    detections: dict[int, list[Detection]] = field(default_factory=dict)
    bodies: dict[tuple[int, int], Body] = field(default_factory=dict)
    motion: pl.DataFrame | None = None
    """None until the pass is complete."""

    @property
    def moment_frames(self) -> list[int]:
        return [frame for own in self.moments.values() for frame in own]


def observe_scene(
    observed: Observations,
    scene: FrameSource,
    detector: Detector,
    bodies: BodyReader | None,
    rate_hz: float,
    prepare: Callable[[Image, int], Image],
    progress: Progress | None = None,
) -> None:
    """Detections already in `observed` are kept, and new ones stay there if this is cut short.

    `prepare` makes the detector's picture from a frame and its number.
    """
    observed.moments, observed.bodies, observed.motion = {}, {}, None
    motion = HeadMotion()
    waiting: deque[tuple[list[Step], Future[None]]] = deque()

    def detect(batch: list[Step]) -> None:
        firsts = dict(next(iter(step.items())) for step in batch)
        if new := [number for number in firsts if number not in observed.detections]:
            found = detector([prepare(firsts[number], number) for number in new])
            observed.detections.update(zip(new, found, strict=True))

    def finish() -> None:
        batch, job = waiting.popleft()
        job.result()
        for step in batch:
            observed.moments[min(step)] = list(step)
            if bodies:
                observed.bodies.update(_bodies(bodies, step, observed.detections[min(step)]))
            if progress:
                progress(max(step) + 1, scene.count)

    with workers_for(detector) as workers, closing(_steps(scene, rate_hz, motion)) as steps:
        while batch := list(islice(steps, workers.batch)):
            waiting.append((batch, workers.pool.submit(detect, batch)))
            if len(waiting) > workers.count:
                finish()
        while waiting:
            finish()
    observed.motion = motion.table()


class Schedule:
    """Says of each frame's time, in order, whether it starts a step and is a moment."""

    def __init__(self, rate_hz: float) -> None:
        self._per_step = math.ceil(MOMENTS_PER_SECOND / rate_hz)
        self._rate, self._last = rate_hz * self._per_step, -1

    def __call__(self, time: float) -> tuple[bool, bool]:
        last, self._last = self._last, math.floor(time * self._rate + 1e-3)
        return self._last // self._per_step > last // self._per_step, self._last > last


def _steps(scene: FrameSource, rate_hz: float, motion: HeadMotion) -> Generator[Step]:
    schedule = Schedule(rate_hz)
    step: Step = {}
    with closing(read_ahead(scene)) as frames:
        for frame in frames:
            if frame.image is None or frame.time is None:
                continue
            motion.add(frame)
            starts_step, is_moment = schedule(frame.time)
            if starts_step and step:
                yield step
                step = {}
            if is_moment:
                step[frame.index] = frame.image
    if step:
        yield step


def people_to_follow(found: list[Detection]) -> list[int]:
    """The places of the largest people, who are the nearest."""
    people = [
        place
        for place, each in enumerate(found)
        if each.label == PERSON
        and each.score >= SURE
        and (each.box[2:] - each.box[:2]).max() >= _SMALLEST_BODY_PX
    ]
    return sorted(people, key=lambda place: -float(area(found[place].box)))[:MOST_BODIES]


def _bodies(
    reader: BodyReader, step: Mapping[int, Image], found: list[Detection]
) -> Iterator[tuple[tuple[int, int], Body]]:
    for place in people_to_follow(found):
        last = None
        for number, image in step.items():
            last = (
                reader.follow(image, last[1], last[0])
                if last
                else reader.find(image, found[place].box)
            )
            if last is None:
                break
            yield (number, place), last[0]


def detections_key(videos: Sequence[Path], settings: Mapping[str, Any]) -> str:
    """By content, so that a video may be moved or copied, and never passes for another.

    Another gazelab may find other things, and its version is what the results will state.
    """
    digest = hashlib.sha256(json.dumps([__version__, settings], sort_keys=True).encode())
    for video in videos:
        digest.update(bytes.fromhex(file_sha256(video)))
    return digest.hexdigest()


def save_observations(path: Path, observed: Observations, key: str, schedule: str) -> None:
    """`key` stands for all that detections depend on, and `schedule` for what the rest adds."""
    found = [(frame, each) for frame, those in observed.detections.items() for each in those]
    arrays: dict[str, Any] = {
        "seen_frames": np.array([*observed.detections], dtype=int),
        "frames": np.array([frame for frame, _ in found], dtype=int),
        "labels": np.array([each.label for _, each in found], dtype=str),
        "scores": np.array([each.score for _, each in found]),
        "boxes": np.array([each.box for _, each in found]),
        "moments": np.array(
            [(s, m) for s, own in observed.moments.items() for m in own], dtype=int
        ),
        "bodies": np.array([*observed.bodies], dtype=int),
    }
    for part in _BODY_PARTS:
        arrays[part] = np.array([getattr(body, part) for body in observed.bodies.values()])
    members = {_ARRAYS: pack_arrays(arrays)}
    if observed.motion is not None:
        observed.motion.write_parquet(motion := io.BytesIO())
        members["motion.parquet"] = motion.getvalue()
    _FORMAT.write(path, {"key": key, "schedule": schedule}, members)


def load_observations(path: Path, key: str, schedule: str) -> Observations:
    """As much of what was stored as still holds. A missing or damaged file holds nothing."""
    try:
        with _FORMAT.open(path) as (manifest, archive):
            if manifest["key"] != key:
                return Observations()
            stored = unpack_arrays(archive.read(_ARRAYS))
            observed = Observations(
                detections={frame: [] for frame in stored["seen_frames"].tolist()}
            )
            columns = (stored[name] for name in ("frames", "labels", "scores", "boxes"))
            for frame, label, score, box in zip(*columns, strict=True):
                observed.detections[frame].append(Detection(str(label), float(score), box))
            if manifest["schedule"] == schedule and "motion.parquet" in archive.namelist():
                observed.motion = pl.read_parquet(archive.read("motion.parquet"))
                for step, moment in stored["moments"].tolist():
                    observed.moments.setdefault(step, []).append(moment)
                bodies = map(Body, *(stored[part] for part in _BODY_PARTS))
                observed.bodies = dict(
                    zip(map(tuple, stored["bodies"].tolist()), bodies, strict=True)
                )
            return observed
    except InputError:
        return Observations()
