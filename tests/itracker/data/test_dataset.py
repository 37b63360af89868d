import shutil

import cv2
import numpy as np
import polars as pl
import pytest

from gazelab import Screen
from gazelab.camera.face import Observation
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.network_crops import TIGHT
from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.itracker import find_recordings, open_dataset
from gazelab.media import Video
from gazelab.models import ModelStore
from gazelab.simulate import Participant, Sitting, dots
from tests.itracker.conftest import BLINKS, N_FRAMES, edit

pytestmark = pytest.mark.slow

LAPTOP = Screen(1920, 1080, 34.4, 19.4)


def test_the_table_holds_what_was_drawn(dataset):
    frames = dataset.frames
    assert (dataset.unit, len(dataset), len(dataset.split("train"))) == ("cm", 120, 72)
    assert set(frames.filter("closed")["frame"]) == set(BLINKS)
    assert frames["eye_z_cm"].median() == pytest.approx(28, rel=0.15)
    assert dataset.centres[0] == pytest.approx([5.849 / 2 - 1.861, -0.804 - 10.405 / 2])
    assert dataset.truncate(np.full((120, 2), 99.0))[0] == pytest.approx([5.849 - 1.861, -0.804])
    assert dataset.errors(dataset.targets).max() < 1e-9


def test_a_subset_reads_its_own_crops(dataset):
    odd = dataset.where(pl.int_range(pl.len()) % 2 == 1)
    whole, part = dataset.inputs(TIGHT, [101, 3], 7), odd.inputs(TIGHT, [50, 1], 7)
    assert all(np.array_equal(whole[name], part[name]) for name in whole)
    assert not np.array_equal(*whole["left_eye"])


def test_damage_is_counted_by_subject_and_the_rest_is_used(copied, tmp_path):
    first = copied / "00001"
    edit(first / "appleFace.json", lambda box: box["IsValid"].__setitem__(0, 0))
    edit(first / "appleLeftEye.json", lambda box: box["W"].__setitem__(1, -4))
    edit(first / "appleFace.json", lambda box: box["X"].__setitem__(2, 5000))
    edit(first / "dotInfo.json", lambda dot: dot["XPts"].__setitem__(4, None))
    (first / "frames" / "00005.jpg").unlink()
    cut_short = first / "frames" / "00006.jpg"
    cut_short.write_bytes(cut_short.read_bytes()[:900])
    cv2.imwrite(first / "frames" / "00007.jpg", np.zeros((320, 240, 3), np.uint8))
    edit(copied / "00002" / "dotInfo.json", lambda dot: dot["YPts"].pop())
    (copied / "00003" / "screen.json").write_text("{")
    (copied / "00004" / "info.json").unlink()
    shutil.rmtree(copied / "00005")
    for _ in ("surveyed", "from the cache"):
        with pytest.warns(GazelabWarning, match="00001: used 18 of 24; 3 with an invalid face"):
            dataset = open_dataset(find_recordings(copied), tmp_path / "cache")
        counts = dataset.problems.select("invalid_box", "invalid_target", "unreadable", "skipped")
        assert counts.rows() == [(3, 1, 2, 0), *[(0, 0, 0, N_FRAMES)] * 3]
        assert "unequal lengths" in dataset.problems["note"][1]
    assert dataset.problems["no_landmarks"][0] == 1
    assert dataset.frames["frame"].to_list() == [3, *range(7, N_FRAMES)]
    assert dataset.inputs(TIGHT, [0, 1])["face"].any(axis=(1, 2, 3)).tolist() == [True, False]


def test_the_cache_follows_changes_and_forgets_the_erased(copied, tmp_path):
    cache, subject = tmp_path / "cache", copied / "00001"

    def first_face(folder):
        return open_dataset(find_recordings(folder), cache).inputs(TIGHT, [0])["face"]

    before = first_face(subject)
    (crops,) = cache.glob("*/*.npy")
    made = crops.stat().st_mtime_ns
    assert np.array_equal(first_face(subject), before)
    assert crops.stat().st_mtime_ns == made
    shutil.copy(copied / "00005/frames/00000.jpg", subject / "frames")
    assert not np.array_equal(first_face(subject), before)
    shutil.rmtree(subject)
    first_face(copied / "00002")
    assert not crops.parent.exists()


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    points = np.array([(0.1, 0.1), (0.9, 0.2), (0.2, 0.9), (0.9, 0.9)]) * LAPTOP.size_px
    sitting = Sitting(Participant(distance=35), LAPTOP, dots(points, 1), fps=5, size=(320, 240))
    path = tmp_path_factory.mktemp("film") / "dots.mp4"
    sitting.save_video(path)
    return path, sitting


def test_a_film_gives_the_trackers_own_crops_of_settled_frames(film, tmp_path):
    path, sitting = film
    sources = find_recordings(path, [sitting.targets], splits=["train"], screen=Screen(1920, 1080))
    dataset = open_dataset(sources, tmp_path)
    truth = sitting.truth.samples[dataset.frames["frame"]].select("x", "y").to_numpy()
    assert (dataset.unit, dataset.screen_px) == ("px", [1920, 1080])
    assert 8 <= len(dataset) < sitting.count
    assert dataset.targets == pytest.approx(truth)

    follower, last = FaceFollower(ModelStore()), len(dataset) - 1
    seen = [Observation.of(f.image, follower(f.image, f.time)) for f in Video(path, None)]
    tracked = TIGHT.inputs(seen[dataset.frames["frame"][last]], range(25))
    cached = dataset.inputs(TIGHT, [last] * 25, range(25))
    assert all(np.array_equal(tracked[name], cached[name]) for name in tracked)


def test_mirrored_stills_are_put_right_and_lost_ones_counted(film, tmp_path):
    _, sitting = film
    indices = [index for index in range(20) if index % 5 >= 2]
    (tmp_path / "stills").mkdir()
    for index in indices:
        cv2.imwrite(tmp_path / f"stills/{index}.png", sitting.image(index)[:, ::-1, ::-1])
    (tmp_path / "stills/4.png").write_text("damaged")
    targets = sitting.targets[indices].select("x", "y", file=pl.format("{}.png", "frame"))
    sources = find_recordings(tmp_path / "stills", [targets], splits=["train"], screen=LAPTOP)
    with pytest.warns(GazelabWarning) as warned:
        dataset = open_dataset(sources, tmp_path / "cache")
    assert "1 missing or corrupt; the frames are mirrored" in str(warned[-1].message)
    assert dataset.frames["mirrored"].all()


def test_leaks_and_missing_geometry_are_refused(film, tmp_path):
    path, sitting = film
    twice = ([path] * 2, [sitting.targets[[3, 8]]] * 2)
    with pytest.raises(InputError, match="given twice, in test and train"):
        open_dataset(find_recordings(*twice, splits=["train", "test"], screen=LAPTOP), tmp_path)
    with pytest.raises(GeometryError, match=r"`screen`.*1920x1080"):
        open_dataset(find_recordings(*twice, splits=["train", "test"]), tmp_path)
    other = shutil.copy(path, tmp_path / "other.mp4")
    two = find_recordings([path, other], twice[1], people=["a", "b"], screen=Screen(1920, 1080))
    with pytest.raises(GeometryError, match="only one person"):
        open_dataset(two, tmp_path)


def test_crops_are_private_in_a_folder_that_others_can_read(dataset):
    assert {shard.folder.stat().st_mode & 0o077 for shard in dataset.shards} == {0}
