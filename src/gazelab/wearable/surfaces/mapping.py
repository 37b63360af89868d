"""Gaze from glasses, put onto the flat things that it fell on."""

import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats
from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.core.progress import Progress
from gazelab.core.provenance import file_sha256, provenance
from gazelab.core.recording import Recording
from gazelab.formats import read
from gazelab.formats.annotations.lenses import find_lens, read_lens
from gazelab.formats.annotations.markers import FAMILIES, MarkerLayout, read_found_markers
from gazelab.media import read_ahead
from gazelab.wearable.footage import Footage, NoSceneVideo, open_footage
from gazelab.wearable.stamped_video import position_at
from gazelab.wearable.surfaces.alignment import GreyFrame
from gazelab.wearable.surfaces.gaze import on_surface
from gazelab.wearable.surfaces.markers import MARKER_LIMIT, MarkerFinder, find_markers
from gazelab.wearable.surfaces.pictures import PictureFinder
from gazelab.wearable.surfaces.pose import SceneCamera
from gazelab.wearable.surfaces.reference import Reference
from gazelab.wearable.surfaces.targets import (
    Pictures,
    Targets,
    find_targets,
    grey_frame,
    layout_in_frame,
)
from gazelab.wearable.surfaces.track import Track


class SurfaceNotFound(InputError):
    """No frame of the video shows any of the surfaces."""


@dataclass(frozen=True, eq=False)
class SurfaceGaze:
    """The result of `map_gaze`.

    Attributes:
        recordings: By name, a recording for each surface that was found.
        never_found: The names of the other surfaces.
        tracks: Each surface's place in each frame, from which `write_check_video` draws.
        footage: The gaze in the scene video, if there is one.
        layouts: The markers' places on each surface, if it was found by markers.
    """

    recordings: dict[str, Recording]
    never_found: list[str]
    tracks: list[Track]
    footage: Footage | None
    layouts: list[MarkerLayout] = field(default_factory=list)

    @property
    def recording(self) -> Recording:
        """The recording on the only surface."""
        if len(self.recordings) > 1:
            names = listing(self.recordings)
            raise InputError(f"The gaze is on {names}. Take one of them from `recordings`.")
        return next(iter(self.recordings.values()))


def map_gaze(
    source: str | Path | Recording,
    scene: str | Path | None = None,
    *,
    reference: Pictures | None = None,
    tags: str | Path | None = None,
    corners: ArrayLike | None = None,
    frame: int = 0,
    size: tuple[int, int] | None = None,
    lens: str | Path | None = None,
    fov_deg: float | None = None,
    scene_start: float | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> SurfaceGaze:
    """Put the gaze of glasses onto pictures, screens or other flat surfaces.

    Args:
        source: A gaze file, a recording's folder, or a `Recording`.
        scene: The scene video, if `open_footage` does not find it.
        reference: A picture of the surface; or several, or their folder.
        tags: Find the surfaces by markers instead: a table of their layout, Pupil's
            `surface_definitions_v01`, or with `corners` their family, such as "tag36h11".
        corners: The surface's top left, top right, bottom right and bottom left in one frame.
        frame: That frame, from 0.
        size: The width and height in pixels of a marked surface that has no picture.
        lens: The scene camera's calibration, if it does not lie with the recording.
        fov_deg: Without one, the camera's view from side to side. It gives results in degrees.
        scene_start: As for `open_footage`.
        progress: Called with the frames done and their total.
        **reading: The options of `gazelab.read`.

    Returns:
        A recording for each surface, with a row for each gaze sample. `x` and `y` are pixels of the
        surface, lie outside it where the wearer looked elsewhere, and are null where it was not
        found. Further columns are `surface_found`, `on_surface`, `fit_error`, `scene_x` and
        `scene_y`. `metadata["surface"]` has the share of the time that it was `found`.
    """
    targets = find_targets(reference, tags, corners, size)
    by_markers = tags is not None or corners is not None
    references = [] if by_markers else [Reference(file) for file in targets.pictures]
    inputs = [*targets.pictures, *([Path(tags)] if tags and targets.layouts else [])]
    asked = {
        "surfaces": {file.name: file_sha256(file) for file in inputs},
        "corners": None if targets.corners is None else targets.corners.tolist(),
        "frame": None if targets.corners is None else frame,
        "fov_deg": fov_deg,
        "scene_start": scene_start,
    }
    try:
        footage = open_footage(
            source, scene, fov_deg=fov_deg, scene_start=scene_start, keep_all=True, **reading
        )
    except NoSceneVideo:
        if not targets.layouts or scene:
            raise
        recording = source if isinstance(source, Recording) else read(source, **reading)
        if found := _by_players_markers(recording, targets, lens, asked):
            return found
        raise
    if "surface" in footage.recording.metadata:
        raise InputError("This gaze is on a surface already. Give the recording of the glasses.")
    video = footage.scene
    recording, camera = _with_lens(footage.recording, footage.size, lens, video.files)
    gaze = footage.gaze_at(video.times)
    finder: PictureFinder | MarkerFinder
    if by_markers:
        known = targets.layouts or [layout_in_frame(targets, video, frame, camera)]
        limit = MARKER_LIMIT * camera.size[0]
        finder = _marker_finder(targets, known, camera, video.times, gaze, limit)
    else:
        finder = PictureFinder(references, camera, video.times, gaze)
    with closing(read_ahead(video)) as frames:
        for one in frames:
            if one.image is not None and one.image.shape[1::-1] == camera.size:
                grey = np.asarray(cv2.cvtColor(one.image, cv2.COLOR_RGB2GRAY), np.uint8)
                finder.add(GreyFrame(one.index, one.time or 0.0, grey))
            if progress:
                progress(one.index + 1, video.count)
    return _result(recording, finder, footage, asked)


def _by_players_markers(
    recording: Recording, targets: Targets, lens: str | Path | None, asked: dict[str, Any]
) -> SurfaceGaze | None:
    """With no video, from the markers that Pupil Player found, and frame by frame as it does."""
    stored = next(filter(None, map(read_found_markers, _folders(recording.files, "world"))), None)
    if stored is None or recording.screen is None or "clock" not in recording.metadata:
        return None
    frames, times = stored[0], stored[1] - recording.metadata["clock"]["origin"]
    size = recording.screen.width_px, recording.screen.height_px
    recording, camera = _with_lens(recording, size, lens, [])
    gaze = position_at(recording.samples, times, 0.0)
    finder = _marker_finder(targets, targets.layouts, camera, times, gaze, np.inf)
    for index, found in enumerate(frames):
        finder.add_found(index, found)
    return _result(recording, finder, None, asked)


def _marker_finder(
    targets: Targets,
    layouts: list[MarkerLayout],
    camera: SceneCamera,
    times: Floats,
    gaze: Floats,
    limit: float,
) -> MarkerFinder:
    marked = [targets.marked(layout) for layout in layouts]
    tracks = [Track(surface, camera, times, gaze, limit) for _, surface in marked]
    return MarkerFinder([layout for layout, _ in marked], tracks)


def _folders(files: Sequence[Path], name: str = "") -> list[Path]:
    folders = (file if file.is_dir() else file.parent for file in files if file.exists())
    return [folder / name for folder in dict.fromkeys(folders)]


def _with_lens(
    recording: Recording, size: tuple[int, int], file: str | Path | None, videos: Sequence[Path]
) -> tuple[Recording, SceneCamera]:
    folders = _folders([*videos, *recording.files])
    lens = find_lens(folders, size) if file is None else read_lens(file, size)
    if lens:
        across, down = np.radians(lens.focal).tolist()
        recording = replace(recording, px_per_degree=(across, down))
    return recording, SceneCamera(size, lens)


def _result(
    recording: Recording,
    finder: PictureFinder | MarkerFinder,
    footage: Footage | None,
    asked: dict[str, Any],
) -> SurfaceGaze:
    earlier, tracks = recording.metadata, finder.tracks()
    made = provenance({**earlier.get("parameters", {}), **asked}, earlier.get("models", {}))
    mapped = (
        on_surface(recording, track, made, nearest=footage is None)
        for track in tracks
        if track.found.any()
    )
    recordings = {
        one.metadata["surface"]["name"]: one for one in mapped if one.metadata["surface"]["found"]
    }
    never = [track.surface.name for track in tracks if track.surface.name not in recordings]
    missing = (
        f"{listing(never)}: never found in {footage.scene.name if footage else 'the recording'}."
    )
    if not recordings:
        raise SurfaceNotFound(f"{missing} {_way_out(finder, footage)}")
    if never:
        warnings.warn(missing, GazelabWarning, stacklevel=3)
    layouts = finder.layouts if isinstance(finder, MarkerFinder) else []
    return SurfaceGaze(recordings, never, tracks, footage, layouts)


def _way_out(finder: PictureFinder | MarkerFinder, footage: Footage | None) -> str:
    if isinstance(finder, PictureFinder):
        return (
            "Give a sharp, frontal picture of the flat thing alone, cropped to its edges "
            "and not mirrored. If it is small in the video, shiny or changing, put markers around "
            "it and give `tags`."
        )
    seen = finder.seen
    if footage and not seen:
        middle = grey_frame(footage.scene, min(len(footage.scene.times) // 2, 300))
        seen = {*find_markers(middle, [one for one in FAMILIES if one != "tag16h5"])}
    shown = listing(f"{family} {number}" for family, number in sorted(seen)) or "none"
    return (
        f"The markers seen are: {shown}. Check the layout's family, ids and places. Two "
        "markers must be in view at once, each with a white margin and 20 pixels or more a side."
    )


def summary_of(recording: Recording) -> str:
    facts = recording.metadata["surface"]
    unit = "px" if recording.screen else "of its size"
    return (
        f"{facts['name']} was found {facts['found']:.0%} of the time and looked at "
        f"{facts['looked_at']:.0%}. The fit's median error is {facts['fit_error']:.2g} {unit}, "
        f"with the lens {facts['lens']}."
    )


def surface_paths(path: Path, names: Sequence[str]) -> dict[str, Path]:
    """Where each surface's recording goes: `path` for the only one, and else NAME-surface.csv."""
    if len(names) == 1:
        return {names[0]: path}
    safe = (re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name) for name in names)
    return {n: path.with_stem(f"{path.stem}-{own}") for n, own in zip(names, safe, strict=True)}
