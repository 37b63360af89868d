"""From head-mounted footage to attention sessions and the scene graph of each."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazelab.attention import results
from gazelab.attention.playlist import player_clock
from gazelab.attention.results import Description
from gazelab.attention.scene import bodies, dwell, graph, imported
from gazelab.attention.scene.detections import Detector
from gazelab.attention.scene.detector import DEFAULT_SIDE, PretrainedDetector, masked
from gazelab.attention.scene.observations import (
    MOMENTS_PER_SECOND,
    Observations,
    detections_key,
    load_observations,
    observe_scene,
    save_observations,
)
from gazelab.attention.scene.overlay import all_blurred, people_blurred, write_pictures
from gazelab.attention.scene.plausibility import plausible_claims
from gazelab.attention.scene.relations import Vocabulary
from gazelab.attention.scene.tracks import CameraPath, TrackedStep, follow, place
from gazelab.attention.session_detector import SessionDetector, frame_table
from gazelab.attention.sessions import find_sessions, gaze_events
from gazelab.core.arrays import Floats, Image
from gazelab.core.clock import sampling_interval
from gazelab.core.errors import InputError
from gazelab.core.outputs import Kind, Outputs, ResultFolder
from gazelab.core.outputs.kinds import SCENE_VIDEO
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.formats.annotations.triplets import read_triplets
from gazelab.formats.glasses_videos import eye_videos
from gazelab.formats.tables.output import save_table
from gazelab.models import ModelStore, catalog
from gazelab.wearable import Footage, Profile, measure_head_motion, open_footage, profile_named

WEIGHTINGS = ("after", "mask", "none")
AOI_FILE = "aois.csv"
_RATES_HZ = (0.25, 240)  # The frames of a step are held in memory, so it cannot be long.
_CACHE = Kind("cache", recognises=lambda _: True, describes_itself=True)  # also when damaged


@dataclass(frozen=True)
class SceneSettings:
    """How `describe` looks at a scene video.

    Args:
        detections_per_second: Frames a second that the detector sees.
        vocabulary: Your own objects, names and relations.
        weighting: How gaze enters a triplet's score: as a weight "after" detection, as the paper's
            Gaussian "mask" over the pixels, or not at all ("none").
        mask_deg: The mask's standard deviation.
        detector_size: The long side, in pixels, at which the detector sees a frame.
        poses: Without them, relations come from boxes alone.
        plausible: Drop the triplets that BERT finds senseless.
        detector: Replaces the pretrained ones.
    """

    detections_per_second: float = 2.0
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    weighting: str = "after"
    mask_deg: float = 15.0
    detector_size: int = DEFAULT_SIDE
    poses: bool = True
    plausible: bool = False
    detector: Detector | None = None

    def __post_init__(self) -> None:
        if not _RATES_HZ[0] <= self.detections_per_second <= _RATES_HZ[1]:
            raise InputError(
                f"`detections_per_second` is {self.detections_per_second:g}. "
                f"Give {_RATES_HZ[0]:g} to {_RATES_HZ[1]:g}."
            )
        if self.weighting not in WEIGHTINGS:
            raise InputError(f"`weighting` is '{self.weighting}'. Give: {', '.join(WEIGHTINGS)}.")
        if not 0 < self.mask_deg < math.inf:
            raise InputError(f"`mask_deg` is {self.mask_deg:g}. Give a positive number of degrees.")


def describe(
    source: str | Path | Footage,
    folder: str | Path,
    *,
    species: str | Profile = "human",
    settings: SceneSettings | None = None,
    triplets: str | Path | None = None,
    session_detector: str | Path | None = None,
    overlay: str | Path | None = None,
    faces: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    **opening: Any,
) -> Description:
    """Find when the wearer attended, to what, and what happened around it.

    Args:
        source: A head-mounted recording's file or folder, or its `Footage`.
        folder: For the results. What the networks saw is kept there, so a second run skips them.
        species: A name or a `Profile`.
        settings: How the scene is looked at.
        triplets: A table from another scene-graph generator, to use in place of the detectors.
        session_detector: A learned one's file, to use in place of the three conditions.
        overlay: A video to draw.
        faces: Do not blur people in the key frames and the overlay.
        overwrite: Also replace files that are not earlier results.
        progress: Called with the frames done and their total.
        **opening: The options of `open_footage`.

    Returns:
        The tables that were written.
    """
    folder, settings, profile = Path(folder), settings or SceneSettings(), profile_named(species)
    footage = source if isinstance(source, Footage) else open_footage(source, **opening)
    origin = None if isinstance(source, Footage) else Path(source)
    videos = [*footage.scene.files, *_eye_videos(origin)]
    outputs = Outputs(origin, triplets, session_detector, *videos, overwrite=overwrite)
    files, pictures = _claim(outputs, folder)
    video = outputs.optional(overlay, SCENE_VIDEO)
    outputs.spare(*footage.recording.files)
    learned = None if session_detector is None else SessionDetector.load(session_detector)
    vocabulary, times = settings.vocabulary, footage.scene.times
    gaze = footage.gaze_at(times)
    if triplets is None:
        for name in vocabulary.combined:  # A slip of the pen should not wait for the long pass.
            vocabulary.parts(name)
        observed, models = _observed(footage, gaze, folder / results.CACHE_FILE, settings, progress)
    else:
        observed, claims = _imported(footage, Path(triplets), settings, progress)
        models = {}
    assert observed.motion is not None
    end = footage.scene.parts[-1].span[1]
    steps = _steps(observed, footage)
    path = CameraPath(observed.motion, footage.size)
    tracks = follow(
        [observed.detections[n] for n in observed.moments], steps["onset"].to_numpy(), path
    )
    named = {track: vocabulary.rename.get(track.label, track.label) for track in tracks}
    tracks = [track for track in tracks if not {track.label, named[track]} & {*vocabulary.ignore}]

    def placed() -> Iterator[TrackedStep]:
        return place(tracks, list(observed.moments), times, path)

    relations = vocabulary.relations if triplets is None else []
    found = graph.claims_of(graph.moments_of(observed, placed(), times, path), relations)
    step_ends = steps["offset"].to_numpy()[np.searchsorted(steps["onset"], times, "right") - 1]
    found = graph.persistent(
        found, relations, step_ends, sampling_interval(times[observed.moment_frames])
    )
    claims = found if triplets is None else pl.concat([found, claims])
    if settings.plausible:
        claims = plausible_claims(claims)
        models[catalog.BERT.name] = catalog.BERT.sha256

    events = gaze_events(footage, observed.motion)
    labels = {track.number: named[track] for track in tracks}
    accuracy_px = profile.accuracy_deg * footage.px_per_degree
    frames = frame_table(footage, observed.motion).with_columns(
        dwell.looked_at(placed(), gaze, accuracy_px)
    )
    names = pl.col("track").replace_strict(labels, default=None, return_dtype=pl.String)
    frames = dwell.with_events(frames.with_columns(looked_at=names), events)
    claims = pl.concat([dwell.wearers_claims(claims, frames), claims])
    claims = graph.in_users_words(claims, vocabulary)
    moments = frames[observed.moment_frames]
    scores = graph.weighed(claims, moments, profile.reach_deg * footage.px_per_degree)
    if learned:
        sessions = learned.sessions(frames, scores, profile)
        models["session detector"] = learned.sha256
    else:
        sessions = find_sessions(events, scores, profile)
    objects, looks = dwell.object_table(claims, steps), dwell.find_looks(frames, events)
    parameters = {
        **{name: value for name, value in vars(settings).items() if name != "detector"},
        "vocabulary": vocabulary.summary,
        "profile": asdict(profile),
        "triplets": triplets and str(Path(triplets).resolve()),
    }
    facts = {
        "recording": origin and str(origin.resolve()),
        "scene": [str(file.resolve()) for file in footage.scene.files],
        "scene_spans": [list(part.span) for part in footage.scene.parts],
        "player_clock": player_clock(footage.scene.parts),
        "species": profile.name,
        "duration_s": end,
        "n_frames": len(times),
        "size": list(footage.size),
        "px_per_degree": footage.px_per_degree,
        "faces": faces,
        "scale_assumed": footage.scale_assumed,
        "accuracy_px": accuracy_px,
        "notes": list(footage.recording.metadata.get("notes", ())),
        "provenance": provenance(parameters, models),
    }
    description = Description(
        folder,
        facts,
        sessions=dwell.with_key_frames(sessions, frames),
        triplets=graph.session_triplets(
            scores, steps, sessions, by_gaze=settings.weighting == "after"
        ),
        episodes=graph.episodes(scores, end),
        objects=objects,
        looks=looks,
        dwell=dwell.dwell_by("label", looks, objects),
        tracks=dwell.dwell_by("track", looks, objects),
        scores=scores,
        frames=frames,
        events=events,
    )
    # These show an earlier run, which may have been of someone else.
    files.remove(pictures)
    description.save(files)
    save_table(dwell.as_aois(objects), files.claim(AOI_FILE))
    # Another generator's table does not say where everybody is.
    blur = None if faces else people_blurred if triplets is None else all_blurred
    write_pictures(
        description, footage.scene, observed, placed(), labels, files, video, blur, progress
    )
    return description


def _eye_videos(origin: Path | None) -> list[Path]:
    """They are not read here, but are as much the recording as its scene video is."""
    found = eye_videos(origin if origin.is_dir() else origin.parent) if origin else {}
    return [file for parts in found.values() for file in parts]


def _claim(outputs: Outputs, folder: Path) -> tuple[ResultFolder, list[str]]:
    """The folder, and the names of the page and of the key frames that are in it."""
    files = results.claim_description(outputs, folder)
    frames = (file.relative_to(folder).as_posix() for file in results.key_frame_files(folder))
    pictures = [results.PAGE_FILE, *frames]
    for name in (AOI_FILE, *pictures):
        files.claim(name)
    outputs.claim(folder / results.CACHE_FILE, _CACHE)
    return files, pictures


def _observed(
    footage: Footage, gaze: Floats, cache: Path, settings: SceneSettings, progress: Progress | None
) -> tuple[Observations, dict[str, str]]:
    """From the cache as far as that holds, and the models behind it."""
    detector = settings.detector or PretrainedDetector(
        settings.vocabulary.objects, settings.detector_size
    )
    is_masked, sigma_px = settings.weighting == "mask", settings.mask_deg * footage.px_per_degree
    mask = [sigma_px, hashlib.sha256(gaze.tobytes()).hexdigest()] if is_masked else None
    key = detections_key(footage.scene.files, {"detector": detector.identity, "mask": mask})
    pose_models = {model.name: model.sha256 for model in bodies.MODELS if settings.poses}
    stamps = hashlib.sha256(footage.scene.times.round(6).tobytes()).hexdigest()
    rate = float(settings.detections_per_second)
    schedule = f"{rate} {MOMENTS_PER_SECOND} {stamps} {' '.join(pose_models.values())}"

    def prepare(image: Image, frame: int) -> Image:
        return masked(image, gaze[frame], sigma_px) if is_masked else image

    observed = load_observations(cache, key, schedule)
    if observed.motion is None:
        reader = bodies.BodyReader(ModelStore(catalog=bodies.MODELS)) if settings.poses else None
        try:
            observe_scene(observed, footage.scene, detector, reader, rate, prepare, progress)
        finally:  # An hour's detections should outlive Ctrl-C.
            if observed.detections:
                save_observations(cache, observed, key, schedule)
    return observed, {**detector.identity.get("models", {}), **pose_models}


def _imported(
    footage: Footage, path: Path, settings: SceneSettings, progress: Progress | None
) -> tuple[Observations, pl.DataFrame]:
    if settings.weighting == "mask" or settings.vocabulary.objects:
        raise InputError(
            "With `triplets` no detector runs, so it cannot be given `objects` or a mask. "
            "Leave those out."
        )
    times = footage.scene.times
    observed = imported.scheduled(times, settings.detections_per_second)
    moments = observed.moment_frames
    table = read_triplets(path)
    claims = imported.claims_from(table, str(path), moments, times, footage.size)
    observed.detections = imported.detections_in(claims, list(observed.moments))
    observed.motion = measure_head_motion(footage.scene, progress)
    return observed, claims


def _steps(observed: Observations, footage: Footage) -> pl.DataFrame:
    """`frame`, `onset` and `offset`. A step ends with its part of the video, if not before."""
    firsts = list(observed.moments)
    onsets = footage.scene.times[firsts]
    ends = np.array([part.span[1] for part in footage.scene.parts])
    last_part = np.minimum(np.searchsorted(ends, onsets, "right"), len(ends) - 1)
    offsets = np.minimum(np.append(onsets[1:], np.inf), ends[last_part])
    return pl.DataFrame({"frame": firsts, "onset": onsets, "offset": offsets})
