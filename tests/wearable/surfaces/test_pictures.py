import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import gazelab
from gazelab.cli import app
from gazelab.core.errors import GazelabWarning, InputError
from gazelab.events.measures.analysis import analyse
from gazelab.fatigue.closure import eye_closure
from gazelab.media.lens import Lens
from gazelab.simulate.glasses import poster, write_glasses
from gazelab.wearable import map_gaze
from tests.wearable.surfaces.gallery import FPS, WALL, film, misses, saved, wearer

pytestmark = pytest.mark.slow
SIZE, PICTURE = (600, 450), poster(1)
EDITION = np.concatenate([PICTURE[:180], poster(2)[180:]])


def eventful(time):
    """Covered in part, then gone, then mirrored, then another edition, and back."""
    if 0.3 <= time < 0.6:
        return np.where(np.arange(600)[:, None] < 220, np.uint8(180), PICTURE)
    if 1.0 <= time < 1.4:
        return None if time < 1.2 else np.ascontiguousarray(PICTURE[:, ::-1])
    return EDITION if 1.4 <= time < 1.8 else PICTURE


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visit")
    places = [[0.2, 0.2], [0.8, 0.3], [0.5, 0.8], [1.15, 0.5]]
    times = np.arange(-0.1, 3.1, 0.01)
    truth = film(folder, eventful, SIZE, seconds=3, times=times, places=places)[1]
    mapped = map_gaze(folder, reference=saved(PICTURE, folder / "stimuli" / "poster.png"))
    return folder, times, truth, mapped.recording


def test_gaze_lands_where_it_truly_fell_and_only_while_the_picture_is_there(visit):
    _, times, truth, recording = visit
    miss = misses(recording, truth)
    there = ((times >= 0) & (times < 0.93)) | ((times > 1.81) & (times < 2.93))
    assert np.median(miss[there]) < 1
    assert miss[there].max() < 4
    assert np.isnan(
        miss[(times < -0.01) | ((times > 0.99) & (times < 1.79)) | (times > 3.01)]
    ).all()
    assert recording.metadata["surface"]["found"] == pytest.approx(2.13 / 3.2, abs=0.02)


def test_not_found_and_looking_elsewhere_differ(visit):
    _, _, truth, recording = visit
    samples = recording.samples.with_columns(outside=truth[:, 0] > 600)
    found = samples.filter("surface_found")
    assert found["outside"].any()
    assert (found["on_surface"] != found["outside"]).all()
    assert samples.filter(~pl.col("surface_found"))["on_surface"].is_null().all()


def test_it_is_an_ordinary_recording_with_the_heads_motion_out(visit):
    folder, _, truth, recording = visit
    area = pl.DataFrame([{"name": "low", "shape": "rectangle", "x": [0, 600], "y": [300, 450]}])
    analysis = analyse(recording, stimuli=folder / "stimuli", aois=area)
    assert analysis.image_of(analysis.trials["stimulus"][0]).name == "poster.png"
    found = recording.samples["surface_found"].to_numpy()
    dwell = analysis.tables["aoi_measures"]["dwell"][0]
    assert dwell == pytest.approx(np.sum(found & (truth[:, 1] > 300)) / 100, abs=0.12)
    assert set(analysis.events["kind"]) == {"fixation", "saccade", "lost"}
    assert analysis.tables["quality"]["loss"][0] == 0
    assert not eye_closure(recording).shut.any()
    # The same two places are fewer degrees apart from further off.
    for jump in analysis.events.filter(kind="saccade").iter_rows(named=True):
        ends = np.array([[jump[f"{end}_x"], jump[f"{end}_y"], 1] for end in ("start", "end")])
        camera = np.array([[330, 0, 244], [0, 330, 178], [0, 0, 1]])
        rays = ends @ np.linalg.solve(camera, wearer().matrix(jump["onset"], np.array(SIZE))).T
        first, second = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        assert jump["amplitude"] == pytest.approx(np.degrees(np.arccos(first @ second)), rel=0.05)


@pytest.mark.parametrize("suffix", [".csv", ".gaze"])
def test_it_is_stored_whole(visit, tmp_path, suffix):
    recording = visit[3]
    gazelab.write(recording, tmp_path / f"on{suffix}")
    again = gazelab.read(tmp_path / f"on{suffix}")
    assert again.samples.equals(recording.samples)
    assert (again.screen, again.metadata["surface"]) == (
        recording.screen,
        recording.metadata["surface"],
    )


FISHEYE = Lens((480, 360), (210, 210), (240, 180), (-0.05, 0.01, 0, 0), fisheye=True)


@pytest.mark.parametrize(
    ("who", "is_known", "worst"),
    [(wearer(lens=FISHEYE, distance=0.55), True, 2), (wearer(distance=0.9), False, 4)],
)
def test_the_lens_is_taken_out_whether_known_or_not(tmp_path, who, is_known, worst):
    places = [[0.08, 0.1], [0.92, 0.85]]
    truth = film(tmp_path, lambda _: PICTURE, SIZE, who=who, places=places, lens=is_known)[1]
    # Stretched, and four times as large
    reference = saved(PICTURE.repeat(3, axis=0).repeat(4, axis=1), tmp_path / "large.png")
    found = map_gaze(tmp_path, reference=reference).recording.samples.select("x", "y").to_numpy()
    assert np.hypot(*(found / [4, 3] - truth)[:93].T).max() < worst


def test_each_of_several_pictures_gets_its_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    left, right = (wearer(distance=2, place=(x, 0), turn_deg=3) for x in (-0.55, 0.55))
    variant = np.concatenate([PICTURE[:360], poster(2)[360:]])
    for name, image in {"a": PICTURE, "b": poster(3), "variant": variant}.items():
        saved(image, tmp_path / "pictures" / f"{name}.png")
    times, size = np.arange(8) / FPS, np.array(SIZE)
    frames = ((right.draw(left.draw(WALL, PICTURE, t), poster(3), t), t) for t in times)
    gaze = right.sees(times, np.tile([200.0, 300], (8, 1)), size)
    write_glasses(tmp_path / "walk", frames, times, gaze, left.lens)
    with pytest.warns(GazelabWarning, match="variant: never found"):
        CliRunner().invoke(
            app, "wearable map walk --reference pictures -o on.csv", catch_exceptions=False
        )
    assert misses(gazelab.read("on-b.csv"), [200, 300]).max() < 2
    assert misses(gazelab.read("on-a.csv"), [200 + 1.1 * 600, 300]).max() < 25
    assert not (tmp_path / "on-variant.csv").exists()


@pytest.mark.parametrize(
    ("image", "complaint"),
    [
        (
            np.linspace(0, 255, 300 * 400 * 3).astype(np.uint8).reshape(300, 400, 3),
            "little texture",
        ),
        (np.zeros((1, 1, 3), np.uint8), "little texture"),
        (np.tile(poster(4, (150, 110)), (3, 4, 1)), "repeats itself"),
        ((np.indices((300, 400)) // 25).sum(axis=0).astype(np.uint8) % 2 * 255, "repeats itself"),
    ],
)
def test_a_picture_that_could_not_be_followed_is_refused(tmp_path, image, complaint):
    with pytest.raises(InputError, match=f"{complaint}.*markers"):
        map_gaze("unread.csv", reference=saved(image, tmp_path / "bad.png"))


def test_a_picture_that_is_never_found_is_refused(tmp_path):
    film(tmp_path, lambda _: PICTURE, SIZE, seconds=0.2)
    with pytest.raises(InputError, match=r"other: never found.*frontal picture"):
        map_gaze(tmp_path, reference=saved(poster(5), tmp_path / "other.png"))


def test_a_real_painting_agrees_with_mobile_gaze_mapping(shared_data):
    folder = shared_data / "wearable" / "surfaces" / "painting"
    files = (folder / name for name in ("gazeData_world.tsv", "worldCamera.mp4"))
    samples = map_gaze(*files, reference=folder / "referenceImage.jpg").recording.samples
    expected = pl.read_csv(folder / "expected.csv").select("reference_x", "reference_y").to_numpy()
    assert samples["x"].count() == 100
    assert np.hypot(*(samples[:10].select("x", "y").to_numpy() - expected).T).max() < 2.5
