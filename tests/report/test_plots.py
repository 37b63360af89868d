from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image

from gazelab import GazelabError, detect_events
from gazelab.events.measures import quality_over_time
from gazelab.events.measures.stimuli import find_image, list_stimuli
from gazelab.report import plots


@pytest.fixture
def axes():
    return Figure().subplots()


@pytest.fixture(scope="module")
def events(viewing):
    return detect_events(viewing, "ivt")


def test_the_scanpath_puts_fixations_where_they_were_with_y_down(axes, viewing, events):
    plots.plot_scanpath(axes, events, plots.screen_bounds(viewing))
    drawn = axes.collections[-1].get_offsets()[:3]
    assert np.allclose(drawn, [(200, 150), (600, 150), (600, 450)], atol=1)
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 800), (600, 0))


def test_the_heat_map_is_hottest_on_the_fixation(axes, events):
    plots.plot_heat_map(axes, events.head(1), (0, 800, 0, 600), sigma=20)
    (image,) = axes.images
    green = image.get_array()[..., 1]
    row, column = np.argwhere(green == green.min()).mean(axis=0) + 0.5
    assert image.get_extent() == [0, 800, 600, 0]
    assert (800 * column / green.shape[1], 600 * row / green.shape[0]) == pytest.approx(
        (200, 150), abs=4
    )


def test_the_trace_colours_moving_gaze_as_saccade(axes, viewing, events):
    plots.plot_trace(axes, viewing, events, "x", 0, 1)
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    assert (abs(lines["saccade"] - 400) < 150).any()
    assert not (abs(lines["fixation"] - 400) < 150).any()


def test_the_main_sequence_has_a_point_per_saccade(axes, events):
    plots.plot_main_sequence(axes, events)
    assert np.allclose(axes.collections[0].get_offsets()[:2, 0], [10, 7.5], atol=0.2)


@pytest.mark.parametrize(
    ("size", "placement", "message", "bounds"),
    [
        ((400, 200), None, None, (200, 600, 200, 400)),
        ((1600, 800), None, None, (0, 800, 100, 500)),
        ((400, 200), "fit", None, (0, 800, 100, 500)),
        ((400, 200), "fill", "CENTER img/a.png 9 9", (0, 800, 0, 600)),
        ((400, 200), None, "FILL img/a.png", (0, 800, 0, 600)),
        ((400, 200), None, "TOP_LEFT img/a.png 10 20", (10, 410, 20, 220)),
        ((400, 200), None, "CENTER my img\\a.png 100 100 40 20", (80, 120, 90, 110)),
    ],
)
def test_where_an_image_is_placed(tmp_path, viewing, size, placement, message, bounds):
    Image.new("RGB", size).save(tmp_path / "a.png")
    said = pl.DataFrame({"time": 0.0, "text": f"!V IMGLOAD {message}"})
    stimulus = plots.load_stimulus(tmp_path / "a.png", replace(viewing, messages=said), placement)
    assert stimulus.bounds == pytest.approx(bounds)
    assert bool(stimulus.note) == (placement is None and message is None)


def test_images_of_one_name_are_told_apart_by_folder_or_refused(tmp_path, viewing):
    for folder in ("sad", "glad"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.png").write_text("not an image")
    images = list_stimuli(tmp_path)
    assert find_image(images, "D:\\exp\\Sad\\1.bmp") == tmp_path / "sad" / "1.png"
    with pytest.raises(GazelabError, match="could be"):
        find_image(images, "1.png")
    with pytest.raises(GazelabError, match="Cannot read the image"):
        plots.load_stimulus(tmp_path / "sad" / "1.png", viewing)


def test_a_16_bit_stimulus_keeps_its_grey(tmp_path, viewing):
    Image.new("I;16", (4, 2), 100 * 257).save(tmp_path / "a.png")
    assert (plots.load_stimulus(tmp_path / "a.png", viewing).image == 100).all()


def test_saccades_point_the_way_they_went_on_the_screen(events):
    axes = Figure().add_subplot(polar=True)
    plots.plot_saccade_directions(axes, events.filter(kind="saccade", offset=events["offset"][3]))
    (bar,) = (bar for bar in axes.patches if bar.get_height())
    names = dict(zip(axes.get_xticks().round(2), axes.get_xticklabels(), strict=True))
    assert names[round(bar.get_center()[0], 2)].get_text() == "down"


def test_fixation_durations_are_in_milliseconds(axes, events):
    plots.plot_fixation_durations(axes, events)
    assert sum(bar.get_height() for bar in axes.patches) == 8
    assert axes.lines[0].get_xdata()[0] == pytest.approx(468, abs=20)


def test_each_areas_bar_is_its_mean_dwell(axes):
    plots.plot_dwell(axes, pl.DataFrame({"aoi": [*"abab"], "dwell": [1.0, 0.5, 3.0, None]}))
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert (names, [bar.get_width() for bar in axes.patches]) == (["a", "b"], [2, 0.5])


def test_transitions_run_from_row_to_column(axes):
    moves = pl.DataFrame({"source": [*"aab"], "target": [*"bba"], "count": [2, 3, 1]})
    plots.plot_transitions(axes, moves)
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (1, 0): "5",
        (0, 1): "1",
    }
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("from", "to")


def test_loss_is_drawn_when_it_happened(axes, viewing):
    seen = pl.when(pl.col("time") < 2.664).then(pl.col("x", "y"))
    lossy = replace(viewing, samples=viewing.samples.with_columns(seen))
    plots.plot_loss(axes, quality_over_time(lossy))
    loss, edges, _ = axes.patches[-1].get_data()
    assert loss == pytest.approx([0, 0, 1], abs=0.01)
    assert edges[2] == pytest.approx(2.664)
