"""The container of all stored data: a zip of a JSON manifest and plain-data members."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazelab.core.atomic import atomic_write
from gazelab.core.errors import InputError
from gazelab.core.version import __version__

MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 16 * 2**30


@dataclass(frozen=True)
class ArchiveFormat:
    """One kind of stored data, and the newest version of its layout."""

    name: str
    version: int

    def write(
        self, path: str | Path, manifest: Mapping[str, Any], members: Mapping[str, bytes]
    ) -> None:
        header = {"format": self.name, "format_version": self.version, "written_by": __version__}
        text = json.dumps({**header, **manifest}, indent=1)
        with atomic_write(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            # ZipInfo's fixed date makes equal content give equal bytes.
            for name, content in {MANIFEST: text.encode(), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), content)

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
                manifest = json.loads(archive.read(MANIFEST))
                self._check(path, manifest)
                yield manifest, archive
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is not a {self.name}, or is damaged ({error}). "
                "Check the name, or copy the file again from its source."
            ) from error

    def _check(self, path: str | Path, manifest: Mapping[str, Any]) -> None:
        if manifest["format"] != self.name:
            raise InputError(f"{path} is a {manifest['format']}. Give a {self.name} here.")
        if manifest["format_version"] > self.version:
            raise InputError(
                f"{path} has format version {manifest['format_version']}, and this gazelab reads "
                f"up to version {self.version}. Upgrade gazelab to open it."
            )
