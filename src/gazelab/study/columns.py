"""The columns that a study's tables have of their own, which no variable may take."""

import polars as pl

TRIAL_MEASURES = (
    *("onset", "offset", "duration", "observed", "loss", "rms_s2s", "sd", "accuracy", "unit"),
    *("stimulus_onset", "stimulus_offset"),
    *("fixations", "saccades", "blinks", "fixation_duration", "fixation_rate", "blink_rate"),
    *("saccade_amplitude", "pupil", "pupil_unit", "perclos", "perclos_definition", "saliency_bits"),
)
RECORDING_MEASURES = pl.Schema(
    {
        "format": pl.String(),
        "trials": pl.Int64(),
        **dict.fromkeys(
            ("recorded", "rate_hz", "loss", "off_screen", "rms_s2s", "sd"), pl.Float64()
        ),
        "unit": pl.String(),
        **dict.fromkeys(("accuracy", "calibration_error_px", "calibration_error_cm"), pl.Float64()),
        "perclos": pl.Float64(),
        "perclos_definition": pl.String(),
    }
)
RESERVED = {
    *("participant", "recording", "file", "trial", "stimulus", "excluded", "exclusion"),
    *("recordings", "recordings_used", "trials_used", "calibration", "findings", "by_hand"),
    *("aoi", "kind", "x", "y"),
    *TRIAL_MEASURES,
    *RECORDING_MEASURES,
}


def as_variable(name: str) -> str:
    return f"var_{name}" if name.lower() in RESERVED else name
