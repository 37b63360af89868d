"""The container of all stored data: a zip of a JSON manifest and plain-data members."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.outputs import Destination, Kind, claim, write_result
from gazelab.core.outputs.atomic import atomic_write
from gazelab.core.provenance import __version__

MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 16 * 2**30
# RuntimeError stands for a password, and for a kind of compression that zipfile lacks.
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BAD_CONTENT = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_DAMAGE = (*_BAD_ZIP, *_BAD_CONTENT, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class ArchiveFormat:
    """One kind of stored data, and the newest version of its layout."""

    name: str
    version: int

    @property
    def kind(self) -> Kind:
        name = self.name.removeprefix("gazelab ")
        return Kind(name, (), lambda path: bool(self.manifest_of(path)), describes_itself=True)

    def save(
        self,
        path: Destination,
        manifest: Mapping[str, Any],
        members: Mapping[str, bytes],
        *,
        overwrite: bool = False,
    ) -> None:
        """Write a result. Without `overwrite`, it replaces only a file of this format."""
        with write_result(claim(path, self.kind, overwrite=overwrite)) as scratch:
            self._fill(scratch, manifest, members)

    def write(
        self, path: str | Path, manifest: Mapping[str, Any], members: Mapping[str, bytes]
    ) -> None:
        """Write a working file, such as a cache. It replaces what is there."""
        with atomic_write(path) as scratch:
            self._fill(scratch, manifest, members)

    def _fill(self, file: Path, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
        header = {"format": self.name, "format_version": self.version, "written_by": __version__}
        text = json.dumps({**header, **manifest}, indent=1)
        with zipfile.ZipFile(file, "w") as archive:
            # ZipInfo's fixed date makes equal content give equal bytes.
            for name, content in {MANIFEST: text.encode(), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), content)

    def manifest_of(self, path: str | Path) -> dict[str, Any] | None:
        """None unless the file is of this format, in a version that can be read."""
        with suppress(InputError), self.open(path) as (manifest, _):
            return manifest
        return None

    @contextmanager
    def open(self, path: str | Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
        """Yield the manifest and the zip. Damage met inside the block becomes an InputError."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{path} unpacks to more than the limit of "
                        f"{MAX_UNPACKED_BYTES // 2**30} GB. Store the data in several files."
                    )
                manifest = parse_json(archive.read(MANIFEST))
                self._check(path, manifest)
                yield manifest, archive
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not a {self.name}, or is damaged: {_fault(error)}. "
                "Check the name, or copy the file again from its source."
            ) from error

    def _check(self, path: str | Path, manifest: Mapping[str, Any]) -> None:
        if not str(manifest["format"]).startswith("gazelab "):
            raise KeyError("format")
        if manifest["format"] != self.name:
            raise InputError(f"{path} is a {manifest['format']}. Give a {self.name} here.")
        if manifest["format_version"] > self.version:
            raise InputError(
                f"{path} has format version {manifest['format_version']}, and this gazelab reads "
                f"up to version {self.version}. Upgrade gazelab to open it."
            )


def _fault(error: Exception) -> str:
    if isinstance(error, BadJson):
        return f"its manifest {error}"
    if isinstance(error, _BAD_ZIP):
        return "it cannot be unpacked as a zip file"
    return "a part of it is missing, or is not what the format has there"


MAX_DEPTH = 64


class BadJson(ValueError):
    """Its text ends a sentence that starts with the file."""


def parse_json(text: str | bytes) -> Any:
    """Depth is limited, since whatever copies or prints the value would recurse as deep."""
    too_deep = BadJson(f"is nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadJson("is not valid JSON") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inside = (one.values() if isinstance(one, dict) else one for one in level if _nests(one))
        if not (level := [child for children in inside for child in children if _nests(child)]):
            return value
    raise too_deep


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)
