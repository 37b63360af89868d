import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events import measures

TIME = np.arange(800) / 100
RIGHT = pl.DataFrame([{"name": "right", "shape": "box", "x": [50, 100], "y": [0, 100]}])
TRIALS = pl.DataFrame({"trial": ["1", "2"], "onset": [0.0, 4.0], "offset": [4.0, 8.0]})


def recording(messages=(), **columns):
    samples = pl.DataFrame({"time": TIME, "x": 10.0, "y": 10.0} | columns).fill_nan(None)
    said = pl.DataFrame(list(messages), {"time": float, "text": str}, orient="row")
    return Recording(samples, messages=said, trials=TRIALS)


def trials_with(one, **variables):
    table = pl.DataFrame({"trial": ["01", "2.0"]} | variables)
    return measures.join_trial_table(measures.find_trials(one), table)


@pytest.mark.parametrize(
    ("typed", "onsets"), [(["0,5", "1,25"], [0.5, 5.25]), (["NA", "1"], [5]), (["", "n/a"], [])]
)
def test_a_variable_counts_from_its_trials_onset(typed, onsets):
    one = recording()
    assert measures.find_epochs(one, "Verb", trials_with(one, verb=typed))["onset"].to_list() == (
        onsets
    )


@pytest.mark.parametrize(
    ("typed", "align", "complaint"),
    [
        (["500", "700"], "verb", "not milliseconds"),
        (["0.5", "late"], "verb", "In trial 2, the variable 'verb' holds 'late'"),
        (["0.5", "0.7"], "vreb", r"none of the trial variables \(stimulus, verb\)"),
    ],
)
def test_a_time_that_cannot_be_meant_is_refused(typed, align, complaint):
    one = recording()
    with pytest.raises(InputError, match=complaint):
        measures.find_epochs(one, align, trials_with(one, verb=typed))


def test_a_message_that_shares_the_next_markers_stamp_belongs_to_the_epoch_before():
    said = [(1, "go"), (2, "A is dark"), (2, "B is bright"), (2, "go"), (3, "B is dark")]
    one = recording([*said, (5, "go"), (6, "B is dark"), (6, "A is bright")])
    epochs = measures.find_epochs(
        one, "go", trials_with(one, cue=["B", "A"]), message_variables=[r"{cue} is (?P<disc>\w+)"]
    )
    assert epochs["trial", "onset", "offset", "disc"].rows() == [
        ("1", 1, 2, "bright"),
        ("1", 2, 4, "dark"),
        ("2", 5, 8, "bright"),
    ]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([20, 50, 130]))
def test_a_bins_share_is_that_of_its_samples_with_gaze(seed, bin_ms):
    x = np.random.default_rng(seed).choice([10, 70, np.nan], len(TIME))
    one = recording([(0.3, "go"), (5.0, "go")], x=x)
    epochs, looks = measures.find_epochs(one, "go"), measures.find_looks(one, None, RIGHT)
    found = measures.looks_by_epoch(looks, epochs, (-500, 1000), bin_ms)
    expected = []
    for epoch, zero in enumerate((30, 500)):
        for start in range(-50, 100, bin_ms // 10):
            own = x[max(zero + start, 0) : max(zero + min(start + bin_ms // 10, 100), 0)]
            if seen := np.isfinite(own).sum():
                expected.append((epoch, start / 100, (own == 70).sum(), seen))
    assert found["epoch", "time", "inside", "total"].rows() == expected


def test_a_fixation_is_cut_at_a_periods_edge_and_a_blink_is_no_part_of_a_bin():
    one = recording([(1.0, "go"), (1.5, "stop")])
    events = pl.DataFrame(
        [("fixation", 0.5, 1.2, 70.0), ("blink", 1.2, 1.3, None), ("fixation", 1.3, 3.0, 10.0)],
        ["kind", "onset", "offset", "x"],
        orient="row",
    ).with_columns(y=10.0)
    epochs, looks = measures.find_epochs(one, "go"), measures.find_looks(one, events, RIGHT)
    assert measures.looks_by_epoch(looks, epochs, (0, 1000), 500)["share"].to_list() == [0.5, 0]
    periods = measures.find_periods(one, epochs, TRIALS, {"early": (100, "stop")})
    dwell = measures.looks_by_period(looks, periods)["dwell", "dwell_share"].row(0)
    assert dwell == pytest.approx((0.1, 1 / 3))


def test_an_epoch_that_is_mostly_filled_in_or_has_no_baseline_is_rejected():
    pupil = 4 + np.clip(TIME % 2 - 1.2, 0, 0.4)
    pupil[330:380] = pupil[420:510] = np.nan
    cleaned = measures.clean_pupil(recording(pupil=pupil), max_gap_ms=700)
    epochs = measures.find_epochs(cleaned, pl.DataFrame({"onset": [1.0, 3.0, 5.0]}))
    curves, quality = measures.pupil_by_epoch(cleaned, epochs, (-200, 800), 200)
    assert curves["epoch"].unique().to_list() == [0]
    assert curves["time", "pupil"].row(-1) == pytest.approx((0.6, 10))
    assert quality["rejection"].to_list() == [
        None,
        "over 50% of it is filled in or missing",
        "most of its baseline is missing",
    ]
    own_unit = measures.pupil_by_epoch(cleaned, epochs, (0, 800), 200, baseline="difference")[0]
    assert own_unit["pupil"][3] == pytest.approx(0.4)


def test_the_correction_for_gaze_removes_foreshortening_and_keeps_the_response():
    x, response = 400 * np.sin(2 * np.pi * TIME), 1 + 0.1 * (TIME >= 4)
    one = recording(x=500 + x, pupil=4 * response * np.cos(x / 1200))
    cleaned = measures.clean_pupil(one, outlier_mads=1000)
    corrected = measures.correct_pupil_for_gaze(cleaned).samples["pupil"].to_numpy()
    assert corrected == pytest.approx(4 * response, rel=0.003)


def test_a_table_of_trials_may_hold_boxes_and_a_repeated_onset_counts_once(tmp_path):
    header = "Subject;Trial;Onset;Big Dog Left;Big Dog Top;Big Dog Right;Big Dog Bottom\n"
    (path := tmp_path / "trials.csv").write_text(header + "7.0;1;2,5;10;20;30;40\n" * 2)
    box = measures.read_aois(path)["name", "participant", "trial", "x", "y"].row(0)
    assert box == ("big dog", "7", "1", [10, 30], [20, 40])
    assert measures.read_epoch_table(path)["participant", "onset"].rows() == [("7", 2.5)]
