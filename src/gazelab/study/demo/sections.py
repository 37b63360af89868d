"""The demo's sections on saliency, fatigue and attention: simulated data, real analyses."""

import warnings

import cv2
import numpy as np
import polars as pl

from gazelab.attention.causes import Described, Study, explain
from gazelab.attention.causes.statistics import known_shares
from gazelab.core.arrays import Floats, Image
from gazelab.core.errors import GazelabWarning, ModelError
from gazelab.core.outputs import ResultFolder
from gazelab.fatigue.eog import Movements, align, eog_features
from gazelab.fatigue.model.evaluation import evaluate
from gazelab.formats.tables.output import save_table
from gazelab.models import ModelStore, catalog
from gazelab.report import attention_causes
from gazelab.report.page import Commands, Picture, Section, Text
from gazelab.report.plots.style import new_figure, title
from gazelab.report.saliency_report import scene_blocks, scores_blocks
from gazelab.report.sections.fatigue import eog_figure, fatigue_section
from gazelab.saliency import SaccadeModel, ViewedStimulus, compare, load_model
from gazelab.saliency.overlay import draw_density, draw_scanpaths
from gazelab.simulate.drowsy import Amplifier, drowsy_session
from gazelab.simulate.two_choice import CUES, two_choice_study

OWN_PICTURE_COMMANDS = (
    "gazelab saliency predict poster.png -o maps",
    "gazelab saliency compare p01.asc --stimuli pictures -o comparison.html",
)
_SIZE = (480, 320)
_PX_PER_DEGREE = 18
_SCENES, _VIEWERS, _FIXATIONS = 4, 8, 8


def saliency_sections(folder: ResultFolder, seed: int = 0) -> list[Section]:
    """Also writes the scores, as `saliency.csv`."""
    random = np.random.default_rng(seed)
    stimuli = [viewed_scene(random, f"Scene {number + 1}") for number in range(_SCENES)]
    name, about = "dinov2", "the default model, on DINOv2,"
    try:
        ModelStore().path(catalog.DINOV2)
    except ModelError as error:
        name, about = "hmax", "the weaker HMAX model (since DINOv2 could not be fetched)"
        warnings.warn(f"The demo uses the weaker HMAX model. {error}", GazelabWarning, stacklevel=2)
    model = load_model(name)
    comparison = compare(stimuli, model=model, participant="viewer 1")
    save_table(comparison.evaluation.summary, folder.claim("saliency.csv"))

    image, saccades = stimuli[0].image(), SaccadeModel.load()
    density = model.density(image, _PX_PER_DEGREE)
    path = saccades.sample(density, fixations=6, px_per_degree=_PX_PER_DEGREE, seed=seed)
    following = saccades.next_density(density, path.select("x", "y").to_numpy(), _PX_PER_DEGREE)
    figure = new_figure(3.5)
    panels = {
        "A sampled scanpath": draw_scanpaths(image, path, 640),
        "Where its next fixation may fall": draw_density(image, following),
    }
    for axes, (text, picture) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.imshow(picture)
        axes.set_axis_off()
        title(axes, text)
    blocks = [
        Text(
            f"Simulated viewers look at the things in drawn scenes, and {about} predicts where "
            "from the pixels alone."
        ),
        *scene_blocks(comparison, scenes=1)[1:-1],
        Picture.of(figure, "Saccades are mostly short, and often go back.", "webp"),
        *scores_blocks(comparison.evaluation),
        Commands(OWN_PICTURE_COMMANDS),
    ]
    return [Section("What drew the eye?", blocks)]


def viewed_scene(random: np.random.Generator, name: str) -> ViewedStimulus:
    """A drawn scene, with viewers who look at its things and now and then near its centre."""
    image, things = _draw_scene(random)
    count = _VIEWERS * _FIXATIONS
    aimed = random.normal(random.choice(things, count), 0.8 * _PX_PER_DEGREE)
    idle = random.normal(0.5, 0.17, (count, 2)) * _SIZE
    x, y = np.where(random.random((count, 1)) < 0.8, aimed, idle).clip(1, np.subtract(_SIZE, 1)).T
    viewers = [f"viewer {number // _FIXATIONS + 1}" for number in range(count)]
    fixations = pl.DataFrame({"observer": viewers, "x": x, "y": y})
    return ViewedStimulus.of(image, fixations, name=name, px_per_degree=_PX_PER_DEGREE)


def _draw_scene(random: np.random.Generator) -> tuple[Image, Floats]:
    """Three balloons over hills, and their centres."""
    width, height = _SIZE
    image = np.linspace((150, 190, 230), (225, 232, 235), height)[:, None].repeat(width, axis=1)
    ridge = 0.8 * height + 14 * np.sin(np.arange(width) / 70 + random.uniform(0, 6))
    image[np.arange(height)[:, None] > ridge] = (170, 200, 170)
    canvas = cv2.GaussianBlur(image, (0, 0), 5).astype(np.uint8)
    across = np.array([0.22, 0.5, 0.78]) + random.uniform(-0.07, 0.07, 3)
    things = np.column_stack([across, random.uniform(0.22, 0.62, 3)]) * _SIZE
    for (x, y), colour in zip(
        things.astype(int).tolist(), [(190, 40, 45), (25, 70, 150), (40, 100, 60)], strict=True
    ):
        for half_width, paint in ((20, colour), (13, (250, 240, 215)), (6, colour)):
            cv2.ellipse(canvas, (x, y - 3), (half_width, 23), 0, 0, 360, paint, -1, cv2.LINE_AA)
        cv2.rectangle(canvas, (x - 4, y + 24), (x + 4, y + 30), (80, 55, 35), -1)
    return canvas, things


OWN_EOG_COMMANDS = (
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
        Commands(OWN_EOG_COMMANDS),
    ]
    return [Section("How alert were they?", blocks)]


OWN_SCENE_COMMANDS = (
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
        *attention_causes.verdict_blocks(result.evaluation),
        *attention_causes.effect_blocks(result),
        *attention_causes.example_blocks(result, most=1),
        *attention_causes.score_blocks(result),
        *attention_causes.share_blocks(known_shares(study)),
        Text("With your own head-mounted recordings, and their behaviour coding:"),
        Commands(OWN_SCENE_COMMANDS),
    ]
    return [Section("Why did they act?", blocks)]
