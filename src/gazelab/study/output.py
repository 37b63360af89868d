"""A study's output folder. Files are made out of sight and moved in whole."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gazelab.core.atomic import atomic_write
from gazelab.core.errors import OutputError
from gazelab.study.inputs import visible_files
from gazelab.study.settings import Settings

CACHE, PROVENANCE, REPORT, STATUS = (
    *(".gazelab-cache", "gazelab-study.json", "report.html", "status.csv"),
)
RECORDINGS = "recordings"
TABLES = (
    *("participants", "recordings", "trials", "events", "aoi_measures", "aoi_transitions"),
    *("reading", "windows", "saliency", "conditions", "comparisons"),
)
_OWN_NAMES = (PROVENANCE, REPORT, STATUS, "saliency.html", *(f"{name}.csv" for name in TABLES))


def is_output(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (CACHE, PROVENANCE))


@dataclass(frozen=True)
class Output:
    """The record in the cache lists what was written, so that nothing else is ever removed."""

    path: Path

    @property
    def cache(self) -> Path:
        return self.path / CACHE

    @property
    def staging(self) -> Path:
        return self.cache / ".partial-output"

    def current(self, key: str) -> dict[str, Any] | None:
        """The summary of the last run, if that had this key and its files are as it left them."""
        record = self._record()
        is_same = record.get("key") == key and record["files"] == self._stamps(record["files"])
        return record["summary"] if is_same else None

    def publish(self, key: str, summary: dict[str, Any]) -> None:
        """Move in what is staged. What earlier runs left would pass for this one's, and goes."""
        new = [file.relative_to(self.staging).as_posix() for file in visible_files(self.staging)]
        stale = {*self._record().get("files", ()), *_OWN_NAMES} - {*new, STATUS}
        self._note({"files": sorted({*new, *stale})})
        for name in stale:
            (self.path / name).unlink(missing_ok=True)
        for name in new:
            self.move_in(name)
        self._note({"key": key, "files": self._stamps(new), "summary": summary})
        for folder in sorted((self.path / RECORDINGS).glob("**/"), reverse=True):
            with suppress(OSError):  # It is not empty.
                folder.rmdir()

    def move_in(self, name: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).replace(self.path / name)

    def _stamps(self, names: Iterable[str]) -> dict[str, list[int]]:
        found = {name: (self.path / name).stat() for name in names if (self.path / name).is_file()}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}

    def _record(self) -> dict[str, Any]:
        try:
            record = json.loads((self.cache / "written.json").read_bytes())
        except (OSError, ValueError):
            return {}
        inside = all((self.path / n).resolve().is_relative_to(self.path) for n in record["files"])
        return record if inside else {}

    def _note(self, record: dict[str, Any]) -> None:
        with atomic_write(self.cache / "written.json") as scratch:
            scratch.write_text(json.dumps(record), encoding="utf-8")


def check_output(path: Path, settings: Settings) -> None:
    """Refuse a folder in which a result could replace an input or another file of the user's."""
    own = [path / name for name in (*_OWN_NAMES, RECORDINGS, CACHE)]
    given = filter(None, settings.some("folder", "stimuli", "aois", "participants").values())
    for source in given:
        holds_it = any(source.is_relative_to(name) for name in own)
        if (
            holds_it
            or source == path
            or (source != settings.folder and path.is_relative_to(source))
        ):
            raise OutputError(f"{path} would mix results with {source}. Give -o a new folder.")
    if path.exists() and not path.is_dir():
        raise OutputError(f"{path} is a file. Give -o a folder.")
    if path.exists() and not is_output(path):
        # Inside the study, all that it holds might be recordings, which would go unread.
        taken = path.glob("[!.]*") if path.is_relative_to(settings.folder) else own
        if found := next((file for file in taken if file.exists()), None):
            raise OutputError(f"{found} is not from an earlier run. Give -o a new folder.")


@contextmanager
def open_output(path: Path) -> Iterator[Output]:
    """The folder, for one run at a time, without what a killed run left half done."""
    output = Output(path)
    try:
        output.cache.mkdir(parents=True, exist_ok=True)
        with FileLock(output.cache / "lock", timeout=0):
            _sweep(output)
            output.staging.mkdir()
            yield output
            _sweep(output)
    except Timeout as error:
        raise OutputError(f"Another run is writing to {path}. Wait for it to end.") from error
    except OSError as error:
        raise OutputError(
            f"Cannot write {error.filename2 or error.filename or path}: {error.strerror}. "
            "Close it in other programs, and check that the disk has room."
        ) from error


def _sweep(output: Output) -> None:
    for path in output.cache.glob(".partial-*"):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
