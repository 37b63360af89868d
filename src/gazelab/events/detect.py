"""The one way in to event detection."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats
from gazelab.core.errors import GeometryError, InputError
from gazelab.core.provenance import __version__, provenance
from gazelab.core.recording import Recording
from gazelab.core.units import Unit
from gazelab.events.blinks import LONGEST_BLINK_S, drop_short_fixations, mark_losses
from gazelab.events.detector import Detector
from gazelab.events.engbert_kliegl import EngbertKliegl
from gazelab.events.idt import IDT
from gazelab.events.ivt import IVT
from gazelab.events.kinds import EventKind, Labels
from gazelab.events.learned import Learned
from gazelab.events.table import MEASURES, MEASURES_IN_UNIT, measure_events
from gazelab.events.trace import Signal, Trace, signal_of, traces_of

METHODS: dict[str, type[Detector]] = {
    method.name: method for method in (Learned, IVT, IDT, EngbertKliegl)
}

_TIMES_SACCADES_FROM_HZ = 45

SCHEMA = pl.Schema(
    {
        "kind": pl.String(),
        **dict.fromkeys(("onset", "offset", "duration", *MEASURES), pl.Float64()),
        **dict.fromkeys(MEASURES_IN_UNIT, pl.Float64()),
        "unit": pl.String(),
        "valid": pl.Float64(),
        "stretch": pl.Int64(),
        "detector": pl.String(),
    }
)


def detect_events(
    recording: Recording, method: str | Detector = "learned", *, eye: str | None = None
) -> pl.DataFrame:
    """Find fixations, saccades, post-saccadic oscillations, pursuit, blinks and lost data.

    `method` is "learned", "ivt", "idt" or "engbert-kliegl", or a detector with its parameters,
    such as `IVT(threshold_deg_s=40)`. `eye` is "left" or "right"; the default is the combined gaze.

    Returns a row per event, in order. Events never overlap, and none covers a gap in the stamps.

    - `kind`: "fixation", "saccade", "pso", "pursuit", "blink" or "lost".
    - `onset` (inclusive), `offset` (exclusive), `duration`: seconds.
    - `x`, `y`: the mean position. `start_x`, `start_y`, `end_x`, `end_y`: the first and the last.
      All are in the recording's own unit.
    - `amplitude` (start to end), `peak_velocity` (a second), `dispersion` (width plus height):
      in `unit`.
    - `unit`: "deg" if the geometry is known. If not, it is the recording's own, and the method
      was free of units.
    - `valid`: the share of the event's samples that have gaze.
    - `stretch`: counts from 0, and rises at each gap in the stamps.
    - `detector`: the gazelab version, the method, its parameters and its model's hash.

    Positions and sizes are null for "blink" and "lost".
    """
    detector = _detector(recording, method)
    signal = signal_of(recording)
    parts = []
    for stretch, (trace, native) in enumerate(traces_of(recording, signal, eye)):
        edges, labels = _label(trace, detector, signal)
        for part in measure_events(trace, native, edges, labels):
            parts.append(part | {"stretch": np.full(len(part["kind"]), stretch)})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    events = pl.DataFrame(columns, nan_to_null=True).with_columns(
        kind=pl.Series([kind.value for kind in EventKind]).gather(columns["kind"]),
        duration=columns["offset"] - columns["onset"],
        unit=pl.lit((Unit.DEG if signal.in_degrees else recording.unit).value),
        detector=pl.lit(_signature(detector, eye)),
    )
    return events.select(SCHEMA.names())


def _label(trace: Trace, detector: Detector, signal: Signal) -> tuple[Floats, Labels]:
    """Labels and their edges in time: label i holds from `edges[i]` to `edges[i + 1]`."""
    at = detector.label_times(trace)
    edges = trace.edges if at is trace.time else np.append(at, trace.end)
    if trace.seen.any():
        labels = detector.label(trace, signal, at)
    else:
        labels = np.zeros(len(at), dtype=np.int8)
    usable = trace.usable(detector.max_dropout_ms / 1000)
    sight, usable = trace.hold(trace.sight, at), trace.hold(usable, at)
    labels = mark_losses(edges, labels, sight, usable, signal.blinks_by)
    if detector.min_fixation_s:
        drop_short_fixations(edges, labels, detector.min_fixation_s)
    return edges, labels


def describe_detection(
    recording: Recording, method: str | Detector = "learned", *, eye: str | None = None
) -> dict[str, Any]:
    """How `detect_events` treats this recording, as plain data.

    Beside the provenance (`gazelab`, `parameters`, `models`) it has `kinds`, those that the method
    can report on this signal, `unit`, and `text`, a few sentences for a methods section.
    """
    detector = _detector(recording, method)
    signal = signal_of(recording)
    supported = detector.kinds(signal)
    record = provenance(
        {"method": detector.name, "eye": eye or "combined", **detector.parameters}, detector.models
    )
    return record | {
        "kinds": [kind.value for kind in EventKind if kind in supported],
        "unit": (Unit.DEG if signal.in_degrees else recording.unit).value,
        "text": " ".join(_sentences(recording, signal, detector, eye)),
    }


def _sentences(
    recording: Recording, signal: Signal, detector: Detector, eye: str | None
) -> Iterator[str]:
    gaze = f"the {eye} eye's gaze" if eye else "the gaze"
    yield f"Events were detected in {gaze} by gazelab {__version__} with {detector.describe()}."
    if not signal.in_degrees:
        yield (
            "The geometry was not known, so detection was unit-free and sizes are in "
            f"{recording.unit}, not degrees."
        )
    names = {EventKind.PSO: "post-saccadic oscillations", EventKind.PURSUIT: "smooth pursuit"}
    if left_out := [name for kind, name in names.items() if kind not in detector.kinds(signal)]:
        yield f"No search was made for {' or '.join(left_out)}."
    if signal.rate_hz < _TIMES_SACCADES_FROM_HZ:
        yield (
            f"At {signal.rate_hz:.0f} Hz a saccade shows only as a change of place: "
            "its duration and velocity were not resolved."
        )
    if detector.max_dropout_ms:
        yield f"Losses under {detector.max_dropout_ms:g} ms did not end an event."
    lasting = f"{signal.blinks_by.value * 1000:g} to {LONGEST_BLINK_S * 1000:g} ms"
    if signal.tells_closed_eyes:
        yield f"Eyes closed for {lasting} counted as a blink, and all else unseen as lost data."
    else:
        yield f"A loss of {lasting} counted as a blink unless tracking flickered."


def method_named(name: str) -> type[Detector]:
    if name not in METHODS:
        raise InputError(f"'{name}' is no method. Choose one of: {', '.join(METHODS)}.")
    return METHODS[name]


def _detector(recording: Recording, method: str | Detector) -> Detector:
    if not isinstance(method, Detector):
        method = method_named(method)()
    if method.needs_degrees and not recording.has_degrees:
        raise GeometryError(
            f"The {method.name} method has a threshold in degrees, and this recording is in "
            f"{recording.unit} with no full geometry. Give --px-per-degree, or --screen, "
            "--screen-cm and --distance-cm; or use the default method, which needs none."
        )
    return method


def _signature(detector: Detector, eye: str | None) -> str:
    words = [f"gazelab {__version__}", detector.name, *([f"eye={eye}"] if eye else [])]
    words += [f"{name}={value:g}" for name, value in detector.parameters.items()]
    words += [f"sha256={digest[:12]}" for digest in detector.models.values()]
    return " ".join(words)
