import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gazelab import itracker
from gazelab.cli import app
from gazelab.core.errors import InputError, OutputError
from gazelab.itracker.scores import TABLES
from gazelab.report.itracker_evaluation import write_evaluation

pytestmark = pytest.mark.slow

QUICK = itracker.Settings(network="compact", passes=1, blink=True)


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    itracker.train(dataset.split("train"), folder, QUICK)
    return folder


def test_the_command_writes_every_table_and_keeps_no_face(run, people, dataset, tmp_path):
    shutil.copytree(run, tmp_path / "tuned" / "iPhone-3")
    (other := tmp_path / "other").mkdir()
    for own, name in (("00001", "<b>"), ("00005", "b")):
        shutil.copytree(people / own, other / name)
    options = ["--ablations", "--growth", "--passes", 0.2, "--imagenet", "--carry-to", other]
    options += ["--finetuned", tmp_path / "tuned", "--compare", run, "--one-view"]
    shutil.copytree(dataset.shards[0].folder.parent, tmp_path / "cache")
    command = ["itracker", "evaluate", run, people, "-o", out := tmp_path / "out", *options]
    result = CliRunner().invoke(app, [*map(str, command), f"--cache={tmp_path / 'cache'}"])
    assert result.exit_code == 0, result.exception
    expected = {"report.html", "evaluation.json", "runs", *(f"{name}.csv" for name in TABLES)}
    assert {path.name for path in out.glob("[!.]*")} == expected
    assert "image/webp" not in (out / "report.html").read_text()

    test, network = dataset.split("test"), itracker.load_run(run).network
    error = test.errors(itracker.predict(network, test).gaze).mean()
    scores = dict(pl.read_csv(out / "scores.csv").select("method", "error").rows())
    assert [
        scores[name] for name in ("network", str(run), "fine-tuned by device")
    ] == pytest.approx([error] * 3)
    assert max(scores["pixels + SVR"], scores["ImageNet + SVR"]) < 0.7 * scores["screen's centre"]
    held = pl.read_csv(out / "orientations.csv")
    assert held.select("orientation", "n_frames").rows() == [(1, 16), (3, 8)]
    sizes = pl.read_csv(out / "growth.csv").select("fewer", "train_people", "train_frames")
    assert sizes.rows() == [
        ("people", 1, 24),
        ("people", 3, 72),
        ("samples", 3, 24),
        ("samples", 3, 72),
    ]
    for name in ("face", "grid"):
        assert not itracker.load_run(out / "runs" / f"no-{name}").network.switches[name]


def test_a_second_evaluation_replaces_only_the_first(run, dataset, tmp_path):
    few = dataset.split("test").where(pl.col("frame") < 3)
    few = replace(few, frames=few.frames.with_columns(person=pl.lit("=<i>$^$")))
    found = itracker.evaluate(run, few, faces=True)
    network = itracker.load_run(run).network
    averaged = few.errors(itracker.predict(network, few, views=range(25)).gaze).mean()
    assert found.tables["scores"]["error"][1] == pytest.approx(averaged)
    assert np.array_equal(
        found.faces[0],
        few.inputs(network.cropper, [found.tables["samples"]["frame"][0]])["face"][0],
    )
    # As release 0.3 left a folder.
    record = tmp_path / "evaluation.json"
    record.write_text(json.dumps({"files": ["ablations.csv", "mine.csv"]}))
    for name in ("ablations.csv", "mine.csv", "people.csv"):
        (tmp_path / name).write_text("kept")
    with pytest.raises(OutputError, match=r"people\.csv is there already"):
        write_evaluation(found, tmp_path)
    (tmp_path / "people.csv").unlink()
    page = write_evaluation(found, tmp_path).read_text()
    assert ("image/webp" in page, "<i>" in page, "only baseline" in page) == (True, False, True)
    assert [(tmp_path / name).exists() for name in ("ablations.csv", "mine.csv")] == [False, True]


def test_what_the_network_has_seen_is_not_scored(run, dataset, people, cache):
    as_test = replace(dataset, frames=dataset.frames.with_columns(split=pl.lit("test")))
    sources = itracker.find_recordings(people / "00001", splits=["test"])
    for data, options, cause in (
        (as_test, {}, "trained on person '00001'"),
        (itracker.open_dataset(sources, cache), {}, "may be known to it"),
        (dataset, {"carry_to": dataset.split("test")}, "needs usable frames"),
        (dataset, {"split": "train"}, "unseen frames"),
        (dataset.split("val"), {}, "only in val"),
        (dataset.split("test"), {"growth": True}, "0 people"),
    ):
        with pytest.raises(InputError, match=cause):
            itracker.evaluate(run, data, **options)
