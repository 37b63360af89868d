import copy
import os
import socket
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from gazelab.camera.network_crops import TIGHT
from gazelab.core.errors import GeometryError, InputError, OutputError
from gazelab.itracker import Settings, TrainedNetwork, distill, export, finetune, predict, train
from gazelab.itracker.recurrent import STATE_SIZE, steadied
from gazelab.itracker.training import TrainingDiverged, device_groups
from gazelab.itracker.training.distillation import TeacherTargets, load_teacher
from gazelab.itracker.training.step import Batches
from gazelab.models.onnx_session import open_session
from tests.itracker.networks.test_networks import Trap

pytestmark = pytest.mark.slow

QUICK = Settings("compact", passes=2, face=False)
COMMAND = ["-m", "gazelab", "itracker", "train", "--no-face"]


def weights(trained):
    return torch.nn.utils.parameters_to_vector(p.contiguous() for p in trained.network.parameters())


@pytest.fixture(scope="module")
def learnt(dataset, tmp_path_factory):
    options = {"blink": True, "motion": True, "recurrent": True, "augment": False}
    return train(dataset, tmp_path_factory.mktemp("run"), replace(QUICK, passes=10, **options))


def test_it_learns_the_gaze_and_blinks_of_a_new_person(learnt, dataset):
    test = dataset.split("test")
    predicted, closed = predict(learnt.network, test), test.frames["closed"].to_numpy()
    assert test.errors(predicted.gaze)[~closed].mean() < 0.5 * test.errors(test.centres).mean()
    assert ((predicted.closed > 0.5) == closed).all()
    assert learnt.people == ["00001", "00002", "00003"]
    assert [row["rate"] for row in learnt.curves] == pytest.approx([1e-3] * 6 + [1e-4] * 4)


def test_test_time_averaging_is_the_mean_of_the_views(learnt, dataset):
    few = dataset.where(pl.int_range(pl.len()) < 3)
    singly = [predict(learnt.network, few, views=[view]).gaze for view in (0, 7, 24)]
    assert np.ptp(singly, axis=0).min() > 0
    together = predict(learnt.network, few, views=(0, 7, 24)).gaze
    assert together == pytest.approx(np.mean(singly, axis=0), abs=1e-5)


def test_the_exported_file_computes_what_pytorch_does(learnt, dataset, tmp_path):
    assert export(learnt, tmp_path / "net.onnx") < 1e-4
    session, test = open_session((tmp_path / "net.onnx").read_bytes()), dataset.split("test")
    expected, state, rows = predict(learnt.network, test), np.zeros((1, STATE_SIZE), "f4"), []
    for row in range(len(test)):
        *outputs, state = session.run(None, test.inputs(TIGHT, [row]) | {"state": state})
        rows.append(np.concatenate(outputs, axis=None))
    steady = steadied(learnt.head, test, expected)
    wanted = np.column_stack([expected.gaze, expected.features[:, 0], expected.closed, steady])
    assert np.abs(rows - wanted).max() < 1e-4
    assert b"00001" not in session.get_modelmeta().custom_metadata_map["gazelab"].encode()


def test_25_passes_show_each_frame_in_each_view_once(dataset):
    few = dataset.where(pl.int_range(pl.len()) < 12)
    halves = [Batches(few, TIGHT, Settings(passes=25, batch_size=10), share=(r, 2)) for r in (0, 1)]
    seen = [np.transpose(half.rows_and_views(step)) for half in halves for step in range(len(half))]
    assert sorted(np.vstack(seen).tolist()) == [[r, v] for r in range(12) for v in range(25)]


def test_a_stopped_run_resumes_to_the_very_same_weights(dataset, tmp_path, monkeypatch):
    def stop(step, _):
        if step == 11:  # within the second pass
            raise SystemExit

    settings, run = replace(QUICK, passes=1.6), tmp_path / "stopped"
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr("gazelab.itracker.training.CHECKPOINT_EVERY_S", 0)
        train(dataset, run, settings, stop)
    with pytest.raises(InputError, match="unfinished"):
        TrainedNetwork.load(run)
    steps = []
    resumed = train(dataset, run, settings, lambda step, _: steps.append(step))
    straight = train(dataset, tmp_path / "straight", settings)
    assert steps[0] == 12
    assert resumed.sha256 == straight.sha256 == TrainedNetwork.load(run).sha256
    assert [r["train_error"] for r in resumed.curves] == [r["train_error"] for r in straight.curves]


def test_two_processes_learn_what_one_does(dataset, people, cache, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    options = [people, "--cache", cache, "-o", tmp_path / "two", "--passes=0.4"]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run(
        [*launcher, *COMMAND, *options],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Wrote") == 1
    assert (tmp_path / "two/curves.png").exists()
    settings = Settings(passes=0.4, face=False)
    one, two = train(dataset, tmp_path / "one", settings), TrainedNetwork.load(tmp_path / "two")
    start = train(dataset, tmp_path / "start", replace(settings, passes=0.01, rate=1e-12))
    assert (weights(two) - weights(one)).norm() < 0.02 * (weights(one) - weights(start)).norm()


def test_a_loss_of_nan_keeps_a_checkpoint_from_which_a_lower_rate_goes_on(dataset, tmp_path):
    settings = replace(QUICK, passes=0.5)
    with pytest.raises(TrainingDiverged, match=r"NaN at step \d+.*`rate="):
        train(dataset, tmp_path, replace(settings, rate=1e30))
    assert weights(TrainedNetwork.load(tmp_path / "checkpoint.zip")).abs().max() < 10
    assert np.isfinite(train(dataset, tmp_path, settings).curves[-1]["val_error"])

    kept = (tmp_path / "model.zip").read_bytes()
    with pytest.raises(OutputError, match="seed 0, not 1"):
        train(dataset, tmp_path, replace(settings, seed=1))
    with pytest.raises(OutputError, match="other frames"):
        train(dataset.where(pl.col("frame") > 0), tmp_path, settings)
    with pytest.raises(OutputError, match="holds a run"):
        finetune(tmp_path, dataset, tmp_path)
    assert (tmp_path / "model.zip").read_bytes() == kept


def test_loading_runs_no_code(learnt, tmp_path):
    torch.save(Trap(tmp_path / "ran"), tmp_path / "pickle.zip")
    learnt.save(tmp_path / "good.zip")
    with (
        zipfile.ZipFile(tmp_path / "good.zip") as good,
        zipfile.ZipFile(tmp_path / "in.zip", "w") as bad,
    ):
        bad.writestr("manifest.json", good.read("manifest.json"))
        bad.writestr("network.safetensors", (tmp_path / "pickle.zip").read_bytes())
    for name in ("pickle.zip", "in.zip"):
        with pytest.raises(InputError, match="not a gazelab gaze network"):
            TrainedNetwork.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_student_without_dots_takes_on_its_teachers_gaze_and_fc1(learnt, dataset, tmp_path):
    teacher = copy.deepcopy(learnt)
    teacher.network.scale *= -1  # so that only the teacher, and no dot, can be the source
    settings = replace(QUICK, passes=5, seed=1, augment=False, truth_weight=0)
    student, test = distill(teacher, dataset, tmp_path / "run", settings), dataset.split("test")
    theirs, ours = (predict(each.network, test) for each in (teacher, student))
    assert np.corrcoef(theirs.gaze[:, 0], ours.gaze[:, 0])[0, 1] > 0.7
    assert np.corrcoef(theirs.features.ravel(), ours.features.ravel())[0, 1] > 0.5


def test_intels_lessons_are_on_this_screen(dataset, shared_data):
    frames = dataset.where((pl.col("person") == "00001") & ~pl.col("closed"))
    teacher = load_teacher(shared_data / "models" / "gaze-estimation-adas-0002")
    taught = TeacherTargets(teacher, frames, None)(np.arange(len(frames)))
    assert frames.errors(taught["teacher_gaze"]).mean() < 0.7 * frames.errors(frames.centres).mean()
    assert np.square(taught["teacher_features"]).mean() == pytest.approx(1, rel=1e-3)


def test_fine_tuning_uses_one_way_of_holding_one_device(learnt, dataset, tmp_path):
    groups = dict(device_groups(dataset))
    assert {name: len(part) for name, part in groups.items()} == {"iPhone-1": 80, "iPhone-3": 40}
    assert [name for name, _ in device_groups(dataset, "iphone 6", 3)] == ["iPhone_6-3"]
    with pytest.raises(InputError, match="iPhone 6 in orientation 1"):
        list(device_groups(dataset, "iPad"))
    before = weights(learnt)
    tuned = finetune(learnt, groups["iPhone-3"], tmp_path, passes=2)
    assert tuned.provenance["parameters"]["n_frames"] == 24
    assert torch.equal(weights(learnt), before)
    assert 0 < (weights(tuned) - before).abs().max() < 0.002


def test_an_earlier_stage_must_fit_and_must_not_know_the_test_people(learnt, dataset, tmp_path):
    with pytest.raises(InputError, match="trained on person '00005'"):
        distill(replace(learnt, people=["00005"]), dataset, tmp_path)
    with pytest.raises(GeometryError, match="pixels of a 800x600 screen"):
        finetune(replace(learnt, unit="px", screen_px=[800, 600]), dataset, tmp_path)


@pytest.mark.parametrize(
    ("keep", "option", "message"),
    [
        (pl.col("split") != "train", "face", "0 usable frames"),
        (~pl.col("closed"), "blink", "closed in 0 training frames"),
        (pl.col("frame") < 9, "recurrent", "needs films"),
    ],
)
def test_data_that_cannot_teach_what_is_asked_is_refused(dataset, tmp_path, keep, option, message):
    with pytest.raises(InputError, match=message):
        train(dataset.where(keep), tmp_path, Settings(**{option: True}))
