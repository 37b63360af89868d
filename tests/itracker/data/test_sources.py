from collections import Counter

import pytest

from gazelab.core.errors import InputError
from gazelab.itracker import find_recordings


@pytest.fixture
def folders(tmp_path):
    for number in range(20):
        (tmp_path / f"p{number}").mkdir()
    return sorted(tmp_path.iterdir())


@pytest.mark.slow
def test_people_without_splits_are_dealt_out_whole(folders):
    people = [f"person {index // 2}" for index in range(20)]
    sources = find_recordings(folders, ["t.csv"] * 20, people=people)
    splits = {(source.person, source.split) for source in sources}
    assert Counter(split for _, split in splits) == {"train": 8, "val": 1, "test": 1}
    again = find_recordings(folders[::-1], ["t.csv"] * 20, people=people[::-1])
    assert {(source.person, source.split) for source in again} == splits


def test_one_person_needs_splits_by_sitting(folders):
    with pytest.raises(InputError, match="by sitting"):
        find_recordings(folders[:2], ["t.csv"] * 2)
    sources = find_recordings(folders[:2], ["t.csv"] * 2, splits=["Training", "TEST "])
    assert [source.split for source in sources] == ["train", "test"]


def test_a_person_in_two_splits_is_refused_however_the_name_is_typed(folders):
    with pytest.raises(InputError, match="'zoé' is in two splits"):
        find_recordings(
            folders[:3],
            ["t.csv"] * 3,
            people=["Zoé", "Ben", " zoe\u0301"],
            splits=["train", "train", "test"],
        )


@pytest.mark.slow
def test_a_subject_that_two_sets_split_differently_is_refused(people, copied):
    (copied / "00001" / "info.json").write_text('{"Dataset": "test"}')
    with pytest.raises(InputError, match="'00001' is in two splits"):
        find_recordings([people, copied])


@pytest.mark.parametrize(
    "text",
    [
        "frames,targets,person,split\np0,a.csv,Ann,train\np1,b.csv,Ben,test\n",
        "\ufeffMy sittings\r\nSplit;Person;Frames;Targets\r\nTrain;ann;p0;a.csv\r\n;;;\r\n"
        "TEST; Ben ;.\\p1;b.csv\r\n",
    ],
)
def test_a_list_names_recordings_beside_itself(folders, tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    found = [
        (s.frames, s.targets, s.person, s.split) for s in find_recordings(tmp_path / "list.csv")
    ]
    assert found == [
        (tmp_path / "p0", tmp_path / "a.csv", "ann", "train"),
        (tmp_path / "p1", tmp_path / "b.csv", "ben", "test"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give its `targets`"),
        ({"targets": ["t.csv"]}, "2 recordings and 1 of `targets`"),
        ({"targets": ["t.csv"] * 2, "splits": ["train", "holdout"]}, "train, val or test"),
        ({"targets": ["t.csv"] * 2, "splits": ["train", ""]}, "has no split"),
    ],
)
def test_mistakes_are_named(folders, options, message):
    with pytest.raises(InputError, match=message):
        find_recordings(folders[:2], **options)
