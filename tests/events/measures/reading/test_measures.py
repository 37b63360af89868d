import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import find_looks, reading_measures, region_measures, summarise_reading

RECORDING = Recording(pl.DataFrame({"time": np.arange(6000) / 100, "x": 0.0, "y": 0.0}))
WORDS = pl.DataFrame(
    {"name": word, "shape": "rectangle", "x": [100 * n, 100 * n + 100], "y": [0, 50], "order": n}
    for n, word in enumerate(["the", "dog", "bit", "the", "man", "today"])
)


def read(path, words=WORDS):
    """`path` is (word, ms) pairs. Word 9 is off the text."""
    word, ms = np.array(path).T
    onset = np.arange(len(path)) * 1.0
    events = {
        "kind": "fixation",
        "onset": onset,
        "offset": onset + ms / 1000,
        "x": 100.0 * word + 50,
        "y": 25.0,
    }
    table = reading_measures(find_looks(RECORDING, pl.DataFrame(events), words))
    return table.with_columns((pl.col(float).exclude("order") * 1000).round())


def test_a_sentence_worked_out_by_hand():
    table = read([(0, 100), (2, 200), (2, 150), (1, 120), (2, 130), (4, 210), (0, 90)])
    assert table.drop("trial", "order").rows() == [
        ("the [0]", False, 100, 100, 100, 100, 90, 190, False, 1),
        ("dog", True, None, None, None, None, 120, 120, None, 1),
        ("bit", False, 200, None, 350, 600, 130, 480, True, 0),
        ("the [3]", True, None, None, None, None, 0, 0, None, 0),
        ("man", False, 210, 210, 210, 300, 0, 210, True, 0),
        ("today", None, None, None, None, None, 0, 0, None, 0),
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2, 3, 4, 5, 9]), st.integers(50, 900)),
        min_size=1,
        max_size=30,
    )
)
def test_first_pass_and_go_past_follow_their_definitions(path):
    for word, row in enumerate(read(path).iter_rows(named=True)):
        rest = list(itertools.dropwhile(lambda f, w=word: f[0] < w or f[0] == 9, path))
        if not rest or rest[0][0] != word:
            assert (row["first_pass"], row["go_past"]) == (None, None)
            continue
        stay = itertools.takewhile(lambda f, w=word: f[0] == w, rest)
        until_past = itertools.takewhile(lambda f, w=word: f[0] <= w or f[0] == 9, rest)
        assert row["first_pass"] == sum(ms for _, ms in stay)
        assert row["go_past"] == sum(ms for _, ms in until_past)
        assert row["first_pass"] + row["rereading"] == row["total_time"]


def test_areas_without_an_order_are_refused():
    with pytest.raises(InputError, match="'order' column"):
        read([(0, 100)], WORDS.drop("order"))


def looked(xs):
    onset = np.arange(len(xs)) * 1.0
    times = {"onset": onset, "offset": onset + 0.2}
    events = pl.DataFrame({"kind": "fixation", **times, "x": xs, "y": 25.0})
    return find_looks(RECORDING, events, WORDS), events


def test_the_landing_position_is_that_of_the_first_pass():
    words = reading_measures(*looked([30.0, 80, 275, 110, 210]))
    assert words["landing_position"].to_list() == [0.3, None, 0.75, None, None, None]
    summary = summarise_reading(words).row(0, named=True)
    assert summary["skipping_rate"] == pytest.approx(1 / 3)
    assert summary["gaze_duration"] == pytest.approx(0.3)
    assert summary["total_reading_time"] == pytest.approx(1 / 3)
    assert summary["regression_rate"] == 0.5


def test_a_move_back_within_a_region_stays_in_its_first_pass():
    looks, events = looked([50.0, 250, 150, 350, 50, 450])
    regions = pl.DataFrame({"region": "man", "first": 1, "last": 3})
    row = region_measures(looks, regions, events).row(0, named=True)
    assert (row["aoi"], row["regression_out"], row["landing_position"]) == ("man", True, 0.5)
    assert (row["first_pass"], row["go_past"]) == pytest.approx((0.6, 0.8))
    with pytest.raises(InputError, match="'a' and 'b' overlap"):
        region_measures(looks, pl.DataFrame({"region": ["a", "b"], "first": [0, 1], "last": 1}))
    with pytest.raises(InputError, match="ends at word 9"):
        region_measures(looks, regions.with_columns(last=9))
