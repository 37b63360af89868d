import polars as pl

from gazelab.core.outputs import Outputs
from gazelab.core.result_kinds import DEMO
from gazelab.report.page import Picture
from gazelab.study.demo.sections import saliency_sections


def test_the_shipped_hmax_model_finds_the_things_in_drawn_scenes(tmp_path):
    [section] = saliency_sections(Outputs().folder(tmp_path, DEMO), seed=1)
    assert sum(isinstance(block, Picture) for block in section.blocks) == 3
    scores = pl.read_csv(tmp_path / "saliency.csv").filter(metric="information_gain", model="hmax")
    assert scores["mean"][0] > 0.4
