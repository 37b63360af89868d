from dataclasses import replace

import cv2
import numpy as np
import pytest

from gazelab.media import Frame
from gazelab.saliency.maps import fixation_map, size_of, values_at
from gazelab.saliency.models.film import FilmRecipe, steps
from gazelab.saliency.models.film_fitting import FilmExample, fitted_recipe


def plain(*weights, **others):
    return FilmRecipe(weights, **{"anticipation": 0, "held_share": 0, **others})


def texture(seed, shape=(120, 400)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), 2)
    return np.dstack([cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)] * 3)


def film(fps=25, seconds=0.8, pan=0, speed=0, seed=0, start=0):
    """A textured square from x = 50, before a background. Speeds are in pixels a second."""
    ground, square = texture(seed), texture(seed + 1, (30, 30))
    for index in range(round(fps * seconds)):
        left, x = round(pan * index / fps), 35 + round(speed * index / fps)
        image = ground[:, left : left + 160].copy()
        if speed:
            image[45:75, x : x + 30] = square
        yield Frame(index, start + index / fps, image)


@pytest.mark.parametrize("fps", [25, 50])
def test_speed_is_in_degrees_a_second_against_the_background(fps):
    *_, last = (s for s in steps(film(fps, pan=25, speed=50), 10) if s.flow is not None)
    on_square, beside = values_at(last.speed, [(50 + 50 * last.frame.time, 60), (30, 20)])
    assert on_square == pytest.approx(7.5, abs=1.5)
    assert beside < 0.5


def test_what_moves_draws_the_eye():
    recipe = plain(1, 0, 1, 0)
    *_, (_, found) = recipe.maps(film(speed=50), 10, lambda *_: np.ones((2, 2), np.float32))
    peak = np.unravel_index(found.argmax(), found.shape)
    assert peak == pytest.approx((60, 88), abs=12)


def test_a_map_is_carried_with_the_picture_between_looks():
    recipe = plain(1, 0, 0, 0, look_every_ms=5000)
    spot = fixation_map([(100, 60)], (160, 120), 5)
    *_, (_, found) = recipe.maps(film(pan=50), 10, lambda *_: spot)
    assert np.unravel_index(found.argmax(), (120, 160)) == pytest.approx((60, 62), abs=3)


def test_change_is_smoothed_within_a_shot_and_immediate_at_a_cut():
    recipe, looks = plain(1, 0, 0, 0, idle_share=0), []

    def still(image, _):
        looks.append(image)
        return fixation_map([(120 if len(looks) == 2 else 40, 60)], size_of(image), 5)

    frames = [*film(seconds=0.6), *film(seconds=0.2, seed=5, start=0.6)]
    right = [found[:, 80:].sum() for _, found in recipe.maps(frames, 10, still)]
    assert len(looks) == 3
    assert right[8] < 0.01
    assert right[13] == pytest.approx(1 - np.exp(-200 / recipe.smoothing_ms), abs=0.03)
    assert right[15] < 0.01


@pytest.mark.parametrize(("shot_s", "x"), [(0.8, 86), (0.2, 96)])
def test_anticipation_is_of_the_coming_moment_as_far_as_the_next_cut(shot_s, x):
    recipe = plain(0, 0, 0, 0, anticipation=1, idle_share=0, look_every_ms=5000)
    spot = fixation_map([(100, 60)], (160, 120), 5)
    frames = [*film(seconds=shot_s, pan=50), *film(seconds=0.2, seed=5, start=shot_s)]
    found = list(recipe.maps(frames, 10, lambda *_: spot))
    assert [frame.time for frame, _ in found] == [frame.time for frame in frames]
    assert found[0][1].sum(axis=0) @ (np.arange(160) + 0.5) == pytest.approx(x, abs=1.5)


def test_gaze_is_held_in_the_middle_after_a_cut_and_by_fast_motion():
    recipe, spot = plain(1, 0, 0, 0, held_share=0.8), fixation_map([(10, 10)], (160, 120), 3)

    def held(frames):
        return [found[30:, 40:].sum() for _, found in recipe.maps(frames, 2, lambda *_: spot)]

    calm = held([*film(seconds=2), *film(seconds=0.2, seed=5, start=2)])
    assert calm[0] == calm[50] == pytest.approx(0.73, abs=0.03)
    assert calm[49] < 0.07
    assert held(film(seconds=2, speed=45))[49] > calm[49] + 0.1


@pytest.mark.parametrize(
    ("size", "px_per_degree", "scatter_px"),
    [((400, 300), None, 15), ((2000, 1500), None, 30), ((400, 300), 20, 10)],
)
def test_a_small_film_of_unknown_geometry_is_taken_to_look_small(size, px_per_degree, scatter_px):
    cues = np.zeros((75, 100, 5), np.float32)
    cues[37, 50, 0] = 50
    across = plain(1, 0, 0, 0, idle_share=0).map(cues, 0, size, px_per_degree).sum(axis=0)
    spread = np.sqrt(across @ (np.arange(100) - 50) ** 2) * size[0] / 100
    assert spread == pytest.approx(scatter_px, rel=0.01)


@pytest.mark.parametrize(("anticipation", "read"), [(0, 2), (1, 41)])
def test_few_frames_wait_for_their_maps(anticipation, read):
    frames = film(fps=500, seconds=0.2)
    next(FilmRecipe(anticipation=anticipation).maps(frames, 10, lambda *_: np.ones((2, 2))))
    assert next(frames).index == read


@pytest.mark.parametrize("px_per_degree", [None, 20])
def test_a_planted_recipe_and_tracker_error_are_recovered(px_per_degree):
    random, size, unit = np.random.default_rng(0), (480, 320), px_per_degree or 1
    truth = FilmRecipe((1, 0.6, -0.5, 0.8), 0.3, (-12, 25), 14, in_pixels=True, idle_share=0.1)
    truth, unrest = replace(truth, held_share=0.4), np.linspace(0, 1, 20)
    cues = random.normal(size=(20, 5, 7, 5)).astype(np.float32)
    cues[..., 3] = cues[0, ..., 3]
    cues = np.array([[cv2.resize(c, (48, 32)) for c in one.transpose(2, 0, 1)] for one in cues])
    cues, places = cues.transpose(0, 2, 3, 1), []
    for frame, level in zip(cues, unrest, strict=True):
        chances = truth.map(frame, level, size, None).ravel().astype(float)
        cells = random.choice(chances.size, 150, p=chances / chances.sum())
        places += list((np.column_stack([cells % 48, cells // 48]) + 0.5) / (48, 32))
    example = FilmExample(
        cues, unrest, np.arange(3000) // 150, np.array(places), size, px_per_degree
    )
    found = fitted_recipe(FilmRecipe(), [example])
    assert found.in_pixels == (px_per_degree is None)
    assert found.held_share == pytest.approx(0.4, abs=0.1)
    assert found.exponents == pytest.approx(truth.exponents, abs=0.2)
    assert np.multiply(found.offset, unit) == pytest.approx(truth.offset, abs=3)
    assert found.scatter * unit == pytest.approx(truth.scatter, abs=5)
