"""Results of release 0.3 have no record. A script must still be able to write over them."""

import os
import shutil
from pathlib import Path

import pytest

from gazelab.core.errors import OutputError
from gazelab.core.outputs import Kind, Outputs, claim, kinds
from gazelab.formats.writing import claim_recording

KINDS = {
    "by.csv": kinds.STIMULUS_SCORES,
    "closures.csv": kinds.CLOSURES,
    "cmp.csv": kinds.SCORED_FIXATIONS,
    "events.csv": kinds.EVENTS,
    "events.parquet": kinds.EVENTS,
    "fat.html": kinds.FATIGUE_PAGE,
    "fit.csv": kinds.SALIENCY_SCORES,
    "perclos.csv": kinds.PERCLOS,
    "pred.csv": kinds.FATIGUE_PREDICTIONS,
    "sal.html": kinds.SALIENCY_PAGE,
    "scores.csv": kinds.FATIGUE_SCORES,
    "tables/events.csv": kinds.REPORT_TABLE,
    "windows.csv": kinds.FATIGUE_WINDOWS,
}


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("v1-results.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def may_replace(name, kind):
    try:
        claim(name, kind)
    except OutputError:
        return False
    return True


@pytest.mark.parametrize("name", [*KINDS, "t.csv"])
def test_each_is_replaced_by_its_own_kind_alone(name):
    every = {kind for kind in vars(kinds).values() if isinstance(kind, Kind)} - {kinds.PAGE}
    assert {kind for kind in every if may_replace(name, kind)} == {KINDS.get(name)} - {None}


def test_one_that_was_edited_later_is_kept():
    later = Path("scores.csv").stat().st_mtime + 3600
    for name in ("scores.csv", "tables/events.csv"):
        os.utime(name, (later, later))
        assert not may_replace(name, KINDS[name])


@pytest.mark.parametrize("name", ["t.gaze", "t.csv"])
def test_a_recording_is_replaced_from_its_own_source_alone(name):
    claim_recording(Outputs(), name, "tracked recording", [Path("face.mp4")])
    with pytest.raises(OutputError, match="only copy"):
        claim_recording(Outputs(), name, "tracked recording", [Path("other.mp4")])
