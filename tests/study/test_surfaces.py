import shutil

import numpy as np
import polars as pl
import pytest

import gazelab
from gazelab.core.errors import InputError
from gazelab.media.images import read_stimulus
from gazelab.simulate.glasses import poster
from gazelab.study import run_study
from gazelab.wearable import write_markers
from tests.wearable.surfaces.gallery import film, misses, saved, wearer

pytestmark = pytest.mark.slow
SIZE, PICTURES = (600, 450), {"cats": poster(1), "dogs": poster(2)}
AREAS = "name,shape,x,y,width,height\nleft,rectangle,0,0,300,450\n"


@pytest.fixture(scope="module")
def exhibition(tmp_path_factory):
    """Each wearer sees cats for 1.2 s and then dogs, except p2, who leaves."""
    study, dwell = tmp_path_factory.mktemp("exhibition") / "study", {}
    for name, image in PICTURES.items():
        saved(image, study / "posters" / f"{name}.png")
    for seed, second in enumerate([PICTURES["dogs"], None], 1):
        times, truth = film(
            study / f"p{seed}",
            lambda time, second=second: PICTURES["cats"] if time < 1.2 else second,
            SIZE,
            who=wearer(seed=seed),
            seconds=2.4,
            places=[[0.2, 0.2], [0.8, 0.3], [0.3, 0.8]],
            seed=seed,
        )
        on_left = truth[:, 0] < 300
        dwell[f"p{seed}", "cats.png"] = np.sum(on_left & (times < 1.13)) / 100
        if second is not None:
            dwell[f"p{seed}", "dogs.png"] = np.sum(on_left & (times >= 1.2) & (times < 2.33)) / 100
    (study / "aois.csv").write_text(AREAS)
    (study / "study.toml").write_text(
        "references = 'posters'\nepoch_ms = [0, 1000]\npages = 'none'"
    )
    return study, run_study(study, study.parent / "out", jobs=1), dwell


def test_wearers_are_pooled_on_each_picture(exhibition):
    study, run, dwell = exhibition
    assert (run.participants, run.recordings, run.excluded, len(run.failed)) == (2, 3, 0, 0)
    assert not run.passed_over
    out = study.parent / "out"
    found = pl.read_csv(out / "aoi_measures.csv").select("participant", "stimulus", "dwell").rows()
    assert {row[:2]: row[2] for row in found} == pytest.approx(dwell, abs=0.12)
    assert pl.read_csv(out / "looks_over_time.csv")["participant"].n_unique() == 2
    assert "dogs: never found" in run.status["message"][1]
    mapped = gazelab.read(out / "recordings/p1/gaze.csv/2-dogs.gaze")
    assert mapped.metadata["surface"]["name"] == "dogs"
    shares = pl.read_csv(out / "recordings.csv")["surface_found"].to_list()
    assert shares == pytest.approx([0.48] * 3, abs=0.03)


def test_the_mapping_is_kept_until_what_it_stands_on_changes(exhibition, tmp_path):
    shutil.copytree(exhibition[0].parent, tmp_path, dirs_exist_ok=True)
    study, out = tmp_path / "study", tmp_path / "out"

    def mappings():
        return {file.name: file.stat().st_mtime_ns for file in out.rglob("*-mapping0.zip")}

    before = mappings()
    (study / "aois.csv").write_text(AREAS.replace("300", "200"))
    (study / "p2" / "scene_camera.json").unlink()
    assert run_study(study, out, jobs=1).status["status"].to_list() == ["done", "done"]
    assert sorted(before[name] == stamp for name, stamp in mappings().items()) == [False, True]


def test_a_plain_picture_is_refused_before_any_video_is_read(tmp_path):
    saved(np.zeros((90, 90, 3), np.uint8), tmp_path / "posters" / "blank.png")
    (tmp_path / "p1.csv").write_text("time,x,y\n0,1,1\n")
    with pytest.raises(InputError, match=r"blank\.png has too little texture.*tags in study\.toml"):
        run_study(tmp_path, tmp_path / "out", jobs=1, references="posters")


def test_markers_map_a_study_onto_a_screen(tmp_path):
    (study := tmp_path / "study").mkdir()
    border, layout = write_markers(tmp_path / "border.png", screen_px=(800, 600))
    shown, close = read_stimulus(border), wearer(distance=0.85, turn_deg=3, slant_deg=10)
    _, truth = film(study / "p1", lambda _: shown, (800, 600), who=close, seconds=0.6)
    run = run_study(study, tmp_path / "out", jobs=1, tags=layout, pages="none")
    assert run.status["status"].to_list() == ["done"]
    (mapped,) = (tmp_path / "out" / "recordings").rglob("*.gaze")
    assert misses(gazelab.read(mapped), truth)[:50].max() < 3
