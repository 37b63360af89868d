"""Writing a replay, or a video by which to check a mapping."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gazelab.camera.face.bystanders import MODELS
from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.file_names import by_name
from gazelab.core.outputs import Destination, Output, Outputs
from gazelab.core.outputs.kinds import MAPPING_VIDEO, REPLAY
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.events.measures.analysis import analyse
from gazelab.events.measures.stimuli import Placement
from gazelab.formats import read
from gazelab.formats.glasses_videos import recorded_files
from gazelab.media import write_video
from gazelab.media.sound import Sound
from gazelab.report.replay.marks import Style
from gazelab.report.replay.scene import Excerpt, check_frames, scene_frames
from gazelab.report.replay.screen import ScreenReplay
from gazelab.wearable import SurfaceGaze, open_footage
from gazelab.wearable.footage import videos_near

Source = str | Path | Recording


def write_replay(
    sources: Source | Sequence[str | Path] | Mapping[str, Source],
    path: Destination,
    *,
    scene: str | Path | None = None,
    stimuli: str | Path | None = None,
    trail_s: float = 1.5,
    heat: bool = False,
    faces: bool = False,
    start_s: float = 0.0,
    end_s: float | None = None,
    scene_start: float | None = None,
    trials: str | None = None,
    trial_end: str | None = None,
    placement: Placement | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> bool:
    """Draw gaze on the scene video of glasses, or on a screen study's images and videos.

    Args:
        sources: A gaze file, a recording's folder or a `Recording`; or several people's.
        path: The .mp4 file.
        scene: The scene video or a recording of the screen, if it is not found with the gaze.
        stimuli: The folder of the images and videos that the trials showed.
        trail_s: For how long a fixation stays in view. 0 draws none.
        heat: Add a heat map: of all looks so far on an image, and of the last 3 s on a video.
        faces: Leave the faces in a scene video as they are. By default those found are blurred.
        start_s: The second of the whole replay at which to start.
        end_s: The one at which to end.
        scene_start: As for `wearable.open_footage`.
        trials: A regular expression for the messages that start a trial.
        trial_end: One for those that end it.
        placement: How a stimulus of another size than the screen's was shown.
        progress: Called with what is done and its total.
        overwrite: Also replace a file that is not gazelab's own replay.
        **reading: The options of `gazelab.read`.

    Returns:
        Whether faces were searched for and blurred.
    """
    people, end = _named(sources), math.inf if end_s is None else end_s
    files = [Path(one) for one in people.values() if not isinstance(one, Recording)]
    recorded = (own for file in files if not stimuli for own in recorded_files(file))
    outputs = Outputs(*files, *recorded, scene, stimuli, overwrite=overwrite)
    output = outputs.claim(path, REPLAY)
    if scene and stimuli:
        raise InputError("Give the `scene` video or the `stimuli`, and not both.")
    if not (0 <= trail_s < math.inf and 0 <= start_s < end):
        raise InputError("Give a `trail_s` and a `start_s` of 0 or more, and a later `end_s`.")
    style = Style(trail_s, heat)
    asked = {"trail_s": trail_s, "heat": heat, "start_s": start_s, "end_s": end_s}
    recordings = {
        name: one if isinstance(one, Recording) else read(one, **reading)
        for name, one in people.items()
    }
    wears_glasses = any(one.metadata.get("head_mounted") for one in recordings.values())
    if wears_glasses and (stimuli or (len(people) > 1 and not scene)):
        raise InputError(
            "Gaze from glasses is in each wearer's own scene video. Replay one at a time without "
            "`stimuli`; or put it onto a picture first, with 'gazelab wearable map'."
        )
    first, *others = recordings.values()
    is_alone = not (stimuli or others or "surface" in first.metadata)
    if scene or wears_glasses or (is_alone and videos_near(first)):
        footage = {
            name: open_footage(_in_scene(one), scene, scene_start=scene_start, keep_all=True)
            for name, one in recordings.items()
        }
        excerpt = Excerpt(next(iter(footage.values())), start_s, end)
        outputs.spare(*excerpt.footage.scene.files)
        frames = scene_frames(footage, excerpt, style, faces, progress)
        _write(output, frames, excerpt.sounds(), _made(asked, faces))
        return not faces
    shown: dict[str, Any] = {"trials": trials, "trial_end": trial_end, "placement": placement}
    analyses = [analyse(one, name, stimuli=stimuli, **shown) for name, one in recordings.items()]
    replay = ScreenReplay(analyses, start_s, end)
    total = math.ceil(replay.duration)

    def reported() -> Iterable[tuple[Image, float]]:
        for image, time in replay.frames(style):
            if progress:
                progress(int(time), total)
            yield image, time

    _write(output, reported(), replay.sounds(), provenance(asked | shown, {}))
    return False


def write_check_video(
    mapped: SurfaceGaze,
    path: Destination,
    *,
    faces: bool = False,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> None:
    """Draw the surfaces' outlines on the scene video, beside the gaze on the one looked at.

    Args:
        mapped: A result of `wearable.map_gaze`.
        path: The .mp4 file.
        faces: Leave faces as they are. By default those found are blurred.
        progress: Called with the frames done and their total.
        overwrite: Also replace a file that is not gazelab's own video of this kind.
    """
    if mapped.footage is None:
        raise InputError("There is no scene video to draw on. Name it with `scene`.")
    output = Outputs(*mapped.footage.scene.files, overwrite=overwrite).claim(path, MAPPING_VIDEO)
    excerpt = Excerpt(mapped.footage)
    frames = check_frames(mapped, excerpt, faces, progress)
    _write(output, frames, excerpt.sounds(), _made({}, faces))


def _named(sources: Source | Sequence[str | Path] | Mapping[str, Source]) -> Mapping[str, Source]:
    if isinstance(sources, Recording):
        return {str(sources.metadata.get("source", "recording")): sources}
    if not sources:
        raise InputError("There is no recording to replay. Give at least one.")
    if isinstance(sources, Mapping):
        return sources
    return by_name([*map(Path, [sources] if isinstance(sources, str | Path) else sources)])


def _in_scene(recording: Recording) -> Recording:
    """Gaze that was mapped onto a surface, back in the scene video from which it came."""
    if not (surface := recording.metadata.get("surface")):
        return recording
    return Recording(
        recording.samples.select("time", x="scene_x", y="scene_y"),
        screen=Screen(*surface["scene_px"]),
        metadata={**recording.metadata, "on_video_clock": True},
    )


def _made(asked: dict[str, Any], faces: bool) -> dict[str, Any]:
    models = {} if faces else {model.name: model.sha256 for model in MODELS}
    return provenance(asked | {"faces": faces}, models)


def _write(
    output: Output, frames: Iterable[tuple[Image, float]], sounds: list[Sound], made: dict[str, Any]
) -> None:
    with write_video(output, provenance=made, sounds=sounds) as add:
        for image, time in frames:
            add(image, time)
