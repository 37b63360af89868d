"""Scoring a gaze network as in Krafka's chapter 5."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazelab.camera.network_crops import N_VIEWS, TIGHT
from gazelab.core.arrays import Floats
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.itracker import scores
from gazelab.itracker.activations import strongest_activations
from gazelab.itracker.baselines import (
    PIXELS,
    FeatureExtractor,
    ImageNetFeatures,
    fc1_of,
    regress,
)
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks import GazeNetwork
from gazelab.itracker.networks.prediction import Predictions, predict
from gazelab.itracker.networks.trained import (
    MODEL_FILE,
    TrainedNetwork,
    check_frames_unseen,
    check_unseen,
    held_out,
)
from gazelab.itracker.personal import calibrate_people
from gazelab.itracker.recurrent import smoothed, steadied
from gazelab.itracker.retraining import Retraining
from gazelab.itracker.scores import AVERAGED, CENTRE, NETWORK, Evaluation
from gazelab.itracker.settings import Settings
from gazelab.itracker.training import device_groups
from gazelab.itracker.training.processes import own_device
from gazelab.models.catalog import RESNET18

Run = TrainedNetwork | str | Path
Stage = Callable[[str], Progress | None]
"""Called with the name of each long step. What it returns is told that step's progress."""

_CHUNK_FRAMES = 2000  # of 25 views, whose features would otherwise all be held at once


def evaluate(
    run: Run,
    dataset: Dataset,
    *,
    split: str = "test",
    others: Mapping[str, Run] | None = None,
    finetuned: str | Path | None = None,
    one_view: bool = False,
    imagenet: bool = False,
    carry_to: Dataset | None = None,
    ablations: bool = False,
    growth: bool = False,
    runs: str | Path | None = None,
    passes: float | None = None,
    alexnet: str | Path | None = None,
    faces: bool = False,
    stage: Stage = lambda name: None,
) -> Evaluation:
    """Score a run on `split`. The split `train` serves the baselines and any retraining.

    Args:
        run: A network, or a run's folder.
        dataset: From `open_dataset`.
        split: `test` or `val`.
        others: More runs to score, by name.
        finetuned: The folder of a run for each device and orientation.
        one_view: Leave out the 25 shifted views.
        imagenet: Add the baseline on ResNet-18's features.
        carry_to: Another data set, to which fc1 is fitted.
        ablations: Train again without the face, and without the grid.
        growth: Train again on fewer people, and on fewer samples.
        runs: The folder for those trainings.
        passes: For them, if not as in `run`.
        alexnet: First weights for them.
        faces: Keep the faces of the best and worst samples in the result.
        stage: Is called with the name of each long step, and returns its `progress` or None.
    """
    test, train = held_out(dataset, split), dataset.split("train")
    trained, rivals = load_run(run), {name: load_run(each) for name, each in (others or {}).items()}
    tuned = [] if finetuned is None else _tuned_runs(Path(finetuned), test)
    named = [("The network", trained), *rivals.items(), *(each[:2] for each in tuned)]
    for name, each in named:
        each.check_fits(dataset)
        dataset.check_unknown_to(each.people, name)
    notes = check_unseen(trained, "The network", dataset, test)
    for name, each in rivals.items():
        check_unseen(each, name, dataset, test)
    for name, each in named:
        check_frames_unseen(each, name, test)
    if carry_to:
        _check_other(carry_to, trained)
    own = replace(Settings(**trained.settings), recurrent=False)
    # A small share of the data may hold too few blinks to learn them.
    settings = replace(own, blink=False, passes=own.passes if passes is None else passes)
    retraining = Retraining(train, test, settings, Path(runs or ""), stage, alexnet)
    if ablations or growth:
        retraining.check(growth)
        if runs is None:
            raise InputError("Ablations and growth train networks. Give their folder as `runs`.")
    fixed = {"pixels + SVR": PIXELS}
    models = {name: each.sha256 for name, each in [(NETWORK, trained), *named[1:]]}
    if imagenet:
        fixed["ImageNet + SVR"] = FeatureExtractor(TIGHT, ImageNetFeatures(own_device()))
        models[RESNET18.name] = RESNET18.sha256
    parameters = {"split": split, "one_view": one_view, "settings": trained.settings}
    parameters["retrained_with"] = asdict(settings) if ablations or growth else None
    found = Evaluation(dataset.unit, provenance(parameters, models), notes=notes)

    network = trained.network
    test.prepare(network.cropper, stage("Cutting crops"))
    plain = predict(network, test, progress=stage("Predicting"))
    gaze = _variants(trained, test, plain, one_view, stage)
    for name, each in rivals.items():
        label = name if name not in (*gaze, *fixed, CENTRE) else f"run {name}"
        gaze[label] = predict(each.network, test, progress=stage(name)).gaze
    if tuned:
        best = gaze.get(AVERAGED, plain.gaze).copy()
        for name, each, rows in tuned:
            group = test.where(rows)
            best[rows] = _averaged(each.network, group, 1 if one_view else N_VIEWS, stage(name))
        gaze["fine-tuned by device" + ("" if one_view else ", mean of 25 views")] = best
    if train.frames.filter(~pl.col("closed")).is_empty():
        found.notes.append("The data has no split 'train', so the only baseline is the centre.")
    else:
        gaze |= {k: regress(v, train, test, stage(k)) for k, v in fixed.items()}
    errors = {k: scores.frame_errors(test, v) for k, v in (gaze | {CENTRE: test.centres}).items()}
    found.tables["scores"] = scores.compare(errors)
    _break_down(found, network, test, errors[NETWORK], faces)
    _calibrate(found, network, test, plain, one_view, stage)
    if plain.closed is not None:
        found.tables["blinks"] = _blinks(test, plain.closed)
    if carry_to:
        features = {"fc1 + SVR": fc1_of(network), **fixed}
        found.tables["transfer"] = _transfer(carry_to, features, stage)
        found.transfer_unit = carry_to.unit
    is_plain = settings == own and not (trained.run["start"] or trained.run["teacher"] or alexnet)
    if (ablations or growth) and is_plain and train.digest == trained.run["data"]:
        retraining = replace(retraining, reference=errors[NETWORK])
    if ablations:
        found.tables["ablations"] = retraining.ablations()
    if growth:
        found.tables["growth"] = retraining.growth()
    found.tables["frames_used"] = dataset.problems.filter(split=split)
    return found


def load_run(run: Run) -> TrainedNetwork:
    """A run's network, on the GPU where there is one.

    Args:
        run: Its folder, or its `model.zip` or `checkpoint.zip`.
    """
    if isinstance(run, TrainedNetwork):
        return run
    if Path(run).suffix.lower() == ".onnx":
        raise InputError(f"{run} is an export. Give the folder of the run that it was made from.")
    trained = TrainedNetwork.load(run)
    trained.network.to(own_device())
    return trained


def _tuned_runs(folder: Path, test: Dataset) -> list[tuple[str, TrainedNetwork, np.ndarray]]:
    """Each fine-tuned run, with a mask of the frames that are its to predict."""
    frames = test.frames.with_row_index("at").with_columns(split=pl.lit("train"))
    groups = dict(device_groups(replace(test, frames=frames)))
    alone = len(groups) == 1 and (folder / MODEL_FILE).is_file()
    places = {name: folder if alone else folder / name for name in groups}
    runs = [
        (name, load_run(places[name]), np.isin(np.arange(len(test)), group.frames["at"]))
        for name, group in groups.items()
        if places[name].is_dir()
    ]
    if not runs:
        raise InputError(
            f"{folder} has no run for {', '.join(groups)}. Give the folder that "
            "'gazelab itracker finetune' wrote, or one run with `others`."
        )
    return runs


def _check_other(other: Dataset, trained: TrainedNetwork) -> None:
    if not (len(other.split("train").where(~pl.col("closed"))) and len(other.split("test"))):
        raise InputError(
            "The data for `carry_to` needs usable frames in the split 'train', for the regression, "
            "and in the split 'test'."
        )
    check_unseen(trained, "The network", other, other.split("test"))
    check_frames_unseen(trained, "The network", other.split("test"))


def _variants(
    trained: TrainedNetwork, test: Dataset, plain: Predictions, one_view: bool, stage: Stage
) -> dict[str, Floats]:
    gaze = {NETWORK: plain.gaze}
    if not one_view:
        gaze[AVERAGED] = _averaged(trained.network, test, N_VIEWS, stage("Averaging 25 views"))
    if head := trained.head:
        gaze["network, plain smoothing"] = smoothed(test, plain.gaze, head.share.item())
        gaze["network, recurrent head"] = steadied(head, test, plain)
    return gaze


def _averaged(
    network: GazeNetwork, test: Dataset, n_views: int, progress: Progress | None
) -> Floats:
    parts = []
    for start in range(0, len(test), _CHUNK_FRAMES):

        def overall(done: int, _: int | None, before: int = start) -> None:
            if progress:
                progress(before + done, len(test))

        chunk = replace(test, frames=test.frames.slice(start, _CHUNK_FRAMES))
        parts.append(predict(network, chunk, views=range(n_views), progress=overall).gaze)
    return np.vstack(parts)


def _break_down(
    found: Evaluation, network: GazeNetwork, test: Dataset, errors: pl.DataFrame, faces: bool
) -> None:
    samples, held = scores.extremes(errors), ["device_kind", "orientation"]
    found.activations = strongest_activations(network, test)
    responses = [(a.layer, a.channel, float(a.map.sum())) for a in found.activations]
    sources = errors.select("recording", "frame")[[each.at for each in found.activations]]
    found.tables |= {
        "frames": errors,
        "people": scores.by_person(test, errors),
        "devices": scores.summarise(errors, ["device"]).sort("device"),
        "orientations": scores.summarise(errors, held).sort(held),
        "error_map": scores.error_map(errors),
        "samples": samples.drop("at"),
        "activations": pl.DataFrame(responses, ["layer", "channel", "sum"], orient="row").hstack(
            sources
        ),
    }
    if faces:
        found.faces = list(test.inputs(network.cropper, samples["at"].to_numpy())["face"])


def _calibrate(
    found: Evaluation,
    network: GazeNetwork,
    test: Dataset,
    plain: Predictions,
    one_view: bool,
    stage: Stage,
) -> None:
    views = range(1 if one_view else N_VIEWS)
    result = calibrate_people(network, test, plain, views=views, progress=stage("Calibrating"))
    if result.left_out:
        found.notes.append(
            f"Calibration needs more than 13 dots, and leaves out {len(result.left_out)} of the "
            f"{test.frames['person'].n_unique()} people."
        )
    if result.stand_ins:
        found.notes.append(
            f"For {len(result.stand_ins)} of the calibrated people some of the 13 fixed dots are "
            "missing, and the nearest other dots stand in."
        )
    if result.errors:
        table = scores.compare({str(count): each for count, each in result.errors.items()})
        found.tables["calibration"] = table.rename({"method": "dots"}).cast({"dots": pl.Int32})
        stacked = pl.concat(each.with_columns(dots=count) for count, each in result.errors.items())
        found.tables["calibration_people"] = scores.summarise(stacked, ["dots", "person"])


def _blinks(test: Dataset, probability: Floats) -> pl.DataFrame:
    """The blink output against the lids' landmarks, which are also what it was taught by."""
    closed, called = test.frames["closed"].to_numpy(), probability > 0.5
    counts = {"closed": closed, "called_closed": called, "both": closed & called}
    return pl.DataFrame({"n_frames": len(test), **{k: int(v.sum()) for k, v in counts.items()}})


def _transfer(
    other: Dataset, features: Mapping[str, FeatureExtractor], stage: Stage
) -> pl.DataFrame:
    train, test = other.split("train"), other.split("test")
    gaze = {k: regress(v, train, test, stage(f"Other data: {k}")) for k, v in features.items()}
    gaze[CENTRE] = test.centres
    return scores.compare({name: scores.frame_errors(test, each) for name, each in gaze.items()})
