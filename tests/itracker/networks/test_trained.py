import shutil

import cv2
import pytest

from gazelab import itracker
from gazelab.core.errors import InputError, OutputError

pytestmark = pytest.mark.slow

BRIEF = itracker.Settings("compact", passes=0.1, face=False)


@pytest.fixture(scope="module")
def sittings(people, cache, tmp_path_factory):
    """Opens one person's sittings. Tuesday has the very dots of Monday, in dimmer light."""
    folder = tmp_path_factory.mktemp("sittings")
    for name, subject in {"monday": "00001", "tuesday": "00001", "friday": "00002"}.items():
        shutil.copytree(people / subject, folder / name)
    for file in map(str, (folder / "tuesday" / "frames").iterdir()):
        cv2.imwrite(file, cv2.convertScaleAbs(cv2.imread(file), alpha=0.9))

    def opened(**splits):
        places = [folder / name for name in splits.values()]
        sources = itracker.find_recordings(places, splits=list(splits), people=["me"] * len(splits))
        return itracker.open_dataset(sources, cache)

    return opened


@pytest.fixture(scope="module")
def run(sittings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("monday")
    itracker.train(sittings(train="monday"), folder, BRIEF)
    return folder


def test_a_sitting_with_the_same_dots_is_other_data(run, sittings):
    swapped = sittings(train="tuesday", test="monday")
    assert swapped.split("train").digest == sittings(train="monday").digest
    with pytest.raises(OutputError, match="other frames"):
        itracker.train(swapped, run, BRIEF)
    with pytest.raises(InputError, match=r"on 24 frames of .*monday"):
        itracker.evaluate(run, swapped)


@pytest.mark.parametrize("stage", ["distill", "finetune"])
def test_a_sitting_of_an_earlier_stage_is_never_held_out(stage, run, sittings, tmp_path):
    options = {"settings": BRIEF} if stage == "distill" else {"passes": 0.1}
    leaking = sittings(train="friday", test="monday")
    with pytest.raises(InputError, match=r"frames of .*monday"):
        getattr(itracker, stage)(run, leaking, tmp_path, **options)
    getattr(itracker, stage)(run, sittings(train="friday", test="tuesday"), tmp_path, **options)
    with pytest.raises(InputError, match=r"frames of .*monday"):
        itracker.evaluate(tmp_path, leaking)


def test_a_renamed_copy_of_a_subject_is_not_scored(run, people, cache):
    copy = itracker.open_dataset(itracker.find_recordings(people / "00001", splits=["test"]), cache)
    with pytest.raises(InputError, match=r"frames of .*00001"):
        itracker.evaluate(run, copy)
