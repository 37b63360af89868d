from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import gazelab
from gazelab import GazelabError, Recording, Screen
from gazelab.events import measures
from gazelab.events.measures.analysis import analyse
from gazelab.events.measures.stimuli import Place
from gazelab.events.measures.stimuli.viewings import looks_inside, viewings_of
from gazelab.report.sections import scenes as scene_section
from gazelab.report.sections.quality import findings
from gazelab.saliency import load_gaze

BOX = pl.DataFrame({"name": "a", "shape": "rectangle", "x": [[0.0, 200.0]], "y": [[0.0, 200.0]]})


def tracked(*trials, first=()):
    """Trials of 4 s, one every 5 s, recorded from 0.5 s on. Each maps times to texts."""
    said = [(0.0, text) for text in first]
    said += [(5.0 * n + time, text) for n, own in enumerate(trials) for time, text in own.items()]
    time = np.concatenate([5 * n + np.arange(0.5, 4, 0.01) for n in range(len(trials))])
    spans = [(str(n), 5.0 * n, 5.0 * n + 4) for n in range(len(trials))]
    return Recording(
        pl.DataFrame({"time": time, "x": 100.0, "y": 100.0}),
        screen=Screen(1000, 800),
        metadata={"format": "eyelink_asc"},
        messages=pl.DataFrame(said, {"time": pl.Float64, "text": pl.String}, orient="row"),
        trials=pl.DataFrame(spans, ["trial", "onset", "offset"], orient="row"),
    )


def image(name, x=500):
    return f"!V IMGLOAD CENTER {name}.png {x} 400"


def spans(recording, pattern=None, **known):
    found = measures.find_presentations(
        recording, measures.find_trials(recording, pattern), **known
    )
    return [(one.stimulus, round(one.onset % 5, 3), round(one.offset % 5, 3)) for one in found.each]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["cross"] * 4, ["mask"] * 4),
        (["plus"] * 4, ["right", "right", "right", "wrong"]),
        (["left", "right"] * 2, ["noise1", "noise2"] * 2),
    ],
)
def test_crosses_cues_masks_and_feedback_are_not_the_stimulus(before, after):
    turns = zip(before, "abcd", after, strict=True)
    recording = tracked(*({0.5: image(a), 1: image(b), 3: image(c)} for a, b, c in turns))
    assert spans(recording) == [(f"{name}.png", 1, 3) for name in "abcd"]


@pytest.mark.parametrize(
    ("said", "span"),
    [
        ({0.1: image("a")}, (0.5, 4)),
        ({0.1: image("a"), 1.5: "SYNCTIME"}, (1.5, 4)),
        ({4.5: image("a"), 1.5: "SYNCTIME"}, (1.5, 4)),
        ({0.5: image("plus"), 0.51: "SYNCTIME", 1: image("a")}, (1, 4)),
        ({0.5: image("a"), 2: "!V CLEAR 128 128 128"}, (0.5, 2)),
    ],
)
def test_when_a_lone_trials_image_was_shown(said, span):
    assert spans(tracked(said)) == [("a.png", *span)]


def test_a_pattern_takes_the_image_at_its_message():
    trials = ({0.5: image("cross"), 0.8: image(n), 1: "go", 3: image("mask")} for n in "ab")
    assert spans(tracked(*trials), "^go") == [("a.png", 1, 3), ("b.png", 1, 3)]
    in_turn = tracked({1: "go", 1.01: image("a"), 1.99: image("b"), 2: "go"})
    assert [name for name, *_ in spans(in_turn, "^go")] == ["a.png", "b.png"]


def test_an_image_moves_with_the_origin_of_the_gaze():
    recording = tracked({1: image("a", -100)}, first=["GAZE_COORDS -500 -400 499 399"])
    assert measures.find_presentations(recording).each[0].place == Place(400, 800, None, True)


def test_several_stimuli_with_no_times_give_none_and_a_finding(tmp_path):
    for name in "ab":
        Image.new("L", (4, 4)).save(tmp_path / f"{name}.png")
    analysis = analyse(tracked({1: "show a.png", 2: "show b.png"}), stimuli=tmp_path)
    assert analysis.trials["stimulus"].to_list() == [None]
    assert any("several stimuli (a" in line for line in findings(analysis))


def test_areas_are_timed_from_synctime_unless_they_have_their_own_times():
    recording = tracked({1.5: "SYNCTIME"})
    looks = [("fixation", 0.5, 1.2, 100, 100), ("fixation", 2.0, 3.0, 100, 100)]
    events = pl.DataFrame(looks, ["kind", "onset", "offset", "x", "y"], orient="row")
    for areas, right in ((BOX, (1, 0.5)), (BOX.with_columns(onset=1.0, offset=2.5), (0.7, 0))):
        table = measures.aoi_measures(measures.find_looks(recording, events, areas))
        assert table["dwell", "time_to_first_fixation"].row(0) == pytest.approx(right, abs=0.011)


def test_fixed_areas_on_head_mounted_gaze_need_the_users_word():
    worn = replace(tracked({}), metadata={"head_mounted": True})
    events = pl.DataFrame({"kind": "fixation", "onset": 1.0, "offset": 2.0, "x": 9.0, "y": 9.0})
    with pytest.raises(GazelabError, match="`aois_move_with_head"):
        measures.find_looks(worn, events, BOX)
    with pytest.raises(GazelabError, match="`aois_move_with_head"):
        analyse(worn, aois=BOX)
    moving = pl.concat(BOX.with_columns(time=time) for time in (0.0, 4.0))
    for areas, said in ((BOX, True), (moving, False)):
        looks = measures.find_looks(worn, events, areas, aois_move_with_head=said)
        assert measures.aoi_measures(looks)["dwell"].item() == pytest.approx(1)


@pytest.fixture
def heat(monkeypatch):
    """What the report's heat maps are drawn from: the looks, and the image."""
    drawn = []
    monkeypatch.setattr(scene_section, "plot_heat_map", lambda _, *given: drawn.append(given))

    def of(analysis):
        section = scene_section.scene_section([analysis])
        return [(looks, stimulus) for looks, _, stimulus, _ in drawn], section.blocks[1].caption

    return of


@pytest.mark.parametrize("name", ["a.asc", "b.asc"])
def test_all_heat_lies_on_an_image_that_was_at_two_places(shared_cases, heat, name):
    folder = shared_cases / "results/image-two-places"
    recording = gazelab.read(folder / name)
    ((looks, stimulus),), _ = heat(analyse(recording, stimuli=folder / "stim"))
    time = (pl.col("offset") - pl.col("onset")).sum()
    assert (
        looks_inside(looks, stimulus.bounds).select(time).item() > 0.98 * looks.select(time).item()
    )
    (face,) = load_gaze(folder / "stim/face.png", recording).stimuli
    assert face.fixations["viewing"].n_unique() == 2


def test_an_image_that_nobody_looked_at_has_no_heat_map(shared_cases, heat):
    folder = shared_cases / "results/image-two-places"
    recording = gazelab.read(folder / "a.asc")
    away = replace(recording, samples=recording.samples.with_columns(pl.col("y") + 400))
    maps, caption = heat(analyse(away, stimuli=folder / "stim"))
    assert maps == []
    assert "No gaze fell on the image" in caption


@pytest.mark.parametrize("kind", [pl.String, pl.Float64])
def test_a_trials_own_columns_place_its_image(shared_cases, kind):
    recording = gazelab.read(shared_cases / "results/image-two-places/a.asc")
    box = {"left": 240, "top": 0, "width": 1440, "height": 1080}
    columns = {f"stimulus_{side}": pl.lit(value).cast(kind) for side, value in box.items()}
    recording = replace(recording, trials=recording.trials.with_columns(**columns))
    analysis = analyse(recording, stimuli=shared_cases / "results/image-two-places/stim")
    assert {one.frame.bounds for one in viewings_of(analysis)} == {(240, 1680, 0, 1080)}
