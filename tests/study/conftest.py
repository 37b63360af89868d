import shutil

import cv2
import numpy as np
import pytest

from gazelab.study import run_study
from gazelab.study.workers import Processes
from tests.study.recordings import SETTINGS, write_recording

AOIS = "name,left,top,right,bottom\nleft,0,0,960,1080\nright,960,0,1920,1080\n"


@pytest.fixture(scope="session")
def made_study(tmp_path_factory):
    """Six people of 20 s. The odd ones fixate for longer, and p5 is mostly lost."""
    folder = tmp_path_factory.mktemp("made") / "study"
    for number in range(1, 7):
        long = number % 2
        write_recording(
            folder / f"p{number}.asc",
            20,
            number,
            fixation_ms=200 + 200 * long,
            lost_share=0.7 * (number == 5),
        )
    (folder / "stimuli").mkdir()
    for number in range(3):
        pixels = np.random.default_rng(number).integers(0, 255, (27, 48, 3), np.uint8)
        cv2.imwrite(str(folder / "stimuli" / f"scene{number}.png"), pixels)
    (folder / "aois.csv").write_text(AOIS)
    groups = "".join(f"{n};{'Long' if n % 2 else 'short'};2{n},5\n" for n in range(1, 7))
    (folder / "participants.csv").write_text(f"Our sample\n\nSubject ID;Group;Age\n{groups}")
    (folder / "study.toml").write_text(
        f'{SETTINGS}placement = "fill"\nwindow = 10\npages = "none"\n'
    )
    return folder


@pytest.fixture
def study(made_study, tmp_path):
    return shutil.copytree(made_study, tmp_path / "study")


@pytest.fixture
def run_here(monkeypatch):
    """`run_study` with its steps in this process, which spares each test a worker's imports."""
    monkeypatch.setattr(Processes, "run", lambda _, task: task())
    return lambda *arguments, **options: run_study(*arguments, jobs=1, **options)
