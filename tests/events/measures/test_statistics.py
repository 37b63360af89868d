import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.events.measures.statistics import compare_conditions, condition_means

# Student's sleep data, for which R's t.test is the reference.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def trials_of(people, levels, **measures):
    table = pl.DataFrame({"participant": map(str, people), "condition": levels, **measures})
    return table.with_columns(excluded=False, by_hand=False)


def compare(trials):
    return compare_conditions(condition_means(trials, [], ["condition"]))


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        ([*range(10)] * 2, ("paired", 4.0621, 9, 0.002833, 0.7001, 2.4599)),
        (range(20), ("welch", 1.8608, 17.776, 0.07939, -0.2055, 3.3655)),
    ],
)
def test_the_tests_agree_with_r_however_many_trials_there_are(people, expected):
    trials = trials_of(people, ["a"] * 10 + ["b"] * 10, fixation_duration=FIRST + SECOND)
    for table in (trials, pl.concat([trials] * 5)):
        test, *numbers = compare(table)["test", "t", "df", "p", "low", "high"].row(0)
        assert test == expected[0]
        assert numbers == pytest.approx(expected[1:], rel=1e-3)


@given(st.integers(0, 1000))
def test_holm_steps_down(seed):
    random = np.random.default_rng(seed)
    values = random.normal(np.tile([0, 1, 0.5], 6))
    tests = compare(trials_of(np.repeat(range(6), 3), [*"abc"] * 6, blink_rate=values)).sort("p")
    expected = np.minimum(np.maximum.accumulate(tests["p"].to_numpy() * [3, 2, 1]), 1)
    assert tests["p_holm"].to_numpy() == pytest.approx(expected)


def test_two_units_are_never_pooled_and_constants_get_no_p():
    units = ["deg"] * 4 + ["px"] * 4
    trials = trials_of([0, 0, 1, 1, 2, 2, 3, 3], [*"ab"] * 4, unit=units)
    tests = compare(trials.with_columns(saccade_amplitude=pl.Series([1, 2, 1, 4, 40, 80, 50, 90])))
    assert tests["unit", "difference"].rows() == [("deg", 2), ("px", 40)]
    assert tests["p_holm"].is_null().to_list() == [False, True]


def test_lost_gaze_bars_perclos_only_where_it_stands_in_for_the_lids():
    trials = trials_of([0, 1], ["a"] * 2, perclos=[0.8, 0.8], perclos_definition=["p80", "tracker"])
    means = condition_means(trials.with_columns(excluded=True), [], ["condition"])
    assert means["unit"].to_list() == ["p80"]
