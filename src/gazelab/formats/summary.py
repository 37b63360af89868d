"""What `gazelab info` says of a recording."""

from dataclasses import asdict
from typing import Any

from gazelab.core.recording import Recording


def summarise(recording: Recording) -> dict[str, Any]:
    """A recording's main facts as JSON data. Vendor events are counted by kind, over both eyes."""
    samples, rate, duration = recording.samples, recording.rate_hz, recording.duration_s
    counts = recording.vendor_events["kind"].drop_nulls().value_counts().sort("kind")
    return {
        "format": recording.metadata.get("format", "gaze"),
        "n_samples": len(samples),
        "n_lost": samples["x"].null_count(),
        "rate_hz": rate and round(rate, 3),
        "duration_s": duration and round(duration, 6),
        "eyes": recording.eyes,
        "unit": recording.unit.value,
        "screen": recording.screen and asdict(recording.screen),
        "px_per_degree": recording.px_per_degree
        and [round(scale, 2) for scale in recording.px_per_degree],
        "columns": samples.columns,
        "vendor_events": dict(counts.rows()),
        "n_messages": len(recording.messages),
        "n_trials": len(recording.trials),
        "n_interest_areas": len(recording.interest_areas),
        "n_validations": len(recording.validations),
    }
