"""From image and video files to densities, overlays and scanpaths on disk."""

import itertools
import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import polars as pl
from numpy.lib import format as npy

from gazelab.core.archive import parse_json
from gazelab.core.arrays import Image
from gazelab.core.errors import InputError, OutputError
from gazelab.core.file_names import is_video
from gazelab.core.outputs import Kind, Output, Outputs, write_result
from gazelab.core.outputs.atomic import atomic_write, check_writable
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.events.measures.stimuli import list_stimuli, read_stimulus
from gazelab.formats.tables.output import save_table
from gazelab.media import FrameSource, open_frames, write_video
from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG, Map, as_density, degree_px, shrunk, size_of
from gazelab.saliency.models import DEFAULT, SaliencyModel, load_model
from gazelab.saliency.models.saccades import SaccadeModel, check_sample_size
from gazelab.saliency.overlay import draw_density, draw_scanpaths

Media = str | Path | Sequence[str | Path]
Written = dict[Path, list[Path]]
"""For each input, the files made from it."""

_STORED_FRAME_CELLS = 5000
_MOST_DRAWN = 8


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


def predict(
    media: Media,
    folder: str | Path,
    *,
    model: str | Path | SaliencyModel = DEFAULT,
    px_per_degree: float | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Written:
    """Write `NAME.npy` and `NAME.png` for an image, and `.npy`, `.mp4` and `.csv` for a video.

    An `.npy` holds densities that sum to 1, and the `.csv` `frame, time, peak_x, peak_y`.

    Args:
        media: Images, videos and folders. A folder stands for what is in it.
        folder: For the results.
        model: As for `load_model`.
        px_per_degree: The picture's pixels in a degree, as shown. By default its diagonal is taken
            as 42 degrees.
        fps: Makes a folder one film of its images, at this many frames a second.
        overwrite: Replace files that are not earlier results of the same input.
        progress: Counts the inputs, and a video's frames.

    Returns:
        For each input, the files made from it.
    """
    out = _output(folder, media, px_per_degree, films=fps is not None, overwrite=overwrite)
    loaded = load_model(model)

    def write(source: Path) -> list[Output]:
        if is_video(source) or source.is_dir():
            paths = out.claim(source, ".npy", ".mp4", ".csv")
            _write_film(open_frames(source, fps), loaded, px_per_degree, paths, progress)
        else:
            image, paths = read_stimulus(source), out.claim(source, ".npy", ".png")
            _write_density(image, loaded.density(image, px_per_degree), *paths)
        return paths

    made = provenance(_geometry(px_per_degree) | {"fps": fps}, loaded.hashes())
    return _each(out, write, made, progress)


def predict_scanpaths(
    images: Media,
    folder: str | Path,
    *,
    model: str | Path | SaliencyModel = DEFAULT,
    saccades: str | Path | None = None,
    count: int = 3,
    fixations: int = 10,
    after: Sequence[tuple[float, float]] = (),
    px_per_degree: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Written:
    """Write sampled scanpaths, and the density of the next fixation, for each image.

    The files are `NAME-scanpaths.csv` (as `SaccadeModel.sample`) and `.png`, and `NAME-next.npy`
    and `.png`.

    Args:
        images: Images and folders of them.
        folder: For the results.
        model: As for `load_model`.
        saccades: The file of a saccade model. By default the one that ships.
        count: Scanpaths for each image.
        fixations: How many to add to each.
        after: The fixations so far, as x, y in the image's pixels.
        px_per_degree: As for `predict`.
        seed: For the sampling.
        overwrite: As for `predict`.
        progress: Counts the images.

    Returns:
        For each image, the files made from it.
    """
    check_sample_size(count, fixations, seed)
    out = _output(folder, images, px_per_degree, films=False, overwrite=overwrite)
    loaded, stepper = load_model(model), SaccadeModel.load(saccades)

    def write(source: Path) -> list[Output]:
        if is_video(source):
            raise InputError(f"{source} is a video. Scanpaths are sampled on images: give a frame.")
        image = read_stimulus(source)
        width, height = size_of(image)
        if not all(0 <= x < width and 0 <= y < height for x, y in after):
            raise InputError(
                f"A fixation of `after` lies beside {source}. Give pixels in {width} x {height}."
            )
        density = loaded.density(image, px_per_degree)
        paths = out.claim(source, "-scanpaths.csv", "-scanpaths.png", "-next.npy", "-next.png")
        sampled = stepper.sample(
            density, after, count=count, fixations=fixations, px_per_degree=px_per_degree, seed=seed
        )
        save_table(sampled, paths[0])
        _write_png(
            draw_scanpaths(image, sampled.filter(pl.col("scanpath") <= _MOST_DRAWN)), paths[1]
        )
        _write_density(image, stepper.next_density(density, after, px_per_degree), *paths[2:])
        return paths

    settings = _geometry(px_per_degree) | {"seed": seed, "after": list(after)}
    made = provenance(settings, loaded.hashes() | {"saccades": stepper.sha256})
    return _each(out, write, made, progress)


def _output(
    folder: str | Path, media: Media, px_per_degree: float | None, *, films: bool, overwrite: bool
) -> OutputFolder:
    degree_px((1, 1), px_per_degree)  # Refuses an impossible value before any work.
    return OutputFolder(
        folder,
        [media] if isinstance(media, str | Path) else media,
        films=films,
        overwrite=overwrite,
    )


def _geometry(px_per_degree: float | None) -> dict[str, float | None]:
    if px_per_degree is None:
        return {"assumed_diagonal_deg": ASSUMED_DIAGONAL_DEG}
    return {"px_per_degree": px_per_degree}


def _each(
    out: OutputFolder,
    write: Callable[[Path], list[Output]],
    made: Mapping[str, Any],
    progress: Progress | None,
) -> Written:
    """One bad file does not cost the rest their results."""
    written, failures = {}, []
    try:
        for done, source in enumerate(out.inputs, 1):
            try:
                written[source] = [output.path for output in write(source)]
                out.note(source, written[source], made)
            except InputError as error:
                failures.append(str(error))
            if progress:
                progress(done, len(out.inputs))
    finally:
        out.save()
    if failures:
        rest = [f"The other {len(written)} results are in {out.folder}."] if written else []
        raise InputError("\n".join(failures + rest))
    return written


def _write_density(image: Image, density: Map, array: Output, picture: Output) -> None:
    with write_result(array) as scratch:
        np.save(scratch, density)
    _write_png(draw_density(image, density), picture)


def _write_png(image: Image, path: Output) -> None:
    with write_result(path) as scratch:
        PIL.Image.fromarray(image).save(scratch, compress_type=zlib.Z_RLE)


def _write_film(
    film: FrameSource,
    model: SaliencyModel,
    px_per_degree: float | None,
    paths: Sequence[Output],
    progress: Progress | None,
) -> None:
    array, video, table = paths
    rows: list[tuple[float, ...]] = []
    with (
        closing(iter(film)) as frames,
        write_result(array) as scratch,
        scratch.open("wb") as file,
        write_video(video) as add,
    ):

        def write_header() -> None:
            # NumPy pads the header, so that it keeps its length as the first axis grows.
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), *grid[::-1])}
            npy.write_array_header_1_0(file, header)

        for frame, saliency in model.maps(frames, px_per_degree):
            image, time = np.asarray(frame.image), frame.time or 0.0
            if not rows:
                grid = shrunk(size_of(image), _STORED_FRAME_CELLS)
                write_header()
            file.write(as_density(saliency, grid).astype("<f4").tobytes())
            density = as_density(saliency)
            add(draw_density(image, density), time)
            cell = np.unravel_index(density.argmax(), density.shape)[::-1]
            peak = np.add(cell, 0.5) / size_of(density) * size_of(image)
            rows.append((frame.index, time, *peak.round(1).tolist()))
            if progress:
                progress(len(rows), film.count)
        file.seek(0)
        write_header()
    save_table(pl.DataFrame(rows, ["frame", "time", "peak_x", "peak_y"], orient="row"), table)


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
