from pathlib import Path

import pytest

from gazelab.capture.live.journal import read_journal


def test_a_journal_of_version_1_opens():
    recording = read_journal(Path(__file__).with_name("v1-live-journal.jsonl"))
    assert recording.samples["x"].to_list() == [None, 101, 102, 103]
    assert recording.trials.row(0) == ("1", pytest.approx(0.05), pytest.approx(0.3), "a.png")
    assert recording.messages["text"].to_list() == ["cue"]
    assert recording.validations.select("time", "mean_error").row(0) == (-5, 1.5)
    assert recording.metadata["clock"]["origin"] == 1798700010


def test_a_journal_with_its_start_and_stop_opens():
    recording = read_journal(Path(__file__).with_name("v1-live-journal-stalled.jsonl"))
    assert recording.samples.drop_nulls("frame")["time"][0] == pytest.approx(3)
    assert "7\u00a0s in all, in 2 stalls" in recording.metadata["notes"][0]
