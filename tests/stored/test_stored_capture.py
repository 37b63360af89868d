"""A capture study's folder, with its SQLite database, as the first release of it stored one."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from gazelab.capture.crowd import Store, code_table, erase_person, export_study, read_study


def test_a_capture_study_opens_exports_and_erases(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("v1-capture.zip"), tmp_path)
    with Store(tmp_path) as store:
        assert read_study(store.folder.study_file).consent == "I agree."
        assert store.dot_numbers(store.with_token("a" * 64).number) == [3]
        assert code_table(store).select("code", "status", "platform_id", "errors").rows() == [
            ("ABCDE-23456", "uploading", "worker-1", 1),
            ("unused", "unused", None, None),
        ]
        (subject,) = export_study(store, unfinished=True).subjects
        files = {file.stem: json.loads(file.read_text()) for file in subject.glob("*.json")}
        place = (*files["dotInfo"]["XCam"], *files["dotInfo"]["YCam"])
        assert place == pytest.approx((-1.849, 1.081), abs=0.001)
        assert files["info"]["NumFaceDetections"] == 1
        assert files["motion"][0]["RotationRate"] == {"Alpha": 1, "Beta": 2, "Gamma": 3}
        assert pl.read_csv(subject.parent / "participants.csv")["survey: Comment"][0] == "'=fun"
        erase_person(store, "worker-1")
        assert code_table(store)["code"].to_list() == ["unused"]
