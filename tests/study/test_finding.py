import pytest

from gazelab.core.errors import InputError
from gazelab.study.finding import find_inputs
from gazelab.study.naming import match_people, stated_participant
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
    ],
)
def test_usual_names_state_the_participant(file, participant):
    assert stated_participant(file, None) == participant


def test_a_bare_number_names_a_participant_only_where_it_fits_one():
    assert match_people(["7", "P1", "2", "c3"], ["p07", "p01", "a2", "b2", "p3"]) == {
        "p07": "7",
        "p01": "P1",
    }
