"""A result's record: its provenance, its kind, and the SHA-256 that shows whether it was edited."""

import hashlib
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gazelab.core.provenance import provenance as bare_provenance

_MARK, _END = b"<!--gazelab-result ", b" -->\n"
_PAGES, _VIDEO = (".html", ".htm"), ".mp4"
_MP4_BOX_HEAD = 8
_MOST_BYTES = 2**24


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance.json")


def fits_inside(path: Path) -> bool:
    """A page ends with its record as a comment, and a video with a box that players skip."""
    return path.suffix.lower() in (*_PAGES, _VIDEO)


def as_text(file: Path, kind: str, provenance: Mapping[str, Any] | None) -> str:
    record = {**(provenance or bare_provenance({}, {})), "kind": kind, "sha256": _digest(file)}
    return json.dumps(record, indent=2, default=str) + "\n"


def append(file: Path, kind: str, provenance: Mapping[str, Any] | None) -> None:
    # With these two escaped, nothing in a file's name can end the comment or pass for its start.
    text = as_text(file, kind, provenance).replace("<", r"\u003c").replace(">", r"\u003e")
    tail = _MARK + text.encode() + _END
    if file.suffix.lower() == _VIDEO:
        tail = struct.pack(">I4s", _MP4_BOX_HEAD + len(tail), b"free") + tail
    with file.open("ab") as content:
        content.write(tail)


def read(file: Path) -> dict[str, Any] | None:
    """None if it is not gazelab's. One from before results had a `kind` has no `sha256` either."""
    try:
        with file.open("rb") as content:
            return _parsed(content.read(_MOST_BYTES))
    except OSError:
        return None


def read_inside(path: Path) -> dict[str, Any] | None:
    if not fits_inside(path):
        return None
    try:
        _, tail = _tail(path)
    except OSError:
        return None
    return _parsed(tail.removeprefix(_MARK).partition(_END)[0])


def matches(record: Mapping[str, Any], path: Path, *, is_inside: bool) -> bool:
    """Whether the file is the very one that the record was written for."""
    try:
        if not is_inside:
            return bool(record.get("sha256") == _digest(path))
        start, tail = _tail(path)
        size = start - _MP4_BOX_HEAD * (path.suffix.lower() == _VIDEO)
        return not tail.partition(_END)[2] and record.get("sha256") == _digest(path, size)
    except OSError:
        return False


def _parsed(text: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and "gazelab" in record else None


def _tail(path: Path) -> tuple[int, bytes]:
    """Where the last record starts, and all from there on."""
    with path.open("rb") as file:
        first = file.seek(max(path.stat().st_size - _MOST_BYTES, 0))
        end = file.read()
    place = end.rfind(_MARK)
    return (0, b"") if place < 0 else (first + place, end[place:])


def _digest(path: Path, size: int | None = None) -> str:
    """Of the file, or of its first `size` bytes."""
    digest, left = hashlib.sha256(), path.stat().st_size if size is None else size
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 2**20))):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest()
