"""Every recording in a folder and below it. What is passed over is listed, with the reason."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.file_names import IMAGE_SUFFIXES, is_footage, is_video, natural_order
from gazelab.core.outputs import record as result_record
from gazelab.core.screen import Screen
from gazelab.formats.annotations.design import person_key
from gazelab.formats.annotations.targets import read_targets
from gazelab.formats.bids import reader as bids
from gazelab.formats.bids.layout import data_files, folders_above, stem
from gazelab.formats.gazecapture import FRAMES_FOLDER
from gazelab.formats.registry import READERS
from gazelab.formats.tables import plain as plain_table
from gazelab.formats.tables.cells import read_typed_table
from gazelab.formats.tables.source import TableSource
from gazelab.study.inputs import Input, name_in, stated_participant, visible_files
from gazelab.study.output import is_output
from gazelab.study.settings import Settings

MAX_FILES = 5_000_000
_ALWAYS = (".asc", ".edf", ".gaze", ".xdf", ".gazedata")
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_OFTEN_OTHER = (".xls", ".hdf5", ".h5")
_IF_RECOGNISED = (*_OFTEN_OTHER, ".txt", ".json", ".jsonl", ".dat", ".tab", "")
_LEADS_A_FOLDER = re.compile(
    r"gaze( ps\d+|_200hz)\.raw|(gaze|.*Gaze_Mapper.*)\.pldata|gaze_positions\.csv"
    r"|(gazedata|livedata\.json)(\.gz)?"
)
_OF_ITS_RECORDING = ("exports", "offline_data", "meta")
_OF_BIDS = re.compile(
    r"sub-[A-Za-z0-9]+|sourcedata|derivatives|code|phenotype"
    r"|(participants|samples|sessions|scans|task-.*)\.(tsv|json)"
)
_SIDECARS = (".gazelab.json", ".provenance.json")
# The lesser file of one recording, and the name of the one that is read.
_TWINS = {
    r"\.edf$": ".asc",
    r"_fixations\.csv$": "_all_gaze.csv",
    r"events\.txt$": "samples.txt",
}


@dataclass
class Inventory:
    """`passed_over` gives the reason by file, for those that could be taken for a recording."""

    inputs: list[Input] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)


def find_inputs(settings: Settings, output: Path) -> Inventory:
    found, doubtful, strays = Inventory(), list[Input](), list[Path]()
    for folder, files, below in _walk(settings, output, found.inputs):
        names = {file.name for file in files}
        if "dataset_description.json" in names:
            found.inputs += _bids_inputs(settings, folder, below, found.passed_over)
            files = [file for file in files if not _OF_BIDS.fullmatch(file.name)]
            below[:] = [child for child in below if not _OF_BIDS.fullmatch(child.name)]
        if any(file.name.endswith(".gaze") for file in files):
            files = [file for file in files if file.name != "vigilance.csv"]
        if {"setups.csv", "frames.json"} <= names:
            found.inputs += capture_inputs(settings, folder)
            below.clear()
        elif "gazelab-export.json" in names:
            continue
        elif "gazelab-journal.jsonl" in names:
            problem = "This recording was cut off. Start gazelab live there, which finishes it."
            found.inputs.append(Input.at(settings, folder, (), problem=problem))
        elif _is_one_recording(files):
            own = tuple(file for file in files if not is_footage(file))
            found.inputs.append(Input.at(settings, folder, own))
            found.inputs += _file_inputs(settings, _ending(files, _ALWAYS), found.passed_over)
            below[:] = [child for child in below if child.name not in _OF_ITS_RECORDING]
        else:
            faces, rest, lone = face_inputs(settings, folder, files, below)
            tables = _ending(rest, (*_ALWAYS, *_TABLES, *_IF_RECOGNISED))
            for one in _file_inputs(settings, tables, found.passed_over):
                (doubtful if _suffix(one.path) in _IF_RECOGNISED else found.inputs).append(one)
            found.inputs += faces
            strays += lone
    found.inputs += (recognised := _recognised(doubtful, settings))
    for one in set(doubtful) - set(recognised):
        if _suffix(one.path) in _OFTEN_OTHER:
            found.passed_over[one.file] = "no reader knows it as a recording"
    found.passed_over = dict(sorted(found.passed_over.items()))
    found.inputs += video_problems(settings, strays, found.inputs, found.passed_over)
    if not found.inputs:
        raise InputError(
            f"{settings.folder} holds no recording: no tracker's file, table, BIDS data, capture "
            "export, or face video with its targets. Check the folder."
        )
    found.inputs.sort(key=lambda one: (natural_order(one.file), one.file))
    return found


def _walk(
    settings: Settings, output: Path, faults: list[Input]
) -> Iterator[tuple[Path, list[Path], list[Path]]]:
    """Each folder with its files and its folders. The caller may remove from the latter."""
    taken = {output, settings.stimuli, settings.aois, settings.participants, settings.checks}
    taken |= {settings.texts, settings.line_corrections, settings.regions}
    taken |= {settings.trial_table, settings.epoch_table}
    taken |= {settings.references, settings.tags, settings.lens}
    waiting, seen, count = [settings.folder], set(), 0
    while waiting:
        folder = waiting.pop()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            problem = f"Cannot read it: {error.strerror}. List it under ignore in study.toml."
            faults.append(Input.at(settings, folder, (), problem=problem))
            continue
        if (count := count + len(entries)) > MAX_FILES:
            raise InputError(f"{settings.folder} holds over {MAX_FILES:,} files. Give a part.")
        files, below = [], []
        for entry in entries:
            path = Path(entry.path)
            if (path.resolve() if entry.is_symlink() else path) in taken or _ignores(
                settings, path
            ):
                continue
            if not entry.is_dir():
                files.append(path)
            elif path.name.lower() != "stimuli" and not is_output(path):
                below.append(path)
        yield folder, files, below
        waiting += reversed(below)


def _ignores(settings: Settings, path: Path) -> bool:
    if path.name.startswith((".", "~$", "__MACOSX", "$RECYCLE.BIN", "lost+found")):
        return True
    patterns = (typed.casefold().replace("\\", "/") for typed in settings.ignore)
    return any(
        name == pattern or fnmatch(name, pattern)
        for pattern in (pattern.removeprefix("./").strip("/") for pattern in patterns)
        for name in (path.name.casefold(), path.relative_to(settings.folder).as_posix().casefold())
    )


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _ending(files: list[Path], suffixes: Collection[str]) -> list[Path]:
    return [file for file in files if _suffix(file) in suffixes]


def _is_one_recording(files: list[Path]) -> bool:
    return any(
        _LEADS_A_FOLDER.fullmatch(file.name) or (file.name == "gaze.csv" and _is_from_cloud(file))
        for file in files
    )


def _is_from_cloud(file: Path) -> bool:
    try:
        return TableSource(file).has_columns("timestampns", "gaze.*x(px|normalized)")
    except GazelabError:
        return False


def _file_inputs(settings: Settings, files: list[Path], passed: dict[str, str]) -> Iterator[Input]:
    by_name = {file.name.lower().removesuffix(".gz"): file for file in files}
    for file in files:
        one = Input.at(settings, file, (file,))
        if reason := _why_not(file, by_name):
            passed[one.file] = reason
        elif not file.name.endswith(_SIDECARS):
            yield one


def _why_not(file: Path, by_name: dict[str, Path]) -> str | None:
    name = file.name.lower().removesuffix(".gz")
    for lesser, greater in _TWINS.items():
        if re.search(lesser, name) and (twin := by_name.get(re.sub(lesser, greater, name))):
            return f"it is the same recording as {twin.name}"
    if file.suffix.lower() == ".gz" and file.with_suffix("").exists():
        return f"it is the same recording as {file.stem}"
    if _suffix(file) not in (".edf", ".csv"):
        return None
    try:
        with file.open("rb") as content:
            start = content.readline(2000).strip()
    except OSError:
        return None
    if start.startswith(b"0       "):
        return "it holds EEG or EOG, which is for gazelab fatigue"
    record = result_record.read(result_record.sidecar(file))
    # A record that no longer fits was left by a result that a recording has since replaced.
    is_result = record and (
        "sha256" not in record or result_record.matches(record, file, is_inside=False)
    )
    if is_result or start.endswith(b",stretch,detector"):
        return "it is a result of gazelab's"
    return "it is Pupil Cloud's list of sections" if name == "sections.csv" else None


def _recognised(doubtful: list[Input], settings: Settings) -> list[Input]:
    """Those that a reader knows, and those named like one: they may be damaged recordings."""
    forms = [re.sub(r"\d+", "0", one.file) for one in doubtful]
    known = set()
    for form, one in zip(forms, doubtful, strict=True):
        if form not in known and _has_reader(TableSource(one.path), settings):
            known.add(form)
    return [one for form, one in zip(forms, doubtful, strict=True) if form in known]


def _has_reader(source: TableSource, settings: Settings) -> bool:
    try:
        with source.parsing():
            if settings.columns and plain_table.has_columns(source, settings.columns):
                return True
            return any(reader.recognises(source) for reader in READERS)
    except GazelabError:
        return False


def _bids_inputs(
    settings: Settings, root: Path, below: list[Path], passed: dict[str, str]
) -> Iterator[Input]:
    """Where a subject has no eye tracking in BIDS form, the tracker's own files serve."""
    first: dict[Path, Path] = {}
    for subject in (folder for folder in below if folder.name.startswith("sub-")):
        own, before = [], len(first)
        for file in visible_files(subject):
            source = TableSource(file)
            steps = (file, *file.parents[: len(file.relative_to(root).parts) - 1])
            if any(_ignores(settings, step) for step in steps):
                continue
            if not bids.recognises(source):
                own += _ending([file], _ALWAYS)
                continue
            try:
                is_wanted = bids.is_eye_tracking(source)
            except GazelabError:  # Reading it will name the damage.
                is_wanted = True
            if is_wanted:
                first.setdefault(file.parent / stem(file), file)
        for one in _file_inputs(settings, own, passed):
            if len(first) == before:
                yield one
            else:
                passed[one.file] = "this subject's eye tracking is read in its BIDS form"
    for name, file in first.items():
        inherited = (
            path
            for above in folders_above(file)
            for path in sorted(above.glob("*.json"))
            if set(re.findall(r"(?:sub|ses|task|run)-[^_]+", path.name)) <= {*name.name.split("_")}
        )
        yield Input.at(settings, file, (*data_files(file.parent, name.name), *inherited))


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
