import pytest

from gazelab.attention import SceneSettings, Vocabulary
from gazelab.attention.scene.relations import BUILT_IN
from gazelab.attention.scene.vocabulary import HUMAN_ACTIONS, phrase
from gazelab.core.errors import InputError


def test_every_named_relation_has_a_rule():
    assert {each.name for each in BUILT_IN} == {
        *HUMAN_ACTIONS,
        "near",
        "on",
        "in front of",
        "approaching",
    }


@pytest.mark.parametrize(
    ("triplet", "clause"),
    [
        (("person", "pointing at", "apple"), "a person is pointing at an apple"),
        (("person", "pointing", "left"), "a person is pointing to the left"),
        (("person", "pointing", "wearer"), "a person is pointing towards the wearer"),
        (("wearer", "looking at", "scissors"), "the wearer is looking at scissors"),
        (("person", "waving", None), "a person is waving"),
    ],
)
def test_triplets_read_as_clauses(triplet, clause):
    assert phrase(*triplet) == clause


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    text = 'Objects = ["Paper_Plate ", "pâté, treat"]\r\n'
    text += '[relations]\r\nAsking = ["pointing at a treat", "crouching"]\r\n'
    (tmp_path / "v.toml").write_bytes(text.encode(encoding))
    vocabulary = Vocabulary.read(tmp_path / "v.toml")
    assert vocabulary.objects == ["paper plate", "pâté", "treat"]
    assert vocabulary.parts("asking") == [("pointing at", "treat"), ("crouching", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("objects = [treat]", "not TOML"),
        ('things = ["treat"]', "the entry 'things'"),
        ("objects = [1]", "are lists"),
        ('rename = ["a"]', "are lists"),
        ("[relations]\nasking = []", "has no parts"),
        ('[relations]\nasking = ["begging"]', "no known relation"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    (tmp_path / "v.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Vocabulary.read(tmp_path / "v.toml").parts("asking")


@pytest.mark.parametrize(
    "wrong", [{"detections_per_second": 0}, {"weighting": "before"}, {"mask_deg": float("nan")}]
)
def test_wrong_settings_name_their_option(wrong):
    with pytest.raises(InputError, match=f"`{next(iter(wrong))}`"):
        SceneSettings(**wrong)
