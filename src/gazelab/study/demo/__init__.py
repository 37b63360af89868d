"""The demo: the four questions on one page, with simulated people and the real analyses."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera import Tracker, calibrate, calibration_dots, track
from gazelab.camera.calibration.accuracy import errors_against
from gazelab.camera.track import draw_overlay
from gazelab.core.errors import GazelabWarning, MissingExtraError
from gazelab.core.outputs import Outputs, ResultFolder
from gazelab.core.outputs.kinds import DEMO
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.formats import write
from gazelab.formats.tables.output import save_table
from gazelab.models.tflite import litert
from gazelab.report.gaze_report import recording_sections
from gazelab.report.page import Commands, Folded, Section, Text, write_page
from gazelab.report.sections.accuracy import accuracy_section
from gazelab.simulate import Participant, Sitting, dots
from gazelab.study.demo.sections import attention_sections, fatigue_sections, saliency_sections

OWN_VIDEO_COMMANDS = (
    "gazelab calibrate dots.mp4 --targets dots.csv --screen 1920x1080 "
    "--screen-cm 34.4x19.4 -o me.cal",
    "gazelab track task.mp4 --calibration me.cal -o gaze.csv",
    "gazelab report gaze.csv -o report.html",
)

_SCREEN = Screen(1920, 1080, 34.4, 19.4)
# Fractions of the screen, none of them a calibration dot.
_TOUR = [
    (0.2, 0.2), (0.42, 0.16), (0.62, 0.24), (0.84, 0.2), (0.8, 0.56), (0.6, 0.46),
    (0.66, 0.82), (0.4, 0.78), (0.16, 0.8), (0.2, 0.52), (0.4, 0.42),
]  # fmt: skip
_FILES = (
    *("report.html", "targets.csv", "participant.cal", "participant.gaze", "saliency.csv"),
    *("fatigue_features.csv", "two_choice_triplets.csv", "two_choice_behaviours.csv"),
)


@dataclass(frozen=True)
class DemoResult:
    report: Path
    error_cm: float | None
    """None where the face models cannot run."""


def run_demo(
    folder: str | Path, *, seed: int = 0, progress: Progress | None = None, overwrite: bool = False
) -> DemoResult:
    """Write `report.html`, with the targets, calibration and recording behind it."""
    files = Outputs(overwrite=overwrite).folder(folder, DEMO)
    report, *_ = map(files.claim, _FILES)
    person = Participant.random(seed)
    calibrating = Sitting(person, _SCREEN, dots(calibration_dots(_SCREEN), dwell=1.1), seed=seed)
    task = Sitting(
        person, _SCREEN, dots(_TOUR * _SCREEN.size_px, dwell=1.1), head_motion=3, seed=seed + 1
    )

    save_table(calibrating.targets, files.claim("targets.csv"))
    try:
        litert()
    except MissingExtraError as error:
        warnings.warn(f"The demo leaves out tracking. {error}", GazelabWarning, stacklevel=2)
        files.remove(["participant.cal"])
        lines = [Text(str(error)), Text("So what follows is the simulated person's true gaze.")]
        recording, accuracy, error_cm = task.truth, Section("Where did they look?", lines), None
    else:
        recording, accuracy, error_cm = _tracked(calibrating, task, files, progress)
    # The simulated distance is known, which gives the events their degrees.
    recording = recording.with_geometry(distance_cm=person.distance)
    first_look = Folded.of(
        "Their report: data quality, traces, scanpath, eye movements and methods",
        recording_sections(recording, name="Simulated participant"),
    )
    next_steps = Section(
        "Now with your own video",
        [
            Text(
                "Film a face while it looks at dots, and list where the dots were, like "
                "targets.csv beside this page. The last command also takes any tracker's file."
            ),
            Commands(OWN_VIDEO_COMMANDS),
            Text("For a folder of recordings, of any kind:"),
            Commands(["gazelab run data -o results"]),
        ],
    )
    write(recording, files.claim("participant.gaze"))
    write_page(
        report,
        "gazelab demo",
        [
            Section(accuracy.title, [*accuracy.blocks, first_look]),
            *saliency_sections(files, seed),
            *fatigue_sections(files, seed),
            *attention_sections(files, seed),
            next_steps,
        ],
        notice="Simulated data. The people are made up, so the truth is known; the analyses are "
        "the real ones. Real data is harder: do not quote these figures.",
        provenance=provenance({"seed": seed}, {}),
    )
    return DemoResult(report.path, error_cm)


def _tracked(
    calibrating: Sitting, task: Sitting, files: ResultFolder, progress: Progress | None
) -> tuple[Recording, Section, float]:
    """The task's recording, the section on its accuracy, and its mean error in cm."""

    def after(done_before: int) -> Progress | None:
        total = calibrating.targets.height + task.targets.height
        return progress and (lambda done, _: progress(done_before + done, total))

    calibration = calibrate(calibrating, calibrating.targets, _SCREEN, progress=after(0))
    tracker = Tracker(calibration)
    recording = track(task, tracker, progress=after(calibrating.targets.height))
    errors = errors_against(recording, task.truth.samples)

    openness = task.truth.samples["openness"].to_numpy()
    wide_open = np.flatnonzero(openness == 1)
    shown = [
        *wide_open[[len(wide_open) * k // 10 for k in (3, 8)]].tolist(),
        int(openness.argmin()),
    ]
    pictures = [draw_overlay(im, tracker.process(im), tracker) for im in map(task.image, shown)]
    lids = recording.samples.select("time", "openness", "state", true_openness=pl.Series(openness))
    calibration.save(files.claim("participant.cal"))
    error_cm = float(errors["error_cm"].drop_nulls().to_numpy().mean())
    return recording, accuracy_section(errors, lids, calibration, pictures), error_cm
