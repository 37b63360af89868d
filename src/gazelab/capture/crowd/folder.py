"""A study's data folder, with its participation codes.

Whatever shows or names a person lives here and never in the database, whose logs and backups are
beyond the reach of an erasure. A code may be a student number, so the database knows it only by a
random id, which means nothing once the code is taken out of the folder.
"""

import json
import os
import re
import secrets
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from gazelab.capture.crowd.limits import MAX_CODE_LENGTH, MAX_CODES
from gazelab.capture.crowd.study import TEMPLATE
from gazelab.core.archive import parse_json
from gazelab.core.errors import InputError, OutputError
from gazelab.core.outputs.atomic import atomic_write
from gazelab.formats.tables.cells import read_typed_table

STATE_FILE, _VERSION = "capture.json", 1
_MIN_SECRET_LENGTH = 20

_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is mistaken for another


class DataFolder:
    """With `create`, what is missing is made. A folder may hold a study.toml beforehand."""

    COMMAND, TEMPLATE, HAS_DASHBOARD = "capture", TEMPLATE, True

    def __init__(self, path: str | Path, *, create: bool = False) -> None:
        self.path = Path(path).resolve()
        self.study_file, self.secret_file = self.path / self.TEMPLATE.name, self.path / "secret"
        self.participants = self.path / "participants"
        self._state_file = self.path / STATE_FILE
        self._format = f"gazelab {self.COMMAND} folder"
        if self._state_file.is_file():
            self._check_format()
        elif not create:
            raise InputError(
                f"{path} holds no {self.COMMAND} study. Give `data` the folder that "
                f"`gazelab {self.COMMAND} serve` printed."
            )
        if create:
            self._create()
        self.study_id: str = self.state()["study_id"]

    def _check_format(self) -> None:
        state = self.state()
        if state.get("format") != self._format:
            other = re.fullmatch(r"(gazelab \w+) folder", str(state.get("format")))
            fault = f"is for `{other[1]}`" if other else "is not gazelab's"
            raise InputError(f"{self._state_file} {fault}. Choose another `data` folder.")
        if state["format_version"] > _VERSION:
            raise InputError(
                f"{self.path} was made by a later gazelab. Upgrade gazelab to open it."
            )

    def _create(self) -> None:
        with writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.participants.mkdir(mode=0o700, exist_ok=True)
        header = {"format": self._format, "format_version": _VERSION}
        state = {**header, "study_id": secrets.token_hex(16), "database": None}
        state |= {"exports": [], "erased_after_export": []}
        ignored = "/participants/\n/secret\n/capture.*\n/codes.json\n/.lock\n"
        with self.locked():
            for file, text in {
                self.study_file: self.TEMPLATE.read_text("utf-8"),
                **(
                    {self.secret_file: secrets.token_urlsafe(32) + "\n"}
                    if self.HAS_DASHBOARD
                    else {}
                ),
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

    def details(self, number: int) -> dict[str, Any]:
        """A participant's consent, task, browser, IDs and answers."""
        return read_json(self.of(number) / "participant.json")

    def save_details(self, number: int, details: dict[str, Any]) -> None:
        write_json(self.of(number) / "participant.json", details)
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


def new_code() -> str:
    """A random participation code of two groups of five characters."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


def normalised(code: str) -> str:
    """The code without letter case, spaces and dashes, which phones and people change."""
    return re.sub(r"[\s\u2010-\u2015-]", "", unicodedata.normalize("NFKC", code).casefold())


def read_codes(path: str | Path) -> list[str]:
    """The participation codes in the column `code` of the table at `path`, without empty cells."""
    return [code for code in read_typed_table(path, ("code",)).text("code") if code]


class Codes:
    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._file = folder, folder.path / "codes.json"
        self._loaded: tuple[object, dict[str, str], dict[str, str]] = (None, {}, {})

    def by_id(self) -> dict[str, str]:
        return self._load()[0]

    def id_of(self, code: str) -> str | None:
        return self._load()[1].get(normalised(code))

    def add(self, codes: Iterable[str]) -> list[str]:
        """Returns those that were not there before."""
        with self._folder.locked():
            known, ids = self._load()
            new: dict[str, str] = {}
            for code in codes:
                if not normalised(code) or len(code) > MAX_CODE_LENGTH:
                    raise InputError(
                        f"The code '{code[:40]}' is empty or has over {MAX_CODE_LENGTH} "
                        "characters. Change it."
                    )
                if normalised(code) not in ids:
                    new.setdefault(normalised(code), code)
            if len(known) + len(new) > MAX_CODES:
                raise InputError(f"A study may have {MAX_CODES} codes. Add fewer.")
            write_json(self._file, known | {secrets.token_hex(16): c for c in new.values()})
        return list(new.values())

    def remove(self, ids: Collection[str]) -> None:
        with self._folder.locked():
            for left_by_a_crash in self._folder.path.glob(".partial-*.json"):
                left_by_a_crash.unlink()
            known = self.by_id()
            if any(id_ in known for id_ in ids):
                write_json(self._file, {id_: c for id_, c in known.items() if id_ not in ids})

    def _load(self) -> tuple[dict[str, str], dict[str, str]]:
        """Commands change the file while the server runs."""
        if not self._file.exists():
            return {}, {}
        stat = self._file.stat()
        if (stamp := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._loaded[0]:
            known = read_json(self._file)
            self._loaded = stamp, known, {normalised(code): id_ for id_, code in known.items()}
        return self._loaded[1:]
