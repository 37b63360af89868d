import gzip
import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazelab import GazelabError, Recording, Screen, write
from gazelab.core.errors import GazelabWarning
from gazelab.formats import write_bids
from gazelab.formats.tables.output import write_table

pytestmark = pytest.mark.filterwarnings("ignore:BIDS asks for")

REAL = [
    "formats/eyelink/bino500.asc.gz",
    "formats/eyelink/mono2000.asc.gz",
    "formats/eyelink/test_eyelink_HREF.asc",
    "formats/pupil_neon/demo_recording",
    "formats/gazepoint/User 1_all_gaze.csv",
    "formats/webgazer/jspsych_group-d.json",
    "eyes/openness/P1_squints.tsv.gz",
]
KINDS = [".gaze", ".csv", ".parquet", "bids"]


def stored(recording, folder, kind):
    if kind == "bids":
        write_bids(recording, folder, overwrite=True)
        return folder
    write(recording, folder / f"copy{kind}")
    return folder / f"copy{kind}"


def webcam(time):
    states = pl.Series(["open", "not_seen"], dtype=pl.Enum(["open", "closed", "not_seen"]))
    samples = {
        "frame": [0, 1],
        "time": time,
        "x": [0.0, None],
        "y": [0.0, None],
        "confidence": [0.9, 0.0],
    }
    samples |= {
        "openness": [0.75, None],
        "state": states,
        "file": ["=1.png", "2.png"],
        "off_screen": [True, None],
    }
    return Recording(
        pl.DataFrame(samples), screen=Screen(1920, 1080, 34.4, 19.4, camera_cm=(17, -1))
    )


@pytest.mark.parametrize("name", [*REAL, "formats/smi/etg_begaze36_events.txt"])
def test_round_trips_lose_nothing(name, shared_data, tmp_path, read, assert_same):
    recording = read(shared_data / name)
    for kind in KINDS if len(recording.samples) else KINDS[:3]:
        again = read(stored(recording, tmp_path, kind))
        assert_same(again, recording)
        assert again.metadata == recording.metadata


@settings(max_examples=15)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.none(), min_size=2, max_size=2),
    st.text("=+-@'\"\t\r\n,; aé/n", min_size=1, max_size=6)
    | st.sampled_from(["n/a", "'n/a", "NA"]),
)
def test_any_number_and_text_survive(tmp_path_factory, read, assert_same, values, text):
    samples = pl.DataFrame({"time": [0.1, 0.3], "x": values, "y": values, f"={text}": [text, None]})
    recording = Recording(
        samples,
        messages=pl.DataFrame({"time": [0.2], "text": [text]}),
        trials=pl.DataFrame({"trial": [text], "onset": [0.1], "offset": [0.2], "duration": [text]}),
    )
    for kind in KINDS:
        assert_same(read(stored(recording, tmp_path_factory.mktemp("any"), kind)), recording)


@pytest.mark.parametrize("time", [[None, None], [0.5, 2.5]], ids=["stills", "video"])
@pytest.mark.parametrize("kind", KINDS[:3])
def test_webcam_tables_read_back(time, kind, tmp_path, read, assert_same):
    recording = webcam(time)
    assert_same(read(stored(recording, tmp_path, kind)), recording)
    if kind != ".gaze":
        write_table(recording.samples, alone := tmp_path / f"alone{kind}")
        assert read(alone).samples[recording.samples.columns].rows() == recording.samples.rows()


def test_a_changed_csv_is_read_for_what_it_now_holds(tmp_path, read, notes):
    path = stored(webcam([0.0, 0.1]), tmp_path, ".csv")
    path.write_text("time,x,y\n0,7,8\n")
    recording = read(path)
    assert (recording.samples["x"].to_list(), recording.screen) == ([7], None)
    assert "has changed" in notes(recording)


def test_formulas_stay_text(tmp_path):
    recording = Recording(
        pl.DataFrame({"time": [0.0, 0.1], "x": -1.0, "y": 2.0, "=name": "@cell"}),
        messages=pl.DataFrame({"time": [0.0], "text": ["=1+1"]}),
        trials=pl.DataFrame({"trial": ["+1"], "onset": [0.0], "offset": [0.1]}),
    )
    assert (
        stored(recording, tmp_path, ".csv")
        .read_text()
        .startswith("time,x,y,'=name\n0.0,-1.0,2.0,'@cell\n")
    )
    place = write_bids(recording, tmp_path / "set")
    assert "\t'+1\t" in next(place.glob("*_events.tsv")).read_text()
    assert b"\t'=1+1\n" in gzip.decompress(next(place.glob("*_physioevents.tsv.gz")).read_bytes())


@pytest.fixture(scope="module")
def data_set(shared_data, read, tmp_path_factory):
    root = tmp_path_factory.mktemp("bids")
    recordings = [read(shared_data / name) for name in REAL]
    recordings[0] = recordings[0].with_geometry(screen_cm=(40, 30), distance_cm=60)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GazelabWarning)
        for number, recording in enumerate([*recordings, webcam([0.0, 0.1])]):
            write_bids(recording, root, subject=f"s{number}", session="a", run=1)
    return root, recordings


def validator_errors(root):
    program = Path(sys.executable).with_name("bids-validator-deno")
    quiet = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run(
        [program, root, "--json", "--max-rows", "-1"], capture_output=True, env=quiet
    )
    return {
        issue["code"]
        for issue in json.loads(done.stdout)["issues"]["issues"]
        if issue["severity"] == "error"
    }


def test_the_official_validator_accepts_the_data_set(data_set, tmp_path):
    assert validator_errors(data_set[0]) == set()
    broken = shutil.copytree(
        data_set[0], tmp_path / "broken", ignore=shutil.ignore_patterns("sub-s[1-9]")
    )
    next(broken.rglob("*_physio.tsv.gz")).write_bytes(gzip.compress(b"0\tleft\t1\t1\n"))
    assert validator_errors(broken)


def test_the_standard_files_alone_hold_the_recording(data_set, tmp_path, read):
    root, recordings = data_set
    bare = shutil.copytree(root, tmp_path / "bare", ignore=shutil.ignore_patterns("sourcedata"))
    for number, recording in enumerate(recordings):
        again = read(bare, select=f"sub-s{number}")
        assert again.samples["time", "x", "y"].equals(recording.samples["time", "x", "y"])
        assert again.messages["text"].to_list() == recording.messages["text"].to_list()
        for name in ("vendor_events", "trials"):
            offsets = sorted(recording.tables[name]["offset"])
            assert not offsets or sorted(again.tables[name]["offset"]) == pytest.approx(offsets)
        assert (again.unit, again.eyes) == (recording.unit, recording.eyes)
    assert read(bare, select="sub-s0").screen == Screen(1024, 768, 40, 30, 60)


def test_bids_replaces_nothing_unasked(tmp_path):
    (tmp_path / "dataset_description.json").write_text('{"Name": "mine"}')
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-a\t30\n")
    write_bids(webcam([0.0, 0.1]), tmp_path, subject="b")
    with pytest.raises(GazelabError, match="already holds sub-b_task-gaze"):
        write_bids(webcam([0.0, 0.2]), tmp_path, subject="b")
    assert (tmp_path / "dataset_description.json").read_text() == '{"Name": "mine"}'
    assert (tmp_path / "participants.tsv").read_text().endswith("sub-a\t30\nsub-b\tn/a\n")


def test_bids_refuses_what_it_cannot_hold_and_asks_for_geometry(tmp_path):
    with pytest.raises(GazelabError, match="letters and digits"):
        write_bids(webcam([0.0, 0.1]), tmp_path, subject="../up")
    with pytest.raises(GazelabError, match="needs samples with time stamps"):
        write_bids(webcam([None, None]), tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.warns(GazelabWarning, match="`distance_cm"):
        write_bids(webcam([0.0, 0.1]), tmp_path)


def test_bids_from_elsewhere(shared_data, tmp_path, read):
    root = shutil.copytree(
        shared_data / "formats/bids/binocular", tmp_path / "set", copy_function=shutil.copyfile
    )
    for eye, x in ((1, 100), (2, 110)):
        path = next(root.rglob(f"*eye{eye}_physio.tsv.gz"))
        path.write_bytes(gzip.compress(f"5000\t{x}\t79\t900\n5001\tn/a\tn/a\t0\n".encode()))
    next(root.rglob("*eye1_physioevents.tsv.gz")).write_bytes(
        gzip.compress(b"5001\t0.25\tfixation\t0\tn/a\n")
    )
    sidecar = root / "task-FreeView_events.json"
    sidecar.write_text(sidecar.read_text().replace('"top"', '"bottom"'))
    recording = read(root)
    assert recording.samples["time", "x", "y"].rows() == [(0, 105, 1000), (0.001, None, None)]
    assert recording.vendor_events["eye", "onset", "offset"].rows() == [("left", 0.001, 0.251)]
    assert recording.screen == Screen(1919, 1079, 69.6, 39.1, 60)
