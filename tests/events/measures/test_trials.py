import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording
from gazelab.events.measures import common_messages, find_trials, split_by_trial
from gazelab.events.measures.trials import name_stimuli


def recording(messages=(), trials=None):
    samples = pl.DataFrame({"time": np.arange(1000) / 100, "x": 1.0, "y": 1.0})
    said = pl.DataFrame(list(messages), schema={"time": float, "text": str}, orient="row")
    return Recording(samples, messages=said, trials=pl.DataFrame(trials))


def spans(trials):
    return [(name, round(on, 6), round(off, 6)) for name, on, off, *_ in trials.iter_rows()]


def test_a_recording_without_trials_is_one_trial_that_holds_every_sample():
    whole = recording()
    assert spans(find_trials(whole)) == [("all", 0, 10)]
    assert len(split_by_trial(whole.samples, find_trials(whole))) == 1000


def test_trials_run_to_the_next_start_and_take_the_name_after_the_match():
    found = find_trials(recording([(1, "TRIALID 7"), (2, "other"), (4, "TRIALID 9")]), "TRIALID")
    assert spans(found) == [("7", 1, 4), ("9", 4, 10)]


def test_a_missing_end_message_does_not_swallow_the_next_trial():
    said = [(1, "go"), (2, "stop"), (3, "go"), (5, "go"), (6, "stop"), (7, "stop")]
    assert spans(find_trials(recording(said), "go", "stop")) == [
        ("1", 1, 2),
        ("2", 3, 5),
        ("3", 5, 6),
    ]


def test_named_groups_become_columns_and_repeated_names_stay_apart():
    said = [(1, "show a cat.png easy"), (3, "show a dog.png hard")]
    found = find_trials(recording(said), r"show (\w) (?P<stimulus>\S+) (?P<level>\w+)")
    assert found.select("trial", "stimulus", "level").rows() == [
        ("a", "cat.png", "easy"),
        ("a (2)", "dog.png", "hard"),
    ]


def test_a_trial_inside_the_files_own_ends_with_it_and_takes_its_variables():
    own = {"trial": ["p", "q"], "onset": [0.0, 5], "offset": [4.0, 9], "stimulus": ["a", "b"]}
    data = recording([(3, "target"), (3.5, "key"), (8, "target")], own | {"side": ["L", "R"]})
    found = find_trials(data, "target")
    assert spans(found) == [("p", 3, 4), ("q", 8, 9)]
    assert found.select("stimulus", "side").rows() == [("a", "L"), ("b", "R")]
    assert spans(find_trials(data, end="key")) == [("p", 0, 3.5), ("q", 5, 9)]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("trialid", "No message matches.*TRIALID 1"),
        ("*go", "not a regular"),
        ("(?P<time>T)", "group"),
    ],
)
def test_a_pattern_that_cannot_work_says_why(pattern, cause):
    with pytest.raises(InputError, match=cause):
        find_trials(recording([(1, "TRIALID 1")]), pattern)


@given(
    st.lists(st.integers(0, 1000), min_size=2, max_size=40, unique=True),
    st.sets(st.integers(1, 999)),
)
def test_trials_that_tile_the_recording_share_out_all_event_time(edges, cuts):
    edges, cuts = np.sort(edges) / 100, np.array([0, *sorted(cuts), 1000]) / 100
    events = pl.DataFrame({"onset": edges[:-1], "offset": edges[1:], "duration": np.diff(edges)})
    trials = pl.DataFrame({"trial": map(str, cuts[:-1]), "onset": cuts[:-1], "offset": cuts[1:]})
    parts = split_by_trial(events, trials)
    assert parts["duration"].sum() == pytest.approx(edges[-1] - edges[0])
    straddling = sum(((cuts > on) & (cuts < off)).any() for on, off, _ in events.iter_rows())
    assert (~parts["cut"]).sum() == len(events) - straddling


def test_stimuli_are_found_in_paths_variables_and_messages_but_not_in_a_counter():
    own = {
        "trial": ["a", "b", "c", "d"],
        "onset": [0.0, 2, 4, 6],
        "offset": [2.0, 4, 6, 8],
        "stimulus": ["C:\\exp\\CAT.bmp", None, None, None],
        "count": ["1", "2", "3", "4"],
        "page": ["x", "Dog", "x", "x"],
    }
    data = recording([(4.5, "onset file=my bird.jpg left")], own)
    known = ["cat.png", "dog.png", "my bird.png", "2.png", "4.png"]
    named = name_stimuli(find_trials(data), data, known)
    assert named["stimulus"].to_list() == ["C:\\exp\\CAT.bmp", "dog.png", "my bird.png", None]


def test_a_cross_shown_in_every_trial_is_not_taken_for_the_stimulus():
    own = {"trial": ["1", "2"], "onset": [0.0, 5], "offset": [5.0, 9], "cue": "cross.png"}
    said = [(0, "cross.png"), (1, "cat.png"), (5, "cross.png"), (6, "dog.png")]
    data = recording(said, own)
    named = name_stimuli(find_trials(data), data, ["cross.png", "cat.png", "dog.png", "1.png"])
    assert named["stimulus"].to_list() == ["cat.png", "dog.png"]


def test_messages_are_counted_by_kind():
    said = [(0, "RECCFG CR 500"), (1, "RECCFG CR 500"), (2, "end"), (3, "go 1"), (4, "go 22")]
    assert common_messages(recording(said)).rows() == [
        ("go 1", 2, 3),
        ("end", 1, 2),
        ("RECCFG CR 500", 2, 0),
    ]
