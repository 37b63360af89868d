import html

import numpy as np
import polars as pl
import pytest
from PIL import Image
from typer.testing import CliRunner

from gazelab.cli import app
from gazelab.core.errors import OutputError
from gazelab.simulate.two_choice import two_choice_study

HOSTILE = "=<script>$x^$</script>"


def run(*arguments):
    return CliRunner().invoke(app, ["attention", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("study"), two_choice_study(dogs=3, trials=15)
    for dog in made.recordings["recording"]:
        (frames := folder / "described" / dog / "key_frames").mkdir(parents=True)
        for name in ("triplets", "sessions"):
            own = getattr(made, name).filter(recording=dog).drop("recording")
            own.write_csv(frames.parent / f"{name}.csv")
        for session in range(1, 46):
            Image.fromarray(np.zeros((4, 4, 3), np.uint8)).save(
                frames / f"session-{session:04}.jpg"
            )
    coding = made.behaviours.with_columns(pl.col("behaviour").replace("fetching the ball", HOSTILE))
    coding.write_csv(folder / "b.csv")
    coding.with_columns(pl.col("behaviour").shuffle(0)).write_csv(folder / "shuffled.csv")
    made.recordings.write_csv(folder / "r.csv")
    return folder


def test_explain_writes_the_causes_and_their_page(folder, tmp_path):
    told = run(
        *("explain", folder / "described", "--behaviours", folder / "b.csv"),
        *("--recordings", folder / "r.csv", "-o", tmp_path),
    )
    assert "model's attribution" in told.output
    causes = pl.read_csv(tmp_path / "causes.csv").filter(rank=1)
    assert set(causes.select("speaks_for", "object").rows()) == {
        ("walking to the bowl", "bowl"),
        (f"'{HOSTILE}", "ball"),
    }
    page = (tmp_path / "report.html").read_text()
    assert HOSTILE not in page
    for text in (
        *(HOSTILE, "The dog is walking to the bowl because a person is pointing at a bowl."),
        *("data:image/jpeg", "Timeline", "ANOVA", "garden", "model's attribution"),
    ):
        assert text in html.unescape(page)


@pytest.mark.filterwarnings("ignore:.*lack a response_onset")
def test_at_chance_no_cause_is_written(folder, tmp_path):
    told = run(
        "explain", folder / "described", "--behaviours", folder / "shuffled.csv", "-o", tmp_path
    )
    assert "no cause is named" in told.output
    assert pl.read_csv(tmp_path / "causes.csv").shape == (0, 11)
    assert "because" not in (tmp_path / "report.html").read_text()


def test_evaluate_shows_what_the_gaze_adds(folder, tmp_path):
    run(
        *("evaluate", folder / "described", "--behaviours", folder / "b.csv"),
        *("--without-gaze", "--permutations", 99, "-o", tmp_path),
    )
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores["method"].to_list() == ["sparse", "sparse without gaze", "majority"]
    assert scores["accuracy"].is_sorted(descending=True)


def test_share_needs_no_coding(folder, tmp_path):
    run(
        "share",
        folder / "described",
        "--recordings",
        folder / "r.csv",
        "--by",
        "place",
        "-o",
        tmp_path,
    )
    shares = dict(pl.read_csv(tmp_path / "shares.csv").select("place", "share").rows())
    assert shares == pytest.approx({"garden": 0.3, "lab": 0.55}, abs=0.04)


def test_an_output_never_replaces_the_coding(folder, tmp_path):
    (coding := tmp_path / "causes.csv").write_bytes((folder / "b.csv").read_bytes())
    with pytest.raises(OutputError, match="already used"):
        run("explain", folder / "described", "--behaviours", coding, "-o", tmp_path)
