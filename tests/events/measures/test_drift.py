import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import correct_drift, estimate_drift

TIME = np.arange(3000) / 100
CROSSES = pl.DataFrame({"onset": [1.0, 11, 21], "offset": [2.0, 12, 22], "x": 500.0, "y": 400.0})


def staring(drift_x, **geometry):
    samples = pl.DataFrame({"time": TIME, "x": 500 + drift_x, "y": 390.0})
    fixation = pl.DataFrame({"kind": "fixation", "onset": 15.0, "offset": 16.0, "y": 390.0})
    return Recording(samples.with_columns(left_x="x"), vendor_events=fixation, **geometry)


def test_each_check_holds_until_the_next():
    recording = staring(np.select([TIME < 10, TIME < 20], [10, -20], 30), px_per_degree=(40, 40))
    corrected = correct_drift(recording, estimate_drift(recording, CROSSES))
    settled = corrected.samples.filter(pl.col("time") % 10 >= 1)
    assert settled.select("x", "left_x", "y").unique().rows() == [(500, 500, 400)]
    assert corrected.samples["x"][0] == 510
    assert corrected.vendor_events["y"].item() == 400
    assert corrected.metadata["drift_correction"]["parameters"]["checks"]["dx"] == [10, -20, 30]


def test_gradual_correction_follows_a_steady_drift():
    recording = staring(2 * TIME, px_per_degree=(40, 40))
    corrected = correct_drift(recording, estimate_drift(recording, CROSSES), gradual=True)
    assert corrected.samples["x"][150:2150].to_numpy() == pytest.approx(500, abs=0.5)


def test_a_look_elsewhere_is_not_taken_for_drift():
    recording = staring(np.where(abs(TIME - 11.5) < 1, 300, 10), px_per_degree=(40, 40))
    drift = estimate_drift(recording, CROSSES)
    assert drift["used"].to_list() == [True, False, True]
    assert correct_drift(recording, drift).samples["x"][1500] == 500
    with pytest.raises(InputError, match="No drift check is usable"):
        correct_drift(recording, drift[1:2])


def test_without_geometry_the_limit_must_be_given():
    recording = staring(0 * TIME)
    with pytest.raises(GeometryError, match="`max_drift` in px"):
        estimate_drift(recording, CROSSES)
    assert estimate_drift(recording, CROSSES, max_drift=50)["used"].all()
