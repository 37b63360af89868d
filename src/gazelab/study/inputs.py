"""One thing in a study's folder to work on, and whose its path or a table says that it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import polars as pl

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.file_names import STIMULUS_IMAGE_SUFFIXES
from gazelab.core.screen import Screen
from gazelab.formats.annotations.design import WHO, as_typed, person_key
from gazelab.formats.tables.cells import key, read_typed_table
from gazelab.formats.tables.numbers import MISSING
from gazelab.formats.tables.source import TableSource
from gazelab.formats.web import jspsych
from gazelab.study.settings import Settings


@dataclass(frozen=True)
class Input:
    """`file` is its path from the study's folder, and `content` the files that it consists of.

    Frames of a face have `targets` to be calibrated on, or a `calibration`: other frames with
    targets, or a stored one. They are not analysed if they only calibrate others, which they name
    in `serves`. A capture export knows its own `screen`. `problem` says why it cannot be used.
    """

    file: str
    path: Path
    content: tuple[Path, ...]
    targets: Path | None = None
    calibration: "Input | Path | None" = None
    serves: tuple[str, ...] = ()
    screen: Screen | None = None
    problem: str | None = None

    @classmethod
    def at(cls, settings: Settings, path: Path, content: tuple[Path, ...], **more: Any) -> Self:
        return cls(name_in(settings, path), path, content, **more)

    @property
    def is_face(self) -> bool:
        return self.targets is not None or self.calibration is not None


def with_web_images(settings: Settings, inputs: Sequence[Input]) -> Settings:
    """jsPsych's stimuli lie in `images` or `img`: with the data, or with the page above it."""
    above = settings.folder.parent
    homes = [settings.folder, *[above] * (above / "index.html").is_file()]
    for folder in (home / name for home in homes for name in ("images", "img")):
        if settings.stimuli or not folder.is_dir():
            continue
        has_images = any(
            file.suffix.lower() in STIMULUS_IMAGE_SUFFIXES for file in visible_files(folder)
        )
        if has_images and any(map(_is_jspsych, inputs)):
            return settings.model_copy(update={"stimuli": folder})
    return settings


def _is_jspsych(one: Input) -> bool:
    try:
        with (source := TableSource(one.path)).parsing():
            return one.content == (one.path,) and not one.is_face and jspsych.recognises(source)
    except GazelabError:
        return False


def name_in(settings: Settings, path: Path) -> str:
    name = path.name if path == settings.folder else path.relative_to(settings.folder).as_posix()
    # A name in another encoding than the system's has letters that no table could hold.
    return name.encode(errors="backslashreplace").decode()


def visible_files(path: Path) -> list[Path]:
    """The file itself, or all the files in a folder and below it."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.name[0] != "." and file.is_file())


_BIDS = re.compile(r"(?:^|[/_])(sub|ses|task|run)-([A-Za-z0-9]+)")
_BIDS_COLUMNS = {"ses": "session", "task": "task", "run": "run"}
_EDGE = r"(?i)(?<![a-z0-9])({}[-_ ]?\d+)(?![a-z0-9])"
# A lone s also numbers sessions, as in anna_s1, so it counts only where it leads a name.
_PARTICIPANT = [
    re.compile(r"(?:^|/)(sub-[A-Za-z0-9]+)"),
    re.compile(_EDGE.format("(?:p|pp|vp|sub|subj|subject|participant|user)")),
    re.compile(_EDGE.format("(?<![^/])s")),
]
_LIVE_TIME = r"-\d{4}-\d\d-\d\d-\d{6}(?:-\d+)?"


def stated_participant(file: str, pattern: str | None) -> str | None:
    """The participant that a path names, by the user's `pattern` or else by the usual spellings."""
    if pattern and (group := participant_group(pattern)):
        match = re.search(pattern, file, re.IGNORECASE)
        return match[group] if match else None
    file = re.sub(f"participant{_LIVE_TIME}", "", file)  # Nobody typed a name in gazelab live.
    if live := re.search(rf"([^/]+?){_LIVE_TIME}\.gaze$", file):
        return live[1]
    return next((match[1] for usual in _PARTICIPANT if (match := usual.search(file))), None)


def participant_group(pattern: str) -> str | None:
    names = sorted(re.compile(pattern).groupindex, key=lambda name: name != "participant")
    return next((name for name in names if WHO.fullmatch(key(name)) and key(name) != "id"), None)


def path_variables(file: str, pattern: str | None) -> dict[str, str | None]:
    """BIDS entities, and the named groups of `pattern`."""
    entities = dict(_BIDS.findall(file))
    found = {
        column: entities[e] for e, column in _BIDS_COLUMNS.items() if {e, "sub"} <= {*entities}
    }
    match = re.search(pattern, file, re.IGNORECASE) if pattern else None
    if pattern and match:
        who = participant_group(pattern)
        found |= {name: value for name, value in match.groupdict().items() if name != who}
    return found


def bare_name(file: str) -> str:
    return str(PurePosixPath(file.removesuffix(".gz")).with_suffix(""))


def read_participants(path: Path) -> pl.DataFrame:
    """`participant` and the other columns. They are numbers where all their cells are."""
    table = read_typed_table(
        path, ("participant",), lambda n: "participant" if WHO.fullmatch(key(n)) else n
    )
    who = table.find("participant", WHO.pattern) or "participant"
    columns = [pl.select(participant=as_typed(pl.lit(table.labels(who)))).to_series()]
    for name in (name for name in table.columns if name != who):
        labels = table.labels(name)
        lower = labels.str.to_lowercase()
        # A group called "none" is a level, as in no drug or no music.
        labels = labels.set((lower.is_in(MISSING) & (lower != "none")).fill_null(False), None)
        if "none" in lower:
            columns.append(labels.alias(name))
            continue
        try:
            numbers = table.numbers(name)
            is_whole = (numbers.drop_nulls() % 1 == 0).all()
            columns.append(
                (numbers.cast(pl.Int64, strict=False) if is_whole else numbers).alias(name)
            )
        except InputError:
            columns.append(labels.alias(name))
    people = pl.DataFrame(columns).drop_nulls("participant").unique(maintain_order=True)
    twice = people.filter(pl.Series([*map(person_key, people["participant"])]).is_duplicated())
    if len(twice):
        raise InputError(f"{path} has two rows for {twice['participant'][0]}. Keep one of them.")
    return people
