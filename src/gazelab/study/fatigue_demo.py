"""The demo's drowsy hour: simulated EOG and glasses go through the real fatigue analysis."""

import numpy as np

from gazelab.core.outputs import ResultFolder
from gazelab.fatigue.eog import Movements, align, eog_features
from gazelab.fatigue.evaluation import evaluate
from gazelab.formats.tables.output import save_table
from gazelab.report.fatigue_section import eog_figure, fatigue_section
from gazelab.report.page import Commands, Picture, Section, Text
from gazelab.simulate.drowsy import Amplifier, drowsy_session

OWN_DATA_COMMANDS = (
    "gazelab fatigue features p01.edf --vertical VEOG --horizontal HEOG --eyes p01.asc -o p01.csv",
    "gazelab fatigue evaluate p01.csv --report fatigue.html",
)


def fatigue_sections(folder: ResultFolder, seed: int = 0) -> list[Section]:
    """Also writes `fatigue_features.csv`, which `gazelab fatigue evaluate` takes."""
    session = drowsy_session(3600, amplifier=Amplifier(rate_hz=125), seed=seed)
    found = Movements.of(session.eog)
    clocks = align(found, session.tracker, "blinks")
    features = eog_features(found, session.tracker, alignment=clocks)
    save_table(features, folder.claim("fatigue_features.csv"))
    scored = fatigue_section(evaluate({"Simulated hour": features}))
    drowsiest = features["onset"][int(np.nanargmax(features["slow_share_wavelet"]))]
    blocks = [
        Text(
            "A simulated person grows drowsy over an hour, wearing EOG electrodes and eye-tracking "
            f"glasses. The two clocks were matched: {clocks.text} The truth is "
            f"{session.offset_s:.3f} s and {1e6 * session.drift:+.0f} ppm."
        ),
        Picture.of(eog_figure(found, drowsiest + 10, 40), "A drowsy stretch of the simulated EOG."),
        *scored.blocks,
        Text("With your own EOG and eye tracker:"),
        Commands(OWN_DATA_COMMANDS),
    ]
    return [Section("How alert were they?", blocks)]
