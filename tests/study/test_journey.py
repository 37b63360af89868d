"""The tutorial, as it is printed, and the other inputs that show a face."""

import polars as pl
import pytest
from PIL import Image

from gazelab import Screen, read
from gazelab.camera import Calibration, calibration_dots
from gazelab.simulate import Moment, Participant, draw
from gazelab.study.steps import tracking
from tests.manual.pages import ROOT, run_page

pytestmark = pytest.mark.slow


def test_the_tutorial_finds_what_was_simulated(tmp_path, run_here, monkeypatch):
    run_page(ROOT / "docs" / "tutorial.md", tmp_path)
    study, out = tmp_path / "study", tmp_path / "results"
    status = pl.read_csv(out / "status.csv")
    assert status["status"].to_list() == ["done"] * 6

    events = pl.read_csv(out / "events.csv")
    alone = pl.read_csv(tmp_path / "events.csv")
    assert events.filter(recording="p1_drowsy.mp4")["onset"].to_list() == alone["onset"].to_list()
    looks = events.filter(pl.col("duration") > 0.3, kind="fixation", condition="alert")
    things = [(450, 300), (1450, 350), (950, 800)]
    misses = [min(abs(complex(x - a, y - b)) for a, b in things) for x, y in looks["x", "y"].rows()]
    assert len(misses) >= 14
    assert pl.Series(misses).median() < 80

    trials = pl.read_csv(out / "trials.csv")
    assert (trials.filter(condition="alert")["saliency_bits"] > 0.5).all()
    perclos = pl.read_csv(out / "comparisons.csv").filter(measure="perclos").row(0, named=True)
    assert (perclos["test"], perclos["second"]) == ("paired", "drowsy")
    assert perclos["difference"] > 0.05
    assert Calibration.load(out / "recordings" / "p2_dots.mp4.cal").summary.n_dots == 9
    assert len(read(out / "recordings" / "p2_alert.mp4.gaze").samples) == 135
    assert "pointing" in pl.read_csv(tmp_path / "causes" / "causes.csv")["relation"].mode()[0]

    monkeypatch.setattr(tracking, "_frames", lambda _: pytest.fail("It was tracked again."))
    (study / "p2_dots_targets.csv").unlink()
    again = run_here(study, out, step=2, saliency=False, pages="full", ignore=["*drowsy*"])
    assert again.status["status"].to_list() == ["done", "cached", "failed", "failed"]
    assert "no targets and no calibration" in again.failed["message"][0]
    assert "Scanpaths" in (out / "recordings" / "p1_alert.mp4.html").read_text()
    assert not list((out / "recordings").glob("p2*"))


def test_a_capture_export_gives_each_persons_error(tmp_path, run_here):
    screen = Screen(1920, 1080, 34.4, 19.4).with_camera_at("top")
    (frames := tmp_path / "export" / "00001" / "frames").mkdir(parents=True)
    rows = []
    for number, (x, y) in enumerate([*calibration_dots(screen, 13)] * 2):
        moment = Moment(tuple(screen.px_to_camera_cm((x, y))), (0, -2, 50))
        Image.fromarray(draw(Participant(), moment)).save(frames / f"{number:05}.jpg", quality=95)
        rows.append({"file": f"{number:05}.jpg", "x": x, "y": y})
    pl.DataFrame(rows[:-1]).write_csv(frames.parent / "targets.csv")
    (frames.parent / "frames.json").write_text("[]")
    (frames.parent / "setups.csv").write_text(
        "targets,orientation,width_px,height_px,width_cm,height_cm,camera_x_cm,camera_y_cm\n"
        "targets.csv,1,1920,1080,34.4,19.4,17.2,-0.8\n"
    )
    run = run_here(tmp_path / "export", tmp_path / "out")
    assert run.status["file", "status"].rows() == [("00001", "done")]
    assert 0 < pl.read_csv(tmp_path / "out" / "recordings.csv")["calibration_error_cm"][0] < 2
    assert len(read(tmp_path / "out" / "recordings" / "00001.gaze").samples) == 25
