import shutil

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab import Screen
from gazelab.cli import app
from gazelab.core.errors import GazelabError
from gazelab.simulate import Participant, Sitting, dots
from tests.wearable.plain_eyes import plain_eye, write_film


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Six seconds: the first has no picture, and the fourth shows a shut eye."""
    seconds = [np.zeros((240, 320), "B"), *[plain_eye()] * 2, plain_eye(shut=True)]
    pictures = np.repeat([*seconds, *[plain_eye()] * 2], 10, axis=0)
    return write_film(tmp_path_factory.mktemp("film") / "eye.mp4", pictures)


def test_an_eye_video_and_its_pupil_table_give_the_same(film, tmp_path):
    assert "visible in 40, hidden in 10; 10 with no" in run("pupil", film, "-o", tmp_path / "p.csv")
    columns = "frame,time,x,y,major,minor,angle,confidence,visible"
    assert (tmp_path / "p.csv").read_text().startswith(columns)
    (tmp_path / "resaved.csv").write_text((tmp_path / "p.csv").read_text().replace(",", ";"))
    for source in (film, tmp_path / "p.csv", tmp_path / "resaved.csv"):
        said = run("fatigue", "perclos", source, "--window", 6, "-o", tmp_path / "out.csv")
        row = pl.read_csv(tmp_path / "out.csv").select("perclos", "valid", "definition").row(0)
        assert row == (pytest.approx(0.2), pytest.approx(5 / 6), "pupil")
        assert "0 blinks, 1 microsleeps" in said


@pytest.mark.parametrize("film_first", [True, False])
def test_each_option_reaches_the_file_that_it_fits(film, tmp_path, film_first):
    table = tmp_path / "lids.csv"
    pl.DataFrame({"gap": np.repeat([9, 9, 9, 0, 9, 9], 10)}).write_csv(table)
    first, second = (film, table) if film_first else (table, film)
    options = ["--view", "eye", "--columns", "openness=gap", "--rate", 10, "--window", 1]
    output = ["--step", 1, "-o", tmp_path / "o.csv"]
    said = run("fatigue", "perclos", first, "--compare", second, *options, *output)
    assert "r = 1.000 over 5 windows" in said


@pytest.mark.slow
def test_a_face_video_is_recognised(tmp_path):
    screen = Screen(1920, 1080, 34.4, 19.4)
    sitting = Sitting(Participant(), screen, dots([(960, 400)], 8), drowsiness=1, fps=10, seed=3)
    sitting.save_video(tmp_path / "face.mp4")
    run("fatigue", "perclos", tmp_path / "face.mp4", "--window", 8, "-o", tmp_path / "out.csv")
    truth = (sitting.truth.samples["openness"] <= 0.2 * 0.7).mean()
    assert truth > 0.1
    assert pl.read_csv(tmp_path / "out.csv")["perclos"][0] == pytest.approx(truth, abs=0.04)


def test_two_definitions_are_compared_in_a_report(shared_data, tmp_path):
    file = shared_data / "eyes" / "openness" / "P1_slow_blinks.tsv.gz"
    outputs = ["-o", tmp_path / "o.parquet", "--closures", tmp_path / "c.csv"]
    options = ["--compare", file, "--compare-definition", "tracker", "--window", 10, "--step", 5]
    said = run("fatigue", "perclos", file, *outputs, *options, "--report", tmp_path / "r.html")
    assert "(tracker) against P1_slow_blinks.tsv.gz (p80): r = 0." in said
    assert "microsleep" in pl.read_csv(tmp_path / "c.csv")["kind"]
    assert (tmp_path / "r.html").read_text().count("<img") == 3


@pytest.mark.parametrize("file", [".", "gaze.csv"])
def test_an_exports_own_blinks_are_not_overwritten(shared_data, tmp_path, file):
    for table in (shared_data / "formats" / "pupil_invisible").iterdir():
        shutil.copyfile(table, tmp_path / table.name)
    before = (tmp_path / "blinks.csv").read_bytes()
    command = ["fatigue", "perclos", tmp_path / file, "--window", 5, "-o", tmp_path / "o.csv"]
    with pytest.raises(GazelabError, match=r"blinks\.csv is there already"):
        run(*command, "--closures", tmp_path / "blinks.csv")
    for other in ("events", "convert"):
        with pytest.raises(GazelabError, match=r"blinks\.csv is there already"):
            run(other, tmp_path / file, "-o", tmp_path / "blinks.csv")
    with pytest.raises(GazelabError, match="hoose another name"):
        run(*command, "--closures", tmp_path / "blinks.csv", "--overwrite")
    assert (tmp_path / "blinks.csv").read_bytes() == before
    for _ in range(2):
        assert "2 windows" in run(*command, "--closures", tmp_path / "my_blinks.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fatigue", "perclos", "FILM", "-o", "o.csv"], "shorter than one window"),
        (["fatigue", "perclos", "FILM", "-o", "o.txt"], "end the name in .csv"),
        (["fatigue", "perclos", "FILM", "-o", "o.csv", "--report", "FILM"], "already used"),
        (["fatigue", "perclos", "FILM", "-o", "o.csv", "--view", "ear"], "Give eye or face"),
        (["fatigue", "perclos", "FILM", "-o", "o.csv", "--compare-offset", 1], "--compare"),
        (["pupil", "FILM", "-o", "o.csv", "--overlay", "FILM"], "already used"),
        (["pupil", "FILM", "-o", "o.csv", "--region", "10x10"], "--region is '10x10'"),
    ],
)
def test_mistakes_get_a_message_and_no_file(film, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GazelabError, match=message):
        run(*(film if word == "FILM" else word for word in arguments))
    assert not list(tmp_path.iterdir())
