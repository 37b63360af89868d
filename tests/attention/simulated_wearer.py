"""A wearer whose attention is known: gaze in the scene frame, head motion and detector scores.

The wearer attends, scans or stares blankly in turn. Attending is a few long looks at things.
Scanning has short looks, mostly, at anything. A blank stare rests on the background, or on
furniture that the object detector finds too. The detector misses things and invents others.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl

from gazelab.attention.session_detector import frame_table
from gazelab.attention.session_labels import LabelledClip
from gazelab.attention.sessions import gaze_events
from gazelab.core.arrays import Floats, Image
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.media import write_video
from gazelab.wearable import Footage, profile_named
from gazelab.wearable.head_motion import TERMS
from gazelab.wearable.stamped_video import Part, StampedVideo

SIZE, PX_PER_DEGREE, FPS = (960, 540), 10.0, 30.0
_ANALYSED_EVERY = 6  # frames
# Name, share of looks while attending, share of blank stares, half size in degrees, sway.
_THINGS = (
    ("person", 0.42, 0.04, 7.0, 9.0),
    ("dog", 0.12, 0.0, 4.0, 12.0),
    ("ball", 0.16, 0.0, 1.5, 14.0),
    ("bowl", 0.16, 0.02, 2.5, 0.0),
    ("treat", 0.08, 0.0, 1.0, 0.0),  # The detector does not know it.
    ("couch", 0.03, 0.2, 10.0, 0.0),
    ("chair", 0.03, 0.1, 5.0, 0.0),
)
_NAMES = [thing[0] for thing in _THINGS]
_ATTENDED, _STARED_AT, _HALF_SIZES, _SWAYS = np.transpose([thing[1:] for thing in _THINGS])
_UNKNOWN = _NAMES.index("treat")
_ROOM_DEG = np.array([110.0, 22.0])
_ACTIONS = (("pointing at", "bowl"), ("holding", "ball"), ("walking", None), ("standing", None))


@dataclass(frozen=True, eq=False)
class AttendingWearer:
    """`recording` has a sample per scene frame, and `attentive` the truth for each.

    `head` is the scene camera's direction and `things` each thing's, in degrees. `scores` is as
    `attention describe` makes it.
    """

    recording: Recording
    head: Floats
    things: Floats
    clutter: Floats
    scores: pl.DataFrame
    attentive: np.ndarray

    def picture(self, frame: int, width: int = 240) -> Image:
        """The scene as plain blobs: the things, and bright clutter that means nothing."""
        shrink = width / SIZE[0]
        image = np.full((round(SIZE[1] * shrink), width, 3), 110, np.uint8)
        blobs = [
            *zip(self.things[frame], _HALF_SIZES, strict=True),
            *((c, 2) for c in self.clutter),
        ]
        for number, (place, half) in enumerate(blobs):
            x, y = _in_frame(place, self.head[frame]) * shrink
            shade = [40 + (number + 1) * step % 216 for step in (67, 139, 211)]
            cv2.circle(image, (round(x), round(y)), round(half * PX_PER_DEGREE * shrink), shade, -1)
        return image


def attending_wearer(
    duration_s: float, seed: int, *, accuracy_deg: float = 2.5, reach_deg: float = 5.0
) -> AttendingWearer:
    """Each seed has its own room, pace, calibration error and detector quality."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import lfilter

    rng = np.random.default_rng(seed)
    count = round(duration_s * FPS)
    time = np.arange(count) / FPS

    def wander(seconds: float, *shape: int) -> Floats:
        path = gaussian_filter1d(rng.normal(size=(count, *shape)), seconds * FPS, axis=0)
        return np.asarray(path * np.sqrt(2 * np.sqrt(np.pi) * seconds * FPS))

    things = rng.uniform(-1, 1, (len(_THINGS), 2)) * _ROOM_DEG
    things = things + wander(1.0, len(_THINGS), 2) * _SWAYS[:, None] * [1, 0.3]
    gaze, attentive = _behave(rng, things)
    # The head follows the eye and sways, and the eye makes up for the sway.
    follow = 1 / (rng.uniform(0.2, 0.4) * FPS)
    head = gaze[0] + lfilter([follow], [1, follow - 1], gaze - gaze[0], axis=0)
    head += wander(0.15, 2) * rng.uniform(1, 3)
    error = accuracy_deg / 1.25 * (0.8 * rng.normal(size=2) + 0.6 * wander(5.0, 2))
    seen = _in_frame(gaze + error + rng.normal(0, rng.uniform(0.1, 0.35), (count, 2)), head)
    for start in np.flatnonzero(rng.random(count) < rng.uniform(0.1, 0.3) / FPS):
        seen[start : start + round(rng.lognormal(np.log(0.18), 0.7) * FPS)] = np.nan
    recording = Recording(
        pl.DataFrame({"time": time, "x": seen[:, 0], "y": seen[:, 1]}),
        screen=Screen(*SIZE),
        px_per_degree=(PX_PER_DEGREE, PX_PER_DEGREE),
        metadata={"head_mounted": True, "simulated": True},
    )
    scores = _detect(rng, _in_frame(things, head[:, None]), seen, reach_deg)
    clutter = rng.uniform(-1, 1, (14, 2)) * _ROOM_DEG
    return AttendingWearer(recording, head, things, clutter, scores, attentive)


def _in_frame(direction: Floats, head: Floats) -> Floats:
    return np.asarray((direction - head) * PX_PER_DEGREE + np.divide(SIZE, 2))


def _behave(rng: np.random.Generator, things: Floats) -> tuple[Floats, np.ndarray]:
    count = len(things)
    gaze, attentive = np.zeros((count, 2)), np.zeros(count, bool)
    pace, frame = rng.uniform(0.75, 1.35), 0
    while frame < count:
        state = rng.choice(["attend", "scan", "blank"], p=[0.35, 0.4, 0.25])
        looks, seconds, shares = {
            "attend": (1 + rng.poisson(1.3), 0.9, _ATTENDED),
            "scan": (3 + rng.poisson(6), 0.22, np.full(len(_THINGS), 0.06)),
            "blank": (1 + rng.poisson(0.5), 1.3, _STARED_AT),
        }[state]
        for _ in range(looks):
            length = max(round(rng.lognormal(np.log(seconds * pace), 0.5) * FPS), 2)
            span = slice(frame, frame + length)
            thing = np.searchsorted(np.cumsum(shares), rng.random())
            if thing < len(_THINGS):
                gaze[span] = things[span, thing] + rng.uniform(-0.7, 0.7, 2) * _HALF_SIZES[thing]
            else:
                gaze[span] = rng.uniform(-1, 1, 2) * _ROOM_DEG
            attentive[span], frame = state == "attend", frame + length
    gaze[1:] = 0.7 * gaze[1:] + 0.3 * gaze[:-1]  # A saccade takes more than a frame.
    return gaze, attentive


def _detect(
    rng: np.random.Generator, things: Floats, gaze: Floats, reach_deg: float
) -> pl.DataFrame:
    hit_rate = rng.uniform(0.75, 0.95)
    rows: list[tuple[object, ...]] = []
    for frame in range(0, len(gaze), _ANALYSED_EVERY):
        if frame // _ANALYSED_EVERY % 3 == 0:  # Faults last, as between two runs of a detector.
            found = (rng.random(len(_THINGS)) < hit_rate) & (np.arange(len(_THINGS)) != _UNKNOWN)
            sureness = rng.beta(6, 1.5, len(_THINGS))
            phantom = rng.random(2) * SIZE if rng.random() < 0.3 else np.full(2, -1.0)
            action = _ACTIONS[rng.integers(len(_ACTIONS))]
        places = np.vstack([things[frame], phantom])
        in_view = ((places >= 0) & (places < SIZE)).all(axis=1) & np.append(found, True)
        apart = np.abs(places - gaze[frame]) / PX_PER_DEGREE - np.append(_HALF_SIZES, 3)[:, None]
        weights = np.exp(-np.sum(np.maximum(apart, 0) ** 2, axis=1) / (2 * reach_deg**2))
        time, scores = frame / FPS, np.append(sureness, 0.6)
        rows.append((time, None, None, None, None, None))
        for thing in np.flatnonzero(in_view):
            name = [*_NAMES, "bottle"][thing]
            for relation in [(None, None), *([action] if name == "person" else [])]:
                rows.append((time, name, *relation, scores[thing], weights[thing]))
    texts = dict.fromkeys(("subject", "relation", "object"), pl.String)
    schema = {"time": pl.Float64, **texts, "score": pl.Float64, "gaze_weight": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


FLOW_NOISE_PX = 0.3


def blank_scene(path, duration_s):
    """Only the stamps are used."""
    with write_video(path) as add:
        for frame in range(round(duration_s * FPS)):
            add(np.zeros((16, 16, 3), np.uint8), frame / FPS)
    return StampedVideo([Part.starting_at(path, 0.0)])


def simulated_clip(scene, seed):
    wearer = attending_wearer(scene.count / FPS, seed)
    footage = Footage(wearer.recording, scene, SIZE)
    flow = -np.diff(wearer.head, axis=0, prepend=wearer.head[:1]) * PX_PER_DEGREE
    dx, dy = np.random.default_rng(seed).normal(flow, FLOW_NOISE_PX).T
    motion = pl.DataFrame({"time": scene.times, **dict.fromkeys(TERMS, 0.0), "dx": dx, "dy": dy})
    tables = frame_table(footage, motion), wearer.scores, gaze_events(footage, motion)
    return wearer, LabelledClip(
        f"{seed}", f"{seed}", profile_named("dog"), *tables, wearer.attentive
    )
