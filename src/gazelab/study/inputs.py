"""One thing in a study's folder that work is done on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gazelab.core.screen import Screen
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


def name_in(settings: Settings, path: Path) -> str:
    name = path.name if path == settings.folder else path.relative_to(settings.folder).as_posix()
    # A name in another encoding than the system's has letters that no table could hold.
    return name.encode(errors="backslashreplace").decode()


def visible_files(path: Path) -> list[Path]:
    """The file itself, or all the files in a folder and below it."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.name[0] != "." and file.is_file())
