import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gazelab
from gazelab.attention.causes import load_study, read_described
from gazelab.attention.causes.boris import from_boris, to_boris
from gazelab.attention.causes.dogsview import write_data_set
from gazelab.core.errors import InputError, OutputError
from gazelab.core.intervals import merged
from gazelab.media import Video
from gazelab.media.video import write_video

TRIPLETS = """session,onset,offset,subject,relation,object,score
1,1.00004,1.5,person,pointing at,bowl,0.8
1,1.00004,1.5,person,waving,,0.7
1,1.5,2.0,bowl,on,mat,0.5
1,1.5,2.0,person,pointing at,bowl,0.6
2,4.0,4.5,person,crouching,,0.9
"""


@pytest.fixture
def described(tmp_path):
    (folder := tmp_path / "rex").mkdir()
    for name, rate in (("world video.mp4", 10), ("eye video.mp4", 20)):
        with write_video(tmp_path / name) as add:
            for frame in range(8 * rate):
                add(np.full((48, 64, 3), 20 * (frame // rate), np.uint8), frame / rate)
    (folder / "triplets.csv").write_text(TRIPLETS)
    (folder / "sessions.csv").write_text("session,onset,offset\n1,1.00004,2\n2,4,5\n")
    (folder / "episodes.csv").write_text(
        "onset,offset,subject,relation,object,score,gaze_weight\n6,7,ball,near,door,0.8,0.5\n"
    )
    facts = {"scene": [str(tmp_path / "world video.mp4")], "duration_s": 8.0}
    (folder / "description.json").write_text(json.dumps(facts))
    gaze = pl.DataFrame({"time": np.arange(80) / 10, "x": [None, *[16.0] * 79]})
    gaze.with_columns(y=pl.col("x") - 4).write_parquet(folder / "gaze_frames.parquet")
    return read_described(folder)


def edited(described, path, edit):
    to_boris(described, path)
    project = json.loads(path.read_text())
    observation = project["observations"]["rex"]
    observation["events"] = edit(observation["events"])
    path.write_text(json.dumps(project))
    return path


def test_an_untouched_project_gives_back_the_same_tables(described, tmp_path):
    project = edited(described, tmp_path / "p.boris", list)
    back = read_described(from_boris(described, project, tmp_path / "corrected"))
    assert_frame_equal(back.sessions, described.sessions)
    assert_frame_equal(back.triplets.select(described.triplets.columns), described.triplets)


def test_corrections_come_back_and_the_same_project_is_the_coding(described, tmp_path):
    def edit(events):
        kept = [event for event in events if event[2] != "waving" and event[0] < 3]
        kept += [[time, "wearer", "attention", "", ""] for time in (6.25, 7.0)]
        kept += [[time, "person", "throwing", "ball", ""] for time in (1.25, 3.0)]
        return [*kept, [2.5, "wearer", "fetching", "", ""]]

    project = edited(described, tmp_path / "p.boris", edit)
    back = read_described(folders := from_boris(described, project, tmp_path / "corrected"))
    assert back.sessions.drop("recording").rows() == [("1", 1.00004, 2), ("3", 6.25, 7)]
    assert set(merged(back.triplets, ["session", "relation"]).rows()) == {
        ("1", "pointing at", 1.00004, 2),
        ("1", "throwing", 1.25, 2),
        ("1", "on", 1.5, 2),
        ("3", "near", 6.25, 7),
    }
    assert set(back.triplets.filter(relation="near")["score"]) == {0.4}
    with pytest.raises(InputError, match="from-boris"):
        load_study(tmp_path / "rex", project)
    coded = load_study(folders, project).sessions
    assert coded.select("behaviour", "response_onset").rows() == [
        ("fetching", 2.5),
        ("no response", None),
    ]


def test_the_gap_between_a_videos_parts_is_taken_out_for_boris_and_put_back(described, tmp_path):
    folder = tmp_path / "rex"
    parts = [str(tmp_path / name) for name in ("world video.mp4", "eye video.mp4")]
    facts = {"scene": parts, "scene_spans": [[0, 8], [20, 28]], "duration_s": 28}
    (folder / "description.json").write_text(json.dumps(facts))
    (folder / "triplets.csv").write_text(TRIPLETS.replace("2,4.0,4.5", "2,20.0,20.5"))
    (folder / "sessions.csv").write_text("session,onset,offset\n1,1.00004,8\n2,20,21\n")
    described = read_described(folder)

    def edit(events):
        assert [event[0] for event in events if event[2] == "attention"] == [1, 8, 8, 9]
        return [*events, [9.5, "wearer", "fetching", "", ""]]

    project = edited(described, tmp_path / "p.boris", edit)
    back = read_described(from_boris(described, project, tmp_path / "corrected"))
    assert_frame_equal(back.sessions, described.sessions)
    assert back.triplets.filter(session="2")["onset"].to_list() == [20]
    assert load_study(folder, project).sessions["response_onset"].to_list() == [None, 21.5]


def test_neither_coding_nor_the_folders_are_overwritten(described, tmp_path):
    project = edited(described, tmp_path / "p.boris", list)
    with pytest.raises(OutputError, match="has changed since"):
        to_boris(described, project)
    with pytest.raises(OutputError, match="already used"):
        from_boris(described, project, tmp_path)


@pytest.mark.filterwarnings("ignore:.*never stops")
def test_a_state_left_open_is_refused(described, tmp_path):
    project = edited(described, tmp_path / "p.boris", lambda events: events[:-1])
    with pytest.raises(InputError, match="'attention' starts at 4 s and never stops"):
        from_boris(described, project, tmp_path / "corrected")


def test_the_data_set_reads_back_as_dogsview(described, tmp_path):
    told = tmp_path / "explanations.csv"
    told.write_text("recording,session,behaviour,action\nrex,2,staring,crouching\n")
    (folder,) = write_data_set(described, tmp_path / "set", told)
    assert folder.name == "scenario_1_dog_rex_1"
    recording = gazelab.read(folder)
    assert recording.samples.select("x", "y").head(2).rows() == [(None, None), (16, 12)]
    last = recording.trials.select("onset", "offset", "behaviour", "action").row(1)
    assert last == (pytest.approx(4), pytest.approx(5), "staring", "crouching")
    eye = [frame.image.mean() for frame in Video(folder / "eye video.mp4")]
    assert eye == pytest.approx(np.repeat(np.arange(8) * 20, 10), abs=4)
    assert write_data_set(described, tmp_path / "set") == [folder]
    (folder / "gaze_positions.csv").write_text("corrected")
    with pytest.raises(OutputError, match="has changed since"):
        write_data_set(described, tmp_path / "set")
