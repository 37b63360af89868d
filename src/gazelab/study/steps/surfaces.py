"""The step that puts the gaze of glasses onto the study's pictures or marked surfaces."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gazelab.core.recording import Recording
from gazelab.core.recording.gaze_file import read_gaze, write_gaze
from gazelab.formats.annotations.lenses import LENS_FILES
from gazelab.formats.glasses_videos import stamps_beside
from gazelab.study.cache import Digests, Job, Result
from gazelab.study.settings import Settings
from gazelab.study.steps import collect_notes
from gazelab.study.steps.tracking import scratch_file


def scene_files(recording: Recording, settings: Settings) -> list[Path] | None:
    """The further files that mapping this recording reads, or None if it is not to be mapped."""
    if not settings.maps_gaze or "surface" in recording.metadata:
        return None
    from gazelab.wearable.footage import videos_near

    if not (videos := videos_near(recording)) and not recording.metadata.get("head_mounted"):
        return None
    stamps = [found.path for video in videos if (found := stamps_beside(video))]
    # A lens that is not there yet would change the result too.
    folders = {file.parent for file in (*videos, *recording.files) if file.is_file()}
    return [*videos, *stamps, *(folder / name for folder in folders for name in LENS_FILES)]


def mapped_recordings(
    job: Job, recording: Recording, number: int, consulted: Digests
) -> Iterator[tuple[str, Recording, bytes, dict[str, Any]]]:
    """For each surface that was found: its name, the recording, that as stored, and the `notes`."""
    step = job.mapping(number, consulted)
    facts = step.ensure(lambda: _map(job, recording))
    for place, name in enumerate(facts["surfaces"]):
        with scratch_file(job, "mapped.gaze") as file:
            file.write_bytes(stored := step.member(f"{place}.gaze") or b"")
            mapped = replace(read_gaze(file), participant=recording.participant)
        yield name, mapped, stored, facts


def _map(job: Job, recording: Recording) -> Result:
    from gazelab.wearable import map_gaze

    settings = job.settings
    with collect_notes() as notes:
        mapped = map_gaze(
            recording,
            reference=settings.references,
            tags=settings.tags,
            lens=settings.lens,
            fov_deg=settings.scene_fov,
        )
    result = Result({"surfaces": [*mapped.recordings], "notes": notes})
    for place, one in enumerate(mapped.recordings.values()):
        with scratch_file(job, "mapped.gaze") as file:
            write_gaze(one, file)
            result.members[f"{place}.gaze"] = file.read_bytes()
    return result


def check_surfaces(settings: Settings) -> None:
    """A picture that cannot be followed is refused once, and not for every wearer."""
    from gazelab.wearable.surfaces.reference import Reference
    from gazelab.wearable.surfaces.targets import find_targets

    targets = find_targets(settings.references, settings.tags)
    for picture in () if targets.layouts else targets.pictures:
        Reference(picture)
