"""Storing a recording as a result.

A recording may be the only copy of its data. So one is replaced unasked only by the command that
made it, and only while the files that it was made from are there. One from a live camera never is.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gazelab.core.outputs import Destination, Kind, Output, Outputs, write_result
from gazelab.core.recording import Recording, gaze_file
from gazelab.formats import stored

_SUFFIXES = (".csv", ".parquet", ".gaze")
_PLAIN = "recording"
_HEADER = Kind("remainder of a recording", recognises=stored.is_header, describes_itself=True)


@dataclass(frozen=True)
class _RecordingKind(Kind):
    sources: tuple[Path, ...] = ()


def claim_recording(
    outputs: Outputs, path: Destination, name: str = _PLAIN, sources: Sequence[Path] = ()
) -> Output:
    """`name` says how it is made, as in "tracked recording", and `sources` from what."""
    return _claim(outputs, path, name, sources, None)


def write(recording: Recording, path: Destination, *, overwrite: bool = False) -> None:
    """Store a recording whole, as `.gaze`, `.parquet` or `.csv`.

    Args:
        recording: Any recording. It reads back exactly.
        path: Its suffix chooses the format. A CSV holds the samples, and the rest goes beside it,
            in `NAME.csv.gazelab.json`.
        overwrite: Replace whatever is there. Without it, only a recording that this function wrote
            is replaced, and none from a live camera.
    """
    output = _claim(Outputs(overwrite=overwrite), path, _PLAIN, (), recording)
    sources = output.kind.sources if isinstance(output.kind, _RecordingKind) else ()
    origin = {"kind": output.kind.name, "sources": [relative(s, output.path) for s in sources]}
    suffix = output.path.suffix.lower()
    beside = partial(stored.write_sidecar, recording, origin) if suffix == ".csv" else None
    with write_result(output, afterwards=beside) as scratch:
        if suffix == ".gaze":
            gaze_file.write_gaze(recording, scratch, origin=origin)
        else:
            stored.write_samples(recording, origin, scratch)


def check_output(path: str | Path, *inputs: str | Path | None, overwrite: bool = False) -> None:
    """Fail now, rather than after long work, if `write` could not store a recording here."""
    claim_recording(Outputs(*inputs, overwrite=overwrite), path)


def read_input(outputs: Outputs, read: Callable[[Path], Recording], path: Path) -> Recording:
    """Read a recording, and refuse if one of its files is about to be overwritten."""
    recording = read(path)
    outputs.spare(*recording.files)
    return recording


def relative(file: Path, beside: Path) -> str:
    """The way to a file from a stored recording, so that a study's folder can move whole."""
    file, folder = file.resolve(), beside.absolute().parent.resolve()
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def _claim(
    outputs: Outputs, path: Destination, name: str, sources: Sequence[Path], new: Recording | None
) -> Output:
    if isinstance(path, Output):
        return outputs.claim(path, path.kind)
    kind = _RecordingKind(
        name,
        _SUFFIXES,
        partial(_can_be_made_again, name=name, sources=sources, new=new),
        describes_itself=True,
        doubt="may be the only copy of its data",
        sources=tuple(sources),
    )
    output = outputs.claim(path, kind)
    if output.path.suffix.lower() == ".csv":
        outputs.claim(stored.sidecar(output.path), _HEADER)
    return output


def _can_be_made_again(
    path: Path, *, name: str, sources: Sequence[Path], new: Recording | None
) -> bool:
    match _stored(path):
        case {"origin": {"kind": kind, "sources": [_, *_] as made_from}}:
            files = [path.absolute().parent.resolve() / str(file) for file in made_from]
            return kind == name and all(f.exists() and not f.samefile(path) for f in files)
        case {"metadata": {"source": {"kind": "camera" | "browser"}}}:
            return False
        case {"origin": {"kind": kind}}:
            return bool(kind == name == _PLAIN)
        # One that does not state its origin is ours if it names the same source.
        case {"metadata": dict(metadata)} if name == _PLAIN:
            return new is None or _source_name(metadata) == _source_name(new.metadata)
        case {"metadata": dict(metadata)}:
            names = {source.resolve().name for source in sources}
            names |= {_source_name(_stored(source).get("metadata", {})) for source in sources}
            if metadata.get("format") == "wearable":
                names |= {source.resolve().parent.name for source in sources}
            return _source_name(metadata) in names - {""}
    return False


def _source_name(metadata: Mapping[str, Any]) -> str:
    source = metadata.get("source", "")
    return str(source.get("name", "") if isinstance(source, dict) else source)


def _stored(path: Path) -> dict[str, Any]:
    """All but the tables of a recording that is as gazelab wrote it. Empty for any other file."""
    if path.suffix.lower() == ".gaze":
        return gaze_file.FORMAT.manifest_of(path) or {}
    return stored.header_in(path) or {}
