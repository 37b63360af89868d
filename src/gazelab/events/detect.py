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
from gazelab.events.segments import GazeSegment, SignalProperties, segments_of, signal_of
from gazelab.events.table import MEASURES, MEASURES_IN_UNIT, measure_events

METHODS: dict[str, type[Detector]] = {
    method.name: method for method in (Learned, IVT, IDT, EngbertKliegl)
}

TIMES_SACCADES_FROM_HZ = 45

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

    Args:
        recording: Samples with time stamps, at 4 to 20,000 Hz.
        method: "learned", "ivt", "idt" or "engbert-kliegl", or a detector with its parameters,
            such as `IVT(threshold_deg_s=40)`.
        eye: "left" or "right". The default is the combined gaze.

    Returns:
        A row per event, in order. Events never overlap, and none covers a gap in the stamps.
        Positions and sizes are null for "blink" and "lost".

        - `kind`: "fixation", "saccade", "pso", "pursuit", "blink" or "lost".
        - `onset` (inclusive), `offset` (exclusive), `duration`: seconds.
        - `x`, `y`: the mean position. `start_x`, `start_y`, `end_x`, `end_y`: the first and the
          last. All are in the recording's own unit.
        - `amplitude` (start to end), `peak_velocity` (a second), `dispersion` (width plus height):
          in `unit`.
        - `unit`: "deg" if the geometry is known. If not, it is the recording's own, and the method
          was free of units.
        - `valid`: the share of the event's samples that have gaze.
        - `stretch`: counts from 0, and rises at each gap in the stamps.
        - `detector`: the gazelab version, the method, its parameters and its model's hash.

    Examples:
        >>> time = np.arange(500) / 500
        >>> x = np.interp(time, [0.48, 0.52], [0, 8])
        >>> recording = Recording(pl.DataFrame({"time": time, "x": x, "y": 0.0}), Unit.DEG)
        >>> detect_events(recording, "ivt").select("kind", pl.col("amplitude").round()).rows()
        [('fixation', 0.0), ('saccade', 8.0), ('fixation', 0.0)]
    """
    detector = _detector(recording, method)
    signal = signal_of(recording)
    parts = []
    for stretch, (segment, native) in enumerate(segments_of(recording, signal, eye)):
        edges, labels = _label(segment, detector, signal)
        for part in measure_events(segment, native, edges, labels):
            parts.append(part | {"stretch": np.full(len(part["kind"]), stretch)})
    columns: dict[str, Any] = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    count, kinds = len(columns["kind"]), [kind.value for kind in EventKind]
    columns |= {
        "kind": [kinds[label] for label in columns["kind"].tolist()],
        "duration": columns["offset"] - columns["onset"],
        "unit": [(Unit.DEG if signal.in_degrees else recording.unit).value] * count,
        "detector": [_signature(detector, eye)] * count,
    }
    return pl.DataFrame(
        [pl.Series(name, columns[name], kind, nan_to_null=True) for name, kind in SCHEMA.items()]
    )


def _label(
    segment: GazeSegment, detector: Detector, signal: SignalProperties
) -> tuple[Floats, Labels]:
    """Labels and their edges in time: label i holds from `edges[i]` to `edges[i + 1]`."""
    at = detector.label_times(segment)
    edges = segment.edges if at is segment.time else np.append(at, segment.end)
    if segment.seen.any():
        labels = detector.label(segment, signal, at)
    else:
        labels = np.zeros(len(at), dtype=np.int8)
    usable = segment.usable(detector.max_dropout_ms / 1000)
    validity, usable = segment.hold(segment.validity, at), segment.hold(usable, at)
    labels = mark_losses(
        edges, labels, validity, usable, signal.blinks_by, signal.loss_shows_closure
    )
    if detector.min_fixation_s:
        drop_short_fixations(edges, labels, detector.min_fixation_s)
    return edges, labels


def describe_detection(
    recording: Recording, method: str | Detector = "learned", *, eye: str | None = None
) -> dict[str, Any]:
    """How `detect_events` treats this recording with the same arguments, as plain data.

    Returns:
        The provenance (`gazelab`, `parameters`, `models`); the `kinds` that the method can report
        on this signal; the `unit` of sizes; and `text`, a few sentences for a methods section.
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
    recording: Recording, signal: SignalProperties, detector: Detector, eye: str | None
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
    if signal.rate_hz < TIMES_SACCADES_FROM_HZ:
        yield (
            f"At {signal.rate_hz:.0f} Hz a saccade shows only as a change of place: "
            "its duration and velocity were not resolved."
        )
    if detector.max_dropout_ms:
        yield f"Losses under {detector.max_dropout_ms:g} ms did not end an event."
    lasting = f"{signal.blinks_by.value * 1000:g} to {LONGEST_BLINK_S * 1000:g} ms"
    if signal.tells_closed_eyes:
        yield f"Eyes closed for {lasting} counted as a blink, and all else unseen as lost data."
    elif not signal.loss_shows_closure:
        yield "This source reports gaze while the eyes are shut, so no loss counted as a blink."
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
            f"{recording.unit} with no full geometry. Give `px_per_degree`, or `screen_px`, "
            "`screen_cm` and `distance_cm`; or use the default method, which needs none."
        )
    return method


def _signature(detector: Detector, eye: str | None) -> str:
    words = [f"gazelab {__version__}", detector.name, *([f"eye={eye}"] if eye else [])]
    words += [f"{name}={value:g}" for name, value in detector.parameters.items()]
    words += [f"sha256={digest[:12]}" for digest in detector.models.values()]
    return " ".join(words)
