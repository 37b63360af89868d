"""The demo: the four questions on one page, with simulated people and the real analyses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera import Tracker, calibrate, calibration_dots, track
from gazelab.camera.footage import Progress
from gazelab.camera.overlay import draw_overlay
from gazelab.camera.scoring import errors_against
from gazelab.core.atomic import check_writable
from gazelab.core.screen import Screen
from gazelab.formats import write
from gazelab.formats.table_output import write_table
from gazelab.report.accuracy import accuracy_section
from gazelab.report.gaze_report import recording_sections
from gazelab.report.page import Commands, Folded, Section, Text, write_page
from gazelab.simulate import Participant, Sitting, dots
from gazelab.study.attention_demo import attention_sections
from gazelab.study.fatigue_demo import fatigue_sections
from gazelab.study.saliency_demo import saliency_sections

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


@dataclass(frozen=True)
class DemoResult:
    report: Path
    error_cm: float


def run_demo(folder: str | Path, *, seed: int = 0, progress: Progress | None = None) -> DemoResult:
    """Write `report.html`, with the targets, calibration and recording behind it."""
    folder = Path(folder)
    report = folder / "report.html"
    check_writable(report)
    person = Participant.random(seed)
    lesson = Sitting(person, _SCREEN, dots(calibration_dots(_SCREEN), dwell=1.1), seed=seed)
    task = Sitting(
        person, _SCREEN, dots(_TOUR * _SCREEN.size_px, dwell=1.1), head_motion=3, seed=seed + 1
    )

    def after(done_before: int) -> Progress | None:
        total = lesson.targets.height + task.targets.height
        return progress and (lambda done, _: progress(done_before + done, total))

    calibration = calibrate(lesson, lesson.targets, _SCREEN, progress=after(0))
    tracker = Tracker(calibration)
    recording = track(task, tracker, progress=after(lesson.targets.height))
    errors = errors_against(recording, task.truth.samples)

    openness = task.truth.samples["openness"].to_numpy()
    wide_open = np.flatnonzero(openness == 1)
    shown = [
        *wide_open[[len(wide_open) * k // 10 for k in (3, 8)]].tolist(),
        int(openness.argmin()),
    ]
    pictures = [draw_overlay(im, tracker.process(im), tracker) for im in map(task.image, shown)]
    lids = recording.samples.select("time", "openness", "state", true_openness=pl.Series(openness))
    # The simulated distance is known, which gives the events their degrees.
    recording = recording.with_geometry(distance_cm=person.distance)
    accuracy = accuracy_section(errors, lids, calibration, pictures)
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
    write_table(lesson.targets, folder / "targets.csv")
    calibration.save(folder / "participant.cal")
    write(recording, folder / "participant.gaze")
    write_page(
        report,
        "gazelab demo",
        [
            Section(accuracy.title, [*accuracy.blocks, first_look]),
            *saliency_sections(folder, seed),
            *fatigue_sections(folder, seed),
            *attention_sections(folder, seed),
            next_steps,
        ],
        notice="Simulated data. The people are made up, so the truth is known; the analyses are "
        "the real ones. Real data is harder: do not quote these figures.",
    )
    return DemoResult(report, float(errors["error_cm"].drop_nulls().to_numpy().mean()))
