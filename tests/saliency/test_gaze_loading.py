import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.io import loadmat

from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.media import write_video
from gazelab.saliency.endpoints import saccade_endpoints
from gazelab.saliency.gaze_loading import load_gaze
from gazelab.saliency.viewed import ViewedStimulus

PLACES = np.array([[40.0, 30], [160, 30], [160, 90], [40, 90]])


@pytest.fixture
def pictures(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for name in ("a.png", "b.jpg"):
        Image.new("RGB", (200, 120), "white").save(folder / name)
    return folder


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """50 frames, 2 s."""
    path = tmp_path_factory.mktemp("films") / "film.mp4"
    with write_video(path) as add:
        for index in range(50):
            add(np.full((120, 200, 3), 4 * index, np.uint8), index / 25)
    return path


def gaze(seconds=2.0, rate=250):
    """Each of the places for half a second, with saccades of 40 ms between them."""
    time = np.arange(0, seconds, 1 / rate)
    knots = np.repeat(np.arange(0.5, 20, 0.5), 2) + np.tile([-0.04, 0], 39)
    places = PLACES[(np.arange(78) + 1) // 2 % 4]
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(time)))
    x, y = noise + [np.interp(time, knots, axis) for axis in places.T]
    return pl.DataFrame({"time": time, "x": x, "y": y})


def written(path, table):
    path.write_text(table) if isinstance(table, str) else table.write_csv(path)
    return path


def test_a_bare_table_of_fixations_is_in_the_pictures_own_pixels(pictures, tmp_path):
    table = "Image;Subject;X;Y\nA.PNG;p1;10,5;20\na;p2;30;40\nb;p1;50;60\nb;p1;70;80\n"
    loaded = load_gaze(pictures, written(tmp_path / "t.csv", table))
    a, b = loaded.stimuli
    assert a.fixations.select("observer", "x", "y").rows() == [("p1", 10.5, 20), ("p2", 30, 40)]
    assert (b.name, b.fixations["x"].to_list(), b.px_per_degree) == ("b.jpg", [50, 70], None)
    assert loaded.table()["observers"].to_list() == [2, 1]


def test_gaze_outside_and_stimuli_without_gaze_are_named(pictures, tmp_path):
    table = "stimulus,x,y\na,10,20\na,200,20\na,-1,5\nc,5,5\n"
    with pytest.warns(GazelabWarning):
        loaded = load_gaze(pictures, written(tmp_path / "t.csv", table))
    outside, unknown, empty = loaded.notes
    assert "2 of 3 fixations" in outside
    assert "2 on a.png" in outside
    assert unknown.endswith(": c.")
    assert "no fixations" in empty
    assert "b.jpg" in empty
    assert loaded.table()["outside"].to_list() == [2]


def test_no_gaze_on_any_stimulus_is_an_error(pictures, tmp_path):
    with pytest.raises(InputError, match=r"No fixation falls.*zebra"):
        load_gaze(pictures, written(tmp_path / "t.csv", "stimulus,x,y\nzebra,10,20\n"))


@pytest.mark.parametrize(
    ("placement", "expected", "scale"),
    [("centre", (150, 90), 40), ("fit", (112.5, 67.5), 10), ("fill", (112.5, 66), 10)],
)
def test_screen_pixels_become_the_stimuluss(pictures, tmp_path, placement, expected, scale):
    table = written(tmp_path / "t.csv", "stimulus,x,y\na,450,330\n")
    options = {"screen_px": (800, 600), "px_per_degree": 40}
    (one,) = load_gaze(pictures / "a.png", table, placement=placement, **options).stimuli
    assert one.fixations.select("x", "y").row(0) == pytest.approx(expected)
    assert one.px_per_degree == pytest.approx(scale)


def test_a_trackers_file_needs_the_screens_size(pictures):
    recording = Recording(gaze(), metadata={"format": "gazepoint"})
    with pytest.raises(GeometryError, match="--screen"):
        load_gaze(pictures / "a.png", recording)


def test_one_name_in_two_folders_is_two_stimuli(tmp_path):
    for folder in ("day", "night"):
        (tmp_path / folder).mkdir()
        Image.new("L", (50, 50)).save(tmp_path / folder / "a.png")
    table = written(tmp_path / "t.csv", "stimulus,x,y\nday/a.png,11,1\nnight/a.png,22,2\n")
    found = {one.name: one.fixations["x"][0] for one in load_gaze(tmp_path, table).stimuli}
    assert found == {"day/a.png": 11, "night/a.png": 22}


def test_raw_gaze_of_several_people_with_a_clock_for_each_trial(pictures, tmp_path):
    parts = [
        gaze().filter(pl.col("time") >= lead).with_columns(observer=pl.lit(who), image=pl.lit(name))
        for who in ("p1", "p2")
        for name, lead in (("a", 0), ("b", 0.2))
    ]
    with pytest.warns(GazelabWarning, match="clock starts again"):
        _, b = load_gaze(pictures, written(tmp_path / "t.csv", pl.concat(parts))).stimuli
    assert b.fixations["observer"].to_list() == ["p1"] * 4 + ["p2"] * 4
    assert b.fixations["landing"].to_list() == [False, True, True, True] * 2
    assert b.fixations["onset"].to_numpy()[:4] == pytest.approx([0.2, 0.5, 1, 1.5], abs=0.02)
    assert b.fixations.select("x", "y").to_numpy()[:4] == pytest.approx(PLACES, abs=1)


def test_a_recordings_messages_give_the_trials(pictures):
    samples = gaze(4).with_columns(pl.col("x") + 100, pl.col("y") + 90)
    messages = pl.DataFrame({"time": [0.0, 2.25], "text": ["show a.png", "show b.jpg"]})
    recording = Recording(samples, screen=Screen(400, 300), messages=messages)
    with pytest.warns(GazelabWarning, match="centred at its own size"):
        _, b = load_gaze(pictures, {"p1": recording}, trials=r"show (?P<stimulus>\S+)").stimuli
    assert b.fixations["onset"].to_numpy() == pytest.approx([0, 0.25, 0.75, 1.25], abs=0.02)
    assert b.fixations.select("x", "y").to_numpy() == pytest.approx(PLACES, abs=1)
    assert b.fixations["landing"].to_list() == [False, True, True, True]


@pytest.mark.parametrize("seconds", [1.2, 3.0])
def test_gaze_of_another_length_than_the_video_is_named(film, tmp_path, seconds):
    with pytest.warns(GazelabWarning) as caught:
        load_gaze(film, written(tmp_path / "p7.csv", gaze(seconds)))
    assert "film.mp4 has 50 frames (2.00 s)" in str(caught[0].message)
    assert f"p7.csv ({seconds:.2f} s)" in str(caught[0].message)


def test_gaze_by_frame_number(film, tmp_path):
    table = gaze(rate=25).drop("time").with_row_index("frame")
    (one,) = load_gaze(film, written(tmp_path / "t.csv", table)).stimuli
    assert one.frame_at(one.samples["time"]).tolist() == list(range(50))
    assert one.fixations.select("x", "y").to_numpy() == pytest.approx(PLACES, abs=5)
    with pytest.warns(GazelabWarning, match=r"50 frames.*t\.csv \(48 frames\)"):
        load_gaze(film, written(tmp_path / "t.csv", table.head(48)))


def test_fixations_on_a_video_keep_their_onsets_in_any_unit(film, tmp_path):
    table = "clip,onset,duration,x,y\nfilm,300,250,10,10\nfilm,600,900,20,20\nfilm,1600,300,5,5\n"
    (one,) = load_gaze(film, written(tmp_path / "t.csv", table)).stimuli
    assert one.fixations["onset"].to_list() == pytest.approx([0.3, 0.6, 1.6])
    assert one.fixations["duration"].to_list() == pytest.approx([0.25, 0.9, 0.3])
    with pytest.warns(GazelabWarning) as caught:
        (one,) = load_gaze(film, written(tmp_path / "t.csv", table + "film,2900,300,5,5\n")).stimuli
    assert one.late == 1
    assert "50 frames" in str(caught[0].message)


def test_fixations_on_a_video_need_onsets(film, tmp_path):
    with pytest.raises(InputError, match=r"film\.mp4 is a video.*onset"):
        load_gaze(film, written(tmp_path / "t.csv", "x,y\n10,10\n20,20\n"))


def test_frames_in_memory_need_a_time_each():
    with pytest.raises(InputError, match="3 frames"):
        ViewedStimulus.of(np.zeros((3, 8, 8, 3), np.uint8), gaze(), frame_times=[0, 1])


def test_the_papers_rule_finds_each_landing_and_needs_degrees():
    ends = saccade_endpoints(Recording(gaze(), px_per_degree=(15, 15)), "paper")
    assert ends["time"].to_numpy() == pytest.approx([0.5, 1, 1.5], abs=0.015)
    assert ends.select("x", "y").to_numpy() == pytest.approx(PLACES[1:], abs=0.5)
    with pytest.raises(GeometryError, match="--px-per-degree"):
        saccade_endpoints(Recording(gaze()), "paper")


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_real_samples_land_in_the_frames_where_the_coder_ended_saccades(shared_data, method):
    folder = shared_data / "saliency" / "raw_gaze_video"
    recordings, coded = {}, {}
    for file in sorted(folder.glob("*.mat")):
        rows = loadmat(file, simplify_cells=True)["ETdata"]["pos"]
        time = np.arange(len(rows)) / 500
        x, y = np.where(rows[:, 3:5].any(axis=1), rows[:, 3:5].T, np.nan)
        samples = pl.DataFrame({"time": time, "x": x, "y": y})
        recordings[file.stem] = Recording(samples, screen=Screen(1024, 768, 38, 30, 67))
        coded[file.stem] = time[1:][np.diff(np.isin(rows[:, 5], [2, 3]).astype(int)) == -1]
    with pytest.warns(GazelabWarning):
        (clip,) = load_gaze(folder / "triple_jump.avi", recordings, events=method).stimuli
    assert (len(clip.frame_times), clip.width) == (143, 720)
    assert clip.px_per_degree == pytest.approx(31.5, abs=0.1)
    found = [
        np.abs(clip.fixations.filter("landing", observer=who)["onset"].to_numpy() - end).min()
        for who, ends in coded.items()
        for end in ends
    ]
    assert np.mean(np.array(found) < 0.04) > 0.7
