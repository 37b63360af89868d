"""Which recordings make a data set, whose they are, and which split each belongs to."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.screen import Camera, Screen
from gazelab.formats.gazecapture import DamagedSubject, is_subject, read_info
from gazelab.formats.tables.cells import read_typed_table

SPLITS = ("train", "val", "test")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_HELD_OUT = 0.1  # of the people for validation, and as many for the test

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Source:
    """Frames with their targets or, without `targets`, a subject's folder of GazeCapture."""

    name: str
    frames: Path
    targets: Path | pl.DataFrame | None
    person: str
    split: str
    screen: Screen | None = None
    camera: Camera = field(default_factory=Camera)
    fps: float | None = None


def find_recordings(
    data: str | Path | Sequence[str | Path],
    targets: Sequence[str | Path | pl.DataFrame] = (),
    *,
    splits: Sequence[str] = (),
    people: Sequence[str] = (),
    screen: Screen | None = None,
    camera: Camera | None = None,
    fps: float | None = None,
) -> list[Source]:
    """List the recordings to train or test on.

    Args:
        data: Each is a GazeCapture folder, a table that lists recordings, or frames.
        targets: For each of `data`, a table as for `calibrate`.
        splits: For each, `train`, `val` or `test`. Where no split is given at all, people are dealt
            out 80, 10 and 10.
        people: For each, a name. Frames without one are all of one person.
        screen: Its size in pixels and, for several people or screens, in cm too, as in
            `Screen(1920, 1080, width_cm=53, height_cm=30)`.
        camera: Its lens and mounting.
        fps: The frames a second of a folder of images that is a film.

    Returns:
        The sources for `open_dataset`.
    """
    paths = [Path(data)] if isinstance(data, str | Path) else [Path(each) for each in data]
    given = zip(
        paths,
        _one_each(targets, paths, "`targets`"),
        _one_each(people, paths, "`people`"),
        _one_each(splits, paths, "`splits`"),
        strict=True,
    )
    sources: list[Source] = []
    for path, table, person, split in given:
        listed = path.is_file() and path.suffix.lower() in _LIST_SUFFIXES
        for entry in _read_list(path) if listed else [(path, table, None, None)]:
            sources += _sources(*entry[:2], person or entry[2], split or entry[3])
    camera = camera or Camera()
    upright = Camera(camera.fov_deg)  # A subject's boxes belong to its frames as they are stored.
    sources = [
        replace(s, screen=screen, camera=upright if s.targets is None else camera, fps=fps)
        for s in sources
    ]
    return _named_apart(_with_splits(sources))


def _one_each(values: Sequence[_T], paths: Sequence[Path], option: str) -> Sequence[_T | None]:
    if len(values) not in (0, len(paths)):
        raise InputError(
            f"There are {len(paths)} recordings and {len(values)} of {option}. "
            "Give it once for each, in the same order."
        )
    return values or [None] * len(paths)


def _read_list(path: Path) -> list[tuple[Path, Path | None, str | None, str | None]]:
    table = read_typed_table(path, ("frames",))
    names = ("frames", "targets", "person", "split")
    columns = [table.labels(n).to_list() if n in table else [None] * len(table) for n in names]

    def beside(cell: str) -> Path:
        return path.parent / cell.replace("\\", "/")

    entries = []
    for line, frames, targets, person, split in zip(table.lines, *columns, strict=True):
        if frames is None or (targets and "person" in table and person is None):
            raise InputError(f"{path}, line {line}: fill in the frames and the person.")
        entries.append((beside(frames), targets and beside(targets), person, split))
    if not entries:
        raise InputError(f"{path} lists no recording. Add a row for each.")
    return entries


def _sources(
    path: Path, targets: str | Path | pl.DataFrame | None, person: str | None, split: str | None
) -> list[Source]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name.")
    if targets is not None:
        table = Path(targets) if isinstance(targets, str) else targets
        return [Source(str(path), path, table, _person(person or "one"), _split(split, path))]
    inside = sorted(path.iterdir()) if path.is_dir() and not is_subject(path) else [path]
    subjects = [each for each in inside if each.name[:1] != "." and is_subject(each)]
    if not subjects:
        raise InputError(
            f"{path} holds no subject in GazeCapture's layout (a folder with frames.json). "
            "If it is a video or a folder of images, give its `targets`."
        )
    return [
        Source(str(s), s, None, _person(person or s.resolve().name), _split(split or _own(s), s))
        for s in subjects
    ]


def _own(subject: Path) -> str:
    try:
        return read_info(subject)[0]
    except DamagedSubject:
        return "train"  # It gives no frames, and is reported with the data set's other faults.


def _person(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _split(name: str | None, place: Path) -> str:
    split = (name or "").strip().lower()
    split = _SPELLINGS.get(split, split)
    if split and split not in SPLITS:
        raise InputError(f"{place}: the split is '{name}'. Give train, val or test.")
    return split


def _with_splits(sources: list[Source]) -> list[Source]:
    people = sorted({source.person for source in sources}, key=_shuffled)
    if not any(source.split for source in sources):
        if len(people) == 1:
            raise InputError(
                "These recordings are all of one person, so they cannot be split by person. Split "
                "them by sitting: give train, val or test in `splits`, once for each recording. "
                "If they show several people, name each with `people`."
            )
        count = max(round(len(people) * _HELD_OUT), 1)
        held_out = ["test"] * count + ["val"] * count * (len(people) > 2)
        dealt = dict(zip(people, held_out, strict=False))
        return [replace(s, split=dealt.get(s.person, "train")) for s in sources]
    homes: dict[str, dict[str, str]] = defaultdict(dict)
    for source in sources:
        if not source.split:
            raise InputError(f"{source.name} has no split, and others do. Give it one.")
        homes[source.person].setdefault(source.split, source.name)
    for person, places in homes.items():
        if len(places) > 1 and len(people) > 1:
            where = " and ".join(f"{split} ({name})" for split, name in places.items())
            raise InputError(
                f"Person '{person}' is in two splits: {where}. A score would then be of a face "
                "that the network knows. Put the person in one split or, if these are two people, "
                "name them apart in a list of recordings."
            )
    return sources


def _shuffled(person: str) -> bytes:
    """An order that owes nothing to the seed, so that runs can be compared."""
    return hashlib.sha256(person.encode()).digest()


def _named_apart(sources: list[Source]) -> list[Source]:
    seen: dict[str, int] = defaultdict(int)
    named = []
    for source in sources:
        seen[source.name] += 1
        count = seen[source.name]
        named.append(source if count == 1 else replace(source, name=f"{source.name} ({count})"))
    return named
