import json

import numpy as np
import pytest
from PIL import Image

from gazelab.study.results import tables as study_tables

pytestmark = pytest.mark.slow


def write_web_study(folder, *, extra):
    """Two people look a quarter of the way across and down a scene, in different windows."""
    folder.mkdir()
    for seed, (left, top, width) in enumerate([(50, 10, 400), (600, 200, 800)]):
        noise = np.random.default_rng(seed).normal(0, 1, (2, 90))
        gaze = [
            {"t": 33 * n, "x": left + width / 4 + x, "y": top + width / 8 + y}
            for n, (x, y) in enumerate(noise.T)
        ]
        box = {"left": left, "top": top, "right": left + width, "bottom": top + width / 2}
        trial = {"trial_index": 1, "time_elapsed": 3000, "stimulus": "a.png", "webgazer_data": gaze}
        (folder / f"p{seed}.json").write_text(json.dumps([trial | extra(box)]))


@pytest.fixture
def maps(tmp_path, run_here, monkeypatch):
    def run():
        drawn = []
        monkeypatch.setattr(study_tables, "study_sections", lambda r: drawn.extend(r.maps) or [])
        result = run_here(tmp_path / "study", tmp_path / "out", pages="none")
        assert result.failed.rows() == []
        return drawn, result.notes

    return run


def share_near(density, x, y):
    rows, columns = (np.linspace(0, 1, size) for size in density.shape)
    return density[np.ix_(abs(rows - y) < 0.12, abs(columns - x) < 0.12)].sum() / density.sum()


def as_target(box):
    return {"webgazer_targets": {"#scene": box}}


def as_window(box):
    return {
        "window_width": box["right"] * 2 + box["left"] * 6,
        "window_height": box["bottom"] * 2 + box["top"] * 6,
    }


@pytest.mark.parametrize(("extra", "place"), [(as_target, 0.29), (as_window, 0.125)])
def test_different_windows_are_aligned(tmp_path, maps, extra, place):
    write_web_study(tmp_path / "study", extra=extra)
    (pooled,), _ = maps()
    assert pooled.people == 2
    assert share_near(pooled.density, place, place) > 0.9


def test_an_image_lies_at_the_target_of_its_shape(tmp_path, maps):
    write_web_study(tmp_path / "study", extra=as_target)
    (tmp_path / "study/stimuli").mkdir()
    Image.new("L", (20, 10)).save(tmp_path / "study/stimuli/a.png")
    (pooled,), _ = maps()
    assert (pooled.people, pooled.image.name) == (2, "a.png")
    assert share_near(pooled.density, 0.25, 0.25) > 0.9


def test_windows_that_cannot_be_aligned_are_not_pooled(tmp_path, maps):
    write_web_study(tmp_path / "study", extra=lambda _: {})
    drawn, (note,) = maps()
    assert drawn == []
    assert "browser windows differ" in note
