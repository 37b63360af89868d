from itertools import groupby

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.intervals import covered, cut_at, merged, runs, sums_between, true_runs, within
from gazelab.core.splits import block_folds, group_folds, leave_one_out

SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 6)), min_size=1, max_size=8).map(
    lambda pairs: pl.DataFrame([(a, a + b) for a, b in pairs], ["onset", "offset"], orient="row")
)
TIMES = np.arange(0, 40, 0.5)


@given(st.lists(st.booleans(), max_size=20))
def test_runs_agree_with_groupby(flags):
    lengths = [(flag, len(list(run))) for flag, run in groupby(flags)]
    starts, stops = runs(np.array(flags, bool))
    assert (stops - starts).tolist() == [length for _, length in lengths]
    starts, stops = true_runs(np.array(flags, bool))
    assert (stops - starts).tolist() == [length for flag, length in lengths if flag]


def test_a_gap_breaks_a_run():
    found = true_runs(np.ones(4, bool), joined=np.array([False, True, False, True]))
    assert np.transpose(found).tolist() == [[0, 2], [2, 4]]


@given(SPANS)
def test_merging_and_cutting_keep_the_times_covered(spans):
    expected = [any(a <= time < b for a, b in spans.rows()) for time in TIMES]
    whole, parts = merged(spans), cut_at(spans, pl.Series([3.0, 10.0, 11.0]))
    for table in (spans, whole, parts):
        assert within(TIMES, table).tolist() == expected
    assert (whole["onset"] > whole["offset"].shift()).all()
    assert covered(parts.cast(pl.Float64), whole.cast(pl.Float64)).all()


@given(st.lists(st.sampled_from("abcdef"), min_size=1), st.integers(2, 4))
def test_no_group_is_on_both_sides_and_each_item_is_tested_once(names, most):
    groups, tested = np.array(names), np.zeros(len(names), int)
    for train, test in leave_one_out(group_folds(names, most)):
        assert not {*groups[train]} & {*groups[test]}
        tested += test
    assert (tested == 1).all()


def test_blocks_keep_neighbours_together():
    assert block_folds(7, 3).tolist() == [0, 0, 0, 1, 1, 2, 2]


@given(SPANS)
def test_sums_of_ranges_that_overlap_or_are_empty(spans):
    values = np.arange(20.0) ** 2
    first, after = spans.to_numpy().clip(0, len(values)).T
    expected = [values[a:b].sum() for a, b in zip(first, after, strict=True)]
    assert sums_between(values, first, after).tolist() == expected
