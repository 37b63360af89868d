import numpy as np
import polars as pl
import pytest

from gazelab.saliency import ViewedStimulus
from gazelab.saliency.labels import endpoints, eye_position_maps

FILM = np.zeros((30, 120, 200, 3), np.uint8)
FIXATIONS = pl.DataFrame(
    {"x": [50.5, 150.5], "y": [30.5, 90.5], "onset": [0.1, 0.5], "duration": [0.4, 0.5]}
)


def film(**more):
    return ViewedStimulus.of(FILM, FIXATIONS, frame_times=np.arange(30) / 30, **more)


def test_maps_are_gaussians_of_20_px_five_frames_back():
    maps = list(eye_position_maps(film()))
    assert len(maps) == 30
    assert maps[9][30, [50, 70, 90]] == pytest.approx(np.exp([0, -0.5, -2]), abs=1e-6)
    # The saccade at frame 15 answers frame 10, and no gaze answers the last frames.
    assert maps[10][90, 150] == 1
    assert maps[9][90, 150] < 1e-6
    assert not maps[26].any()


def test_raw_samples_stand_in_for_their_own_viewings_fixations():
    time = np.arange(0, 1, 0.005)
    samples = pl.DataFrame({"time": time, "x": 200 * time, "y": 60.0})
    maps = list(eye_position_maps(film(samples=samples), latency_ms=0, sigma_px=5))
    assert maps[15][60].argmax() == pytest.approx(103, abs=1)
    assert maps[15][90, 150] < 1e-6


def test_an_images_map_weighs_places_by_time_at_any_size():
    (found,) = eye_position_maps(ViewedStimulus.of(FILM[0], FIXATIONS), size=(100, 60))
    assert found[[15, 45], [25, 75]] == pytest.approx([0.8, 1], abs=0.01)


def test_endpoints_belong_to_the_frame_a_latency_earlier():
    assert endpoints(film()).select("x", "frame").rows() == [(150.5, 10)]
    assert endpoints(film(), latency_ms=0)["frame"].to_list() == [3, 15]
