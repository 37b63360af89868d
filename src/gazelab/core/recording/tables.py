"""The columns of the tables that a recording holds beside its samples.

Times are seconds on the samples' clock; `onset` is inclusive and `offset` exclusive. Events are in
the recording's unit; interest areas and validation targets are in screen pixels. A table always
has the columns named here, null where the source is silent, and may have more after them.
"""

import polars as pl

from gazelab.core.errors import InputError

_TEXT, _NUMBER, _NUMBERS = pl.String(), pl.Float64(), pl.List(pl.Float64)
FAILED, NOT_VALIDATED = "failed", "not validated"
"""The grades of a calibration after which no earlier validation holds. Its row has no errors."""
CROSS_MESSAGE = "fixation cross at {:.1f} {:.1f} for {:.0f} ms"
"""How a reader tells of a cross between trials, with its place in screen pixels."""

SCHEMAS: dict[str, dict[str, pl.DataType]] = {
    # What the tracker's own software detected, a row per event and eye, by onset.
    "vendor_events": {
        "kind": _TEXT,  # fixation, saccade, blink, or another word in lower case
        "eye": _TEXT,  # left, right or both
        "onset": _NUMBER,
        "offset": _NUMBER,
        "x": _NUMBER,  # a fixation's mean position
        "y": _NUMBER,
        "start_x": _NUMBER,  # a saccade's two ends
        "start_y": _NUMBER,
        "end_x": _NUMBER,
        "end_y": _NUMBER,
        "amplitude": _NUMBER,  # degrees
        "peak_velocity": _NUMBER,  # degrees a second
    },
    "messages": {"time": _NUMBER, "text": _TEXT},
    # Each further column is a trial variable, as text. `stimulus_left`, `stimulus_top`,
    # `stimulus_width` and `stimulus_height` say where the stimulus was, in screen pixels.
    "trials": {
        "trial": _TEXT,  # unique within the recording
        "onset": _NUMBER,
        "offset": _NUMBER,
        "stimulus": _TEXT,  # the name or path that the source gives
    },
    # An area that is not there throughout also has `onset` and `offset`.
    "interest_areas": {
        "trial": _TEXT,  # null: in every trial
        "id": _TEXT,
        "name": _TEXT,
        "shape": _TEXT,  # rectangle, ellipse or polygon
        "x": _NUMBERS,  # [left, right] of a rectangle or an ellipse's box; a polygon's corners
        "y": _NUMBERS,  # [top, bottom], likewise
    },
    # A row per validation and eye. Errors are in degrees. A web experiment's rows also have
    # `mean_error_px`, `errors_px` and `in_roi`, the share of gaze near the targets.
    "validations": {
        "time": _NUMBER,
        "eye": _TEXT,
        "grade": _TEXT,  # the tracker's verdict: good, fair or poor; or one of the two above
        "mean_error": _NUMBER,
        "max_error": _NUMBER,
        "target_x": _NUMBERS,  # an entry per point
        "target_y": _NUMBERS,
        "errors": _NUMBERS,
    },
}


def conform(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """The table with the columns of `SCHEMAS[name]` first, in their types, and null for NaN."""
    schema = SCHEMAS[name]
    if not table.width:
        return pl.DataFrame(schema=schema)
    is_typed = [*table.schema.items()][: len(schema)] == [*schema.items()]
    if is_typed and not any(c.is_nan().any() for c in table if c.dtype.is_float()):
        return table
    absent = [pl.lit(None).alias(column) for column in schema if column not in table.columns]
    typed = [pl.col(column).cast(dtype) for column, dtype in schema.items()]
    try:
        table = table.with_columns(absent).select(*typed, pl.exclude(*schema))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"A recording's {name} need the columns {schema}: {error}") from error
    return table.fill_nan(None)
