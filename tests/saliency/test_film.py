import cv2
import numpy as np
import pytest

from gazelab.media import Frame
from gazelab.saliency.film import FilmRecipe, example
from gazelab.saliency.maps import as_density, fixation_map, size_of, values_at
from gazelab.saliency.motion import steps


def texture(seed, shape=(120, 400)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), 2)
    return np.dstack([cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)] * 3)


def film(fps=25, seconds=0.8, pan=0, speed=0, seed=0, start=0):
    """A textured square that starts at x = 50, before a background. Speeds are in pixels a second."""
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
    recipe = FilmRecipe(weights=(1, 0, 1, 0))
    *_, (_, cues) = recipe.cues(film(speed=50), 10, lambda _: np.ones((2, 2), np.float32))
    peak = np.unravel_index(recipe.map(cues).argmax(), cues.shape[:2])
    assert peak == pytest.approx((60, 88), abs=12)


def test_a_map_is_carried_with_the_picture_between_looks():
    recipe = FilmRecipe(weights=(1, 0, 0, 0), look_every_ms=5000)
    spot = fixation_map([(100, 60)], (160, 120), 5)
    *_, (_, cues) = recipe.cues(film(pan=50), 10, lambda _: spot)
    assert np.unravel_index(recipe.map(cues).argmax(), (120, 160)) == pytest.approx((60, 62), abs=3)


def test_change_is_smoothed_within_a_shot_and_immediate_at_a_cut():
    recipe, looks = FilmRecipe(weights=(1, 0, 0, 0)), []

    def still(image):
        looks.append(image)
        return fixation_map([(120 if len(looks) == 2 else 40, 60)], size_of(image), 5)

    frames = [*film(seconds=0.6), *film(seconds=0.2, seed=5, start=0.6)]
    right = [
        as_density(recipe.map(cues))[:, 80:].sum() for _, cues in recipe.cues(frames, 10, still)
    ]
    assert [frame.time for frame in recipe.looks(frames, 10)] == [0, 0.36, 0.6]
    assert right[8] < 0.01
    assert right[13] == pytest.approx(1 - np.exp(-200 / recipe.smoothing_ms), abs=0.03)
    assert right[15] < 0.01


def test_planted_weights_are_recovered():
    random, truth, examples = np.random.default_rng(0), FilmRecipe((0.2, 1, -0.5, 0.8)), []
    for _ in range(20):
        cues = cv2.resize(random.normal(size=(4, 6, 4)).astype(np.float32), (96, 64))
        chances = truth.map(cues).ravel().astype(float)
        cells = random.choice(chances.size, 200, p=chances / chances.sum())
        examples.append(
            example(cues, np.column_stack([cells % 96, cells // 96]) / (96, 64) + 0.005)
        )
    assert FilmRecipe().fitted(examples).weights == pytest.approx(truth.weights, abs=0.1)
