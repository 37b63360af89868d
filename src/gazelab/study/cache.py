"""The cached steps on each input, and their keys: what each depends on is listed here alone."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import polars as pl

import gazelab
from gazelab.core.cache import CacheFile, cache_key
from gazelab.core.provenance import __version__, file_sha256
from gazelab.study.inputs import Input
from gazelab.study.settings import SURFACE_FILES, TEXT_FILES, Settings

_LIBRARIES = ("numpy", "scipy", "polars", "av", "opencv-python-headless", "ai-edge-litert")
WHOLE_STUDY = "/"
"""What a step on everyone at once is filed under. No input has that name."""


def file_digest(path: Path) -> str | None:
    """None for a file that is absent or cannot be read. Its reader says why, where that matters."""
    try:
        return file_sha256(path)
    except OSError:
        return None


def content_of(files: Iterable[Path], folder: Path) -> dict[str, str | None]:
    """Digests by path from `folder`, so that a study can be moved."""
    return {os.path.relpath(file, folder): file_digest(file) for file in files}


def key_of(*parts: object) -> str:
    return cache_key(_program(), *parts)


@cache
def _program() -> str:
    """The code itself, since two checkouts can share a version number."""
    package = Path(gazelab.__file__).parent
    files = sorted(file for file in package.rglob("*.*") if file.suffix != ".pyc")
    return cache_key([*map(file_digest, files)], [*map(version, _LIBRARIES)])


@dataclass
class Result:
    """What a step made: plain JSON data, and files by name."""

    facts: dict[str, Any] = field(default_factory=dict)
    members: dict[str, bytes] = field(default_factory=dict)

    def add_tables(self, tables: Mapping[str, pl.DataFrame], prefix: str = "") -> None:
        for name, table in tables.items():
            content = io.BytesIO()
            table.write_parquet(content, compression="lz4", statistics=False)
            self.members[f"{prefix}{name}.parquet"] = content.getvalue()


class Step(CacheFile):
    """One step on one input. Its file holds the last result that it came to."""

    @classmethod
    def of(cls, cache: Path, file: str, name: str, *depends_on: object) -> Self:
        return cls(cache / f"{_owner(file)}-{name}.zip", key_of(name, file, *depends_on))

    def ensure(self, make: Callable[[], Result]) -> dict[str, Any]:
        if (facts := self.facts()) is None:
            result = make()
            self.save(result.facts, result.members)
            return result.facts
        return facts

    def table(self, name: str) -> pl.DataFrame | None:
        content = self.member(f"{name}.parquet")
        return None if content is None else pl.read_parquet(content)


def forget_others(cache: Path, files: Iterable[str]) -> None:
    """Someone whose file was removed from the study must not live on in its cache."""
    owners = set(map(_owner, [WHOLE_STUDY, *files]))
    for path in cache.glob("*-*.zip"):
        if path.name.partition("-")[0] not in owners:
            path.unlink(missing_ok=True)


def forget(cache: Path, file: str) -> None:
    for path in cache.glob(f"{_owner(file)}-*.zip"):
        path.unlink(missing_ok=True)


def _owner(file: str) -> str:
    return hashlib.sha256(file.encode()).hexdigest()[:24]


Digests = Mapping[str, str | None]
_CAMERA = ("screen", "screen_cm", "distance_cm", "camera_at", "fov", "rotate", "fps")
_TRIALS = ("trials", "trial_end", "placement", "aois_move_with_head")
_TEXT = ("text_at", "line_px", "font_px", "character_px", "wrap_px", "lines", "merge_ms")
_DESIGN = ("relative_to", "roles", "looks", "message_variables", "epoch_ms", "bin_ms", "periods")
_PUPIL = ("baseline_ms", "baseline", "max_interpolated", "pupil_gaze_correction")
_MEASURES = ("perclos", "definition", "window", "step", "saliency", "pages")


@dataclass(frozen=True)
class Job:
    """`content` is that of the input, and `shared` that of the stimuli, the areas and the model.

    `calibration_job` is the job that calibrates this one's frames, if that is another.
    """

    input: Input
    settings: Settings
    cache: Path
    content: Digests
    shared: Mapping[str, str]
    calibration_job: "Job | None" = None
    version: str = __version__

    @classmethod
    def of(
        cls,
        one: Input,
        settings: Settings,
        cache: Path,
        shared: Mapping[str, str],
        calibration_jobs: Mapping[str, "Job"],
    ) -> Self:
        stored = [one.calibration] if isinstance(one.calibration, Path) else []
        content = content_of([*one.content, *stored], one.path.parent)
        calibration_job = (
            calibration_jobs[one.calibration.file] if isinstance(one.calibration, Input) else None
        )
        return cls(one, settings, cache, content, shared, calibration_job)

    @cached_property
    def calibration(self) -> Step:
        camera = self.settings.some(*_CAMERA) if self.input.screen is None else None
        return self._step("calibration", self.content, camera, self.shared["model"])

    @cached_property
    def tracking(self) -> Step:
        return self._step(
            "tracking", self.calibration.key, (self.calibration_job or self).calibration.key
        )

    @cached_property
    def analysis(self) -> Step:
        tables = [self.shared[name] for name in ("trial_table", "align")]
        # The names in paths say whose rows of these tables count.
        has_rows = self.settings.aois or self.settings.trial_table or self.settings.epoch_table
        design = [self.settings.some(*_DESIGN, *_PUPIL), tables, has_rows and self.settings.names]
        parameters = self.settings.some(*_TRIALS, *_MEASURES)
        parameters |= self.settings.some(*_TEXT) | {name: self.shared[name] for name in TEXT_FILES}
        return self._step(
            "analysis", self._gaze, design, parameters, self.shared["stimuli"], self.shared["aois"]
        )

    def mapping(self, part: int, consulted: Digests) -> Step:
        reading = self.settings.reading | self.settings.geometry
        return self._step(f"mapping{part}", self.content, consulted, reading, self._surfaces)

    def events(self, number: int, name: str, consulted: Digests) -> Step:
        return self._step(f"events{number}", self._gaze, name, consulted)

    def cached_analysis(self) -> dict[str, Any] | None:
        """Its facts, unless a file has changed that the reader found its own way to."""
        facts, folder = self.analysis.facts(), self.input.path.parent
        consulted = facts["consulted"].items() if facts else ()
        is_same = all(file_digest(folder / name) == digest for name, digest in consulted)
        return facts if is_same else None

    @cached_property
    def _gaze(self) -> str:
        origin = self.tracking.key if self.input.is_face else (self.content, self.settings.reading)
        drift = self.settings.drift and [
            self.settings.some("drift", *_TRIALS),
            *(self.shared[name] for name in ("checks", "stimuli", "saliency_model")),
        ]
        return key_of(origin, self.settings.geometry, self.settings.method, drift, self._surfaces)

    @property
    def _surfaces(self) -> list[object]:
        return [self.settings.scene_fov, *(self.shared[name] for name in SURFACE_FILES)]

    def _step(self, name: str, *depends_on: object) -> Step:
        return Step.of(self.cache, self.input.file, name, *depends_on)


@dataclass(frozen=True)
class AnalysedRecording:
    """A recording whose results are in the cache. `facts` are those that its step listed."""

    job: Job
    facts: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.facts["name"])

    def member(self, name: str) -> bytes | None:
        return self.job.analysis.member(f"{self.facts['number']}/{name}")

    def table(self, name: str) -> pl.DataFrame | None:
        return self.job.analysis.table(f"{self.facts['number']}/{name}")
