"""What has been worked out from each recording, kept on disk and mapped when it is needed.

A recording has a folder with its usable frames, and one .npy of records for each thing made of its
frames. Any change to its files discards the folder's content.
"""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock
from numpy.typing import NDArray

from gazelab.camera.face.follower import FACE_MODELS, FaceFollower
from gazelab.core.archive import parse_json
from gazelab.core.arrays import Image, Integers
from gazelab.core.cache import make_cache_folder
from gazelab.core.errors import InputError
from gazelab.core.file_names import IMAGE_SUFFIXES
from gazelab.core.outputs.atomic import atomic_write
from gazelab.formats.gazecapture import FRAMES_FOLDER
from gazelab.itracker.data.frames import UsableFrames, find_usable_frames, pictures
from gazelab.itracker.data.sources import Source

_VERSION = 1
_PREFIX, _SCRATCH = "recording-", ".gazelab-crops-"
_MARKED_BYTES = 2**20
_ABOUT, _TABLE = "about.json", "frames.parquet"

Maker = Callable[[Image, dict[str, Any]], NDArray[Any]]
"""Makes a record of a picture and its row in the table of usable frames."""


class Shard:
    """One recording's part of the cache."""

    def __init__(self, cache: Path, source: Source) -> None:
        self.source = source
        targets = source.targets
        named = targets.write_csv() if isinstance(targets, pl.DataFrame) else targets
        identity = (source.frames.resolve(), named.resolve() if isinstance(named, Path) else named)
        settings = (source.screen, source.camera, source.fps)
        self.folder = cache / f"{_PREFIX}{_digest(identity, settings)[:20]}"

    @cached_property
    def mark(self) -> str:
        """Tells these pictures from others, whatever their name and place, without reading all."""
        place = self.source.frames
        place = place / FRAMES_FOLDER if self.source.targets is None else place
        files = [place]
        if place.is_dir():
            found = sorted(place.glob("[!.]*"))
            files = [f for f in found if f.suffix.lower() in IMAGE_SUFFIXES and f.is_file()]
        sizes, sample = [file.stat().st_size for file in files], b""
        # An unreadable frame is counted elsewhere, and the sizes still tell.
        with suppress(OSError, IndexError), files[len(files) // 2].open("rb") as middle:
            sample = middle.read(_MARKED_BYTES)
        return _digest(sizes, hashlib.sha256(sample).hexdigest())[:20]

    def usable_frames(self, follower: Callable[[], FaceFollower]) -> UsableFrames:
        state = _digest(_VERSION, FACE_MODELS, sorted(self._file_states()))
        with self._locked():
            with suppress(OSError, ValueError, KeyError, pl.exceptions.PolarsError):
                about = parse_json((self.folder / _ABOUT).read_bytes())
                # A recording that gave nothing is tried again: its fault may have been passing.
                if about["state"] == state and len(table := self._table()):
                    return UsableFrames(table, Counter(about["faults"]), about["note"])
            shutil.rmtree(self.folder, ignore_errors=True)
            # The cache itself may be a folder that was there before, and that others can read.
            self.folder.mkdir(mode=0o700, exist_ok=True)
            found = find_usable_frames(self.source, follower())
            about = {"source": str(self.source.frames.resolve()), "state": state}
            about |= {"faults": found.faults, "note": found.note}
            with atomic_write(self.folder / _TABLE) as scratch:
                found.frames.write_parquet(scratch)
            with atomic_write(self.folder / _ABOUT) as scratch:
                scratch.write_text(json.dumps(about))
            return found

    def has(self, name: str) -> bool:
        try:
            self._map(name)
        except (OSError, ValueError, EOFError):
            return False
        return True

    def make(self, name: str, record: np.dtype[Any], maker: Maker) -> None:
        with self._locked():
            if self.has(name):
                return
            for leftover in self.folder.glob(".partial-*"):  # from a run that was killed
                leftover.unlink()
            table, done = self._table(), 0
            header = {"descr": np.lib.format.dtype_to_descr(record), "fortran_order": False}
            with atomic_write(self.folder / f"{name}.npy") as scratch, scratch.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, {**header, "shape": (len(table),)})
                rows = table.iter_rows(named=True)
                for image, row in zip(pictures(self.source, table), rows, strict=False):
                    file.write(maker(image, row).tobytes())
                    done += 1
                if done < len(table):
                    raise InputError(f"{self.source.name} changed while it was read. Run again.")

    def read(self, name: str, record: np.dtype[Any], rows: Integers) -> NDArray[Any]:
        """The map lives only for this call, so that pages once read do not stay in our memory."""
        with (self.folder / f"{name}.npy").open("rb", buffering=0) as file:
            start = 10 + int.from_bytes(file.read(10)[8:], "little")  # the header's length
            whole = np.memmap(file, np.uint8, "r", start).reshape(-1, record.itemsize)
            return np.asarray(whole)[rows].view(record)[:, 0]

    def _map(self, name: str) -> NDArray[Any]:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))

    def _table(self) -> pl.DataFrame:
        return pl.read_parquet((self.folder / _TABLE).read_bytes())

    def _locked(self) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"))

    def _file_states(self) -> Iterator[tuple[str, int, int]]:
        frames, targets = self.source.frames, self.source.targets
        for place in (frames, frames / FRAMES_FOLDER if targets is None else targets):
            if isinstance(place, Path):
                for entry in os.scandir(place) if place.is_dir() else [place]:
                    if entry.is_file():
                        yield entry.name, entry.stat().st_size, entry.stat().st_mtime_ns


def prepare_folder(cache: Path) -> None:
    """Make the cache, for its owner alone, and forget people who were erased from their folder."""
    make_cache_folder(cache)
    for about in cache.glob(f"{_PREFIX}*/{_ABOUT}"):
        with suppress(OSError, ValueError, KeyError):
            source = Path(parse_json(about.read_bytes())["source"])
            if source.parent.exists() and not source.exists():
                shutil.rmtree(about.parent)


def _digest(*parts: object) -> str:
    """Runs store these, so unlike a `cache_key` they must outlast the version."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@contextmanager
def evaluation_caches(run: Path, output: Path) -> Iterator[tuple[Path, Path]]:
    """A cache for the run's own data, and one for any other.

    Crops are faces. They join those that training keeps, or else last only for this block.
    """
    for leftover in output.glob(f"{_SCRATCH}*"):  # from a command that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    kept = (run if run.is_dir() else run.parent) / "cache"
    is_usable = any(kept.glob(f"{_PREFIX}*")) and os.access(kept, os.W_OK)
    with TemporaryDirectory(prefix=_SCRATCH, dir=output) as scratch:
        yield kept if is_usable else Path(scratch), Path(scratch)
