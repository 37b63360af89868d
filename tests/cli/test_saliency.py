import numpy as np
import PIL.Image
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab.cli import app
from gazelab.core.errors import GazelabError, GazelabWarning
from gazelab.saliency import SaccadeModel, load_model
from tests.saliency.planted import planted_images

HOSTILE = "<script>alert(1)"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pictures").mkdir()
    tables = []
    for one in planted_images(4, observers=4, each=35):
        PIL.Image.fromarray(one.source).save(tmp_path / "pictures" / one.name)
        who = pl.col("observer").replace("P0", HOSTILE)
        tables.append(one.fixations.select(who, "x", "y", stimulus=pl.lit(one.name)))
    pl.concat(tables).write_csv("gaze.csv")
    return tmp_path


def run(line, *more):
    result = CliRunner().invoke(app, ["saliency", *line.split(), *more], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


GAZE = "gaze.csv --stimuli pictures --px-per-degree 3"


def test_predict_and_scanpath_write_their_files(study):
    assert "out/0.npy" in run("predict pictures -o out --model HMAX")
    density = np.load("out/3.npy")
    assert density.shape == (60, 80)
    assert density.sum() == pytest.approx(1)
    run("scanpath pictures/0.png -o out --model hmax --count 2 --fixations 3 --after 10,5x20")
    paths = pl.read_csv("out/0-scanpaths.csv")
    assert paths["fixation"].to_list() == [1, 2, 3, 4] * 2
    assert paths.select("x", "y").row(4) == pytest.approx((10.5, 20))


def test_an_assumed_size_in_degrees_is_said(study):
    line = "predict pictures/0.png -o out --model centre"
    assert "42 degrees" in run(line)
    assert "42 degrees" not in run(f"{line} --px-per-degree 3")


def test_a_fitted_model_is_scored_on_unseen_stimuli_only(study):
    printed = run(f"fit {GAZE} --model regression -o mine --folds 2 --report held.csv --saccades s")
    assert "Other observers" in printed
    held = pl.read_csv("held.csv").filter(metric="nss")
    assert held["model"].to_list() == ["Centre bias", "Fitted, held out", "Other observers"]
    assert held["stimuli"].to_list() == [4] * 3
    assert len(load_model("mine").trained_on) == 4
    assert SaccadeModel.load("s").sha256 != SaccadeModel.load().sha256
    with pytest.raises(GazelabError, match="mine was fitted on 4 stimuli"):
        run(f"evaluate {GAZE} --model mine")


def test_evaluate_reports_gaze_outside_and_stimuli_without_gaze(study):
    PIL.Image.new("RGB", (9, 9)).save("pictures/unseen.png")
    with (study / "gaze.csv").open("a") as file:
        file.write("P1,500,5,0.png\n")
    with pytest.warns(GazelabWarning):
        run(f"evaluate {GAZE} --model hmax --model centre -o scores.html --by-stimulus each.csv")
    page = (study / "scores.html").read_text()
    assert "unseen.png" in page
    assert "1 on 0.png" in page
    assert pl.read_csv("each.csv").shape == (16, 12)


def test_evaluate_reaches_the_papers_split(study):
    run(f"evaluate {GAZE} --refit regression --split paper -o paper.csv")
    assert '"split": "paper"' in pl.read_csv("paper.csv")["provenance"][0]


def test_compare_keeps_a_name_as_text(study):
    run(f"compare {GAZE} --model hmax --scenes 1 --table each.csv --participant", HOSTILE)
    page = (study / "comparison.html").read_text()
    assert HOSTILE not in page
    assert "&lt;script&gt;alert(1)" in page
    assert page.count("data:image/webp") == 1
    assert len(pl.read_csv("each.csv")) == 4 * 35


@pytest.mark.parametrize(
    "line",
    [
        "fit -o gaze.csv",
        "fit -o pictures/0.png",
        "fit -o m --report gaze.csv",
        "evaluate -o gaze.csv",
        "evaluate -o a.csv --by-stimulus a.csv",
        "compare --table gaze.csv",
    ],
)
def test_no_output_replaces_an_input(study, line):
    with pytest.raises(GazelabError, match="already used"):
        run(f"{line} {GAZE}")


@pytest.mark.slow
def test_fit_reaches_spikes_and_draws_their_rasters(study):
    random = np.random.default_rng(0)
    trials = pl.DataFrame({"trial": range(4), "stimulus": [f"{n % 4}.png" for n in range(4)]})
    trials.with_columns(x=random.uniform(5, 75, 4), y=random.uniform(5, 55, 4)).write_csv("rf.csv")
    spikes = {"trial": random.integers(0, 4, 400), "time_s": random.uniform(0, 0.4, 400)}
    pl.DataFrame(spikes).write_csv("s.csv")
    run(f"fit {GAZE} --model neural --spikes s.csv --fields rf.csv -o n --folds 2 --report n.html")
    assert load_model("n").kind == "hmax-paper"
    assert (study / "n.html").read_text().count("<img") == 5  # The scores, and four sites.
    with pytest.raises(GazelabError, match="both --spikes and --fields"):
        run(f"fit {GAZE} --model neural --spikes s.csv -o n")


def test_a_folder_with_a_frame_rate_is_a_film(study):
    run("predict pictures --fps 10 --model hmax -o out")
    assert pl.read_csv("out/pictures.csv")["time"].to_list() == [0, 0.1, 0.2, 0.3]
    assert np.load("out/pictures.npy").sum(axis=(1, 2)) == pytest.approx([1] * 4)
