import shutil

import cv2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazelab.attention import (
    Claim,
    Description,
    Detection,
    Relation,
    SceneSettings,
    Vocabulary,
    describe,
)
from gazelab.attention.results import TABLE_FILES, key_frame
from gazelab.attention.scene import observations
from gazelab.attention.scene.graph import CLAIM_SCHEMA, weighed
from gazelab.attention.scene.overlay import people_blurred
from gazelab.core.errors import GazelabWarning, InputError, OutputError
from gazelab.events.measures.looks import aoi_measures, find_looks
from gazelab.formats.annotations.aois import read_aois
from gazelab.media import Video
from gazelab.media.images import read_still
from gazelab.report.attention_scene import write_description_page
from gazelab.wearable import open_footage
from tests.attention.scene import room
from tests.attention.scene.figures import person

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gaze(tmp_path_factory):
    return room.film(tmp_path_factory.mktemp("room"))


def run(gaze, folder, detector=None, overlay=None, **settings):
    settings = SceneSettings(detector=detector or room.ColourDetector(), poses=False, **settings)
    return describe(gaze, folder, settings=settings, overlay=overlay)


@pytest.fixture(scope="module")
def described(gaze):
    return run(gaze, gaze.parent / "out", overlay=gaze.parent / "overlay.mp4")


@pytest.fixture
def copy(described, tmp_path):
    return shutil.copytree(described.folder, tmp_path / "copy")


def test_sessions_are_the_looks_at_things_although_the_head_turns(described):
    sessions = described.sessions
    assert sessions["looked_at"].to_list() == ["bowl", "ball"]
    assert sessions.select("onset", "offset").to_numpy() == pytest.approx(
        np.array([[0, 1.5], [2.85, 4]]), abs=0.08
    )
    dwell = dict(described.dwell.select("label", "dwell").iter_rows())
    assert dwell == pytest.approx({"bowl": 1.5, "ball": 1.15, "table": 0}, abs=0.08)
    assert described.dwell["in_view"].to_list() == pytest.approx([4] * 3)
    assert len(described.tracks) == 3


def test_triplets_are_steps_of_a_session_and_near_its_gaze(described):
    triplets = described.triplets.join(described.sessions, "session")
    assert set(triplets.select("session", "subject", "relation", "object").rows()) == {
        (1, "wearer", "looking at", "bowl"),
        (1, "bowl", "on", "table"),
        (2, "wearer", "looking at", "ball"),
    }
    assert (triplets["offset"] - triplets["onset"]).is_between(1e-9, 0.53).all()
    assert (triplets["onset"] >= triplets["onset_right"]).all()
    assert (triplets["offset"] <= triplets["offset_right"]).all()
    assert described.episodes.filter(relation="on").select("onset", "offset").rows() == [(0, 4)]


def test_a_look_at_a_table_is_no_look_at_all_that_is_on_it():
    table, cup, away = (0, 0, 900, 900), (90, 90, 110, 110), (800, 800, 820, 820)
    rows = [
        ("cup", "on", "table", *cup, *table),
        ("book", "on", "table", *away, *table),
        ("dog", "near", "table", *away, *table),
        ("table", "in front of", "tv", *table, *away),
        ("person", "pointing at", "table", *away, *table),
        ("person", "holding", "cup", *away, *cup),
    ]
    claims = pl.DataFrame(
        [(0, 0, *row[:3], 1, 1, 2, *row[3:]) for row in rows], CLAIM_SCHEMA, orient="row"
    )
    gaze = pl.DataFrame({"frame": 0, "time": 0.0, "x": 100.0, "y": 100.0})
    assert weighed(claims, gaze, 50)["gaze_weight"].round(3).to_list() == [1, 0, 0, 0, 1, 1]


def test_people_are_blurred_in_key_frames_and_overlay_unless_faces_are_asked_for(gaze, tmp_path):
    class SeesSomeone(room.ColourDetector):
        def find(self, image):
            yield from super().find(image)
            yield Detection("person", 0.3, np.array([0.0, 0, 90, 270]))

    def detail(**options):
        """On the wall where the person is, and in another place."""
        describe(gaze, tmp_path / "out", settings=settings, overlay=tmp_path / "a.mp4", **options)
        picture = np.asarray(read_still(key_frame(tmp_path / "out", 1), "L"), float)
        shown = cv2.resize(Video(tmp_path / "a.mp4").images_at([5])[0], picture.shape[::-1])
        both = picture[:150], shown[50:150, :, 1].astype(float)
        return np.array([np.diff(one[:, n : n + 100]).std() for one in both for n in (0, 150)])

    settings = SceneSettings(detector=SeesSomeone(), poses=False)
    (tmp_path / "t.csv").write_text("subject,relation,object,onset,offset\nman,waving,,0,1.4\n")
    sharp = detail(faces=True)
    assert (detail() / sharp < 0.6).tolist() == [True, False] * 2
    assert (detail(triplets=tmp_path / "t.csv") / sharp < 0.6).all()


def test_with_a_pose_only_the_head_is_blurred():
    someone = person()
    image = np.random.default_rng(0).integers(0, 256, (900, 1600, 3), np.uint8)
    blurred = people_blurred(image, [(someone.box, someone.body)])
    assert blurred[200:300, 750:850].std() < 5
    assert (blurred[400:] == image[400:]).all()


def test_without_weighting_what_is_far_from_the_gaze_counts_too(gaze, copy):
    assert "on" in run(gaze, copy, weighting="none").triplets.filter(session=2)["relation"]


def test_the_mask_hides_what_is_far_from_the_gaze(gaze, tmp_path):
    objects = run(gaze, tmp_path, weighting="mask", mask_deg=12).objects
    assert objects.filter(label="ball")["onset"].min() > 2.8
    assert objects.filter(label="bowl")["offset"].max() < 2.1


def test_the_moving_areas_give_the_same_dwell_through_the_general_measures(gaze, described):
    recording, aois = open_footage(gaze).recording, read_aois(described.folder / "aois.csv")
    events = described.events.with_columns(kind=pl.col("kind").replace("fixation", "pursuit"))
    measures = aoi_measures(find_looks(recording, events, aois))
    for track, label, dwell in described.tracks.head(2).select("track", "label", "dwell").rows():
        assert measures.filter(aoi=f"{label} {track}")["dwell"].item() == pytest.approx(
            dwell, abs=0.1
        )


def test_the_folder_reads_back_with_its_pictures(gaze, described):
    loaded = Description.load(described.folder)
    for name in TABLE_FILES:
        assert_frame_equal(getattr(loaded, name), getattr(described, name), abs_tol=1e-6)
    assert key_frame(described.folder, "2")
    assert not key_frame(described.folder, 3)
    frames = list(Video(gaze.parent / "overlay.mp4"))
    assert len(frames) == room.FPS * room.SECONDS
    # Twice the size, and the orange box of what is looked at lies on the bowl's left edge.
    left = 2 * (room.BOXES["bowl"][0] - room.PAN * 0.4)
    is_orange = np.abs(frames[10].image[345] - np.array((255, 150, 40))).max(axis=1) < 70
    assert np.flatnonzero(is_orange)[0] == pytest.approx(left, abs=5)


def test_detections_are_kept_until_the_video_or_the_detector_changes(gaze, described, copy):
    detector = room.ColourDetector()
    assert run(gaze, copy, detector).triplets.equals(described.triplets)
    assert detector.seen == 0
    run(gaze, copy, detector, detections_per_second=4)
    assert detector.seen == 8
    detector.identity = {"colours": 2}
    run(gaze, copy, detector)
    assert detector.seen == 16


def test_another_version_detects_again_and_leaves_no_old_page(gaze, copy, monkeypatch):
    page, own = copy / "description.html", copy / "key_frames" / "session-0001 marked.jpg"
    page.touch()
    own.touch()
    monkeypatch.setattr(observations, "__version__", "99")
    run(gaze, copy, detector := room.ColourDetector())
    assert detector.seen == 8
    assert (page.exists(), own.exists()) == (False, True)


def test_detections_outlive_an_interruption(gaze, described, tmp_path):
    class Interrupted(room.ColourDetector):
        def __call__(self, images):
            if self.seen >= 5:
                raise KeyboardInterrupt
            return super().__call__(images)

    with pytest.raises(KeyboardInterrupt):
        run(gaze, tmp_path, Interrupted())
    detector = room.ColourDetector()
    assert run(gaze, tmp_path, detector).triplets.equals(described.triplets)
    assert detector.seen == 3


def test_users_words_and_rules_stay_text_on_the_page(gaze, copy):
    def above(moment):
        yield from (
            Claim(a, b) for a in moment.things for b in moment.things if a.box[3] < b.box[1]
        )

    name = "=<b>$dish$</b>"
    vocabulary = Vocabulary(
        rename={"Bowl": name},
        combined={"laid": ["on the table"]},
        rules=[Relation("above", above)],
        ignore=["on"],
    )
    found = run(gaze, copy, vocabulary=vocabulary)
    triplets = set(found.triplets.select("subject", "relation", "object").rows())
    assert {(name, "laid", "table"), ("ball", "above", name)} <= triplets
    assert "on" not in found.triplets["relation"]
    assert Description.load(copy).sessions["looked_at"][0] == name
    assert f"'{name}" in (copy / "sessions.csv").read_text()
    page = write_description_page(found).read_text()
    assert "&lt;b&gt;$dish$" in page
    assert "<b>$dish" not in page


def test_nothing_in_view_gives_empty_tables_a_reason_and_a_page(gaze, copy):
    with pytest.warns(GazelabWarning, match="none stays on a thing"):
        found = run(gaze, copy, vocabulary=Vocabulary(ignore=list(room.COLOURS)))
    assert (copy / "triplets.csv").read_text().startswith("session,onset,offset,subject,relation,")
    assert found.triplets.is_empty()
    assert not key_frame(copy, 1)
    assert "never rested" in write_description_page(Description.load(copy)).read_text()


def test_another_generators_triplets_through_the_command_line(gaze, tmp_path, cli):
    edges = [f"object_{edge}" for edge in ("left", "top", "right", "bottom")]
    lines = [";".join(["Frame", "Subject", "Predicate", "Object", "Score", *edges])]
    for frame in range(0, 100, 5):
        box = np.subtract(room.BOXES["ball"], [room.PAN * frame / room.FPS, 0] * 2)
        lines.append(f"{frame};Child;kicks;Ball;0,9;" + ";".join(f"{edge:.0f}" for edge in box))
    (tmp_path / "theirs.csv").write_text("\n".join(lines) + "\n")
    result = cli(
        "attention", "describe", gaze, "--triplets", tmp_path / "theirs.csv", "-o", tmp_path / "out"
    )
    assert result.returncode == 0, result.stderr
    assert "Looked at: ball 1." in result.stdout
    triplets = pl.read_csv(tmp_path / "out" / "triplets.csv").filter(relation="kicks")
    assert triplets["onset"].min() == pytest.approx(2.85, abs=0.08)
    assert triplets["score"].to_list() == pytest.approx([0.9] * 3)
    assert (tmp_path / "out" / "description.html").is_file()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("time", 3500, "in seconds"),
        ("frame", 100, "0 to 99"),
        ("note", 1, "does not say when"),
        ("frame,obj_x1,obj_y1,obj_x2,obj_y2", "1,300,10,40,40", "not its width"),
        ("Frame No,object_xmin,object_ymin,object_xmax,object_ymax", "1,0,0,1900,9", "480 x 270"),
        ("frame,object_left,object_top", "1,300,40", "no column object_right"),
        ("frame,video", "1,monday\na,b,c,1,tuesday", "2 videos"),
    ],
)
def test_triplets_that_do_not_fit_the_video(gaze, tmp_path, column, value, message):
    (tmp_path / "t.csv").write_text(f"subject,relation,object,{column}\na,b,c,{value}\n")
    with pytest.raises(InputError, match=message):
        describe(gaze, tmp_path / "out", triplets=tmp_path / "t.csv")


def test_a_duration_counts_and_so_does_the_last_frame(gaze, tmp_path):
    (tmp_path / "t.csv").write_text(
        "subject,relation,object,Start (s),Duration (ms)\nman,waving,,0,500\nman,leaving,,3.95,40\n"
    )
    found = describe(gaze, tmp_path / "out", triplets=tmp_path / "t.csv").episodes
    assert found["relation"].to_list() == ["waving", "leaving"]
    assert found["offset"].to_list() == pytest.approx([0.5, 4], abs=0.03)


def test_triplets_without_boxes_count_wherever_the_gaze_is(gaze, tmp_path):
    (tmp_path / "t.csv").write_text(
        "subject,relation,object,onset,offset\nperson,waving,,1.6,2.7\n"
    )
    found = describe(gaze, tmp_path / "out", triplets=tmp_path / "t.csv")
    assert found.sessions.select("onset", "offset").row(0) == pytest.approx((1.6, 2.7), abs=0.13)
    assert set(found.triplets.select("relation", "object").rows()) == {("waving", None)}
    assert found.dwell.is_empty()


def test_no_input_and_no_work_of_the_users_is_replaced(gaze, copy, tmp_path):
    (tmp_path / "aois.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"aois\.csv is there already"):
        run(gaze, tmp_path)
    with pytest.raises(OutputError, match="already used"):
        run(gaze, copy, overlay=gaze.with_suffix(".mp4"))
    with pytest.raises(OutputError, match="already used"):
        describe(gaze, copy, triplets=copy / "triplets.csv")
    assert (tmp_path / "aois.csv").read_text() == "mine"
    shutil.copytree(copy / "key_frames", tmp_path / "mine" / "key_frames")
    with pytest.raises(OutputError, match=r"\.jpg is there already"):
        run(gaze, tmp_path / "mine")
    eye = shutil.copy(gaze.with_suffix(".mp4"), tmp_path / "eye0.mp4")
    with pytest.raises(OutputError, match="already used"):
        describe(shutil.copy(gaze, tmp_path), copy, scene=gaze.with_suffix(".mp4"), overlay=eye)
