import os
from pathlib import Path

import pytest

from gazelab.core.errors import InputError
from gazelab.formats.annotations.design import match_people
from gazelab.study.discover import find_inputs
from gazelab.study.inputs import stated_participant
from gazelab.study.settings import load_settings

DOTS = "frame,x,y\n0,10,10\n"
GAZE = "time,x,y\n" + "".join(f"{n / 100},{n},{n}\n" for n in range(300))


def find(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    found = find_inputs(load_settings(folder), folder / "out")
    return {one.file: one for one in found.inputs}, found.passed_over


def test_each_recording_is_found_once(tmp_path):
    names = ["p10.asc", "p2.asc", "p2.EDF", "p2.mp4", "._p2.asc", "README.md", "stimuli/a.csv"]
    names += ["core/gaze.pldata", "core/exports/000/gaze_positions.csv", "core/world.mp4"]
    files = dict.fromkeys([*names, "s2.txt", "notes.txt", "participants.csv", "aois.csv"], "x")
    files |= {"s1.txt": GAZE, "eog.edf": "0       X", "events.csv": "kind,stretch,detector\n"}
    (tmp_path / "loop").symlink_to(tmp_path)
    inputs, passed_over = find(tmp_path, files)
    assert list(inputs) == ["core", "p2.asc", "p10.asc", "s1.txt", "s2.txt"]
    assert set(passed_over) == {"p2.EDF", "p2.mp4", "eog.edf", "events.csv"}


def test_each_video_gets_its_own_persons_calibration(tmp_path):
    videos = ["a/dots", "a/task", "p1_dots", "p1_task", "p2_task", "alone", "b/task", "scene"]
    videos += ["c/anna_dots", "c/anna_task", "c/ben_task", "d/one", "d/two", "d/task"]
    files = {f"{name}.mp4": "" for name in videos} | {"b/me.cal": "", "e/frames/0.png": ""}
    tables = ["a/targets", "p1_dots", "alone_Targets", "c/anna_dots", "d/one", "d/two", "e/targets"]
    inputs, passed_over = find(
        tmp_path, files | {f"{name}.csv": DOTS for name in tables} | {"scene.csv": GAZE}
    )
    assert {file: one.serves for file, one in inputs.items() if one.serves} == {
        "a/dots.mp4": ("a/task.mp4",),
        "p1_dots.mp4": ("p1_task.mp4",),
        "c/anna_dots.mp4": ("c/anna_task.mp4",),
    }
    assert inputs["b/task.mp4"].calibration == tmp_path / "b" / "me.cal"
    assert inputs["e/frames"].targets == tmp_path / "e" / "targets.csv"
    problems = [file for file, one in inputs.items() if one.problem]
    assert problems == ["c/ben_task.mp4", "d/task.mp4", "p2_task.mp4"]
    assert not inputs["scene.csv"].is_face
    assert list(passed_over) == ["scene.mp4"]


def test_a_folder_with_no_recording_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no recording"):
        find(tmp_path, {"notes.txt": "none yet"})


@pytest.mark.parametrize(
    ("file", "participant"),
    [
        ("P01_easy.asc", "P01"),
        ("s2/p07/task.edf", "p07"),
        ("sub-A3/ses-1/sub-A3_task-x_physio.tsv.gz", "sub-A3"),
        ("exp1/group2.asc", None),
        ("User 3_all_gaze.csv", "User 3"),
        ("raw/S04_task.asc", "S04"),
        ("anna_s1.asc", None),
        ("Jo-Ann-2026-05-01-093000-2/Jo-Ann-2026-05-01-093000-2.gaze", "Jo-Ann"),
        ("participant-2026-05-01-093000/participant-2026-05-01-093000.gaze", None),
    ],
)
def test_usual_names_state_the_participant(file, participant):
    assert stated_participant(file, None) == participant


def test_a_bare_number_names_a_participant_only_where_it_fits_one():
    assert match_people(["7", "P1", "2", "c3"], ["p07", "p01", "a2", "b2", "p3"]) == {
        "p07": "7",
        "p01": "P1",
    }


def test_a_calibration_goes_by_the_whole_name_before_its_dots(tmp_path):
    calibrations = ["a/2026_anna_dots", "b/calib_anna", "b/calib_ben", "c/calibration_9dots"]
    videos = ["a/2026_anna_task", "a/2026_ben_task", "b/task_ben", "c/free_viewing"]
    files = {f"{name}.mp4": "" for name in (*calibrations, *videos)} | {"b/task_ben.json": "{}"}
    inputs, _ = find(tmp_path, files | {f"{name}.csv": DOTS for name in calibrations})
    assert {file: one.serves for file, one in inputs.items() if one.serves} == {
        "a/2026_anna_dots.mp4": ("a/2026_anna_task.mp4",),
        "b/calib_ben.mp4": ("b/task_ben.mp4",),
        "c/calibration_9dots.mp4": ("c/free_viewing.mp4",),
    }
    assert inputs["a/2026_ben_task.mp4"].problem


def test_a_data_sets_description_hides_no_recording(tmp_path):
    names = ["dataset_description.json", "data/p1.csv", "p2.asc", "sub-3/beh/sub-3_eyetrack.asc"]
    names += ["sub-3/beh/sub-3_events.tsv", "sourcedata/p3.asc", "task-x_events.tsv"]
    inputs, _ = find(tmp_path, dict.fromkeys(names, "x"))
    assert sorted(inputs) == sorted(names[1:4])


def test_text_files_with_the_named_columns_are_found(tmp_path):
    files = {"study.toml": 'columns = { time = "a", x = "b", y = "c" }', "notes.txt": "Fine.\n"}
    inputs, _ = find(tmp_path, files | {"anna.txt": GAZE.replace("time,x,y", "a,b,c")})
    assert list(inputs) == ["anna.txt"]


def test_a_folder_that_cannot_be_read_stops_no_other(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    inputs, _ = find(tmp_path, {"locked/p1.asc": "x", "p2.asc": "x"})
    assert list(inputs) == ["locked", "p2.asc"]
    assert "Permission denied" in inputs["locked"].problem
