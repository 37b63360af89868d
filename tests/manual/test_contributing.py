"""The recipes in CONTRIBUTING.md work where it says to put them."""

import pytest

import gazelab
from gazelab.events.measures.analysis import analyse
from gazelab.formats.tables import reader
from gazelab.report.page import write_page
from gazelab.simulate.gaze_signal import simulate_gaze
from tests.manual.pages import ROOT, steps_of


@pytest.fixture(scope="module")
def recipes():
    names = {}
    for step in steps_of(ROOT / "CONTRIBUTING.md"):
        exec(step.code, names)
    return names


def test_the_reader(recipes, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LAYOUTS", (*reader.LAYOUTS, recipes["ACME"]))
    (file := tmp_path / "p.csv").write_text("Clock [ms],Acme X,Acme Y\n0,10,20\n4,11,22\n8,12,24\n")
    recording = gazelab.read(file)
    assert recording.metadata["format"] == "acme"
    assert recording.samples.select("time", "x", "y").row(1) == (0.004, 11, 22)


def test_the_measure_and_its_section(recipes, tmp_path):
    analysis = analyse(simulate_gaze(4, seed=0).recording, method="ivt")
    tables = analysis.tables
    tables["scanpaths"] = recipes["scanpath_length"](tables["events_by_trial"])
    amplitudes = analysis.events.filter(kind="saccade")["amplitude"]
    assert tables["scanpaths"].rows() == [("all", pytest.approx(amplitudes.sum()))]
    write_page(page := tmp_path / "page.html", "Title", [recipes["scanpath_section"](analysis)])
    assert "Scanpath length" in page.read_text()
