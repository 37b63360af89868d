"""The methods paragraph, and the same facts as data."""

from collections.abc import Iterator
from typing import Any

from gazelab.core.provenance import provenance
from gazelab.core.recording import Recording
from gazelab.events.aoi_measures import MAX_GAP_MS
from gazelab.events.quality import PRECISION_WINDOW_MS
from gazelab.report.analysis import Analysis
from gazelab.report.cells import figure, percent


def methods_text(analysis: Analysis) -> str:
    """What was done, with its parameters, to adapt for a paper."""
    return " ".join([*_recording(analysis), *_measures(analysis)])


def procedure_text(analysis: Analysis) -> str:
    """The part of the methods that does not depend on how good the data were."""
    return " ".join([*_geometry(analysis.recording), *_measures(analysis)])


def methods_record(analysis: Analysis) -> dict[str, Any]:
    start, end = analysis.patterns
    parameters = {
        "source": analysis.recording.metadata.get("source"),
        "trials": start,
        "trial_end": end,
        "precision_window_ms": PRECISION_WINDOW_MS,
        "visit_max_gap_ms": MAX_GAP_MS,
        "detection": analysis.detection and analysis.detection["parameters"],
    }
    models = analysis.detection["models"] if analysis.detection else {}
    return provenance(parameters, models) | {"methods": methods_text(analysis)}


def _recording(analysis: Analysis) -> Iterator[str]:
    recording = analysis.recording
    eyes = recording.eyes
    if "quality" not in analysis.tables:
        yield f"The data were read with gazelab {provenance({}, {})['gazelab']}."
        return
    whole = analysis.tables["quality"].row(0, named=True)
    whose = {0: "Gaze was", 1: f"The {''.join(eyes)} eye was", 2: "Both eyes were"}[len(eyes)]
    yield f"{whose} recorded at {figure(whole['rate_hz'])} Hz, as measured from the time stamps."
    yield from _geometry(recording)
    yield f"Data loss, blinks included, was {percent(whole['loss'])}."
    if whole["rms_s2s"] is not None:
        unit = {"deg": "\u00b0", "fraction": " of the frame"}.get(
            whole["unit"], f" {whole['unit']}"
        )
        yield (
            f"Precision, as the median over {PRECISION_WINDOW_MS} ms windows without saccades "
            f"(three samples at least), was {figure(whole['rms_s2s'])}{unit} RMS sample to sample "
            f"and {figure(whole['sd'])}{unit} SD."
        )
    if whole["accuracy"] is not None:
        yield f"The tracker's validation gave a mean error of {whole['accuracy']:.2f}\u00b0."


def _geometry(recording: Recording) -> Iterator[str]:
    screen = recording.screen
    if recording.px_per_degree:
        across, down = recording.px_per_degree
        yield f"One degree was {across:.3g} px across and {down:.3g} px down."
    elif screen and screen.width_cm and screen.distance_cm:
        yield (
            f"The screen ({screen.width_px} \u00d7 {screen.height_px} px, {screen.width_cm:.3g} "
            f"\u00d7 {screen.height_cm:.3g} cm) was {screen.distance_cm:.3g} cm from the eyes."
        )


def _measures(analysis: Analysis) -> Iterator[str]:
    if analysis.detection:
        yield analysis.detection["text"]
    elif len(analysis.events):
        yield "Events are those of the tracker's own software, for one eye at a time."
    start, end = analysis.patterns
    if start:
        yield f"Trials began at messages that matched \u201c{start}\u201d."
    if end:
        yield f"Trials ended at the next message that matched \u201c{end}\u201d."
    if "drift_correction" in analysis.recording.metadata:
        checks = analysis.recording.metadata["drift_correction"]["parameters"]["checks"]
        yield f"Drift was corrected from {len(checks['onset'])} checks on known targets."
    if len(analysis.events):
        blur = "1\u00b0" if analysis.recording.has_degrees else "a fortieth of the width"
        yield f"Heat maps weight looks by duration and use a Gaussian with an SD of {blur}."
    if "aoi_measures" in analysis.tables:
        yield (
            "Dwell is the summed duration of fixations and smooth pursuit in an area of interest, "
            "while the stimulus was shown. A visit ended with a look elsewhere, or after "
            f"{MAX_GAP_MS} ms without any look."
        )
    if analysis.cleaned is not None:
        used = analysis.cleaned.metadata["pupil_cleaning"]["parameters"]
        yield (
            f"Pupil sizes that changed faster than the median speed plus {used['outlier_mads']:g} "
            f"MADs and than three times the median size a second were removed, as were "
            f"{used['margin_before_ms']:g} ms before and {used['margin_after_ms']:g} ms after each "
            f"blink. Gaps of up to {used['max_gap_ms']:g} ms were bridged linearly. "
            "Gaze was not interpolated."
        )
