"""The face videos in a study's folder, and which calibration serves each."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gazelab.core.errors import GazelabError
from gazelab.core.file_names import IMAGE_SUFFIXES, is_footage, is_video
from gazelab.core.screen import Screen
from gazelab.formats.annotations.design import person_key
from gazelab.formats.annotations.targets import read_targets
from gazelab.formats.gazecapture import FRAMES_FOLDER
from gazelab.formats.tables.cells import read_typed_table
from gazelab.study.inputs import Input, name_in, stated_participant, visible_files
from gazelab.study.settings import Settings

_TARGETS = re.compile(r"(.*?)[-_. ]*targets?", re.IGNORECASE)
_TARGET_TABLES = (".csv", ".tsv", ".txt")
_CALIBRATION = re.compile(r"(?i)\d*(dots|points?|cal|calib|calibration)\d*")
_NOTES = (".cal", ".json", ".log", ".md", ".txt", ".srt", ".xml")
_SETUP = ("width_px", "height_px", "width_cm", "height_cm", "camera_x_cm", "camera_y_cm")
_ADVICE = "Put NAME_targets.csv or one .cal file beside it, or list it under ignore in study.toml."


def face_inputs(
    settings: Settings, folder: Path, files: list[Path], below: list[Path]
) -> tuple[list[Input], list[Path], list[Path]]:
    """One folder's faces, its other files, and its videos for which no calibration was found."""
    videos = [file for file in files if is_video(file)]
    tables = [file for file in files if file.suffix.lower() in _TARGET_TABLES]
    calibrations: dict[Path, Input] = {}
    # In a study with glasses, a table that is named like a video is its gaze.
    for table in () if settings.maps_gaze else tables:
        if (frames := _frames_for(table, files, videos, below)) and frames not in calibrations:
            content = (*filter(is_footage, visible_files(frames)), table)
            calibrations[frames] = Input.at(settings, frames, content, targets=table)
    used = {calibration.targets for calibration in calibrations.values()}
    used |= {table for table in tables if table.stem.lower() in ("target", "targets")}
    rest = [file for file in files if file not in used]
    # A video that is named like another file is that recording's screen, scene or source.
    named = {
        file.stem for file in rest if not is_footage(file) and file.suffix.lower() not in _NOTES
    }
    stored = [file for file in files if file.suffix.lower() == ".cal"]
    faces, lone = [], []
    for video in (video for video in videos if video not in calibrations):
        choices = _calibrations_for(settings, video, [*calibrations] or stored)
        if video.stem in named or not choices:
            lone.append(video)
        elif len(choices) > 1:
            names = " and ".join(choice.name for choice in choices[:2])
            problem = f"Both {names} could calibrate it. Give each session a folder of its own."
            faces.append(Input.at(settings, video, (), problem=problem))
        else:
            faces.append(Input.at(settings, video, (video,), calibration=choices[0]))
    for frames, calibration in calibrations.items():
        served = tuple(one.file for one in faces if one.calibration == frames)
        calibrations[frames] = calibration = replace(calibration, serves=served)
        faces = [
            replace(one, calibration=calibration) if one.file in served else one for one in faces
        ]
    return [*calibrations.values(), *faces], rest, lone


def video_problems(
    settings: Settings, videos: list[Path], inputs: list[Input], passed_over: dict[str, str]
) -> Iterator[Input]:
    """In a study of faces, a video with no calibration is a fault. Elsewhere it is a bystander."""
    has_faces = any(one.is_face and one.screen is None for one in inputs)
    recordings = {one.path.with_suffix(""): one.path.name for one in inputs if one.path.name}
    for video in videos:
        if settings.maps_gaze and video.with_suffix("") in recordings:
            continue
        if twin := recordings.get(video.with_suffix("")):
            passed_over[name_in(settings, video)] = (
                f"{twin} is taken as its gaze; a table of targets is called NAME_targets.csv"
            )
        elif has_faces:
            problem = f"This video has no targets and no calibration. {_ADVICE}"
            yield Input.at(settings, video, (), problem=problem)
        else:
            passed_over[name_in(settings, video)] = "it has no targets and no calibration"


def capture_inputs(settings: Settings, subject: Path) -> list[Input]:
    """One for each way in which the screen was held. The first goes by the folder's name."""
    frames = subject / FRAMES_FOLDER
    images, inputs = visible_files(frames), list[Input]()
    try:
        setups = read_typed_table(subject / "setups.csv", ("targets", *_SETUP))
        for name, *row in zip(setups.text("targets"), *map(setups.numbers, _SETUP), strict=True):
            screen = Screen(int(row[0]), int(row[1]), row[2], row[3], camera_cm=(row[4], row[5]))
            targets = subject / Path(name).name
            file = name_in(settings, targets if inputs else subject)
            inputs.append(Input(file, frames, (*images, targets), targets, screen=screen))
    except (GazelabError, TypeError) as error:
        return [Input.at(settings, subject, (), problem=f"setups.csv is damaged: {error}")]
    return inputs


def _frames_for(
    table: Path, files: list[Path], videos: list[Path], below: list[Path]
) -> Path | None:
    """The video or the folder of images that this table holds the targets of."""
    said = _TARGETS.fullmatch(table.stem)
    if said and not said[1]:
        choices = videos or [folder for folder in below if _holds_images(folder)]
        if len(choices) > 1:
            choices = [path for path in choices if re.search("(?i)dots|cal", path.stem)]
        has_images = sum(map(is_footage, files)) - len(videos) > len(files) / 2
        return choices[0] if len(choices) == 1 else table.parent if has_images else None
    name = (said[1] if said else table.stem).casefold()
    alike = [video for video in videos if video.stem.casefold() == name]
    alike += [path for path in below if path.name.casefold() == name and _holds_images(path)]
    return alike[0] if alike and (said or _holds_targets(table)) else None


def _holds_images(folder: Path) -> bool:
    return any(file.suffix.lower() in IMAGE_SUFFIXES for file in folder.glob("[!.]*"))


def _holds_targets(table: Path) -> bool:
    """Gaze has a time, x and y too. But it comes with more columns, and never holds still."""
    try:
        targets, columns = read_targets(table), read_typed_table(table, ("x", "y")).columns
    except GazelabError:
        return False
    if {"state", "pupil", "confidence"} & set(columns):
        return False
    rows = targets.rows.drop_nulls()
    is_dots = len(rows) <= 100 or rows["x", "y"].n_unique() <= min(100, len(rows) / 5)
    return targets.key != "time" or is_dots


def name_words(stem: str) -> list[str]:
    """Whose calibration its name says it is: Anna's in anna_dots_v2 and in calib_anna.

    It is empty if the name says nothing, or does not call itself a calibration.
    """
    words = _words(stem)
    marks = [place for place, word in enumerate(words) if _CALIBRATION.fullmatch(word)]
    if not marks:
        return []
    return words[: marks[0]] or [word for word in words if not _CALIBRATION.fullmatch(word)]


def _words(stem: str) -> list[str]:
    return re.findall(r"[^-_. ]+", stem)


def _calibrations_for(settings: Settings, video: Path, sources: list[Path]) -> list[Path]:
    def whose(path: Path) -> str:
        return person_key(stated_participant(name_in(settings, path), settings.names) or "")

    own = [source for source in sources if whose(source) == whose(video)]
    if whose(video) and len(own) == 1:
        return own
    words = _words(video.stem.casefold())
    names = {source: set(name_words(source.stem.casefold())) for source in own}
    if fitting := [source for source in own if names[source] and names[source] <= set(words)]:
        return [s for s in fitting if not any(names[s] < names[other] for other in fitting)]
    # In anna_dots, anna_task and ben_task, Ben's calibration is missing, not Anna's.
    if not whose(video) and len(words) > 1:
        own = [source for source in own if not names[source]]
    alike = [source for source in own if _words(source.stem.casefold())[:1] == words[:1]]
    if alike or whose(video) or len(words) == 1:
        return alike or own
    return [s for s in own if len(_words(s.stem)) == 1 or _CALIBRATION.fullmatch(_words(s.stem)[0])]
