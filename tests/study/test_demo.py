"""The demo runs once. All its tests are in this file, which CI gives to one worker."""

import re
import subprocess
import sys

import polars as pl
import pytest

import gazelab
from gazelab.camera import Calibration
from gazelab.core.errors import GazelabWarning
from gazelab.core.outputs import Outputs
from gazelab.core.outputs.kinds import DEMO
from gazelab.fatigue import evaluate, read_sessions
from gazelab.study.demo.sections import saliency_sections

pytestmark = pytest.mark.slow

WITHOUT_PYTORCH = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "transformers"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from gazelab.cli import main
main()
"""


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Its folder and what it printed, as in an install without extras."""
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-c", WITHOUT_PYTORCH, "demo"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return folder / "gazelab-demo", run.stdout


@pytest.fixture
def sections(demo):
    html = (demo[0] / "report.html").read_text(encoding="utf-8")
    top, *parts = re.split("<h2>(.*)</h2>", html)
    return {"top": top, **dict(zip(parts[::2], parts[1::2], strict=True))}


def test_the_page_asks_the_four_questions_and_says_that_it_is_simulated(sections):
    assert list(sections)[1:5] == [
        "Where did they look?",
        "What drew the eye?",
        "How alert were they?",
        "Why did they act?",
    ]
    assert "Simulated data" in sections["top"]
    assert not re.search(r'(src|href)="(?!data:|#)', "".join(sections.values()))


def test_a_drawn_participant_is_tracked(demo, sections):
    folder, printed = demo
    error = re.search(r"simulated participant: ([\d.]+) cm", printed)[1]
    assert float(error) < 1.5
    assert printed.splitlines()[-1].startswith("  gazelab ")
    assert f"{error} cm" in sections["Where did they look?"]
    assert sections["Where did they look?"].count("data:image/png") >= 3
    assert gazelab.read(folder / "participant.gaze").samples["x"].count() > 300
    assert Calibration.load(folder / "participant.cal").summary.n_dots == 13


def test_the_default_model_finds_the_things_in_drawn_scenes(demo, sections):
    scores = pl.read_csv(demo[0] / "saliency.csv").filter(metric="information_gain", model="dinov2")
    assert scores["mean"][0] > 0.4
    assert sections["What drew the eye?"].count("data:image/") == 3


def test_without_dinov2_it_says_so_and_uses_hmax(monkeypatch, tmp_path):
    monkeypatch.setenv("GAZELAB_MODELS", str(tmp_path))
    with pytest.warns(GazelabWarning, match="HMAX.*dinov2-small.safetensors is missing"):
        (section,) = saliency_sections(Outputs().folder(tmp_path / "demo", DEMO))
    assert "DINOv2 could not be fetched" in section.blocks[0].text
    assert "hmax" in pl.read_csv(tmp_path / "demo" / "saliency.csv")["model"]


def test_the_fatigue_scores_are_those_of_the_table_beside_the_page(demo, sections):
    means = evaluate(read_sessions([demo[0] / "fatigue_features.csv"])).means
    assert f"<b>{means['r']:.2f}</b>" in sections["How alert were they?"]
    assert means["mse"] < means["baseline_mse"]
    assert sections["How alert were they?"].count("data:image/") == 2


def test_the_four_cues_are_found(sections):
    causes = re.findall("<td[^>]*>([^<]*\u00b7[^<]*)</td>", sections["Why did they act?"])
    assert sorted(cause.replace(" \u00b7", "") for cause in causes) == [
        f"person pointing {limb}at {target}"
        for limb in ("a leg ", "")
        for target in ("ball", "bowl")
    ]
