"""Training and fine-tuning a gaze network in a folder, from where it last stood."""

import copy
import math
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from gazelab.camera.face.follower import FACE_MODELS
from gazelab.core.errors import GazelabError, GazelabWarning, InputError
from gazelab.core.progress import Progress
from gazelab.core.provenance import provenance
from gazelab.itracker.data import Dataset
from gazelab.itracker.networks.alexnet import load_alexnet
from gazelab.itracker.networks.prediction import as_tensors, predict
from gazelab.itracker.networks.trained import (
    NETWORKS,
    TrainedNetwork,
    channels_last,
    check_frames_unseen,
    seen_by,
    with_frames,
)
from gazelab.itracker.recurrent import compare_smoothing, fit_head, window_starts
from gazelab.itracker.settings import PAPER_PASSES, Settings
from gazelab.itracker.training.processes import Place, joined
from gazelab.itracker.training.run_folder import RunFolder
from gazelab.itracker.training.step import (
    Batches,
    Objective,
    SoftTargets,
    initialise,
    new_optimiser,
)

OnPass = Callable[[dict[str, Any]], None]
"""Called with each new row of the curves."""

CHECKPOINT_EVERY_S = 60.0
_MOST_CURVE_ROWS = 100
_MOST_VAL_FRAMES, _MOST_HEAD_FRAMES = 5000, 100_000
_LEAST_BLINKS = 10
_MOST_GRADIENT = 5.0
_MOST_WORKERS = 8


class TrainingDiverged(GazelabError):
    """The loss is no longer a number."""


def train(
    dataset: Dataset,
    folder: str | Path,
    settings: Settings | None = None,
    progress: Progress | None = None,
    *,
    alexnet: str | Path | None = None,
    start: TrainedNetwork | None = None,
    lessons: SoftTargets | None = None,
    on_pass: OnPass | None = None,
    overwrite: bool = False,
) -> TrainedNetwork:
    """Train on the split `train`, with curves on `val`. The split `test` is never read.

    The same call resumes a run that was stopped, and returns at once if it has finished.

    Args:
        dataset: From `open_dataset`.
        folder: For the run's model, checkpoint and curves.
        settings: By default Krafka's schedule for the real-time network.
        progress: Counts the recordings whose crops are cut, and then the steps.
        alexnet: First weights for the full network, as for `load_alexnet`.
        start: The network to go on from, which `finetune` gives.
        lessons: A teacher's answers, which `distill` gives.
        on_pass: Is called with each new row of the curves.
        overwrite: Replace another run in `folder`.
    """
    settings, frames = settings or Settings(), dataset.split("train")
    run = RunFolder(folder, overwrite)
    check_dots(frames)
    if start is None:
        _check_extras(frames, settings)
    with joined() as place, run.claimed() if place.rank == 0 else nullcontext():
        wanted = _untrained(frames, settings, alexnet, start, lessons)
        earlier = run.earlier(wanted)
        trained, extra = earlier or (wanted, {})
        is_finished = earlier is not None and run.model.exists()
        standing = torch.tensor(trained.run["step"] + is_finished, device=place.device)
        if place.total((place.total(standing.clone()) != standing * place.world).int()):
            raise InputError(f"{folder} differs between machines. Give a folder that all share.")
        if is_finished:
            return trained
        if place.rank == 0:
            run.begin(dataset.problems, afresh=earlier is None)
        frames.prepare(trained.network.cropper, progress)
        trainer = _Trainer(trained, frames, settings, lessons, place)
        trainer.restore(extra)
        trainer.fit(run, dataset.split("val"), progress, on_pass)
        if settings.recurrent and trained.head is None:
            some = frames.where(pl.int_range(pl.len()) < _MOST_HEAD_FRAMES)
            trained.head = fit_head(some, predict(trained.network, some), settings.seed)
        trained.network.eval().cpu()
        if place.rank == 0:
            run.finish(trained)
    return trained


def check_dots(frames: Dataset) -> None:
    table = frames.frames
    if table.filter(~pl.col("closed")).select("x", "y").n_unique() < 2:
        raise InputError(
            f"The split 'train' has {len(table)} usable frames, with open eyes on fewer than two "
            "dots. Give it recordings of dots all over the screen."
        )


def _check_extras(frames: Dataset, settings: Settings) -> None:
    table = frames.frames
    if settings.blink and (count := table["closed"].sum()) < _LEAST_BLINKS:
        raise InputError(
            f"The eyes are closed in {count} training frames, and a blink output needs "
            f"{_LEAST_BLINKS}. Add recordings, or leave out `blink`."
        )
    if settings.motion:
        if not (sensed := table["motion"].to_numpy().any(axis=1)).any():
            raise InputError("No training frame has the device's motion. Leave out `motion`.")
        if sensed.mean() < 0.5:
            message = f"Only {sensed.sum()} of {len(table)} frames have the device's motion."
            warnings.warn(message, GazelabWarning, stacklevel=3)
    if settings.recurrent:
        window_starts(frames)


def _untrained(
    frames: Dataset,
    settings: Settings,
    alexnet: str | Path | None,
    start: TrainedNetwork | None,
    lessons: SoftTargets | None,
) -> TrainedNetwork:
    torch.manual_seed(settings.seed)
    if start is not None:
        start.check_fits(frames)
        network = copy.deepcopy(start.network)
    else:
        switches = {name: getattr(settings, name) for name in ("face", "grid", "blink", "motion")}
        network = NETWORKS[settings.network](**switches)
        initialise(network)
        network.origin.copy_(torch.tensor(frames.targets.mean(axis=0)))
        network.scale.fill_(math.sqrt(frames.targets.var(axis=0).mean()))
    first = start and start.sha256
    if alexnet is not None:
        first = load_alexnet(network, alexnet)
    table = frames.frames
    sizes = table.select("frame_width", "frame_height").unique()
    origins = {"start": first, "teacher": lessons and lessons.name}
    people = {*table["person"].unique(), *(start.people if start else ())}
    seen = with_frames(lessons.seen if lessons else seen_by(start), frames)
    return TrainedNetwork(
        channels_last(network),
        frames.unit,
        frames.screen_px,
        frame_size=list(sizes.row(0)) if frames.unit == "px" and len(sizes) == 1 else None,
        mirrored=table["mirrored"].all(),
        people=sorted(people.union(lessons.people if lessons else ())),
        settings=asdict(settings),
        provenance=provenance(
            {"n_frames": len(frames), "n_people": table["person"].n_unique()},
            FACE_MODELS | {name: value for name, value in origins.items() if value},
        ),
        run={**origins, "data": frames.digest, "seen": seen, "step": 0, "seconds": 0.0},
        head=start.head if start else None,
    )


class _Trainer:
    def __init__(
        self,
        trained: TrainedNetwork,
        frames: Dataset,
        settings: Settings,
        lessons: SoftTargets | None,
        place: Place,
    ) -> None:
        self._trained, self._settings, self._place = trained, settings, place
        self._n_frames, network = len(frames), trained.network
        self._batches = Batches(frames, network.cropper, settings, lessons, place[1:])
        torch.manual_seed(settings.seed)
        objective = Objective(network, settings, lessons.n_features if lessons else None)
        self._objective = objective.to(place.device).train()
        self._optimiser = new_optimiser(objective)
        self._scaler = torch.GradScaler(place.device.type, enabled=place.half == torch.float16)
        self._misses = torch.zeros(2)

    def restore(self, extra: dict[str, Tensor]) -> None:
        if not extra:
            return
        state: dict[str, dict[str, Tensor]] = {}
        for name, tensor in extra.items():
            owner, _, key = name.partition("/")
            state.setdefault(owner, {})[key] = tensor
        self._misses = state.pop("curve")["misses"]
        self._objective.adapter.load_state_dict(state.pop("adapter", {}))
        for owner, moments in state.items():
            weights = self._objective.get_parameter(owner)
            # The fused optimiser needs its moments laid out in memory as their weights are.
            self._optimiser.state[weights] = {
                key: torch.empty_like(weights).copy_(v) if v.ndim else v.to(weights.device)
                for key, v in moments.items()
            }

    def _extra(self) -> dict[str, Tensor]:
        state = {k: self._optimiser.state.get(v, {}) for k, v in self._objective.named_parameters()}
        state |= {
            "adapter": self._objective.adapter.state_dict(),
            "curve": {"misses": self._misses},
        }
        return {f"{owner}/{k}": v for owner, own in state.items() for k, v in own.items()}

    def fit(
        self, run: RunFolder, val: Dataset, progress: Progress | None, on_pass: OnPass | None
    ) -> None:
        place, standing, n_steps = self._place, self._trained.run, len(self._batches)
        val = val.where(pl.int_range(pl.len()) % math.ceil(len(val) / _MOST_VAL_FRAMES or 1) == 0)
        val.prepare(self._trained.network.cropper)
        model: nn.Module = self._objective
        if place.world > 1:
            model = nn.parallel.DistributedDataParallel(model)
        if place.rank == 0 and not standing["step"]:
            run.keep(self._trained, self._extra())
        row_every = max(self._n_frames / self._batches.size, n_steps / _MOST_CURVE_ROWS)
        kept = ticked = time.monotonic()
        for step, inputs in enumerate(self._loader(standing["step"]), standing["step"] + 1):
            batch = as_tensors(inputs, place.device)
            if not self._step(model, batch, self._settings.rate_at(step - 1, n_steps)):
                raise self._diverged(run, step)
            now = time.monotonic()
            standing["step"], standing["seconds"] = step, standing["seconds"] + now - ticked
            ticked = now
            if place.rank:
                continue
            if ends_pass := step // row_every > (step - 1) // row_every or step == n_steps:
                self._trained.curves.append(row := self._curve_row(val))
                if on_pass:
                    on_pass(row)
            if ends_pass or now - kept > CHECKPOINT_EVERY_S:
                if not self._is_sound(batch):
                    raise self._diverged(run, step)
                run.keep(self._trained, self._extra())
                kept = now
            if progress:
                progress(step, n_steps)

    def _loader(self, first: int) -> DataLoader[Any]:
        """On a CPU, workers would only take cores from the network."""
        on_gpu = self._place.device.type == "cuda"
        spare = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
        workers = max(min(spare, _MOST_WORKERS), 0) * on_gpu
        if workers:
            self._batches[0]  # A forked worker must not be the first to call into Polars.
        return DataLoader(
            self._batches,  # type: ignore[arg-type]
            batch_size=None,
            sampler=range(first, len(self._batches)),
            num_workers=workers,
            pin_memory=on_gpu,
        )

    def _step(self, model: nn.Module, batch: dict[str, Tensor], rate: float) -> bool:
        """False if the loss is not a number in any process, so that all stop together."""
        place, optimiser, scaler = self._place, self._optimiser, self._scaler
        with torch.autocast(place.device.type, place.half, enabled=place.half is not None):
            loss, misses = model(batch)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        totals = place.total(torch.cat([loss.detach()[None], misses])).cpu()
        if not totals.isfinite().all():
            return False
        self._misses += totals[1:]
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(model.parameters(), _MOST_GRADIENT, foreach=True)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["share"]
        scaler.step(optimiser)
        scaler.update()
        return True

    def _is_sound(self, batch: dict[str, Tensor]) -> bool:
        """Whether the weights, as the last step left them, are fit to be a checkpoint."""
        with torch.no_grad():
            loss, _ = self._objective.eval()(batch)
        self._objective.train()
        return bool(loss.isfinite())

    def _curve_row(self, val: Dataset) -> dict[str, Any]:
        standing, (total, count) = self._trained.run, self._misses.tolist()
        self._misses.zero_()
        errors = val.errors(predict(self._trained.network, val).gaze) if len(val) else None
        return {
            "step": standing["step"],
            "passes": standing["step"] * self._batches.size / self._n_frames,
            "seconds": standing["seconds"],
            "rate": self._settings.rate_at(standing["step"] - 1, len(self._batches)),
            "train_error": total / max(count, 1),
            "val_error": None if errors is None else float(errors.mean()),
            "val_centre_error": None if errors is None else float(val.errors(val.centres).mean()),
            "unit": self._trained.unit,
        }

    def _diverged(self, run: RunFolder, step: int) -> TrainingDiverged:
        return TrainingDiverged(
            f"The loss turned NaN at step {step}. {run.checkpoint} holds the last good weights. "
            f"Run it again with a lower rate, as in "
            f"`rate={min(self._settings.rate, 0.003) / 3:.1g}`, to go on from there."
        )


_DEFAULTS: dict[str, Any] = {"passes": PAPER_PASSES / 3, "rate": 0.0001, "batch_size": None}


def device_groups(
    dataset: Dataset, device: str | None = None, orientation: int | None = None
) -> Iterator[tuple[str, Dataset]]:
    """A name such as `iPhone-1` and its frames, for each group that has any to train on.

    `device` is a kind, such as iPad, or a whole name, such as iPad Air 2.
    """
    kind, wanted = pl.col("device_kind"), pl.col("split") == "train"
    if device is not None:
        whole = pl.col("device").str.to_lowercase() == device.lower().strip()
        kind = pl.when(whole).then("device").otherwise(kind)
        wanted &= kind.str.to_lowercase() == device.lower().strip()
    if orientation is not None:
        wanted &= pl.col("orientation") == orientation
    name = pl.format("{}-{}", kind, "orientation")
    names = dataset.frames.filter(wanted).select(name.unique().sort()).to_series()
    if names.is_empty():
        present = dataset.split("train").frames.select("device", "orientation").unique()
        listed = ", ".join(f"{a} in orientation {b}" for a, b in sorted(present.rows())[:20])
        raise InputError(f"No training frame has that device and orientation. Some have {listed}.")
    for each in names:
        yield re.sub(r"[^\w-]+", "_", each)[-80:], dataset.where(name == each)


def finetune(
    start: TrainedNetwork | str | Path,
    dataset: Dataset,
    folder: str | Path,
    progress: Progress | None = None,
    *,
    on_pass: OnPass | None = None,
    overwrite: bool = False,
    **changes: Any,
) -> TrainedNetwork:
    """Go on training with these frames alone, by default for the schedule's last stage again.

    Args:
        start: A network, or a run's folder. Its recurrent head is kept.
        dataset: As for `train`.
        folder: For the new run.
        progress: As for `train`.
        on_pass: As for `train`.
        overwrite: As for `train`.
        **changes: Fields of `Settings`, such as `passes` and `rate`.
    """
    if not isinstance(start, TrainedNetwork):
        start = TrainedNetwork.load(start)
    dataset.check_unknown_to(start.people, "The network")
    check_frames_unseen(start, "The network", dataset)
    settings = replace(Settings(**start.settings), **_DEFAULTS | changes)
    return train(
        dataset, folder, settings, progress, start=start, on_pass=on_pass, overwrite=overwrite
    )


def device_runs(
    start: str | Path,
    dataset: Dataset,
    folder: Path,
    device: str | None = None,
    orientation: int | None = None,
    *,
    overwrite: bool = False,
) -> list[tuple[str, Dataset, Path]]:
    """Each of the `device_groups` with its folder, all of which are checked before any work."""
    groups = list(device_groups(dataset, device, orientation))
    runs = [(name, own, folder / name if groups[1:] else folder) for name, own in groups]
    for _, _, place in runs:
        RunFolder(place, overwrite).claim(start)
    return runs


def validation_notes(trained: TrainedNetwork, val: Dataset) -> list[str]:
    """Whether a finished run beats the screen's centre, and its head plain smoothing."""
    notes, last = [], trained.curves[-1]
    if last["val_error"] is not None and last["val_error"] >= last["val_centre_error"]:
        notes.append(
            "On val this is no better than the screen's centre. Add data, or check the targets."
        )
    if trained.head is not None and len(val):
        rows = compare_smoothing(trained.head, val, predict(trained.network, val)).rows()
        notes.append("On val: " + ", ".join(f"{a} {b:.2f} {trained.unit}" for a, b in rows))
    return notes
