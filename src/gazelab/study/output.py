"""A study's output folder. Files are made out of sight and moved in whole."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gazelab.core.archive import parse_json
from gazelab.core.errors import OutputError
from gazelab.core.outputs import RECORDS, Kind, Outputs, ResultFolder, write_result
from gazelab.core.outputs import record as result_record
from gazelab.core.outputs.atomic import atomic_write
from gazelab.study.inputs import visible_files
from gazelab.study.settings import Settings

CACHE, PROVENANCE, REPORT, STATUS = (
    *(".gazelab-cache", "gazelab-study.json", "report.html", "status.csv"),
)
RECORDINGS, FIGURES = "recordings", "figures"
TABLES = (
    *("participants", "recordings", "trials", "events", "aoi_measures", "aoi_transitions"),
    *("reading", "reading_regions", "windows", "saliency", "conditions", "comparisons"),
    *("epochs", "looks_by_epoch", "pupil_by_epoch", "aoi_periods", "pupil_periods"),
    *("looks_over_time", "pupil_over_time", "curves", "clusters", "divergence"),
)
_OWN_NAMES = (PROVENANCE, REPORT, STATUS, "saliency.html", *(f"{name}.csv" for name in TABLES))
_ANY_PAGE = b"<footer>Made with gazelab "


def is_output(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (CACHE, PROVENANCE))


@dataclass(frozen=True)
class OutputFolder:
    """A note in the cache lists what the last run wrote, so that a like one writes nothing."""

    path: Path
    provenance: Mapping[str, Any] | None = None
    overwrite: bool = False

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
        new, results = _names_in(self.staging, self.staging), self.results()
        for name in (STATUS, *new):
            results.claim(name)
        self._note({})
        # Each file tells what it is, so a person's page goes even if cache and records have gone.
        left = {*_OWN_NAMES, *_names_in(self.path / RECORDINGS, self.path)}
        left |= {*_names_in(self.path / FIGURES, self.path)}
        results.remove(left - {STATUS, *new})
        results.remove_unclaimed()
        self.move_in(new, results)
        self._note({"key": key, "files": self._stamps(new), "summary": summary})
        for top in (self.path, self.path / RECORDS):
            for folder in sorted((top / RECORDINGS).glob("**/"), reverse=True):
                with suppress(OSError):  # It is not empty.
                    folder.rmdir()

    def results(self) -> ResultFolder:
        return Outputs(overwrite=self.overwrite).folder(self.path, _kind(self.path))

    def move_in(self, names: Iterable[str], results: ResultFolder) -> None:
        for name in names:
            with write_result(results.claim(name), self.provenance) as scratch:
                (self.staging / name).replace(scratch)

    def _stamps(self, names: Iterable[str]) -> dict[str, list[int]]:
        found = {name: (self.path / name).stat() for name in names if (self.path / name).is_file()}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}

    def _record(self) -> dict[str, Any]:
        try:
            return dict(parse_json((self.cache / "written.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _note(self, record: dict[str, Any]) -> None:
        with atomic_write(self.cache / "written.json") as scratch:
            scratch.write_text(json.dumps(record), encoding="utf-8")


def _names_in(folder: Path, top: Path) -> list[str]:
    return [file.relative_to(top).as_posix() for file in visible_files(folder) if file.is_file()]


def _kind(path: Path) -> Kind:
    """Where files have no records, the study's own record says that the folder is a run's."""
    has_records = (path / RECORDS / f"{PROVENANCE}.json").exists()
    study = None if has_records else result_record.read(path / PROVENANCE)
    inputs = {name.partition(" [")[0] for name in (study or {}).get("recordings", ())}

    def recognises(file: Path) -> bool:
        name = file.relative_to(path).as_posix()
        if study is not None and name.startswith(f"{FIGURES}/"):
            return file.name in study.get("figures", ())
        if study is None or not name.startswith(f"{RECORDINGS}/"):
            return study is not None and name in _OWN_NAMES
        stem = name.removeprefix(f"{RECORDINGS}/").removesuffix(file.suffix)
        if file.suffix == ".html":
            return _ANY_PAGE in file.read_bytes()
        return file.suffix == ".cal" or (file.suffix == ".gaze" and stem in inputs)

    return Kind("study results", recognises=recognises)


def check_output(path: Path, settings: Settings) -> None:
    """Refuse a folder whose results would be mixed with inputs, or would hide them."""
    own = [path / name for name in (*_OWN_NAMES, RECORDINGS, FIGURES, CACHE)]
    given = filter(
        None, settings.some("folder", "stimuli", "aois", "participants", "references").values()
    )
    for source in (*given, *filter(None, [settings.trial_table, settings.epoch_table])):
        holds_it = any(source.is_relative_to(name) for name in own)
        if (
            holds_it
            or source == path
            or (source != settings.folder and path.is_relative_to(source))
        ):
            raise OutputError(
                f"{path} would mix results with {source}. Give a new folder as `output`."
            )
    # A folder of results is not searched, so recordings in it would go unread.
    is_searched = path.is_relative_to(settings.folder) and path.is_dir() and not is_output(path)
    if is_searched and (found := next(path.glob("[!.]*"), None)):
        raise OutputError(f"{found} is not from an earlier run. Give a new folder as `output`.")


@contextmanager
def open_output(
    path: Path, provenance: Mapping[str, Any] | None = None, *, overwrite: bool = False
) -> Iterator[OutputFolder]:
    """The folder, for one run at a time, without what a killed run left half done."""
    output = OutputFolder(path, provenance, overwrite)
    results = output.results()
    for name in _OWN_NAMES:
        results.claim(name)
    try:
        output.cache.mkdir(parents=True, exist_ok=True)
        with FileLock(output.cache / "lock", timeout=0):
            if output.staging.exists():  # A kill may have left a page under a scratch name.
                _sweep(output.path)
                for folder in (RECORDINGS, FIGURES, RECORDS):
                    _sweep(output.path / folder, "**/")
            _sweep(output.cache)
            output.staging.mkdir()
            yield output
            _sweep(output.cache)
    except Timeout as error:
        raise OutputError(f"Another run is writing to {path}. Wait for it to end.") from error
    except OSError as error:
        raise OutputError(
            f"Cannot write {error.filename2 or error.filename or path}: {error.strerror}. "
            "Close it in other programs, and check that the disk has room."
        ) from error


def _sweep(folder: Path, below: str = "") -> None:
    for path in [*folder.glob(f"{below}.partial-*")]:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
