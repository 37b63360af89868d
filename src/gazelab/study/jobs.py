"""The work on one input, and the keys of its steps: what each depends on is listed here alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.version import __version__
from gazelab.study.cache import Step, content_of, file_digest, key_of
from gazelab.study.inputs import Input
from gazelab.study.settings import Settings

Digests = Mapping[str, str | None]
_CAMERA = ("screen", "screen_cm", "distance_cm", "camera_at", "fov", "rotate", "fps")
_TRIALS = ("trials", "trial_end", "placement", "aois_move_with_head")
_MEASURES = ("perclos", "definition", "window", "step", "saliency", "pages")


@dataclass(frozen=True)
class Job:
    """`content` is that of the input, and `shared` that of the stimuli, the areas and the model.

    `lesson` is the job that calibrates this one's frames, if that is another.
    """

    input: Input
    settings: Settings
    cache: Path
    content: Digests
    shared: Mapping[str, str]
    lesson: "Job | None" = None
    version: str = __version__

    @classmethod
    def of(
        cls,
        one: Input,
        settings: Settings,
        cache: Path,
        shared: Mapping[str, str],
        lessons: Mapping[str, "Job"],
    ) -> Self:
        stored = [one.calibration] if isinstance(one.calibration, Path) else []
        content = content_of([*one.content, *stored], one.path.parent)
        lesson = lessons[one.calibration.file] if isinstance(one.calibration, Input) else None
        return cls(one, settings, cache, content, shared, lesson)

    @cached_property
    def calibration(self) -> Step:
        camera = self.settings.some(*_CAMERA) if self.input.screen is None else None
        return self._step("calibration", self.content, camera, self.shared["model"])

    @cached_property
    def tracking(self) -> Step:
        return self._step("tracking", self.calibration.key, (self.lesson or self).calibration.key)

    @cached_property
    def analysis(self) -> Step:
        parameters = self.settings.some(*_TRIALS, *_MEASURES)
        return self._step(
            "analysis", self._gaze, parameters, self.shared["stimuli"], self.shared["aois"]
        )

    def events(self, part: int, consulted: Digests) -> Step:
        return self._step(f"events{part}", self._gaze, consulted)

    def kept_analysis(self) -> dict[str, Any] | None:
        """Its facts, unless a file has changed that the reader found its own way to."""
        facts, folder = self.analysis.kept(), self.input.path.parent
        consulted = facts["consulted"].items() if facts else ()
        is_same = all(file_digest(folder / name) == digest for name, digest in consulted)
        return facts if is_same else None

    @cached_property
    def _gaze(self) -> str:
        origin = self.tracking.key if self.input.is_face else (self.content, self.settings.reading)
        return key_of(origin, self.settings.geometry, self.settings.method)

    def _step(self, name: str, *depends_on: object) -> Step:
        file = self.input.file
        return Step(self.cache, file, name, key_of(name, file, *depends_on))


@dataclass(frozen=True)
class Analysed:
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


def perform(job: Job, step: str) -> str | None:
    """Run "calibration" or "analysis" on a worker. Returns why it failed, or None."""
    from gazelab.study import analysing, tracking

    try:
        if job.version != __version__:
            raise InputError(f"A worker has gazelab {__version__}. Install {job.version} there.")
        if not job.cache.is_dir():
            raise InputError(f"A worker cannot see {job.cache.parent}. Use a disk that all share.")
        (tracking.calibrate_input if step == "calibration" else analysing.analyse_input)(job)
    except Exception as error:  # Whatever one file brings about, the others go on.
        return describe_failure(error)
    return None


def describe_failure(error: Exception) -> str:
    if isinstance(error, GazelabError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error!s:.300}. Please report it to gazelab."
