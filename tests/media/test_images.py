import numpy as np
import PIL.Image
import pytest

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.media import open_frames


def save(path, mode="RGB", colour=0, **options):
    PIL.Image.new(mode, (4, 2), colour).save(path, **options)


def test_images_come_in_natural_order_and_have_a_time_only_with_a_rate(tmp_path):
    for name in ("f10.png", "F2.JPG", "f1.png", "._f1.png"):
        save(tmp_path / name)
    (tmp_path / "notes.txt").touch()
    stills = [(frame.file, frame.time) for frame in open_frames(tmp_path)]
    assert stills == [("f1.png", None), ("F2.JPG", None), ("f10.png", None)]
    assert [frame.time for frame in open_frames(tmp_path, fps=4)] == [0, 0.25, 0.5]


def test_exif_orientation_is_applied(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    (frame,) = open_frames(tmp_path / "a.png")
    assert np.array_equal(frame.image, np.rot90(pixels, -1))


@pytest.mark.parametrize(
    ("mode", "colour"), [("L", 100), ("I;16", 100 * 257), ("RGBA", (100, 100, 100, 255))]
)
def test_every_kind_of_pixel_becomes_rgb(tmp_path, mode, colour):
    save(tmp_path / "a.png", mode, colour)
    (frame,) = open_frames(tmp_path)
    assert np.array_equal(frame.image, np.full((2, 4, 3), 100))


def test_a_broken_image_keeps_its_place_and_is_named(tmp_path):
    (tmp_path / "1.png").write_text("no image")
    with pytest.raises(InputError, match=r"1\.png"):
        list(open_frames(tmp_path))
    save(tmp_path / "2.png")
    with pytest.warns(GazelabWarning, match=r"1 of 2 images.*1\.png"):
        assert [frame.image is None for frame in open_frames(tmp_path)] == [True, False]


def test_an_empty_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_frames(tmp_path)
