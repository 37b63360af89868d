"""A whole study, from its folder to its tables and its report."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import GazelabError, InputError
from gazelab.core.pairs import parse_screen
from gazelab.core.progress import Progress
from gazelab.core.provenance import __version__, provenance
from gazelab.formats import read_options
from gazelab.formats.annotations.aois import read_aois
from gazelab.formats.annotations.design import read_epoch_table, read_trial_table
from gazelab.formats.tables.output import write_table
from gazelab.study.cache import (
    WHOLE_STUDY,
    AnalysedRecording,
    Job,
    content_of,
    file_digest,
    forget,
    forget_others,
    key_of,
)
from gazelab.study.discover import Inventory, find_inputs
from gazelab.study.inputs import Input, read_participants, visible_files, with_web_images
from gazelab.study.output import REPORT, STATUS, OutputFolder, check_output, open_output
from gazelab.study.settings import SURFACE_FILES, TEXT_FILES, Settings, in_keys, load_settings
from gazelab.study.steps import describe_failure
from gazelab.study.workers import Submit, as_finished, cluster_workers, local_workers

_HASHING_THREADS = 4
_CHANGED = "It or a table that describes it changed during the run. Run again."
_NO_RECORDING = " If it is no recording, list it under ignore in study.toml."


@dataclass(frozen=True, eq=False)
class StudyRun:
    """What a run of a study did, and where its report is.

    Attributes:
        report: The path of `report.html`.
        status: A row per input: `file`, `status` (done, cached or failed) and `message`.
        participants: How many there are.
        recordings: How many there are.
        excluded: How many of the recordings are excluded.
        notes: What else to know.
        passed_over: The reason for each file that was not used.
    """

    report: Path
    status: pl.DataFrame
    participants: int
    recordings: int
    excluded: int
    notes: list[str]
    passed_over: dict[str, str]

    @property
    def failed(self) -> pl.DataFrame:
        return self.status.filter(status="failed")


def run_study(
    study: str | Path,
    output: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> StudyRun:
    """Analyse a folder of recordings, or the study that a TOML file describes.

    Args:
        study: The folder, or the TOML file.
        output: The folder for the tables, the pages and the cache.
        jobs: The number of local workers. By default one a core.
        scheduler: The address of a Dask scheduler to use instead.
        progress: Called with the number of files done and their total.
        overwrite: Also replace files that are not, or no longer, as an earlier run wrote them.
        **settings: They replace those of `study.toml`, by key.

    Returns:
        What was done. A file that fails raises nothing: look at `failed`.
    """
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("Give 1 or more `jobs`, or a `scheduler`, and not both.")
    try:
        chosen = load_settings(study, **settings)
        workers = cluster_workers(scheduler) if scheduler else local_workers(jobs)
        return _run(chosen, Path(output), workers, progress, overwrite)
    except GazelabError as error:
        error.args = (in_keys(str(error)),)
        raise


def _run(
    chosen: Settings,
    output: Path,
    workers: AbstractContextManager[Submit],
    progress: Progress | None,
    overwrite: bool,
) -> StudyRun:
    path = output.resolve()
    check_output(path, chosen)
    found = find_inputs(chosen, path)
    chosen = with_web_images(chosen, found.inputs)
    with open_output(path, provenance(chosen.parameters, {}), overwrite=overwrite) as folder:
        with workers as submit:
            run = _Run(chosen, folder, submit, found, progress)
            run.work()
        forget_others(folder.cache, (one.file for one in found.inputs))
        (results := folder.results()).claim(STATUS)
        summary = run.publish()
        status = pl.DataFrame(
            [(one.file, *run.status[one.file]) for one in found.inputs],
            dict.fromkeys(("file", "status", "message"), pl.String),
            orient="row",
        )
        write_table(status, folder.staging / STATUS)
        folder.move_in([STATUS], results)
    return StudyRun(output / REPORT, status, passed_over=found.passed_over, **summary)


@dataclass
class _Run:
    settings: Settings
    output: OutputFolder
    submit: Submit
    found: Inventory
    progress: Progress | None
    status: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    calibration_jobs: dict[str, Job] = field(default_factory=dict)
    analysed: dict[str, tuple[Job, dict[str, Any]]] = field(default_factory=dict)
    is_checked: bool = False

    @cached_property
    def shared(self) -> Mapping[str, str]:
        return _shared_content(self.settings)

    def work(self) -> None:
        """All calibrations come first, since several videos may wait for one."""
        inputs = self.found.inputs
        for one in (one for one in inputs if one.problem):
            self._fail(one, one.problem or "")
        self._steps("calibration", [one for one in inputs if one.targets])
        for one in inputs:
            if (
                isinstance(one.calibration, Input)
                and one.calibration.file not in self.calibration_jobs
            ):
                self._fail(one, f"Its calibration, {one.calibration.file}, failed.")
        self._steps("analysis", [one for one in inputs if one.file not in self.status])

    def publish(self) -> dict[str, Any]:
        inputs = self.found.inputs
        done = [self.analysed[one.file] for one in inputs if one.file in self.analysed]
        calibration_jobs = [
            self.calibration_jobs[one.file] for one in inputs if one.file in self.calibration_jobs
        ]
        outcomes = ((one.file, *self.status[one.file]) for one in inputs)
        failed = {file: message or "" for file, status, message in outcomes if status == "failed"}
        key = key_of(
            [(job.analysis.key, facts["consulted"]) for job, facts in done],
            [job.calibration.key for job in calibration_jobs],
            *(failed, self.found.passed_over, self.shared, self.settings.model_dump()),
        )
        if (summary := self.output.current(key)) is None:
            from gazelab.study.results.tables import write_results

            analysed = [
                AnalysedRecording(job, own) for job, facts in done for own in facts["recordings"]
            ]
            summary = write_results(
                self.output.staging,
                self.settings,
                analysed,
                calibration_jobs,
                failed,
                self.found.passed_over,
            )
            if not (self.output.staging / "saliency.html").exists():
                forget(self.output.cache, WHOLE_STUDY)  # It may hold people who have since gone.
            self.output.publish(key, summary)
        return summary

    def _steps(self, step: str, inputs: Sequence[Input]) -> None:
        areas = visible_files(self.settings.aois) if self.settings.aois else []
        areas += filter(None, [self.settings.trial_table, self.settings.epoch_table])
        stamps = {one.file: _stamps([*one.content, *areas]) for one in inputs}

        def planned(one: Input) -> tuple[Job, dict[str, Any] | None]:
            job = Job.of(one, self.settings, self.output.cache, self.shared, self.calibration_jobs)
            return job, _cached(job, step)

        running: dict[Future[str | None], Job] = {}
        hashers = ThreadPoolExecutor(_HASHING_THREADS)
        try:
            for job, facts in hashers.map(planned, inputs):
                if facts is None:
                    self._check_settings()
                    running[self.submit(partial(perform, job, step))] = job
                else:
                    self._finish(job, step, facts, "cached")
        finally:
            hashers.shutdown(cancel_futures=True)
        for future in as_finished(running):
            job = running[future]
            failure = f"Its workers failed: {e}" if (e := future.exception()) else future.result()
            if stamps[job.input.file] != _stamps([*job.input.content, *areas]):
                forget(job.cache, job.input.file)  # Its results would lie under the old key.
            if failure is None and (facts := _cached(job, step)) is not None:
                self._finish(job, step, facts, "done")
            else:
                self._fail(job.input, failure or _CHANGED)

    def _check_settings(self) -> None:
        if not self.is_checked:
            check_settings(self.settings)
            self.is_checked = True

    def _finish(self, job: Job, step: str, facts: dict[str, Any], status: str) -> None:
        one = job.input
        if step == "calibration":
            self.calibration_jobs[one.file] = job
            if one.serves:
                said = f"It calibrates {', '.join(one.serves)}. Expected error: {facts['error']}."
                self._report(one, status, [said, *facts["notes"]])
            return
        self.analysed[one.file] = job, facts
        for own in facts["recordings"]:
            own["notes"] = [*map(self._worded, own["notes"])]
        notes = [note for own in facts["recordings"] for note in own["notes"]]
        self._report(one, "failed" if facts["failures"] else status, facts["failures"] or notes)

    def _fail(self, one: Input, message: str) -> None:
        self._report(one, "failed", [message + _NO_RECORDING * ("in no format" in message)])

    def _report(self, one: Input, status: str, lines: Iterable[str]) -> None:
        self.status[one.file] = status, " ".join(dict.fromkeys(map(self._worded, lines))) or None
        if self.progress:
            self.progress(len(self.status), len(self.found.inputs))

    def _worded(self, message: str) -> str:
        text = in_keys(message).replace(f"{self.settings.folder}{os.sep}", "")
        return text.encode(errors="backslashreplace").decode()


def perform(job: Job, step: str) -> str | None:
    """Run "calibration" or "analysis" on a worker. Returns why it failed, or None."""
    from gazelab.study.steps import analysis, tracking

    try:
        if job.version != __version__:
            raise InputError(f"A worker has gazelab {__version__}. Install {job.version} there.")
        if not job.cache.is_dir():
            raise InputError(f"A worker cannot see {job.cache.parent}. Use a disk that all share.")
        (tracking.calibrate_input if step == "calibration" else analysis.analyse_input)(job)
    except Exception as error:  # Whatever one file brings about, the others go on.
        return describe_failure(error)
    return None


def _stamps(files: Iterable[Path]) -> list[tuple[int, int]]:
    stamps = []
    for file in files:
        with suppress(OSError):  # Its reader says why.
            stamps.append(((status := file.stat()).st_size, status.st_mtime_ns))
    return stamps


def _cached(job: Job, step: str) -> dict[str, Any] | None:
    if step == "calibration":
        return job.calibration.facts()
    is_tracked = not job.input.is_face or job.tracking.facts() is not None
    return job.cached_analysis() if is_tracked else None


def _shared_content(settings: Settings) -> Mapping[str, str]:
    """A key for each setting that may name files."""
    keys = {}
    for name in (
        "stimuli",
        "aois",
        "participants",
        "checks",
        "model",
        "saliency_model",
        *SURFACE_FILES,
        *TEXT_FILES,
    ):
        value = getattr(settings, name)
        if value and Path(value).is_absolute():
            value = content_of(visible_files(Path(value)), Path(value))
        keys[name] = key_of(value)
    table = settings.epoch_table
    keys["align"] = key_of(file_digest(table) if table else settings.align)
    keys["trial_table"] = key_of(settings.trial_table and file_digest(settings.trial_table))
    return keys


def check_settings(settings: Settings) -> None:
    """What is slow to import is imported only for a setting that needs it."""
    read_options(**settings.reading)
    if settings.screen or settings.camera_at:
        parse_screen(settings.screen, settings.screen_cm, settings.camera_at)
    if settings.texts or settings.line_corrections or settings.regions:
        from gazelab.study.reading import reading_options, study_areas

        study_areas(settings, None)
        reading_options(settings, "")
    if settings.aois:
        read_aois(settings.aois)
    if settings.trial_table:
        read_trial_table(settings.trial_table)
    if settings.epoch_table:
        read_epoch_table(settings.epoch_table)
    if settings.participants:
        read_participants(settings.participants)
    if settings.maps_gaze:
        from gazelab.study.steps.surfaces import check_surfaces

        check_surfaces(settings)
    if settings.stimuli:
        from gazelab.events.measures.stimuli import list_stimuli

        list_stimuli(settings.stimuli, videos=True)
    if settings.method and settings.method != "vendor":
        from gazelab.events.detect import method_named

        method_named(settings.method)
    if settings.definition:
        from gazelab.fatigue.closure import Definition

        Definition.named(settings.definition)
    if settings.saliency:
        from gazelab.saliency import load_model

        load_model(settings.saliency_model)
