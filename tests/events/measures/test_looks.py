import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from gazelab.core.errors import GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.events import measures
from gazelab.events.measures.aoi import shapes_of
from gazelab.formats.annotations.aois import conform_aois

TIME = np.arange(1000) / 100
STILL = Recording(pl.DataFrame({"time": TIME, "x": 0.0, "y": 0.0}))


def area(name, left, right, shape="rectangle", **more):
    return {"name": name, "shape": shape, "x": [left, right], "y": [0, 100], **more}


def areas(*rows):
    return pl.DataFrame(rows, infer_schema_length=None)


def fixations(*rows, kind="fixation"):
    table = pl.DataFrame(rows, schema=dict.fromkeys(["onset", "offset", "x"], float), orient="row")
    return table.with_columns(kind=pl.lit(kind), y=50.0)


def trials(*edges, **more):
    names = [f"t{n}" for n in range(1, len(edges))]
    return pl.DataFrame(
        {"trial": names, "onset": edges[:-1], "offset": edges[1:], "stimulus": None, **more}
    ).cast({"onset": float, "offset": float, "stimulus": str})


def column(looks, name):
    return measures.aoi_measures(looks)[name].to_list()


ABC = areas(area("a", 0, 100), area("b", 100, 200), area("c", 300, 400))
PATH = fixations((0.1, 0.3, 50), (0.35, 0.6, 60), (0.7, 1, 100), (1, 1.2, 250), (1.3, 1.7, 10))


def test_a_path_worked_out_by_hand():
    a, b, c = (
        measures.aoi_measures(measures.find_looks(STILL, PATH, ABC)).drop("trial", "aoi").rows()
    )
    assert a == pytest.approx((3, 0.85, 0.85 / 1.35, 0.1, 0.2, 2, 0.45))
    assert b == pytest.approx((1, 0.3, 0.3 / 1.35, 0.7, 0.3, 1, 0.3))
    assert c == (0, 0, 0, None, None, 0, None)


def test_transitions_pass_over_empty_space_unless_direct():
    looks = measures.find_looks(STILL, PATH, ABC)
    assert measures.aoi_transitions(looks).drop("trial").rows() == [("a", "b", 1), ("b", "a", 1)]
    assert measures.aoi_transitions(looks, direct=True).drop("trial").rows() == [("a", "b", 1)]


def test_a_long_loss_ends_a_visit_and_hides_a_transition():
    looks = measures.find_looks(STILL, fixations((0, 1, 50), (3, 4, 50), (6, 7, 150)), ABC)
    assert column(looks, "visits") == [2, 1, 0]
    assert measures.aoi_transitions(looks).is_empty()


def test_trials_cut_fixations_and_one_without_gaze_counts_for_nothing():
    looks = measures.find_looks(STILL, fixations((0.5, 1.25, 50)), ABC[:1], trials(0, 1, 2, 3))
    assert column(looks, "dwell") == [0.5, 0.25, None]
    assert column(looks, "time_to_first_fixation") == [0.5, 0, None]
    summary = measures.summarise_aois(measures.aoi_measures(looks))
    assert summary.select("trials", "looked_at", "dwell").row(0) == (2, 1, 0.375)
    over_time = measures.looks_over_time(looks, bin_ms=500)
    assert over_time.select("onset", "share", "trials").rows() == [(0, 0.25, 2), (0.5, 0.5, 2)]


def test_a_bin_is_averaged_over_the_trials_that_reach_it():
    events = fixations((0, 1, 50), (1.5, 2.25, 50))
    table = measures.looks_over_time(
        measures.find_looks(STILL, events, ABC[:1], trials(0.0, 1.0, 2.25)), bin_ms=500
    )
    assert table.select("share", "trials").rows() == [(0.5, 2), (1, 2), (1, 1)]


def test_nested_areas_both_count_and_the_smaller_takes_the_transition():
    face = areas(area("face", 0, 400), area("eye", 0, 100), area("eye", 300, 400))
    looks = measures.find_looks(STILL, fixations((0, 1, 50), (1, 2, 200), (2, 4, 350)), face)
    assert column(looks, "dwell") == [4, 3]
    assert column(looks, "visits") == [1, 2]
    assert measures.aoi_transitions(looks)["source"].to_list() == ["eye", "face"]


def test_areas_follow_their_stimulus_and_trial():
    table = areas(area("all", 0, 9), area("cat", 0, 9, stimulus="Cat"), area("2", 0, 9, trial="T2"))
    placed = measures.place_aois(STILL, table, trials(0, 1, 2, stimulus=["img/cat.png", "dog.png"]))
    assert placed.select("trial", "name").rows() == [
        ("t1", "all"),
        ("t1", "cat"),
        ("t2", "all"),
        ("t2", "2"),
    ]


def test_one_file_name_in_two_folders_is_two_stimuli():
    table = areas(area("a", 0, 9, stimulus="sad/1.png"), area("b", 0, 9, stimulus="glad/1.png"))
    shown = trials(0, 1, 2, stimulus=["C:\\x\\glad\\1.png", "../sad/1.png"])
    assert measures.place_aois(STILL, table, shown)["name"].to_list() == ["b", "a"]


def test_an_area_that_moves_past_a_fixation_holds_it_for_that_time():
    ball = areas(area("ball", 0, 100, time=0), area("ball", 1000, 1100, time=10))
    looks = measures.find_looks(STILL, fixations((1, 9, 500)), ball)
    assert measures.aoi_visits(looks).select("onset", "offset").row(0) == pytest.approx((4, 5))
    assert column(looks, "fixations") == [1]


def test_pursuit_is_followed_along_its_path():
    swing = Recording(pl.DataFrame({"time": TIME, "x": 550 - 100 * abs(TIME - 5), "y": 50.0}))
    frames = [area("ball", x, x + 100, "ellipse", time=t) for t, x in [(0, 0), (5, 500), (10, 0)]]
    pursuit = fixations((0, 10, 300), kind="pursuit")
    looks = measures.find_looks(swing, pursuit, areas(*frames, area("post", 250, 350)))
    assert column(looks, "dwell") == pytest.approx([10, 2], abs=0.03)
    assert column(looks, "visits") == [1, 2]


def test_time_to_first_fixation_counts_from_when_an_area_appears():
    late = areas(area("late", 0, 100, onset=2, offset=5))
    looks = measures.find_looks(STILL, fixations((0, 1, 50), (2.5, 6, 50)), late)
    assert column(looks, "time_to_first_fixation") == pytest.approx([0.5])
    assert column(looks, "dwell") == pytest.approx([2.5])


def test_areas_in_pixels_meet_gaze_in_fractions():
    gaze = fixations((0, 1, 0.15)).with_columns(y=0.05)
    with pytest.raises(GeometryError, match="`screen_px"):
        measures.find_looks(Recording(STILL.samples, "fraction"), gaze, ABC)
    looks = measures.find_looks(Recording(STILL.samples, "fraction", Screen(1000, 1000)), gaze, ABC)
    assert column(looks, "dwell") == [0, 1, 0]


@pytest.mark.parametrize(
    ("events", "table", "cause"),
    [
        (pl.concat([PATH, PATH]), ABC, "two eyes"),
        (PATH, areas(area("a", 0, 9, time=0), area("a", 0, 9, time=4000)), "time_ms"),
        (PATH, areas(area("a", 0, 9, time=0), area("a", 0, 9, "ellipse", time=1)), "same shape"),
    ],
)
def test_what_would_miscount_is_refused(events, table, cause):
    with pytest.raises(InputError, match=cause):
        measures.find_looks(STILL, events, table)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=3, max_size=9))
def test_polygons_agree_with_matplotlib(corners):
    x, y = map(list, zip(*corners, strict=True))
    (shape,) = shapes_of(conform_aois(areas({"name": "p", "shape": "polygon", "x": x, "y": y})))
    points = np.random.default_rng(0).uniform(-5, 55, (300, 2))
    assert (shape.contains(*points.T, np.zeros(300)) == Path(corners).contains_points(points)).all()


def test_an_ellipse_covers_its_share_of_its_box():
    (shape,) = shapes_of(conform_aois(areas(area("e", 0, 300, "ellipse"))))
    x, y = np.mgrid[0.5:300, 0.5:100].reshape(2, -1)
    assert shape.contains(x, y, 0 * x).mean() == pytest.approx(np.pi / 4, abs=0.002)


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(0, 399)), min_size=1, max_size=24))
def test_every_measure_accounts_for_the_same_time(steps):
    ends = np.cumsum([length for length, _ in steps]) / 100
    events = fixations(*[(end - n / 100, end, x) for end, (n, x) in zip(ends, steps, strict=True)])
    tiles = areas(*[area(str(x), x, x + 100) for x in range(0, 400, 100)])
    looks = measures.find_looks(STILL, events, tiles, trials(0, 2, 10))
    assert measures.aoi_measures(looks)["dwell"].sum() == pytest.approx(ends[-1])
    assert measures.aoi_visits(looks)["dwell"].sum() == pytest.approx(ends[-1])
    binned = measures.looks_over_time(looks, bin_ms=250, by_trial=True)
    assert binned["share"].sum() * 0.25 == pytest.approx(ends[-1])
    changes = len(measures.aoi_visits(looks)) - looks.table["trial"].n_unique()
    assert measures.aoi_transitions(looks)["count"].sum() == changes


@pytest.mark.parametrize(("unit", "x"), [("deg", -5.0), ("cm", 20.0)])
def test_areas_in_pixels_meet_gaze_in_degrees_or_cm(unit, x):
    gaze = fixations((0, 1, x)).with_columns(y=2.0)
    halves = pl.DataFrame(
        {"name": ["left", "right"], "x": [[0, 500], [500, 1000]], "y": [[0, 1000]] * 2}
    ).with_columns(shape=pl.lit("rectangle"))
    with pytest.raises(GeometryError, match="`distance_cm`"):
        measures.find_looks(Recording(STILL.samples, unit), gaze, halves)
    recording = Recording(STILL.samples, unit, Screen(1000, 1000, 50, 50, 60))
    assert column(measures.find_looks(recording, gaze, halves), "dwell") == [1, 0]
