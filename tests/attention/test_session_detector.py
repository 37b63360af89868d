from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab.attention import session_detector
from gazelab.attention.results import TABLE_FILES, Description
from gazelab.attention.session_detector import SessionDetector, frame_spans
from gazelab.attention.session_evaluation import evaluate_sessions
from gazelab.attention.session_labels import frames_within, load_labelled
from gazelab.cli import app
from gazelab.core.errors import GazelabWarning, InputError
from tests.attention.simulated_wearer import blank_scene, simulated_clip


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr(session_detector, "_UPDATES", 120)


def simulated_dogs(folder, count, seconds):
    scene = blank_scene(folder / "blank.mp4", seconds)
    clips = (simulated_clip(scene, seed)[1] for seed in range(count))
    return [replace(clip, scene=tuple(scene.files)) for clip in clips]


def described(clip, folder):
    facts = {"species": "dog", "scene": [str(clip.scene[0])]}
    tables = {name: getattr(clip, name, pl.DataFrame({"onset": [0.0]})) for name in TABLE_FILES}
    Description(folder, facts, **tables).save()
    return folder


def write_walks(folder):
    """The manual's inputs."""
    labels = []
    for dog, clip in zip(("rex", "bo"), simulated_dogs(folder, 2, 20), strict=True):
        name = described(clip, folder / f"{dog}-walk").name
        labels.append(stretches(clip).with_columns(recording=pl.lit(name), wearer=pl.lit(dog)))
    pl.concat(labels).write_csv(folder / "attentive.csv")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return simulated_dogs(tmp_path_factory.mktemp("scene"), 3, 90)


@pytest.fixture(scope="module")
def folders(clips, tmp_path_factory):
    root = tmp_path_factory.mktemp("described")
    return [described(clip, root / f"walk{clip.name}") for clip in clips]


def stretches(clip):
    spans = frame_spans(clip.frames).with_columns(run=pl.Series(clip.attentive).rle_id())
    runs = spans.filter(clip.attentive).group_by("run", maintain_order=True)
    return runs.agg(pl.col("onset").min(), pl.col("offset").max()).drop("run")


@pytest.mark.slow
def test_fitting_on_the_command_line_beats_the_trivial_on_a_wearer_left_out(
    clips, folders, tmp_path
):
    rows = [
        stretches(c).with_columns(recording=pl.lit(f"Walk{c.name}"), dog=pl.lit(c.wearer))
        for c in clips
    ]
    pl.concat(rows).write_csv(tmp_path / "labels.csv", separator=";", decimal_comma=True)
    outputs = ["-o", tmp_path / "dogs.detector", "--table", tmp_path / "table.csv"]
    arguments = [
        "attention",
        "fit-sessions",
        *folders,
        "--labels",
        tmp_path / "labels.csv",
        *outputs,
    ]
    done = CliRunner().invoke(
        app, list(map(str, [*arguments, "--saliency", "centre"])), catch_exceptions=False
    )
    assert "a wearer left out" in done.stdout
    table = pl.read_csv(tmp_path / "table.csv")
    accuracy = dict(table.select("method", "accuracy").iter_rows())
    trivial = max(accuracy[name] for name in ("majority class", "eye tracking only", "saliency"))
    assert min(accuracy["learned detector"], accuracy["three conditions"]) > trivial + 0.05
    assert accuracy["learned detector"] > accuracy["no gaze mask"]
    found = SessionDetector.load(tmp_path / "dogs.detector").sessions(
        clips[0].frames, clips[0].scores, "dog"
    )
    assert np.mean(frames_within(clips[0].frames, found) == clips[0].attentive) > 0.8


def test_labels_that_mean_nothing_score_nothing(clips):
    rng = np.random.default_rng(0)
    random = replace(clips[0], attentive=(rng.random(90) < 0.5).repeat(30))
    table = evaluate_sessions([random])
    assert table["left_out"][0] == "stretch of time"
    assert table.filter(method="learned detector")["kappa"][0] < 0.2


def test_one_class_of_labels_is_refused(clips):
    with pytest.raises(InputError, match="0 attentive frames and 2700 others"):
        SessionDetector.fit([replace(clips[0], attentive=np.zeros(2700, bool))])


def test_lost_gaze_and_another_species_are_said(clips):
    detector, clip = SessionDetector.fit(clips[:1]), clips[1]
    with pytest.warns(GazelabWarning, match="labels of a dog"):
        detector.sessions(clip.frames, clip.scores, "human")
    lost = clip.frames.with_columns(
        pl.lit(None, float).alias(name) for name in clip.frames.columns[2:]
    )
    with pytest.warns(GazelabWarning, match="gaze is lost in 2700"):
        assert detector.sessions(lost, clip.scores.clear(), "dog").is_empty()


def test_a_coded_state_gives_the_same_frames_as_a_plain_table(clips, folders, tmp_path):
    bouts = stretches(clips[0]).rename({"onset": "Start (s)", "offset": "Stop (s)"})
    coded = [bouts.with_columns(Behavior=pl.lit(name)) for name in ("Attending", "barking")]
    pl.concat([coded[0], coded[1].with_columns(pl.col("Start (s)") * 0)]).write_csv(
        tmp_path / "b.csv"
    )
    (clip,) = load_labelled(folders[:1], tmp_path / "b.csv", state="attending")
    assert (clip.attentive == clips[0].attentive).all()
    with pytest.raises(InputError, match=r"Attending, barking\. Name one with `state`"):
        load_labelled(folders[:1], tmp_path / "b.csv")


def test_a_coded_excerpt_does_not_make_the_rest_inattentive(folders, tmp_path):
    (tmp_path / "l.csv").write_text("onset,offset\n2,5\n0:12,0:20\n")
    with pytest.warns(GazelabWarning, match=r"coded from 0\.0 to 20\.0 s only"):
        (clip,) = load_labelled(folders[:1], tmp_path / "l.csv")
    assert (len(clip.frames), clip.attentive.sum()) == (601, 330)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onset,offset\n2000,5000", "run from 2000.00 to 5000.00 s"),
        ("onset,offset\n5,2", "line 2: give an onset and a later offset"),
        ("recording,onset,offset\nrun7,2,50", "no labels for .*holds: run7"),
        ("when,what\n1,2", "no columns 'onset' and 'offset'"),
    ],
)
def test_labels_that_do_not_fit_are_refused(folders, tmp_path, text, message):
    (tmp_path / "l.csv").write_text(text + "\n")
    with pytest.raises(InputError, match=message):
        load_labelled(folders[:1], tmp_path / "l.csv")
