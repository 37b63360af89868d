import json
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from gazelab import Recording, Screen
from gazelab.core import archive
from gazelab.core.errors import InputError
from gazelab.core.recording.gaze_file import read_gaze, write_gaze

numbers = st.none() | st.floats(allow_nan=False)


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "a.gaze"
    write_gaze(Recording(pl.DataFrame({"time": [0, 1], "x": [1, 2], "y": [3, 4]})), path)
    return path


@given(rows=st.lists(st.tuples(numbers, numbers, numbers, st.text())), note=st.text())
def test_a_recording_comes_back_whole(tmp_path_factory, rows, note):
    schema = {"time": pl.Float64, "x": pl.Float64, "y": pl.Float64, "file": pl.String}
    screen = Screen(800, 600, 20.1, 15.2, 55, (10, -1))
    recording = Recording(
        pl.DataFrame(rows, schema, orient="row"), "deg", screen, {"note": note, "origin": 2**62 + 1}
    )
    path = tmp_path_factory.getbasetemp() / "round.gaze"
    write_gaze(recording, path)
    back = read_gaze(path)
    assert_frame_equal(back.samples, recording.samples, check_exact=True)
    assert (back.unit, back.screen, back.metadata) == ("deg", screen, recording.metadata)


def test_lost_gaze_is_null_and_never_nan():
    samples = pl.DataFrame({"time": [0.0], "x": [float("nan")], "y": [1.0]})
    assert Recording(samples).samples["x"].to_list() == [None]


def test_samples_need_their_columns():
    with pytest.raises(InputError, match="'y'"):
        Recording(pl.DataFrame({"time": [0.0], "x": [1.0]}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 99}, "Upgrade gazelab"), ({"format": "gazelab calibration"}, "Give a")],
)
def test_other_formats_and_newer_versions_are_named(stored, change, cause):
    with zipfile.ZipFile(stored) as file:
        manifest = json.loads(file.read("manifest.json"))
    with zipfile.ZipFile(stored, "w") as file:
        file.writestr("manifest.json", json.dumps(manifest | change))
    with pytest.raises(InputError, match=cause):
        read_gaze(stored)


def test_a_cut_file_is_called_damaged(stored):
    stored.write_bytes(stored.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        read_gaze(stored)


def test_a_file_past_the_limit_is_refused(stored, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_gaze(stored)
