import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.formats.annotations.behaviour import read_coding

BOUT = ["recording", "subject", "behaviour", "modifier", "onset", "offset"]


@pytest.mark.parametrize(
    ("name", "observation", "count"),
    [
        ("test_export_events_tabular.csv", "observation #1", 4),
        ("test_export_events_tabular.tsv", "observation #1", 4),
        ("test_export_aggregated_events_test_full_1.tsv", "observation #2", 18),
    ],
)
def test_boris_exports_agree_with_their_project(shared_data, name, observation, count):
    with pytest.warns(GazelabWarning, match="'live not paired', 's' starts at 26.862"):
        project = read_coding(shared_data / "formats/boris/test.boris").table
    export = read_coding(shared_data / "formats/boris" / name).table
    assert len(export) == count
    assert_frame_equal(export[BOUT], project.filter(recording=observation)[BOUT])


def test_a_real_loopy_export(shared_data):
    path = shared_data / "formats/loopy/unwilling_unable_scoring_data.csv"
    table, raw = read_coding(path).table, pl.read_csv(path, infer_schema_length=None)
    assert table["onset"].to_list() == raw["Start"].to_list()
    assert table["subject"].to_list() == raw["subject"].to_list()
    assert table.filter(behaviour="look_away")["offset"].count() == 0
    assert len(table.filter(behaviour="misc", modifier="pawing")) == 283


def test_a_recent_tabular_export_with_a_time_offset(tmp_path):
    (path := tmp_path / "events.csv").write_text(
        "Observation id;Time offset (s);Subject;Behavior;Modifier #1;Behavior type;Time\n"
        "day 1;10;Rex;walk;left;START;12,400\n"
        "day 1;10;No focal subject;bark;None;POINT;13,000\n"
        "day 1;10;Rex;walk;left;STOP;15,500\n"
    )
    assert read_coding(path).table[BOUT].rows() == [
        ("day 1", "Rex", "walk", "left", pytest.approx(2.4), 5.5),
        ("day 1", None, "bark", None, 3, None),
    ]


def test_times_in_milliseconds_and_on_a_clock(tmp_path):
    (path := tmp_path / "bouts.csv").write_text("Behaviour,Start (ms),End\nsit,1500,1:02:03.5\n")
    assert read_coding(path).table.select("onset", "offset").row(0) == (1.5, 3723.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is no behaviour coding"),
        ("a,b\n1,2\n", "is no behaviour coding"),
        ('{"observations": {}}', "damaged"),
        ("behaviour,start,stop\nsit,3,2\n", "line 2: the stop is before"),
        ("behaviour,start\nsit,1\nsit,\n", "line 3: the behaviour has no time"),
        ("session,onset,offset,behaviour\n1,2,3,sit\n", "no column 'response_onset'"),
    ],
)
def test_bad_coding_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "coding.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_coding(path)


def test_a_creation_date_that_boris_added_is_taken_off(shared_cases, tmp_path):
    path = shared_cases / "files" / "boris-creation-date" / "p.boris"
    assert read_coding(path).table.select("onset", "offset").rows() == [(5, 8)]
    project = json.loads(path.read_text())
    observation = project["observations"]["dog1"]
    observation["file"]["1"].append("later.mp4")
    observation["time offset"] = 1
    observation["media_info"]["length"] = {"dog1.mp4": 6, "later.mp4": 6}
    observation["media_info"]["media_creation_time"]["later.mp4"] = 1700000100
    observation["events"][1][0] += 100
    (tmp_path / "two.boris").write_text(json.dumps(project))
    assert read_coding(tmp_path / "two.boris").table.select("onset", "offset").rows() == [(4, 7)]
