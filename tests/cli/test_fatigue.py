import base64
import io
import json
import re

import PIL.Image
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab import GazelabError
from gazelab.cli import app
from gazelab.formats import write
from gazelab.simulate.drowsy import Amplifier, drowsy_session

CHANNELS = "eog.parquet --vertical V --horizontal H --rate 50"


def run(command):
    return CliRunner().invoke(app, ["fatigue", *command.split()], catch_exceptions=False).output


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fatigue")
    session = drowsy_session(1500, amplifier=Amplifier(rate_hz=50), seed=5)
    channels = {"V (uV)": session.eog.vertical, "H (uV)": session.eog.horizontal}
    pl.DataFrame(channels).write_parquet(folder / "eog.parquet")
    write(session.tracker, folder / "eyes.gaze")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert "shared blinks" in run(f"features {CHANNELS} --eyes eyes.gaze --person 07 -o f.csv")
    return folder, session


@pytest.fixture
def session(files, monkeypatch):
    monkeypatch.chdir(files[0])
    return files[1]


def test_events(session):
    run(f"eog {CHANNELS} -o events.csv")
    events = pl.read_csv("events.csv")
    assert events.columns[:4] == ["kind", "onset", "peak", "offset"]
    assert set(events["kind"]) == {"blink", "slow", "rapid"}
    assert events["peak"].is_between(events["onset"], events["offset"]).all()
    assert len(events.filter(kind="blink")) == pytest.approx(len(session.truth.closures), rel=0.05)


def test_settings_are_written_beside_the_table(session, files):
    record = json.loads((files[0] / "f.csv.provenance.json").read_text())["parameters"]
    assert (record["vertical"], record["windows"]["length_s"]) == ("V", 60)
    assert record["alignment"]["offset_s"] == pytest.approx(session.offset_s, abs=0.05)


def test_predictions_under_another_name_are_graded_and_not_learnt(session):
    table = pl.read_csv("f.csv").select("onset", "offset", "smoothed")
    table.with_columns(Predicted=pl.col("smoothed") + 0.1).write_csv("mine.csv")
    run("evaluate mine.csv -o mine-scores.csv")
    assert pl.read_csv("mine-scores.csv")["mse"].to_list() == pytest.approx([0.01] * 3)


def test_evaluation_with_its_table_and_page(session, files):
    name = "<b>$x^$.csv"
    (files[0] / name).write_bytes((files[0] / "f.csv").read_bytes())
    assert "baseline_mse" in run(f"evaluate {name} -o scores.csv --report r.html --windows w.csv")
    scores = pl.read_csv("scores.csv")
    assert scores["segment"].to_list() == [1, 2, 3]
    assert scores["mse"].mean() < scores["baseline_mse"].mean()
    assert set(pl.read_csv("w.csv")["role"]) == {"train", "gap", "test"}
    page = (files[0] / "r.html").read_text()
    assert "<b>$" not in page
    assert f"{scores['r'].mean():.2f}" in page
    picture = base64.b64decode(re.search(r"image/png;base64,([^\"]+)", page)[1])
    colours = {colour for _, colour in PIL.Image.open(io.BytesIO(picture)).getcolors(2**20)}
    assert {(0x17, 0x69, 0xC2), (0xDD, 0x6B, 0x10)} <= colours


def test_fit_predict_and_grade_against_the_perclos_command(session):
    features = pl.read_csv("f.csv")
    features[:70].write_csv("early.csv")
    features[80:].drop("perclos", "smoothed").write_csv(
        "late.csv", separator=";", decimal_comma=True
    )
    run("fit early.csv -o model")
    run("predict late.csv --model model -o predicted.csv")
    run("perclos eyes.gaze -o perclos.csv")
    run(f"evaluate predicted.csv --against perclos.csv --offset {session.offset_s} -o graded.csv")
    graded = pl.read_csv("graded.csv")
    assert graded["windows"][0] == 0
    assert graded["r"][2] > 0.8
    with pytest.raises(GazelabError, match="no column of features"):
        run("evaluate perclos.csv")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"eog {CHANNELS} -o eog.parquet", "already used"),
        (f"features {CHANNELS} --eyes f.csv -o f.csv", "already used"),
        ("fit f.csv -o f.csv", "already used"),
        ("evaluate f.csv -o same.csv --windows same.csv", "already used"),
        ("evaluate f.csv ./f.csv", "given twice"),
        ("evaluate eog.parquet", "onset and offset"),
        ("predict f.csv --model eyes.gaze -o p.csv", "Give a gazelab fatigue model"),
        ("eog eog.parquet -o e.csv", "Name a channel"),
        (f"features {CHANNELS} --offset 3 -o p.csv", "give `eyes`"),
    ],
)
def test_mistakes_are_explained(session, command, message):
    with pytest.raises(GazelabError, match=message):
        run(command)


def test_a_trackers_file_that_needs_options_is_sent_to_convert(session):
    x = pl.Series(range(-300, 0)) * 1.5
    pl.DataFrame({"time_ms": range(300), "x": x, "y": x}).write_csv("centred.csv")
    with pytest.raises(GazelabError, match=r"--origin centre.*gazelab convert"):
        run(f"features {CHANNELS} --eyes centred.csv -o c.csv")
