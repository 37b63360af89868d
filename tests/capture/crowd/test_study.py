import pytest

from gazelab.capture.crowd import read_study
from gazelab.core.errors import InputError


def test_the_defaults_are_the_papers():
    study = read_study()
    assert (study.task.dot_ms, study.task.record_from_ms, study.task.letter_ms) == (1500, 500, 50)
    assert (study.minimum_age, study.task.practice_dots) == (18, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_an_editor_saves_it(tmp_path, encoding):
    text = (
        'Title = "Étude"\r\n\r\nconsent = """\r\nUn.\r\n\r\nDeux."""\r\n[Task]\r\nDOT_MS = 2000\r\n'
    )
    (tmp_path / "study.toml").write_bytes(text.encode(encoding))
    study = read_study(tmp_path / "study.toml")
    assert (study.title, study.consent) == ("Étude", "Un.\n\nDeux.")
    assert (study.task.dot_ms, study.task.record_from_ms) == (2000, 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n[task]\ndot_ms = 1,5", "line 3.*decimal point"),
        ("title = \u201cMine\u201d", "straight quotes"),
        ("[task]\ndot_ms = 1.5", r"task\.dot_ms.*200"),
        ("[task]\ndot_ms = 550", "record_from_ms"),
        ("[task]\nconsent = 'Mine'", r"task\.consent: there is no such setting.*Above \[task\]"),
        ("consent = ' '", "consent"),
        ("completion_url = 'javascript:alert(1)'", "completion_url"),
        ("task = 3", "task"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=rf"study\.toml.*{cause}"):
        read_study(tmp_path / "study.toml")
