"""An online experiment's data folder, cut off part way, as the first release of it stored one."""

import shutil
from pathlib import Path

import gazelab
from gazelab.capture.crowd import erase_person
from gazelab.capture.online import OnlineStore


def test_online_data_is_read_continued_and_erased(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("v1-online.zip"), tmp_path)
    with OnlineStore(tmp_path) as store:
        number = store.with_token("a" * 64).number
        store.add_rows(
            number, 1, 7, [b'{"a repeat": 1}', b'{"participant": "anna", "page_load": 1}']
        )
        store.finish(number, 1, 9, store.settings())
        assert store.code_table()["code", "status", "platform_id", "trials"].rows() == [
            (None, "finished", "anna", 9),
            ("unused", "unused", None, None),
        ]
        recording = gazelab.read(store.folder.rows_file(number))
        assert recording.trials["stimulus"].to_list() == ["images/a.png"]
        assert recording.validations["mean_error_px"].to_list() == [200, 60]
        erase_person(store, "anna")
        assert store.folder.numbers() == []
