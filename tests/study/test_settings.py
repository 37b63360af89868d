import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelab.core.errors import InputError, OutputError
from gazelab.study import write_settings_template
from gazelab.study.settings import Settings, in_keys, load_settings


def load(folder, text, encoding="utf-8"):
    (folder / "study.toml").write_text(text, encoding=encoding)
    return load_settings(folder)


def test_the_template_changes_nothing_and_shows_every_key(tmp_path):
    defaults = load_settings(tmp_path)
    text = write_settings_template(tmp_path).read_text()
    assert load_settings(tmp_path) == defaults
    typed = tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", text))
    assert set(typed) == set(Settings.model_fields)
    assert Settings(**typed).max_error_deg == 1.5
    write_settings_template(tmp_path).write_text("max_loss = 0.2")
    with pytest.raises(OutputError, match="there already"):
        write_settings_template(tmp_path)
    assert write_settings_template(tmp_path, overwrite=True).read_text() == text


@given(st.sampled_from([key for key in Settings.model_fields if len(key) > 6]), st.data())
def test_a_mistyped_key_is_named_with_the_right_one(tmp_path_factory, key, data):
    place = data.draw(st.integers(1, len(key) - 1))
    typed = key[:place] + "q" + key[place + 1 :]
    with pytest.raises(InputError, match=f"no key '{typed}'. The nearest is '{key}'"):
        load(tmp_path_factory.mktemp("typo"), f"{typed} = 1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_people_type_them(tmp_path, encoding):
    text = 'Screen = [1920, 1080]\r\nscreen-cm = "53,1 x 29,9"\ndistance_cm = "65,5"\n'
    settings = load(tmp_path, text + 'exclude = {7 = "müde"}\nplacement = "Fit"', encoding)
    assert list(settings.geometry.values()) == [(1920, 1080), (53.1, 29.9), 65.5, None]
    assert (settings.exclude, settings.placement) == ({"7": "müde"}, "fit")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[geometry]\nscreen = '1x1'", r"Remove the line \[geometry\]"),
        ("[stimuli]\nfolder = 'a'", r"Remove the line \[stimuli\]"),
        ('trials = "show \\S+"', "single ones"),
        ("trials = '('", "not a regular expression"),
        ("max_loss = 30", "max_loss is 30. Input should be less than or equal to 1"),
        ("aois = 'none.csv'", "none.csv, which does not exist"),
        ("saliency = true", "needs the images"),
        ("rate = 1\nRate = 2", "two spellings"),
        ("[exclude]\np7 = 'slept'\nmax_loss = 0.2", r"max_loss stands under \[exclude\]"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        load(tmp_path, text)


def test_columns_may_be_named_like_keys(tmp_path):
    assert load(tmp_path, "[exclude]\nmodel = 'pilot'").exclude == {"model": "pilot"}


def test_a_file_that_notepad_renamed_counts_and_exclusions_need_no_reason(tmp_path):
    (tmp_path / "Study.toml.txt").write_text('exclude = ["p1", 7]')
    assert load_settings(tmp_path).exclude == {"p1": "", "7": ""}


@pytest.mark.parametrize(
    ("python", "toml"),
    [
        ("Give `screen_px=(1920, 1080)`.", 'Give screen = "1920x1080" in study.toml.'),
        (
            "Give `rate_hz` or `window_s`, or `jobs`.",
            "Give rate or window in study.toml, or `jobs`.",
        ),
        ("as in `columns={'time': 'T'}`", 'as in columns = { time = "T" } in study.toml'),
        (
            "study.toml: set `aois_move_with_head=True`",
            "study.toml: set aois_move_with_head = true",
        ),
        ("its `t` is null", "its `t` is null"),
    ],
)
def test_arguments_become_keys(python, toml):
    assert in_keys(python) == toml
