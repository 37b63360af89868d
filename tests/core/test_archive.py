import json
import re
import zipfile
from pathlib import Path

import pytest

import gazelab
from gazelab.attention import Description
from gazelab.camera import Calibration
from gazelab.core.archive import MANIFEST, ArchiveFormat
from gazelab.core.errors import InputError, OutputError
from gazelab.fatigue import FatigueModel
from gazelab.saliency import load_model

STORED = Path(__file__).parents[1] / "stored"
OPENERS = {
    "v1.gaze": gazelab.read,
    "v1.cal": Calibration.load,
    "v1.fatigue": FatigueModel.load,
    "v1-saliency-centre.zip": load_model,
}
PYTHONS_WORDS = re.compile(r"Error|recursion|Expecting|object|char \d|item named|not a zip|None")


def nested(depth):
    return "[" * depth + "]" * depth


def changed(name, folder, change):
    with zipfile.ZipFile(STORED / name) as old, zipfile.ZipFile(folder / name, "w") as new:
        members = {member: old.read(member) for member in old.namelist()}
        for member, content in change(members).items():
            new.writestr(member, content)
    return folder / name


def with_manifest(text):
    return lambda members: {**members, MANIFEST: text(members[MANIFEST].decode())}


def header_alone(text):
    return json.dumps({key: json.loads(text)[key] for key in ("format", "format_version")})


@pytest.mark.parametrize("name", OPENERS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_manifest(lambda _: nested(100_000)), "nested"),
        (
            with_manifest(lambda text: f'{text[:-1]}, "metadata": {{"a": {nested(400)}}}}}'),
            "nested",
        ),
        (with_manifest(lambda text: text[:40]), "not valid JSON"),
        (with_manifest(lambda _: "[]"), "damaged"),
        (with_manifest(header_alone), "damaged"),
        (lambda members: {MANIFEST: members[MANIFEST]}, "damaged"),
        (lambda members: dict.fromkeys(members, b"") | {MANIFEST: members[MANIFEST]}, "damaged"),
    ],
)
def test_damage_gets_an_error_in_plain_words(tmp_path, name, change, cause):
    path = changed(name, tmp_path, change)
    with pytest.raises(InputError) as raised:
        OPENERS[name](path)
    message = str(raised.value).replace(str(path), "")
    assert cause in message
    assert not PYTHONS_WORDS.search(message)


@pytest.mark.parametrize("depth", [400, 100_000])
def test_deeply_nested_json_beside_a_result_gets_an_error(tmp_path, depth):
    (tmp_path / "v1.csv").write_bytes((STORED / "v1.csv").read_bytes())
    for name in ("v1.csv.gazelab.json", "description.json"):
        (tmp_path / name).write_text(f'{{"metadata": {nested(depth)}}}')
    with pytest.raises(InputError, match=r"gazelab\.json is nested"):
        gazelab.read(tmp_path / "v1.csv")
    with pytest.raises(InputError, match="damaged"):
        Description.load(tmp_path)


def test_saving_replaces_only_the_same_format_in_a_version_that_is_known(tmp_path):
    first, later = (ArchiveFormat("gazelab model", version) for version in (1, 2))
    for kind in (first, first, later):
        kind.save(tmp_path / "a", {}, {})
    for kind in (first, ArchiveFormat("gazelab other", 2)):
        with pytest.raises(OutputError, match="`overwrite=True`"):
            kind.save(tmp_path / "a", {}, {})
    first.save(tmp_path / "a", {}, {}, overwrite=True)
    assert first.manifest_of(tmp_path / "a")["format_version"] == 1
