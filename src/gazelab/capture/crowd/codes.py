"""Participation codes.

A code may be a student number. The database knows it only by a random id, which means nothing
once the code is taken out of the folder.
"""

import re
import secrets
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from gazelab.capture.crowd.folder import DataFolder, read_json, write_json
from gazelab.capture.crowd.limits import MAX_CODE_LENGTH, MAX_CODES
from gazelab.core.errors import InputError
from gazelab.formats.tables.cells import read_typed_table

_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is mistaken for another


def new_code() -> str:
    """A random participation code of two groups of five characters."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


def plain(code: str) -> str:
    """The code without letter case, spaces and dashes, which phones and people change."""
    return re.sub(r"[\s\u2010-\u2015-]", "", unicodedata.normalize("NFKC", code).casefold())


def read_codes(path: str | Path) -> list[str]:
    """The column `code` of a table."""
    return [code for code in read_typed_table(path, ("code",)).text("code") if code]


class Codes:
    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._file = folder, folder.path / "codes.json"
        self._loaded: tuple[object, dict[str, str], dict[str, str]] = (None, {}, {})

    def by_id(self) -> dict[str, str]:
        return self._load()[0]

    def id_of(self, code: str) -> str | None:
        return self._load()[1].get(plain(code))

    def add(self, codes: Iterable[str]) -> list[str]:
        """Returns those that were not there before."""
        with self._folder.locked():
            known, ids = self._load()
            new: dict[str, str] = {}
            for code in codes:
                if not plain(code) or len(code) > MAX_CODE_LENGTH:
                    raise InputError(
                        f"The code '{code[:40]}' is empty or has over {MAX_CODE_LENGTH} "
                        "characters. Change it."
                    )
                if plain(code) not in ids:
                    new.setdefault(plain(code), code)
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
            self._loaded = stamp, known, {plain(code): id_ for id_, code in known.items()}
        return self._loaded[1:]
