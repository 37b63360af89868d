"""The results of a study's steps, each kept under a key of all that went into it."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

import gazelab
from gazelab.core.archive import ArchiveFormat
from gazelab.core.errors import InputError

_FORMAT = ArchiveFormat("gazelab study step", version=1)
_LIBRARIES = ("numpy", "scipy", "polars", "av", "opencv-python-headless", "ai-edge-litert")
WHOLE_STUDY = "/"
"""What a step on everyone at once is filed under. No input has that name."""


def file_digest(path: Path) -> str | None:
    """None for a file that is absent or cannot be read. Its reader says why, where that matters."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def content_of(files: Iterable[Path], folder: Path) -> dict[str, str | None]:
    """Digests by path from `folder`, so that a study can be moved."""
    return {os.path.relpath(file, folder): file_digest(file) for file in files}


def key_of(*parts: object) -> str:
    text = json.dumps([_program(), *parts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _program() -> str:
    """The code itself, since two checkouts can share a version number."""
    package = Path(gazelab.__file__).parent
    files = sorted(file for file in package.rglob("*.*") if file.suffix != ".pyc")
    parts = [[file_digest(file) for file in files], [*map(version, _LIBRARIES)]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass
class Result:
    """What a step made: plain JSON data, and files by name."""

    facts: dict[str, Any] = field(default_factory=dict)
    members: dict[str, bytes] = field(default_factory=dict)

    def add_tables(self, tables: Mapping[str, pl.DataFrame], prefix: str = "") -> None:
        for name, table in tables.items():
            content = io.BytesIO()
            table.write_parquet(content)
            self.members[f"{prefix}{name}.parquet"] = content.getvalue()


@dataclass(frozen=True)
class Step:
    """One step on one input. Its file holds the last result that it came to, and is whole."""

    cache: Path
    file: str
    name: str
    key: str

    @property
    def path(self) -> Path:
        return self.cache / f"{_owner(self.file)}-{self.name}.zip"

    def kept(self) -> dict[str, Any] | None:
        """The facts, if the result is there, intact and of this key."""
        try:
            with _FORMAT.open(self.path) as (manifest, archive):
                is_good = manifest["key"] == self.key and archive.testzip() is None
                return manifest["facts"] if is_good else None
        except InputError:
            return None

    def keep(self, result: Result) -> None:
        _FORMAT.write(self.path, {"key": self.key, "facts": result.facts}, result.members)

    def ensure(self, make: Callable[[], Result]) -> dict[str, Any]:
        if (facts := self.kept()) is None:
            self.keep(result := make())
            return result.facts
        return facts

    def member(self, name: str) -> bytes | None:
        with _FORMAT.open(self.path) as (manifest, archive):
            if manifest["key"] != self.key:
                raise InputError(f"Another run has changed the results of {self.file}. Run again.")
            return archive.read(name) if name in archive.namelist() else None

    def table(self, name: str) -> pl.DataFrame | None:
        content = self.member(f"{name}.parquet")
        return None if content is None else pl.read_parquet(content)


def forget_others(cache: Path, files: Iterable[str]) -> None:
    """Someone whose file was removed from the study must not live on in its cache."""
    owners = set(map(_owner, [WHOLE_STUDY, *files]))
    for path in cache.glob("*-*.zip"):
        if path.name.partition("-")[0] not in owners:
            path.unlink(missing_ok=True)


def forget(cache: Path, file: str) -> None:
    for path in cache.glob(f"{_owner(file)}-*.zip"):
        path.unlink(missing_ok=True)


def _owner(file: str) -> str:
    return hashlib.sha256(file.encode()).hexdigest()[:24]
