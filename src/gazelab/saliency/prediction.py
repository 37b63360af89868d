"""From image and video files to densities, overlays and scanpaths on disk."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import polars as pl
from numpy.lib import format as npy

from gazelab.core.arrays import Image
from gazelab.core.errors import InputError
from gazelab.core.outputs import Output, write_result
from gazelab.core.provenance import provenance
from gazelab.events.stimuli import is_video, read_stimulus
from gazelab.formats.tables.output import save_table
from gazelab.media import FrameSource, open_frames, write_video
from gazelab.saliency.loading import DEFAULT, load_model
from gazelab.saliency.maps import ASSUMED_DIAGONAL_DEG, Map, as_density, degree_px, shrunk, size_of
from gazelab.saliency.model import Progress, SaliencyModel
from gazelab.saliency.output_folder import OutputFolder
from gazelab.saliency.overlay import draw_density, draw_scanpaths
from gazelab.saliency.saccades import SaccadeModel, check_sample_size

Media = str | Path | Sequence[str | Path]
Written = dict[Path, list[Path]]
"""For each input, the files made from it."""

_STORED_FRAME_CELLS = 5000
_MOST_DRAWN = 8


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

    A folder stands for the images and videos in it or, given `fps`, is a film of its images.
    """
    out = _output(folder, media, px_per_degree, films=fps is not None, overwrite=overwrite)
    loaded = load_model(model)

    def write(source: Path) -> list[Output]:
        if is_video(source) or source.is_dir() or source.suffix.lower() == ".h264":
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
    """Write `NAME-scanpaths.csv` and `.png`, which go on from the fixations `after`, and the
    density of the next fixation as `NAME-next.npy` and `.png`."""
    check_sample_size(count, fixations, seed)
    out = _output(folder, images, px_per_degree, films=False, overwrite=overwrite)
    loaded, stepper = load_model(model), SaccadeModel.load(saccades)

    def write(source: Path) -> list[Output]:
        if is_video(source):
            raise InputError(f"{source} is a video. Scanpaths are sampled on images: give a frame.")
        image = read_stimulus(source)
        width, height = size_of(image)
        if not all(0 <= x < width and 0 <= y < height for x, y in after):
            raise InputError(f"--after lies beside {source}. Give pixels in {width} x {height}.")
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
        PIL.Image.fromarray(image).save(scratch, compress_level=2)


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
