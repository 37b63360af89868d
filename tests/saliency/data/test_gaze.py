import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.io import loadmat

from gazelab.core.errors import GazelabWarning, GeometryError, InputError
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.media import write_video
from gazelab.saliency.data import ViewedStimulus
from gazelab.saliency.data.gaze import load_gaze
from gazelab.saliency.endpoints import saccade_endpoints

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
    with pytest.raises(GeometryError, match="`screen_px"):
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
    with pytest.raises(GeometryError, match="`px_per_degree`"):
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


def eyelink(path, trials):
    """An ASC file with 4 s for each trial's messages, which are timed from its start."""
    lines = ["** CONVERTED FROM p.edf", "MSG\t1 DISPLAY_COORDS 0 0 799 599"]
    for number, messages in enumerate(trials):
        zero = 10_000 * (number + 1)
        timed = [(round(1000 * time), f"MSG\t{{}} {text}") for time, text in messages]
        timed += [
            (round(1000 * time), f"{{}}\t{x + 100:.1f}\t{y + 90:.1f}\t900.0\t...")
            for time, x, y in gaze(4).iter_rows()
        ]
        lines += [
            f"MSG\t{zero - 700} TRIALID {number}",
            f"START\t{zero} \tRIGHT\tSAMPLES\tEVENTS",
            "SAMPLES\tGAZE\tRIGHT\tRATE\t 250.00\tTRACKING\tCR\tFILTER\t2",
            *(text.format(zero + ms) for ms, text in sorted(timed)),
            f"END\t{zero + 4000} \tSAMPLES\tEVENTS",
            f"MSG\t{zero + 4010} TRIAL_RESULT 0",
        ]
    return written(path, "\n".join(lines) + "\n")


def test_an_eyelink_trial_counts_from_synctime_and_has_its_own_place(pictures, tmp_path):
    trials = [
        [(1.25, "SYNCTIME"), (1.26, f"!V IMGLOAD TOP_LEFT img/a.png {left} 90")]
        for left in (100, 80)
    ]
    (a,) = load_gaze(pictures / "a.png", eyelink(tmp_path / "p.asc", trials)).stimuli
    first, second = a.fixations.partition_by("viewing")
    assert first["onset"].to_numpy()[:3] == pytest.approx([0, 0.25, 0.75], abs=0.02)
    assert first.select("x", "y").row(0) == pytest.approx(PLACES[2], abs=1)
    assert second["x"].to_numpy() == pytest.approx(first["x"].to_numpy() + 20, abs=0.1)


def test_vframe_messages_time_and_place_a_video(film, tmp_path):
    frames = [(1.25 + n / 25, f"0 !V VFRAME {n + 1} 100 90 ../clips/film.mp4") for n in range(50)]
    loaded = load_gaze(film, eyelink(tmp_path / "p.asc", [frames]))
    looks = loaded.stimuli[0].fixations
    assert looks["onset"].to_numpy() == pytest.approx([0, 0.25, 0.75, 1.25, 1.75], abs=0.02)
    assert looks.select("x", "y").to_numpy() == pytest.approx(PLACES[[2, 3, 0, 1, 2]], abs=1)
    assert loaded.notes == []


def test_a_live_recordings_video_may_be_scaled_and_stall(film):
    said = {0.25: "!V IMGLOAD TOP_LEFT film.mp4 0 60 400 240", 1.25: "VIDEO_TIME 0.5000"}
    recording = Recording(
        gaze(3).with_columns(pl.col("x") * 2, pl.col("y") * 2 + 60),
        screen=Screen(400, 360),
        messages=pl.DataFrame({"time": list(said), "text": list(said.values())}),
        trials=pl.DataFrame({"trial": "1", "onset": 0.25, "offset": 2.75, "stimulus": "film.mp4"}),
    )
    loaded = load_gaze(film, recording)
    looks = loaded.stimuli[0].fixations.tail(3)
    assert looks["onset"].to_numpy() == pytest.approx([0.75, 1.25, 1.75], abs=0.02)
    assert looks.select("x", "y").to_numpy() == pytest.approx(PLACES[[3, 0, 1]], abs=1)
    assert loaded.notes == []


def test_gaze_on_several_stimuli_is_not_all_given_to_one(pictures):
    messages = pl.DataFrame({"time": [0.0, 1.0], "text": ["show a.png", "show b.jpg"]})
    with pytest.raises(InputError, match=r"several stimuli \(a, b\).*`trials`"):
        load_gaze(pictures, Recording(gaze(), screen=Screen(200, 120), messages=messages))


@pytest.mark.parametrize(
    "table",
    [
        "image_path,sub,x,y\nC:\\exp\\7.png,p,50,30\nC:\\exp\\7.png,p,100,90\n",
        "image,worker_id,x,y\n7.0,p,50,30\n7.0,p,100,90\n",
        "image,observer,x,y\n7,p,0.25,0.25\n7,p,0.5,0.75\n",
        "observer,fixation_index,x,y\np,2,100,90\np,1,50,30\n",
        "observer,event,x,y\np,Fixation,50,30\np,Saccade,70,50\np,Fixation,100,90\n",
        "observer,onset,duration,x,y\np,-900,300,5,5\np,-500,700,50,30\np,300,200,100,90\n",
    ],
)
@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
def test_tables_as_data_sets_spell_them(tmp_path, table):
    Image.new("L", (200, 120)).save(tmp_path / "7.png")
    Image.new("L", (200, 120)).save(tmp_path / "8.png")
    (one,) = load_gaze(tmp_path, {"7": written(tmp_path / "t.csv", table)}).stimuli
    assert one.fixations.select("observer", "x", "y").rows() == [("p", 50, 30), ("p", 100, 90)]


def test_fixations_with_a_time_in_ms_are_not_fast_samples(film, tmp_path):
    rows = "".join(f"{ms},10,10\n" for ms in (7, 240, 700, 1010, 1600, 1800))
    (one,) = load_gaze(film, written(tmp_path / "t.csv", "time,x,y\n" + rows)).stimuli
    assert one.fixations["onset"].to_list() == pytest.approx([0.007, 0.24, 0.7, 1.01, 1.6, 1.8])
    assert one.fixations["landing"].to_list() == [False] + [True] * 5


def test_samples_may_number_their_trials_within_each_stimulus(pictures, tmp_path):
    parts = [gaze().with_columns(trial=1, image=pl.lit(name)) for name in "ab"]
    with pytest.warns(GazelabWarning):
        loaded = load_gaze(pictures, written(tmp_path / "t.csv", pl.concat(parts)))
    assert loaded.table()["fixations"].to_list() == [4, 4]


def test_a_cross_and_a_mask_around_each_picture_take_none_of_its_gaze(pictures, tmp_path):
    for name in ("cross.png", "mask.png"):
        Image.new("L", (200, 120)).save(pictures / name)
    trials = [
        [
            (time, f"!V IMGLOAD TOP_LEFT {shown} 100 90")
            for time, shown in ((0, "cross.png"), (1.25, name), (2.25, "mask.png"))
        ]
        for name in ("a.png", "b.jpg")
    ]
    with pytest.warns(GazelabWarning, match="no fixations.*cross.png, mask.png"):
        _, b = load_gaze(pictures, eyelink(tmp_path / "p.asc", trials)).stimuli
    assert b.fixations["onset"].to_numpy() == pytest.approx([0, 0.25, 0.75], abs=0.02)
    assert b.fixations.select("x", "y").to_numpy() == pytest.approx(PLACES[[2, 3, 0]], abs=1)


def test_a_file_without_fixations_is_named(pictures, tmp_path):
    tables = {"p1": "stimulus,x,y\na,10,20\nb,5,5\n", "p2": "stimulus,x,y\n"}
    with pytest.warns(GazelabWarning, match="p2.csv holds no fixation"):
        load_gaze(pictures, [written(tmp_path / f"{n}.csv", t) for n, t in tables.items()])


def test_a_data_viewer_report_is_on_the_screen(pictures, tmp_path):
    table = "RECORDING_SESSION_LABEL,CURRENT_FIX_X,CURRENT_FIX_Y,image\np1,150,100,a.png\n"
    report = written(tmp_path / "t.csv", table)
    with pytest.raises(GeometryError, match="`screen_px"):
        load_gaze(pictures / "a.png", report)
    (a,) = load_gaze(pictures / "a.png", report, screen_px=(400, 300), placement="centre").stimuli
    assert a.fixations.select("x", "y").rows() == [(50, 10)]
