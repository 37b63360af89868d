import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from gazelab.attention.causes.pooling import cuts, pool


def sessions(*responses, behaviour="going"):
    return pl.DataFrame({"response_onset": responses}, {"response_onset": pl.Float64}).with_columns(
        onset=0.0, offset=20.0, behaviour=pl.lit(behaviour)
    )


def triplets(*rows):
    table = pl.DataFrame(rows, ["relation", "onset", "offset", "score"], orient="row")
    table = table.cast({"onset": pl.Float64, "offset": pl.Float64})
    return table.with_columns(row=0, subject=pl.lit("person"), object=pl.lit(None, pl.String))


def test_ten_steps_span_the_time_before_the_response():
    seen = triplets(("a", 0, 2, 0.5), ("a", 1, 3.5, 0.9), ("b", 9, 10, 1.0), ("c", 9, 10.1, 1.0))
    pooled = pool(sessions(10), seen)
    assert pooled.vocabulary["relation"].to_list() == ["a", "b"]
    assert pooled.values.tolist() == [[0.5, 0.9, 0.9, 0.9, 0, 0, 0, 0, 0, 0], [0] * 9 + [1]]


def test_a_session_with_no_response_is_cut_like_the_others():
    staying = sessions(None, behaviour="staying").with_columns(onset=30.0, offset=90.0)
    assert cuts(pl.concat([sessions(5, 5), staying])).tolist() == [5, 5, 35]
    assert np.isinf(cuts(sessions(None, None))).all()


def test_a_response_that_was_not_timed_is_cut_at_its_behaviours_earliest():
    both = pl.concat([sessions(9, None, 3, None, 7), sessions(1, behaviour="barking")])
    assert cuts(both).tolist() == [9, 3, 3, 3, 7, 1]


@given(st.lists(st.tuples(st.floats(0, 19), st.floats(0, 1), st.floats(0.1, 1)), min_size=1))
def test_the_highest_score_before_the_response_survives_and_no_later_one(rows):
    seen = triplets(*(("a", onset, onset + length, score) for onset, length, score in rows))
    early = [score for onset, length, score in rows if onset + length <= 12 + 1e-6]
    assert pool(sessions(12), seen).values.max(initial=0) == max(early, default=0)
