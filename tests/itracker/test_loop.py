"""The paper's loop: collect, export the study, train, export the network, track without PyTorch."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from gazelab import Screen, itracker
from gazelab.capture.crowd import Store, export_study
from gazelab.simulate import Moment, Participant, draw
from tests.capture.crowd.conftest import Lab
from tests.capture.uploads import PHONE, as_jpeg

pytestmark = pytest.mark.slow

SCREEN = Screen(**PHONE)
CORE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "safetensors", "transformers"]))
from gazelab.cli import main
main()
"""


def looking(point, skin):
    moment = Moment(tuple(SCREEN.px_to_camera_cm(point)), (0, -2, 25))
    return as_jpeg(draw(Participant(skin=skin), moment, (240, 320)))


def test_a_captured_study_becomes_a_tracker_on_the_core_install(tmp_path):
    rng = np.random.default_rng(0)
    with Store(tmp_path / "study", create=True) as store:
        lab = Lab(store, None)
        for skin in np.linspace((235, 195, 170), (190, 140, 110), 5).round().astype(int).tolist():
            person = lab.join()
            for index, (x, y) in enumerate(
                (rng.uniform(0.1, 0.9, (13, 2)) * SCREEN.size_px).tolist()
            ):
                person.send(index, [looking((x, y), tuple(skin))], x=x, y=y).raise_for_status()
            person.complete(first=13)
        study = export_study(store).path
    dataset = itracker.open_dataset(itracker.find_recordings(study), tmp_path / "cache")
    settings = itracker.Settings(
        network="compact", passes=12, augment=False, face=False, rate=0.003
    )
    itracker.train(dataset.split("train"), tmp_path / "run", settings)
    itracker.export(tmp_path / "run", tmp_path / "net.onnx")

    test = dataset.split("test")
    frames = f"{test.frames['recording'][0]}/frames"
    geometry = ["--screen=375x667", "--screen-cm=5.849x10.405", "--camera-at=1.861x-0.804"]
    command = [sys.executable, "-c", CORE_INSTALL, "track", frames, *geometry]
    command += ["--model", "net.onnx", "-o", "gaze.csv"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    tracked = pl.read_csv(tmp_path / "gaze.csv").select("camera_x_cm", "camera_y_cm").to_numpy()
    assert test.errors(tracked).mean() < 0.5 * test.errors(test.centres).mean()
