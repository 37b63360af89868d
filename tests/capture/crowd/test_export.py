import json
from collections import Counter

import numpy as np
import polars as pl
import pytest

from gazelab.capture.crowd import erase_person, export_study
from gazelab.capture.crowd.export import assign_splits
from gazelab.core.errors import InputError, OutputError
from gazelab.core.screen import Camera
from tests.capture.uploads import as_jpeg

pytestmark = pytest.mark.slow

BLANK = as_jpeg(np.full((320, 240, 3), 128, np.uint8))


def test_an_export_has_the_frames_the_boxes_and_the_dots(lab, database):
    person = lab.join()
    person.send(0, [lab.face, BLANK], misses=[{"reason": "wrong", "reaction_ms": 900}])
    person.send(1, quarter_turns=1, x=600, y=50)
    person.complete(first=2)
    (subject,) = export_study(lab.store).subjects
    files = {file.stem: json.loads(file.read_text()) for file in subject.glob("*.json")}

    assert files["info"] == {
        "TotalFrames": 26,
        "NumFaceDetections": 25,
        "NumEyeDetections": 25,
        "Dataset": "train",
        "DeviceName": "phone 375x667",
    }
    assert (subject / "frames" / files["frames"][3]).read_bytes() == person.frames(1)[1]
    assert files["appleFace"]["IsValid"][:3] == files["faceGrid"]["IsValid"][:3] == [1, 0, 1]
    assert files["screen"]["Orientation"][:5] == [1, 1, 4, 4, 1]
    assert files["dotInfo"]["DotNum"][:5] == [0, 0, 1, 1, 2]
    # The drawn eyes are 6.3 cm apart, 2 cm below the camera and 35 cm from it.
    px_per_cm, face = Camera().focal_px((240, 320)) / 35, files["appleFace"]
    for name, side in (("appleLeftEye", 1), ("appleRightEye", -1)):
        eye = files[name]
        centre = [face[axis][0] + eye[axis][0] + eye["W"][0] / 2 for axis in "XY"]
        assert centre == pytest.approx((120 + side * 3.15 * px_per_cm, 160 + 2 * px_per_cm), abs=4)
    assert pl.read_csv(subject / "targets-2.csv").select("file", "x", "y").rows() == [
        ("00002.jpg", 600, 50),
        ("00003.jpg", 600, 50),
    ]
    assert pl.read_csv(subject.parent / "participants.csv")["errors"].to_list() == [1]


def test_an_export_is_brought_up_to_date_and_names_nobody(lab):
    lab.store.codes.add(["student-42"])
    person = lab.join("student-42", "worker-42")
    person.send(0)
    with pytest.raises(InputError, match="`unfinished=True` takes the 1"):
        export_study(lab.store)
    (subject,) = export_study(lab.store, unfinished=True).subjects
    (subject / "mine.cal").write_text("kept")
    person.complete()
    lab.join().send(0)
    export = export_study(lab.store)
    assert (export.n_frames, export.n_left_out) == (26, 1)
    assert len(list((subject / "frames").iterdir())) == 26
    assert (subject / "mine.cal").read_text() == "kept"
    texts = [
        file.read_text() for kind in ("csv", "json") for file in export.path.rglob(f"*.{kind}")
    ]
    assert not [text for text in texts if "student-42" in text or "worker-42" in text]


def test_an_export_never_writes_over_other_files(lab, tmp_path):
    lab.join().complete()
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (tmp_path, tmp_path / "notes.txt", lab.folder, lab.folder / "participants" / "x"):
        with pytest.raises(OutputError, match="new or empty folder"):
            export_study(lab.store, taken)


def test_other_users_cannot_read_an_export_to_an_existing_folder(lab, tmp_path):
    lab.join().send(0)
    (folder := tmp_path / "empty").mkdir(mode=0o755)
    export_study(lab.store, folder, unfinished=True)
    assert folder.stat().st_mode & 0o077 == 0


def test_a_damaged_upload_is_named_and_holds_up_no_other(lab):
    for person in (lab.join(), lab.join()):
        person.send(0)
    lab.store.folder.dot_file(1, 0).write_bytes(b"bit rot")
    export = export_study(lab.store, unfinished=True)
    assert [subject.name for subject in export.subjects] == ["00002"]
    assert "0000.dot" in export.faults[0]
    assert list(export.path.glob("*00001")) == []


def test_people_are_split_whole_and_never_move(lab, database):
    for count in range(30):
        lab.join(platform_id=f"person {count % 20}")
    pilot = assign_splits(lab.store, [1, 2, 3])
    assert sorted(pilot.values()) == ["test", "train", "val"]
    splits = assign_splits(lab.store, range(1, 31))
    assert Counter(splits[n] for n in range(1, 21)) == {"train": 16, "val": 2, "test": 2}
    assert all(splits[n] == splits[n + 20] for n in range(1, 11))
    assert pilot.items() <= splits.items()
    erase_person(lab.store, "2")
    assert assign_splits(lab.store, lab.store.folder.numbers()).items() <= splits.items()
