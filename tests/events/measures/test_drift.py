import numpy as np
import polars as pl
import pytest

from gazelab.core.errors import GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import correct_drift, estimate_drift, snap_to_lines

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


@pytest.mark.parametrize("seed", range(5))
def test_fixations_that_slid_by_more_than_a_line_return_to_it(seed):
    random = np.random.default_rng(seed)
    line, place = np.divmod(np.arange(60), 12)
    words = pl.DataFrame(
        {
            "x": np.c_[80 * place, 80 * place + 80].tolist(),
            "y": np.c_[50 * line, 50 * line + 50].tolist(),
        }
    )
    read = np.repeat(np.arange(60), random.choice([0, 1, 1, 1, 2], 60))
    x = 80 * place[read] + random.uniform(10, 70, len(read))
    y = 50 * line[read] + 25 + np.linspace(0, 70, len(read)) + random.normal(0, 5, len(read))
    snapped = snap_to_lines(pl.DataFrame({"kind": "fixation", "x": x, "y": y}), words)
    assert (y // 50 == line[read]).mean() < 0.5
    assert snapped["line"].to_list() == (line[read] + 1).tolist()
    assert snapped["y"].to_list() == (50 * line[read] + 25).tolist()
