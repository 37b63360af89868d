from gazelab.core.outputs import Outputs
from gazelab.core.result_kinds import DEMO
from gazelab.fatigue.model.evaluation import evaluate
from gazelab.fatigue.model.sessions import read_sessions
from gazelab.report.page import Headlines, Picture
from gazelab.study.demo.sections import fatigue_sections


def test_the_section_shows_the_scores_of_the_table_beside_it(tmp_path):
    (section,) = fatigue_sections(Outputs().folder(tmp_path, DEMO))
    means = evaluate(read_sessions([tmp_path / "fatigue_features.csv"])).means
    headlines = next(block for block in section.blocks if isinstance(block, Headlines))
    assert headlines.items[0].value == f"{means['r']:.2f}"
    assert means["mse"] < means["baseline_mse"]
    assert sum(isinstance(block, Picture) for block in section.blocks) == 2
