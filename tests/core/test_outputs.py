import json
import os

import pytest

from gazelab.core.errors import OutputError
from gazelab.core.outputs import RECORDS, Kind, Outputs, claim, write_result
from gazelab.core.provenance import provenance

KIND, OTHER = Kind("list"), Kind("map")
NAMES = ("a.csv", "a.html", "a.mp4")


def write(output, text="result", made=None):
    with write_result(output, made) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("name", NAMES)
def test_a_result_replaces_only_its_own_kind(tmp_path, name):
    path = tmp_path / name
    write(claim(path, KIND), "first")
    write(claim(path, KIND), "second")
    assert path.read_bytes().startswith(b"second")
    with pytest.raises(OutputError, match=r"holds gazelab's list, not its map.*`overwrite=True`"):
        claim(path, OTHER)
    write(claim(path, OTHER, overwrite=True), "third")
    assert path.read_bytes().startswith(b"third")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "edit", [lambda old: old + b"x", lambda old: b"X" + old[1:], lambda old: b"raw data"]
)
def test_an_edited_or_replaced_result_is_not_ours(tmp_path, name, edit):
    path = tmp_path / name
    write(claim(path, KIND))
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(OutputError, match="`overwrite=True`"):
        claim(path, KIND)


def test_the_record_holds_the_provenance(tmp_path):
    write(claim(tmp_path / "a.csv", KIND), made=provenance({"window_s": 60}, {"net": "ab"}))
    record = json.loads((tmp_path / "a.csv.provenance.json").read_text())
    assert (record["parameters"], record["models"]) == ({"window_s": 60}, {"net": "ab"})


def test_a_name_cannot_leave_the_comment_of_a_page(tmp_path):
    made = provenance({"file": "--><script>x</script><!--gazelab-result "}, {})
    for _ in range(2):
        write(claim(tmp_path / "a.html", KIND), made=made)
    text = (tmp_path / "a.html").read_text()
    assert (text.count("<"), text.count(">")) == (1, 1)


@pytest.mark.parametrize("link", [os.link, os.symlink, None])
def test_an_input_is_never_replaced(tmp_path, link):
    path = other = tmp_path / "a.csv"
    write(claim(path, KIND))
    if link:
        link(path, other := tmp_path / "b.csv")
    with pytest.raises(OutputError, match="already used"):
        claim(other, KIND, path, overwrite=True)


def test_in_a_folder_that_is_read_only_own_results_are_replaced(tmp_path):
    (tmp_path / "raw.csv").write_text("raw")
    with pytest.raises(OutputError, match="folder that this command reads"):
        claim(tmp_path / "raw.csv", KIND, tmp_path, overwrite=True)
    for text in ("first", "second"):
        write(claim(tmp_path / "a.csv", KIND, tmp_path), text)
    assert (tmp_path / "a.csv").read_text() == "second"


def test_two_results_cannot_share_a_name(tmp_path):
    outputs = Outputs(overwrite=True)
    outputs.claim(tmp_path / "a.csv", KIND)
    for name in ("a.csv", "a.csv.provenance.json"):
        with pytest.raises(OutputError, match="already used"):
            outputs.claim(tmp_path / name, OTHER)


@pytest.mark.parametrize("text", ['{"mine": 1}', "[" * 100_000])
def test_a_strangers_sidecar_is_kept(tmp_path, text):
    (tmp_path / "a.csv.provenance.json").write_text(text)
    with pytest.raises(OutputError, match="gazelab did not write it"):
        claim(tmp_path / "a.csv", KIND)


def test_an_empty_file_is_free_and_a_pipe_is_not(tmp_path):
    (tmp_path / "a.csv").touch()
    write(claim(tmp_path / "a.csv", KIND))
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OutputError, match="device or a pipe"):
        claim(tmp_path / "pipe", KIND, overwrite=True)


def test_a_file_that_comes_during_the_work_is_kept_and_so_is_the_result(tmp_path):
    output = claim(tmp_path / "a.csv", KIND)
    (tmp_path / "a.csv").write_text("raw")
    with pytest.raises(OutputError, match=r"a-partial1\.csv"):
        write(output)
    assert (tmp_path / "a.csv").read_text() == "raw"
    assert (tmp_path / "a-partial1.csv").read_text() == "result"


def test_a_failed_write_leaves_the_earlier_result_ours(tmp_path):
    write(claim(tmp_path / "a.csv", KIND))
    with pytest.raises(KeyError), write_result(claim(tmp_path / "a.csv", KIND)):
        raise KeyError
    assert claim(tmp_path / "a.csv", KIND).path.read_text() == "result"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_loses_only_its_unchanged_leftovers(tmp_path):
    folder = Outputs().folder(tmp_path, KIND)
    for name in ("kept.csv", "deep/stale.html", "edited.csv"):
        write(folder.claim(name))
    write(Outputs().folder(tmp_path, OTHER).claim("other.csv"))
    for name in ("edited.csv", "mine.csv"):
        (tmp_path / name).write_text("mine")
    folder = Outputs().folder(tmp_path, KIND)
    write(folder.claim("kept.csv"))
    folder.remove_unclaimed()
    left = {f.name for f in tmp_path.rglob("*.*") if f.is_file() and RECORDS not in f.parts}
    assert left == {"kept.csv", "edited.csv", "mine.csv", "other.csv"}
    assert not list((tmp_path / RECORDS).rglob("stale*"))
