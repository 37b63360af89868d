"""Every recording in a folder and below it. What is passed over is listed, with the reason."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.file_names import is_footage, natural_order
from gazelab.core.outputs import record as result_record
from gazelab.formats.bids import reader as bids
from gazelab.formats.bids.layout import data_files, folders_above, stem
from gazelab.formats.registry import READERS
from gazelab.formats.tables import plain as plain_table
from gazelab.formats.tables.source import TableSource
from gazelab.study.faces import capture_inputs, face_inputs, video_problems
from gazelab.study.inputs import Input, visible_files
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
