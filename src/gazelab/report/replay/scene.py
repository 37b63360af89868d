"""Gaze on the scene video of glasses, and on the surfaces that were found in it."""

import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import polars as pl

from gazelab.attention.sessions import gaze_events
from gazelab.camera.face.bystanders import HeadFinder, with_heads_blurred
from gazelab.core.arrays import Image
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.progress import Progress
from gazelab.events.measures.looks import LOOKING
from gazelab.formats.glasses_videos import stamps_beside
from gazelab.media import Frame, FrameSource, read_ahead
from gazelab.media.drawing import DARK, draw_gaze, draw_path, label, paste, text_px
from gazelab.media.images import read_stimulus
from gazelab.media.sound import Sound
from gazelab.report.replay.marks import HEAT_S, Looks, Style, draw_captions, draw_watchers
from gazelab.wearable import Footage, SurfaceGaze, measure_head_motion
from gazelab.wearable.head_motion import TERMS, moved_with_scene
from gazelab.wearable.stamped_video import position_at

_GREEN = (70, 230, 140)
_INSET = 0.28  # Of the frame's longer side


@dataclass
class Excerpt(FrameSource):
    """The frames of a scene video from `start` to before `end`, in seconds."""

    footage: Footage
    start: float = 0.0
    end: float = np.inf

    def __post_init__(self) -> None:
        scene = self.footage.scene
        self.name, self.metadata = scene.name, scene.metadata
        self.count = int(np.searchsorted(scene.times, self.end))
        if np.searchsorted(scene.times, self.start) >= self.count:
            raise InputError(
                f"{scene.name} runs from {scene.describe_spans()}. Give a `start_s` within that."
            )
        self.start = float(scene.times[np.searchsorted(scene.times, self.start)])

    def __iter__(self) -> Generator[Frame]:
        with closing(iter(self.footage.scene)) as frames:
            for frame in frames:
                if (frame.time or 0) >= self.end:
                    return
                if (frame.time or 0) >= self.start:
                    yield frame

    def sounds(self) -> list[Sound]:
        """Pupil Core keeps its sound in a file of its own, and other glasses in the video."""
        scene, clock = self.footage.scene, self.footage.recording.metadata["clock"]
        zero = self.start
        apart = scene.files[0].with_name("audio.mp4")
        if apart.with_name("audio_timestamps.npy").is_file() and (stamps := stamps_beside(apart)):
            return [Sound(apart, at - zero) for at in stamps.on(clock)[:1]]
        return [
            Sound(part.video.path, part.span[0] - zero, part.span[1] - zero) for part in scene.parts
        ]

    def pictures(
        self, faces: bool, progress: Progress | None
    ) -> Iterator[tuple[int, float, Image]]:
        """Each frame's index, time and image to draw on, with heads blurred unless `faces`."""
        finder = None if faces else HeadFinder()
        with closing(read_ahead(self)) as frames:
            for frame in with_heads_blurred(frames, finder) if finder else frames:
                if progress:
                    progress(frame.index + 1, self.count)
                if frame.image is not None:
                    yield frame.index, frame.time or 0.0, np.require(frame.image, None, ["C", "W"])


def scene_frames(
    people: Mapping[str, Footage],
    excerpt: Excerpt,
    style: Style,
    faces: bool,
    progress: Progress | None,
) -> Iterator[tuple[Image, float]]:
    """Earlier fixations move with the scene, so that they stay on what was looked at."""
    footage, looks, moves = excerpt.footage, [], {}
    if past_s := max(style.trail_s, HEAT_S * style.heat):
        motion = measure_head_motion(excerpt, progress)
        moves = dict(zip(motion["time"], motion.select(TERMS).fill_null(0).to_numpy(), strict=True))
        looks = [_looks(one, motion, name) for name, one in people.items()]
    looks = looks or [Looks(_NO_LOOKS)] * len(people)
    gazes = [one.gaze_at(footage.scene.times) for one in people.values()]
    size, last = np.array(footage.size, dtype=float), -np.inf
    for index, time, image in excerpt.pictures(faces, progress):
        watchers = []
        for number, (own, gaze) in enumerate(zip(looks, gazes, strict=True)):
            rows = own.between(time - past_s, time)
            # The share of this frame's motion that came after each look had ended
            since = ((time - own.offsets[rows, None]) / (time - last)).clip(0, 1)
            if since.any():
                moved = moved_with_scene(own.places[rows], moves[time], size)
                own.places[rows] += since * (moved - own.places[rows])
            watchers.append(own.watcher(number, gaze[index], time - past_s, time))
        draw_watchers(image, watchers, style)
        draw_captions(image, "", [*people])
        last = time
        yield image, time - excerpt.start


_NO_LOOKS = pl.DataFrame(schema=dict.fromkeys(("onset", "offset", "x", "y"), pl.Float64))


def _looks(footage: Footage, motion: pl.DataFrame, name: str) -> Looks:
    try:
        events = gaze_events(footage, motion).filter(pl.col("kind").is_in(LOOKING))
    except InputError as error:
        warnings.warn(f"{name} is drawn without fixations. {error}", GazelabWarning, stacklevel=2)
        return Looks(_NO_LOOKS)
    return Looks(events.with_columns(x="end_x", y="end_y"))


def check_frames(
    mapped: SurfaceGaze, excerpt: Excerpt, faces: bool, progress: Progress | None
) -> Iterator[tuple[Image, float]]:
    """Each surface's outline, and at the top right the one that is looked at, with the gaze."""
    scene = excerpt.footage.scene
    gaze, long_side = excerpt.footage.gaze_at(scene.times), max(excerpt.footage.size)
    tracks = [track for track in mapped.tracks if track.surface.name in mapped.recordings]
    insets = [_inset(track.surface.image, track.surface.size, long_side) for track in tracks]
    places = [
        position_at(mapped.recordings[track.surface.name].samples, scene.times, 0.0)
        / track.surface.size
        for track in tracks
    ]
    for index, time, image in excerpt.pictures(faces, progress):
        found = [number for number, track in enumerate(tracks) if track.found[index]]
        for track in (tracks[number] for number in found):
            outline = track.outline(index)
            draw_path(image, np.concatenate([outline, outline[:1]]), _GREEN, 1 + long_side // 700)
            tag = label(track.surface.name, text_px(image), DARK, _GREEN)
            left, top = np.nan_to_num(outline[0]).clip(0, long_side).astype(int)
            paste(image, tag, left, top - len(tag))
        draw_gaze(image, gaze[index], long_side / 80)
        if found:
            nearest = min(found, key=lambda n: np.nan_to_num(abs(places[n][index] - 0.5).max()))
            inset = insets[nearest].copy()
            draw_gaze(inset, places[nearest][index] * inset.shape[1::-1], long_side / 160)
            paste(image, inset, long_side, 0)
        draw_captions(image, f"frame {index}, {time:.2f} s" + ": not found" * (not found))
        yield image, time


def _inset(picture: Path | None, size: np.ndarray, long_side: int) -> Image:
    width, height = (size * _INSET * long_side / size.max()).round().astype(int).clip(1).tolist()
    if picture is None:
        return np.full((height, width, 3), 200, np.uint8)
    return np.array(PIL.Image.fromarray(read_stimulus(picture)).resize((width, height)))
