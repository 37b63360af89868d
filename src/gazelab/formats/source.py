"""A file on its way in: its bytes, what the user said about it, and what was found amiss."""

import gzip
import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import charset_normalizer
import polars as pl

from gazelab.core.errors import InputError, listing
from gazelab.core.screen import Screen

MAX_WHOLE_BYTES = 2 * 2**30
_HEAD_BYTES = 2**18


class SeveralRecordings(InputError):
    """A file holds several participants or recordings. `names` are the values for `select`."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave unsaid. `gazelab.read` describes each."""

    columns: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    rate_hz: float | None = None
    unit: str | None = None
    select: str | None = None
    origin: str | None = None
    valid_codes: Mapping[str, Collection[str]] = field(default_factory=dict)
    screen_px: tuple[int, int] | None = None
    screen_cm: tuple[float, float] | None = None

    def screen(self, stated: Screen | None) -> Screen | None:
        """The screen that a file `stated`, with the sizes that the user gave in its place."""
        if self.screen_px:
            width, height = self.screen_px
            stated = replace(stated or Screen(1, 1), width_px=width, height_px=height)
        if stated and self.screen_cm:
            stated = replace(stated, width_cm=self.screen_cm[0], height_cm=self.screen_cm[1])
        return stated


@dataclass
class Findings:
    """What the readers of one recording's files come to know, beside its data."""

    notes: list[str] = field(default_factory=list)
    """What the user must be warned of."""
    obeyed: set[str] = field(default_factory=set)
    """The options that were acted on, of those that only some files leave open."""
    files: set[Path] = field(default_factory=set)
    """The further files that were opened or looked for."""
    participant: str | None = None


@dataclass
class Source:
    """One file, gzipped or not."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    found: Findings = field(default_factory=Findings)

    @property
    def notes(self) -> list[str]:
        return self.found.notes

    def pieces(self, size: int, limit: int) -> Iterator[bytes]:
        """The unpacked bytes, about `size` at a time, as far as they are intact."""
        parts: list[bytes] = []
        total = given = 0
        try:
            with self.path.open("rb") as raw:
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
                stored = self.path.stat().st_size
                while part := file.read1(size):
                    total += len(part)
                    if max(stored, total) > limit:
                        raise InputError(
                            f"{self.path} is over the limit of {limit // 2**20} MB. Split it."
                        )
                    parts.append(part)
                    if total - given >= size:
                        yield b"".join(parts)
                        parts, given = [], total
        except EOFError:
            self.note(f"it is cut short after {total} unpacked bytes.")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self.damaged("it cannot be unpacked") from error
        except OSError as error:
            message = f"Cannot read {self.path}: {error.strerror}. Check the name."
            raise InputError(message) from error
        yield b"".join(parts)

    @cached_property
    def head(self) -> bytes:
        return next(self.pieces(_HEAD_BYTES, limit=2**62))[:_HEAD_BYTES]

    @cached_property
    def head_text(self) -> str:
        """The ASCII letters of the first part, which are enough to recognise a format."""
        return self.head.replace(b"\0", b"").decode("ascii", "ignore")

    def content(self, limit: int = MAX_WHOLE_BYTES) -> bytes:
        return b"".join(self.pieces(2**24, limit))

    def text(self, limit: int = MAX_WHOLE_BYTES) -> str:
        return self.decode(self.content(limit))

    def decode(self, content: bytes) -> str:
        # Tables of numbers look like noise to the library's guesses, so they get no say.
        order = ["utf_8", "utf_16", "cp1252", "latin_1"]
        readings = charset_normalizer.from_bytes(content, threshold=1e9, cp_isolation=order)
        return str(min(readings, key=lambda reading: order.index(reading.encoding)))

    def json(self) -> Any:
        with self.parsing():
            return json.loads(self.text())

    def at(self, path: Path) -> Self:
        """Another file of the same recording."""
        self.found.files.add(path)
        return replace(self, path=path)

    def beside(self, name: str) -> Self | None:
        other = self.at(self.path.parent / name)
        return other if other.path.is_file() else None

    def note(self, text: str) -> None:
        if (note := f"{self.path.name}: {text}") not in self.notes:
            self.notes.append(note)

    def note_cut(self, place: str) -> None:
        self.note(f"it is cut short in {place}. What comes before was read.")

    def choose(self, names: Iterable[str], what: str) -> str:
        """The only name, or the one that the user selected."""
        names = list(names)
        wanted = (self.options.select or "").casefold()
        exact = [name for name in names if f" / {wanted} / " in f" / {name.casefold()} / "]
        matches = exact or [name for name in names if wanted in name.casefold()]
        if wanted and len(matches) == 1:
            self.found.obeyed.add("select")
        if len(names) == 1:
            return names[0]
        if len(matches) != 1:
            message = (
                f"{self.path} holds {len(names)} {what}: {listing(names)}. Name one with `select`."
            )
            if not wanted and what in ("participants", "recordings"):
                raise SeveralRecordings(message, names)
            raise InputError(message)
        return matches[0]

    def damaged(self, cause: str | Exception) -> InputError:
        """`cause` is in our own words, or an error whose text would mean nothing to the user."""
        reason = cause if isinstance(cause, str) else "it is not laid out as its format requires"
        if isinstance(cause, KeyError):
            reason = f"no {cause}"
        elif isinstance(cause, json.JSONDecodeError):
            reason = f"line {cause.lineno} is not JSON"
        elif isinstance(cause, RecursionError):
            reason = "it is nested too deeply"
        return InputError(
            f"{self.path} is damaged ({reason[:200]}). Copy or export it again from its source."
        )

    def unusable(self, reason: str) -> InputError:
        return InputError(f"{self.path}: {reason}.")

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Inside, data that is not laid out as its format says becomes an InputError."""
        try:
            yield
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
            pl.exceptions.PolarsError,
        ) as error:
            raise self.damaged(error) from error
