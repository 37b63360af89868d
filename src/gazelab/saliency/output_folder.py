"""The folder that predictions go to, in which no file replaces an input or another's result."""

import itertools
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gazelab.core.atomic import atomic_write, check_writable
from gazelab.core.errors import InputError, OutputError
from gazelab.core.outputs import Kind, Output, Outputs
from gazelab.core.stored_json import parse_json
from gazelab.events.stimuli import list_stimuli

RECORD = "gazelab-saliency.json"
_VERSION = 1


class OutputFolder:
    """Its record says, for each file written, from which input and how."""

    def __init__(
        self,
        folder: str | Path,
        media: Sequence[str | Path],
        *,
        films: bool,
        overwrite: bool = False,
    ) -> None:
        """A folder in `media` stands for what is in it, or with `films` is itself one input."""
        self.folder = Path(folder)
        self._record = self.folder / RECORD
        if missing := [str(path) for path in media if not Path(path).exists()]:
            raise InputError(f"{missing[0]} does not exist. Give an image, a video or a folder.")
        found = (file for path in map(Path, media) for file in _expand(path, films))
        self.inputs = list({file.resolve(): file for file in found}.values())
        self._stems = Counter(file.resolve().stem.casefold() for file in self.inputs)
        self._outputs = Outputs(*self.inputs, overwrite=overwrite)
        kind = Kind("saliency prediction", recognises=lambda path: path.name in self._files)
        self._results = self._outputs.folder(self.folder, kind)
        check_writable(self._record)
        self._files = _read_record(self.folder)
        self._claimed: set[str] = set()

    def claim(self, source: Path, *endings: str) -> list[Output]:
        """A path for each ending: the input's stem, or a longer name where that one is taken."""
        for name in self._names(source.resolve()):
            paths = [self.folder / f"{name}{ending}" for ending in endings]
            if name.casefold() not in self._claimed and all(self._free(p, source) for p in paths):
                break
        self._claimed.add(name.casefold())
        return [self._results.claim(path.name) for path in paths]

    def note(self, source: Path, paths: Sequence[Path], provenance: Mapping[str, Any]) -> None:
        for path in paths:
            self._files[path.name] = {"source": self._relative(source), **provenance}

    def save(self) -> None:
        # Read again, for what another run has written here meanwhile.
        files = _read_record(self.folder) | self._files
        if files:
            with atomic_write(self._record) as scratch:
                scratch.write_text(
                    json.dumps({"format_version": _VERSION, "files": files}, indent=1)
                )

    def _names(self, source: Path) -> Iterator[str]:
        if self._stems[source.stem.casefold()] == 1:
            yield source.stem
        longer = f"{source.parent.name}-{source.name}".replace(".", "-").strip("-")
        yield longer
        yield from (f"{longer}-{number}" for number in itertools.count(2))

    def _free(self, path: Path, source: Path) -> bool:
        ours = self._files.get(path.name, {}).get("source") == self._relative(source)
        if self._outputs.overwrite:
            return not (self._outputs.uses(path) or path.is_dir())
        return (ours or not path.exists()) and self._results.is_free(path.name)

    def _relative(self, source: Path) -> str:
        """So that a study's folder can move whole."""
        whole, here = source.resolve(), self.folder.resolve()
        return Path(os.path.relpath(whole, here) if whole.drive == here.drive else whole).as_posix()


def _read_record(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / RECORD
    try:
        record = parse_json(path.read_bytes())
        if record["format_version"] > _VERSION:
            raise OutputError(f"A newer gazelab wrote {path}. Upgrade, or choose another folder.")
        return {name: dict(entry) for name, entry in dict(record["files"]).items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OutputError(
            f"{path} is damaged or cannot be read. Delete it, or choose another folder."
        ) from error


def _expand(path: Path, films: bool) -> list[Path]:
    """The pictures that a path stands for, which no earlier run's overlays are among."""
    if films or not path.is_dir():
        return [path]
    files = sorted(itertools.chain(*list_stimuli(path, videos=True).values()))
    results = {folder: _read_record(folder) for folder in {file.parent for file in files}}
    if pictures := [file for file in files if file.name not in results[file.parent]]:
        return pictures
    raise InputError(f"{path} holds only earlier results. Give the pictures that they came from.")
