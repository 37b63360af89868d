"""Results that are kept because they are slow to make, under a key of all that they depend on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazelab.core.archive import ArchiveFormat
from gazelab.core.errors import InputError, OutputError
from gazelab.core.provenance import __version__

_FORMAT = ArchiveFormat("gazelab cache", version=1)


def cache_key(*parts: object) -> str:
    """Of JSON data and bytes. Each version of gazelab has keys of its own."""

    def spelled(part: object) -> str:
        return hashlib.sha256(part).hexdigest() if isinstance(part, bytes) else str(part)

    text = json.dumps([__version__, *parts], sort_keys=True, default=spelled)
    return hashlib.sha256(text.encode()).hexdigest()


def make_cache_folder(folder: Path) -> None:
    """A new cache is for its owner alone, since it may hold faces."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot make the cache {folder}: {error.strerror}. Choose another `cache`."
        ) from error


@dataclass(frozen=True)
class CacheFile:
    """One result: JSON `facts`, and files by name. A damaged or outdated one holds nothing."""

    path: Path
    key: str

    def save(self, facts: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
        _FORMAT.write(self.path, {"key": self.key, "facts": facts}, members)

    def facts(self) -> dict[str, Any] | None:
        try:
            with _FORMAT.open(self.path) as (manifest, archive):
                is_good = manifest["key"] == self.key and archive.testzip() is None
                return manifest["facts"] if is_good else None
        except InputError:
            return None

    def member(self, name: str) -> bytes | None:
        """For a result whose `facts` were found."""
        with _FORMAT.open(self.path) as (manifest, archive):
            if manifest["key"] != self.key:
                raise InputError(f"Another run has changed {self.path}. Run again.")
            return archive.read(name) if name in archive.namelist() else None
