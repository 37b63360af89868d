"""A study's data folder.

Whatever shows or names a person lives here and never in the database, whose logs and backups are
beyond the reach of an erasure.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from gazelab.capture.crowd.study import TEMPLATE
from gazelab.core.atomic import atomic_write
from gazelab.core.errors import InputError, OutputError
from gazelab.core.stored_json import parse_json

_FORMAT, _VERSION = "gazelab capture folder", 1
_MIN_SECRET_LENGTH = 20


class DataFolder:
    """With `create`, what is missing is made. A folder may hold a study.toml beforehand."""

    def __init__(self, path: str | Path, *, create: bool = False) -> None:
        self.path = Path(path).resolve()
        self.study_file, self.secret_file = self.path / "study.toml", self.path / "secret"
        self.participants = self.path / "participants"
        self._state_file = self.path / "capture.json"
        if create:
            self._create()
        elif not self._state_file.is_file():
            raise InputError(
                f"{path} holds no capture study. Give --data the folder that "
                "`gazelab capture serve` printed."
            )
        state = self.state()
        if state.get("format") != _FORMAT:
            raise InputError(f"{self._state_file} is not gazelab's. Choose another --data folder.")
        if state["format_version"] > _VERSION:
            raise InputError(f"{path} was made by a later gazelab. Upgrade gazelab to open it.")
        self.study_id: str = state["study_id"]

    def _create(self) -> None:
        with writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.participants.mkdir(mode=0o700, exist_ok=True)
        header = {"format": _FORMAT, "format_version": _VERSION}
        state = {**header, "study_id": secrets.token_hex(16), "database": None}
        state |= {"exports": [], "erased_after_export": []}
        ignored = "/participants/\n/secret\n/capture.*\n/codes.json\n/.lock\n"
        with self.locked():
            for file, text in {
                self.study_file: TEMPLATE.read_text("utf-8"),
                self.secret_file: secrets.token_urlsafe(32) + "\n",
                self.path / ".gitignore": ignored,
                self._state_file: json.dumps(state, indent=1),
            }.items():
                if not file.exists():
                    _write_private(file, text)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps the server and the commands from changing the folder's own files at once."""
        with writing(self.path), FileLock(self.path / ".lock"):
            yield

    def state(self) -> dict[str, Any]:
        return read_json(self._state_file)

    def save_state(self, **changes: Any) -> None:
        """Call it while the folder is `locked`."""
        write_json(self._state_file, self.state() | changes)

    def secret(self) -> str:
        secret = self.secret_file.read_text("utf-8-sig", errors="replace").strip()
        if len(secret) < _MIN_SECRET_LENGTH or not (secret.isascii() and secret.isprintable()):
            raise InputError(
                f"{self.secret_file} needs at least {_MIN_SECRET_LENGTH} ASCII characters. "
                "Delete the file to get a new secret."
            )
        return secret

    def of(self, number: int) -> Path:
        return self.participants / f"{number:05}"

    def has(self, number: int) -> bool:
        return (self.of(number) / "participant.json").is_file()

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.participants.glob("[0-9]" * 5))

    def dot_file(self, number: int, dot: int) -> Path:
        return self.of(number) / f"{dot:04}.dot"

    def particulars(self, number: int) -> dict[str, Any]:
        """A participant's consent, task, browser, IDs and answers."""
        return read_json(self.of(number) / "participant.json")

    def save_particulars(self, number: int, particulars: dict[str, Any]) -> None:
        write_json(self.of(number) / "participant.json", particulars)
        sync_folder(self.participants)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot change {error.filename or path}: {error.strerror}. "
            "Check that you may write there and that the disk has room."
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(parse_json(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read {path}: it is damaged or locked. Restore it from a backup."
        ) from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    _write_private(path, json.dumps(content, indent=1))


def _write_private(path: Path, text: str) -> None:
    with atomic_write(path) as scratch:
        scratch.chmod(0o600)
        scratch.write_text(text, "utf-8")
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new name survives a power cut only once its folder is flushed. Windows has no such call."""
    if os.name == "posix":
        with writing(path):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
