import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gazelab.core.errors import InputError
from gazelab.saliency import hmax
from tests.saliency.hmax_reference import direct_layers, largest_error


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def test_a_letterboxed_photograph_across_tiles_equals_direct_sums(shared_data):
    image = np.array(Image.open(shared_data / "saliency/osie/stimuli/1001.jpg").convert("L"))
    image = image[200:310, :700].copy()
    image[:45] = image[:, :60] = 0
    s1, c1 = found = hmax.layers(image)
    assert (s1.shape, s1.dtype) == ((16, 4, 110, 700), np.float32)
    assert [band.shape for band in c1[::7]] == [(4, 28, 175), (4, 10, 64)]
    assert largest_error(found, direct_layers(image)) < 1e-5
    assert not s1[:, :, :26].any()


@pytest.mark.parametrize("faint", [1, 1e-3, 1e-7])
def test_specks_in_black_beside_full_contrast(faint):
    image = np.zeros((60, 150), np.uint8 if faint == 1 else float)
    image[:, :60] = 255 * (np.arange(60) // 9 % 2)
    image[30, 120] = image[10, 100] = faint
    assert largest_error(hmax.layers(image), direct_layers(image)) < 1e-5


@settings(max_examples=20)
@given(
    shape=st.tuples(st.integers(1, 150), st.integers(1, 45)),
    dtype=st.sampled_from([np.uint8, np.uint16, np.int16, np.float32, float, bool]),
    turned=st.booleans(),
)
def test_any_shape_and_type(shape, dtype, turned):
    image = (noise(shape) * (noise(shape, 1) > 100)).astype(dtype)
    image = image.T if turned else image
    assert largest_error(hmax.layers(image), direct_layers(image)) < 1e-5


@pytest.mark.parametrize("level", [0, 7, 1e30])
def test_a_flat_image_has_no_response(level):
    assert not hmax.layers(np.full((50, 50), level))[0].any()


def test_stripes_excite_their_own_orientation():
    rows, columns = np.indices((60, 60))
    diagonal = 0.5**0.5
    for index, across in enumerate(
        [rows, (columns + rows) * diagonal, columns, (columns - rows) * diagonal]
    ):
        s1, _ = hmax.layers(2 + np.cos(2 * np.pi * across / 8))
        assert s1[4].max(axis=(1, 2)).argmax() == index


def test_threads_change_nothing():
    image = noise((70, 300))
    assert largest_error(hmax.layers(image, threads=1), hmax.layers(image, threads=3)) == 0


def test_the_128_values_are_those_of_the_maps_whichever_way_they_are_got():
    film, points = [noise((64, 80, 3), seed) for seed in range(2)], [[41.9, 30.2], [0, 0], [79, 63]]
    first, second = hmax.stream(film)
    values = dict(zip(hmax.FEATURE_NAMES, second.at(points)[0], strict=True))
    assert len(values) == 128
    assert values["s1_size9_-45deg"] == second.s1[1, 1, 30, 41]
    # Band 0's window 9 across spans pixels 36 to 43, and window 7 down spans 28 to 35.
    assert values["c1_band0_0deg"] == second.s1[:2, 2, 28:36, 36:44].max()
    assert values["c1_change_band0_0deg"] == second.c1[0][2, 7, 9] - first.c1[0][2, 7, 9]
    assert not first.at(points)[:, 96:].any()
    sampler = hmax.Sampler()
    assert sampler(film[0], []).shape == (0, 128)
    assert np.array_equal(sampler(film[1], points), second.at(points))
    assert np.array_equal(hmax.features(hmax.to_grey(film[1]), first).at(points), second.at(points))


def test_memory_does_not_grow_with_the_film():
    def peak(count):
        tracemalloc.start()
        for _ in hmax.stream((noise((60, 60), seed) for seed in range(count)), threads=1):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    hmax.layers(noise((60, 60)))
    assert peak(30) < 1.2 * peak(3)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9, 3)), "to_grey"),
        (np.zeros((0, 9)), "shape"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.broadcast_to(0, (7000, 7000)), "49 megapixels"),
    ],
)
def test_an_unusable_image_is_refused(image, cause):
    with pytest.raises(InputError, match=cause):
        hmax.layers(image)


def test_points_beside_the_image_and_frames_of_two_sizes_are_refused():
    with pytest.raises(InputError, match="2 points are not on the 30 x 20"):
        hmax.features(noise((20, 30))).at([[30, 0], [-1, 5], [3, 3]])
    with pytest.raises(InputError, match="another size"):
        list(hmax.stream([noise((20, 30)), noise((30, 20))]))
