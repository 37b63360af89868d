import numpy as np
import polars as pl
import pytest

from gazelab import Recording
from gazelab.events.measures import analyse, trial_measures
from gazelab.events.measures.analysis import pupil_response

TIME = np.arange(1500) / 250
# Three trials of 2 s. Gaze jumps by 5 degrees twice a second, and the pupil is 10% wider after 1 s.
KNOTS = (np.arange(12)[:, None] / 2 + [0.016, 0.484]).ravel()
SAMPLES = pl.DataFrame(
    {"time": TIME, "x": np.interp(TIME, KNOTS, [0, 0, 200, 200] * 6), "y": 0.0}
    | {"pupil": np.interp(TIME % 2, [0.3, 1, 1.5, 2], [4, 4.4, 4.4, 4])}
)


def analysed(samples=SAMPLES, **metadata):
    said = pl.DataFrame({"time": [0.0, 2.0, 4.0], "text": "start"})
    recording = Recording(samples, px_per_degree=(40, 40), messages=said, metadata=metadata)
    return analyse(recording, trials="start", method="ivt")


def test_a_trials_means_and_rates():
    row = trial_measures(analysed()).row(1, named=True)
    assert (row["fixation_rate"], row["blink_rate"]) == pytest.approx((2, 0), abs=0.01)
    assert row["fixation_duration"] == pytest.approx(0.468, abs=0.02)
    assert (row["saccade_amplitude"], row["unit"]) == (pytest.approx(5, abs=0.1), "deg")


@pytest.mark.parametrize("source", ["jspsych", "gorilla", "openface", "pupil_surface"])
def test_a_source_that_cannot_see_blinks_is_not_said_to_have_seen_none(source):
    assert not {"blinks", "blink_rate"} & {*trial_measures(analysed(format=source)).columns}
    with_states = analysed(SAMPLES.with_columns(state=pl.lit("open")), format=source)
    assert trial_measures(with_states)["blink_rate"].to_list() == [0, 0, 0]


def test_the_pupils_response_is_in_percent_of_each_trials_start():
    response = pupil_response(analysed()).filter(pl.col("time").is_between(1.1, 1.4))
    assert response["mean"].to_numpy() == pytest.approx(10)
    assert set(response["n"]) == {3}
