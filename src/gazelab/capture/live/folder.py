"""The folder in which `gazelab live` keeps calibrations and recordings."""

import io
import itertools
import re
import shutil
import threading
import unicodedata
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import PIL.Image

from gazelab.camera import Calibration
from gazelab.capture.live.journal import read_journal
from gazelab.core.errors import GazelabWarning, InputError, OutputError
from gazelab.core.file_names import STIMULUS_IMAGE_SUFFIXES
from gazelab.core.outputs import Kind, claim
from gazelab.core.outputs.atomic import atomic_write
from gazelab.core.recording.gaze_file import read_gaze, write_gaze
from gazelab.fatigue.vigilance import has_signs, score_vigilance, vigilance_trials
from gazelab.formats.tables.output import save_table
from gazelab.media.images import UNREADABLE
from gazelab.report.live_report import write_live_report

_JOURNAL = "gazelab-journal.jsonl"
_NEXT_STIMULI, _VIGILANCE = ".next-stimuli", "vigilance.csv"
_LONGEST_NAME = 40
_STAMPED = re.compile(r"(?P<word>.+)-\d{4}-\d\d-\d\d-\d{6}(-\d+)?")
_DRAWING = threading.Lock()  # Matplotlib's settings are shared by all threads.
_SCORES = Kind("table of vigilance scores", (".csv",))


class LiveFolder:
    """`NAME.cal` files, and for each recording a folder `NAME` that holds `NAME.gaze`.

    `extra` calibrations are offered too, wherever they lie.
    """

    def __init__(self, folder: str | Path, *extra: Path) -> None:
        self.path, self._extra = Path(folder), extra

    def calibrations(self, person: str) -> list[dict[str, Any]]:
        """Those that open and are nobody else's: the extra ones, then the newest first."""
        found = []
        for name, path in self._calibration_files().items():
            try:
                if self._is_for(name, person):
                    error = str(Calibration.load(path).expected_error)
                    found.append({"name": name, "error": error})
            except InputError as error:
                warnings.warn(str(error), GazelabWarning, stacklevel=2)
        return found

    def load_calibration(self, name: str, person: str) -> Calibration:
        if (path := self._calibration_files().get(name)) is None:
            raise InputError(f"There is no calibration '{name}' in {self.path}.")
        if not self._is_for(name, person):
            raise InputError(f"{name} was made under another name. Give that name, or calibrate.")
        return Calibration.load(path)

    def _is_for(self, name: str, person: str) -> bool:
        """A file that the user has named, or given, is taken to be the right one."""
        stamped = name not in map(str, self._extra) and _STAMPED.fullmatch(Path(name).stem)
        return not stamped or stamped["word"].casefold() == _word(person).casefold()

    def save_calibration(self, calibration: Calibration, person: str) -> str:
        name = self._free_name(person, ".cal")
        calibration.save(self.path / name)
        return name

    def new_journal(self, person: str, images: Collection[str] = ()) -> Path:
        """The `images` are those from `add_stimulus` that the recording is to keep."""
        folder, sent = self.path / self._free_name(person, ""), self.path / _NEXT_STIMULI
        if lacking := [name for name in images if not (sent / _plain(name)).is_file()]:
            raise InputError(f"{lacking[0]} has not been copied. Choose the files again.")
        try:
            folder.mkdir(parents=True)
            for name in set(images):
                (folder / "stimuli").mkdir(exist_ok=True)
                (sent / name).rename(folder / "stimuli" / name)
        except OSError as error:
            raise OutputError(f"Cannot make {folder}: {error.strerror}.") from error
        shutil.rmtree(sent, ignore_errors=True)
        return folder / _JOURNAL

    def finish(self, journal: Path) -> Path | None:
        """Turn a journal into its `.gaze` file. One without samples leaves nothing."""
        folder = journal.parent
        if (recording := read_journal(journal)) is None:
            journal.unlink()
            shutil.rmtree(folder / "stimuli", ignore_errors=True)
            with suppress(OSError):  # Something else has been put there.
                folder.rmdir()
            return None
        if has_signs(recording):
            scores = score_vigilance(recording)
            save_table(scores, claim(folder / _VIGILANCE, _SCORES))
            recording = replace(recording, trials=vigilance_trials(scores))
        write_gaze(recording, path := folder / f"{folder.name}.gaze")
        journal.unlink()
        return path

    def recover(self) -> Iterator[Path]:
        """Finish the recordings that a crash left open."""
        shutil.rmtree(self.path / _NEXT_STIMULI, ignore_errors=True)
        yield from filter(None, map(self.finish, sorted(self.path.glob(f"*/{_JOURNAL}"))))

    def recordings(self) -> list[dict[str, Any]]:
        """The newest first."""
        files = [file for file in self.path.glob("[!.]*/*.gaze") if file.stem == file.parent.name]
        return [
            {"name": file.stem, "vigilance": file.with_name(_VIGILANCE).is_file()}
            for file in sorted(files, key=lambda file: -file.stat().st_mtime)
        ]

    def vigilance(self, name: str) -> Path:
        if not (path := self.recording(name).with_name(_VIGILANCE)).is_file():
            raise InputError(f"'{name}' is not a recording of the vigilance task.")
        return path

    def recording(self, name: str) -> Path:
        path = self.path / _plain(name) / f"{name}.gaze"
        if not path.is_file():
            raise InputError(f"There is no recording '{name}' in {self.path}.")
        return path

    def report(self, name: str) -> Path:
        return self.recording(name).with_name("report.html")

    def add_stimulus(self, file: str, content: bytes) -> None:
        """Before the start, so that nothing is refused or lost after it has been shown."""
        path = self.path / _NEXT_STIMULI / _plain(file)
        try:
            PIL.Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"])
        except UNREADABLE as error:
            raise InputError(f"{file} is not a PNG, JPEG, GIF, WebP or BMP image.") from error
        if path.suffix.lower() not in STIMULUS_IMAGE_SUFFIXES:
            endings = ", ".join(STIMULUS_IMAGE_SUFFIXES)
            raise InputError(f"{file}: end its name in one of {endings}.")
        with atomic_write(path) as scratch:
            scratch.write_bytes(content)

    def write_report(self, name: str) -> None:
        path = self.recording(name)
        stimuli = path.with_name("stimuli")
        with _DRAWING:
            write_live_report(
                read_gaze(path), name, self.report(name), stimuli if stimuli.is_dir() else None
            )

    def _calibration_files(self) -> dict[str, Path]:
        own = sorted(self.path.glob("[!.]*.cal"), key=lambda path: -path.stat().st_mtime)
        return {str(path): path for path in self._extra} | {path.name: path for path in own}

    def _free_name(self, person: str, suffix: str) -> str:
        stem = f"{_word(person)}-{datetime.now():%Y-%m-%d-%H%M%S}"
        names = (f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in itertools.count(1))
        return next(name for name in names if not (self.path / name).exists())


def _word(person: str) -> str:
    return re.sub(r"\W+", "-", person).strip("-")[:_LONGEST_NAME] or "participant"


def _plain(name: str) -> str:
    # A Windows path splits at either kind of slash, and at a drive's colon.
    is_name = PureWindowsPath(name).name == name and not name.startswith(".")
    # Odd spaces are welcome: macOS has a narrow one in each screenshot's name.
    is_text = not {*map(unicodedata.category, name)} & {"Cc", "Cs", "Zl", "Zp"}
    if not (is_name and is_text and 0 < len(name.encode()) <= 255):
        raise InputError(f"{name!r} is not a plain file name. Rename the file.")
    return name
