from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gazelab import Recording, Screen
from gazelab.report.gaze_report import write_report
from gazelab.report.live_report import write_live_report

pytestmark = pytest.mark.slow


def vigilance_recording(seconds):
    """The eyes are shut for 0.6 s in every 6, and each sign is answered after 0.7 s."""
    time = np.arange(30 * seconds) / 30
    shut = (time + 3.01) % 6 < 0.6
    x, y = np.where(shut, np.nan, np.random.default_rng(0).normal(500, 10, (2, len(time))))
    state = np.where(shut, "closed", "open")
    samples = pl.DataFrame({"time": time, "x": x, "y": y, "openness": 1.0 - shut, "state": state})
    log = [
        {"time": onset + delay, "text": f"{word} red"}
        for onset in range(5, seconds - 2, 6)
        for delay, word in ((0.0, "SIGN"), (0.7, "KEY"))
    ]
    return Recording(samples, screen=Screen(1000, 1000), messages=pl.DataFrame(log))


def test_reaction_times_stand_beside_perclos_once_there_is_a_window(tmp_path, parse):
    write_live_report(vigilance_recording(120), "p01", path := tmp_path / "r.html", None)
    assert parse(path).texts("h2")[1] == "Vigilance task"
    assert ">700 ms<" in path.read_text()
    assert "PERCLOS" in path.read_text()
    assert ">10.0%<" in path.read_text().split("Vigilance task</h2>")[1]

    write_live_report(vigilance_recording(20), "p01", path, None)
    assert "PERCLOS" not in path.read_text()


def test_any_report_has_the_task_and_says_that_it_was_cut_short(tmp_path, parse):
    recording = replace(vigilance_recording(20), metadata={"complete": False})
    findings = write_report({"p01": recording}, path := tmp_path / "r.html")
    assert "This recording was cut short." in findings["p01"]
    assert parse(path).texts("h2")[1] == "Vigilance task"
