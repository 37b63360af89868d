import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab import Recording
from gazelab.core.errors import InputError
from gazelab.fatigue.vigilance import score_vigilance
from gazelab.report.sections.vigilance import vigilance_section


def logged(*messages, end):
    samples = pl.DataFrame({"time": [0.0, end], "x": [1.0, 1.0], "y": [1.0, 1.0]})
    return Recording(samples, messages=pl.DataFrame(messages, ["time", "text"], orient="row"))


def test_each_kind_of_answer():
    recording = logged(
        *[(0.5, "KEY red"), (1.0, "SIGN red"), (1.5, "SIGN_OFF"), (1.6, "KEY red")],
        *[(7.0, "SIGN blue"), (7.4, "KEY green"), (7.9, "KEY blue")],
        *[(13.0, "SIGN green"), (13.05, "KEY green"), (15.0, "KEY green")],
        *[(19.0, "SIGN yellow"), (25.0, "SIGN red")],
        end=25.4,
    )
    scores = score_vigilance(recording)
    assert scores["response"].to_list() == ["red", "green", "green", None, None]
    assert scores["reaction_time"].round(3).to_list() == [0.6, 0.4, 2.0, None, None]
    assert scores["correct"].to_list() == [True, False, True, None, None]
    assert scores["lapse"].to_list() == [False, False, True, True, None]
    assert scores["extra_keys"].to_list() == [0, 1, 1, 0, 0]
    assert score_vigilance(recording, lapse_ms=500)["lapse"][0]
    shown = [headline.value for headline in vigilance_section(scores).blocks[0].items]
    assert shown == ["5", "1300 ms", "1", "2"]


@given(st.lists(st.floats(1, 30), max_size=12))
def test_every_key_after_the_first_sign_is_counted_once(presses):
    signs = [(float(time), "SIGN red") for time in range(1, 30, 6)]
    scores = score_vigilance(logged(*signs, *((time, "KEY red") for time in presses), end=31.0))
    assert scores["response"].count() + scores["extra_keys"].sum() == len(presses)
    assert scores["reaction_time"].drop_nulls().is_between(0.099, 6).all()


def test_a_task_with_no_answer_has_a_section():
    scores = score_vigilance(logged((1.0, "SIGN red"), end=7.0))
    shown = [headline.value for headline in vigilance_section(scores).blocks[0].items]
    assert shown == ["1", "\u2013", "0", "1"]


def test_another_recording_is_refused():
    with pytest.raises(InputError, match="SIGN red"):
        score_vigilance(logged((1.0, "SIGN up"), end=2.0))
