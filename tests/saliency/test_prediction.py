import json

import numpy as np
import PIL.Image
import polars as pl
import pytest

from gazelab.core.errors import GazelabError, InputError
from gazelab.media import Video, write_video
from gazelab.saliency import load_model, predict, predict_scanpaths
from tests.saliency.planted import Brightness, spots

SPOT = spots([(20.5, 15.5)])


def save(path, image=SPOT, **options):
    path.parent.mkdir(exist_ok=True)
    PIL.Image.fromarray(image).save(path, **options)
    return path


def peak(path):
    density = np.load(path)
    assert density.sum(dtype=float) == pytest.approx(1, abs=1e-6)
    assert density.min() > 0
    return np.unravel_index(density.argmax(), density.shape)[::-1]


def test_grey_transparent_deep_and_rotated_images_read_as_a_viewer_shows_them(tmp_path):
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    hidden = np.dstack([np.maximum(SPOT, spots([(60.5, 45.5)])), np.full((60, 80), 255, np.uint8)])
    hidden[30:, :, 3], hidden[15, 20, 0] = 0, 254
    save(tmp_path / "in" / "grey.png", SPOT[..., 0])
    save(tmp_path / "in" / "transparent.png", hidden)
    save(tmp_path / "in" / "16-bit.tif", SPOT[..., 0].astype(np.uint16) * 257)
    save(tmp_path / "in" / "rotated.png", np.rot90(SPOT), exif=turned)
    written = predict(tmp_path / "in", tmp_path / "out", model=Brightness())
    assert len(written) == 4
    for array, picture in written.values():
        assert peak(array) == (20, 15)
        with PIL.Image.open(picture) as overlay:
            assert overlay.size == (80, 60)
            assert overlay.getpixel((20, 15))[0] > 1.3 * overlay.getpixel((20, 15))[2]


def test_inputs_with_one_stem_keep_apart_within_a_run_and_across_runs(tmp_path):
    names = ["a/x.png", "a/X.bmp", "b/x.png", "c/x.png", "d/x.png"]
    files = [save(tmp_path / name, spots([(10.5 + 9 * k, 15.5)])) for k, name in enumerate(names)]
    written = {}
    for some in (files[:3], files[3], files[4], files[3]):
        written |= predict(some, tmp_path / "out", model=Brightness())
    assert [peak(written[file][0])[0] for file in files] == [10, 19, 28, 37, 46]
    assert len(list((tmp_path / "out").glob("*.npy"))) == 5
    record = json.loads((tmp_path / "out" / "gazelab-saliency.json").read_text())
    assert record["files"]["x.npy"]["source"] == "../c/x.png"
    assert record["files"]["x.npy"]["models"] == Brightness().hashes()


def test_results_beside_the_inputs_replace_no_picture(tmp_path):
    own = [save(tmp_path / name) for name in ("a.png", "b.jpg", "b.png")]
    before = [file.read_bytes() for file in own]
    predict(own[:2], tmp_path, model=Brightness())
    assert [file.read_bytes() for file in own] == before
    assert list(predict(tmp_path, tmp_path, model=Brightness())) == own
    assert [file.read_bytes() for file in own] == before


def test_another_runs_overlays_are_not_taken_for_pictures(tmp_path):
    own = save(tmp_path / "a.png")
    predict(tmp_path, tmp_path / "first", model="centre")
    written = predict(tmp_path, tmp_path / "second", model="centre")
    assert written == {own: [tmp_path / "second" / name for name in ("a.npy", "a.png")]}
    with pytest.raises(InputError, match="only earlier results"):
        predict(tmp_path / "first", tmp_path / "third", model="centre")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"format_version": 2, "files": {}}', "newer gazelab"),
        ('{"format_version": 1, "files": {"a.npy": 3}}', "is damaged"),
    ],
)
def test_a_record_that_cannot_be_understood_is_kept(tmp_path, record, message):
    (tmp_path / "gazelab-saliency.json").write_text(record)
    with pytest.raises(GazelabError, match=message):
        predict(save(tmp_path / "a.png"), tmp_path, model="centre")
    assert (tmp_path / "gazelab-saliency.json").read_text() == record


def test_a_bad_file_is_named_and_the_rest_are_done(tmp_path):
    (tmp_path / "a.png").write_text("no picture")
    with pytest.raises(InputError, match=r"(?s)a\.png.*other 1 results"):
        predict([tmp_path / "a.png", save(tmp_path / "b.png")], tmp_path / "out", model="centre")
    assert (tmp_path / "out" / "b.npy").exists()


def test_a_films_unreadable_frame_is_named(tmp_path):
    save(tmp_path / "film" / "0.png")
    (tmp_path / "film" / "1.png").touch()
    with pytest.raises(InputError, match=r"frame 1\.png cannot be read"):
        predict(tmp_path / "film", tmp_path / "out", model="hmax", fps=10)
    assert not list(tmp_path.glob("out/*"))


def test_a_video_keeps_its_time_stamps(tmp_path):
    times = [0, 0.04, 0.2, 0.25]
    with write_video(tmp_path / "clip.mp4") as add:
        for index, time in enumerate(times):
            add(spots([(15 + 15 * index, 30)]), time)
    [(array, video, table)] = predict(tmp_path / "clip.mp4", tmp_path, model=Brightness()).values()
    assert [frame.time for frame in Video(video)] == pytest.approx(times)
    assert np.load(array).sum(axis=(1, 2)) == pytest.approx([1] * 4)
    assert pl.read_csv(table)["peak_x"].to_list() == pytest.approx([15, 30, 45, 60], abs=2)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (60, 80)])
def test_scanpaths_stay_on_the_image(tmp_path, shape):
    file = save(tmp_path / "a.png", np.full(shape, 200, np.uint8))
    [(table, _, array, _)] = predict_scanpaths(file, tmp_path / "out", model="centre").values()
    points = pl.read_csv(table).select("x", "y").to_numpy()
    assert len(points) == 30
    assert ((points >= 0) & (points < shape[::-1])).all()
    assert np.load(array).shape == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "dino"}, "no model 'dino'"), ({"px_per_degree": 0}, "positive")],
)
def test_wrong_options_are_named(tmp_path, options, message):
    with pytest.raises(GazelabError, match=message):
        predict(save(tmp_path / "a.png"), tmp_path / "out", **options)


def test_a_file_that_is_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match="not a gazelab saliency model"):
        load_model(save(tmp_path / "a.png"))
    Brightness().save(tmp_path / "newer")
    with pytest.raises(InputError, match="unknown kind 'brightness'"):
        load_model(tmp_path / "newer")
