"""The demo's two-choice study: simulated dogs go through the real search for causes."""

from gazelab.attention.causes import Described, Study, explain
from gazelab.attention.causes.statistics import known_shares
from gazelab.core.outputs import ResultFolder
from gazelab.formats.tables.output import save_table
from gazelab.report import cause_sections
from gazelab.report.page import Commands, Section, Text
from gazelab.simulate.two_choice import CUES, two_choice_study

OWN_DATA_COMMANDS = (
    "gazelab attention describe recordings/rex --species dog -o described/rex",
    "gazelab attention explain described --behaviours coding.boris -o causes",
)


def attention_sections(folder: ResultFolder, seed: int = 0) -> list[Section]:
    """Also writes `two_choice_triplets.csv` and `two_choice_behaviours.csv`, for `explain`."""
    simulated = two_choice_study(seed=seed)
    save_table(simulated.triplets, folder.claim("two_choice_triplets.csv"))
    save_table(simulated.behaviours, folder.claim("two_choice_behaviours.csv"))
    described = Described.of(simulated.triplets, simulated.sessions).listed(simulated.recordings)
    study = Study.of(described, simulated.behaviours.drop("cause"))
    result = explain(study, manipulated=[cue for cue in CUES.values() if cue])
    blocks = [
        Text(
            "Six simulated dogs wear a camera. A person points at a bowl or a ball, with a hand or "
            "a leg, or gives no cue, while other things go on. The truth is that the dogs follow "
            "the hand in about 90% of trials and the leg in about 65%. Nothing else matters."
        ),
        *cause_sections.verdict_blocks(result.evaluation),
        *cause_sections.effect_blocks(result),
        *cause_sections.example_blocks(result, most=1),
        *cause_sections.score_blocks(result),
        *cause_sections.share_blocks(known_shares(study)),
        Text("With your own head-mounted recordings, and their behaviour coding:"),
        Commands(OWN_DATA_COMMANDS),
    ]
    return [Section("Why did they act?", blocks)]
