"""Training a small network on a teacher's last two layers as well as on the dots."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gazelab.camera.face import Observation, frame_size
from gazelab.camera.face.crop import Box
from gazelab.camera.network_crops import Inputs, Regions
from gazelab.camera.networks.intel import IntelGaze
from gazelab.camera.sightline import Sightlines
from gazelab.core.arrays import Floats, Image, Integers
from gazelab.core.errors import InputError
from gazelab.core.progress import Progress
from gazelab.core.screen import Camera
from gazelab.itracker.data import Dataset, thread_follower
from gazelab.itracker.data.cache import Maker
from gazelab.itracker.data.frames import MESH_BOX
from gazelab.itracker.networks import N_FEATURES
from gazelab.itracker.networks.prediction import as_tensors
from gazelab.itracker.networks.trained import TrainedNetwork, check_frames_unseen, seen_by
from gazelab.itracker.settings import Settings
from gazelab.itracker.training import OnPass, check_dots, train
from gazelab.itracker.training.processes import own_device

Teacher = TrainedNetwork | IntelGaze

_INTEL_FEATURES = 80
_MOST_FITTED = 5000


def load_teacher(name: str | Path) -> Teacher:
    """`intel`, a folder with Intel's files, or a run."""
    if str(name).lower() == "intel":
        return IntelGaze.load()
    if any(Path(name).glob("*.xml")):
        return IntelGaze.load(Path(name))
    return TrainedNetwork.load(name)


def distill(
    teacher: Teacher | str | Path,
    dataset: Dataset,
    folder: str | Path,
    settings: Settings | None = None,
    progress: Progress | None = None,
    *,
    on_pass: OnPass | None = None,
    overwrite: bool = False,
) -> TrainedNetwork:
    """Train a network on the dots and on a teacher's last layers.

    The teacher sees each frame once, and its answers are kept in the cache.

    Args:
        teacher: A network, a run's folder, `intel`, or a folder with Intel's files.
        dataset: As for `train`.
        folder: For the new run.
        settings: As for `train`. Its three weights balance the dots and the teacher.
        progress: As for `train`.
        on_pass: As for `train`.
        overwrite: As for `train`.
    """
    check_dots(dataset.split("train"))
    if isinstance(teacher, str | Path):
        teacher = load_teacher(teacher)
    if isinstance(teacher, TrainedNetwork):
        teacher.check_fits(dataset)
        dataset.check_unknown_to(teacher.people, "The teacher")
        check_frames_unseen(teacher, "The teacher", dataset)
    lessons = TeacherTargets(teacher, dataset.split("train"), progress)
    return train(
        dataset, folder, settings, progress, lessons=lessons, on_pass=on_pass, overwrite=overwrite
    )


class TeacherTargets:
    """Features are scaled to a mean square of 1. Intel's model knows nothing of this screen, so
    its points are carried onto the training targets by an affine map.
    """

    def __init__(self, teacher: Teacher, frames: Dataset, progress: Progress | None) -> None:
        own = isinstance(teacher, TrainedNetwork)
        self._frames = frames
        self.people: Sequence[str] = ()
        self.seen = seen_by(teacher if isinstance(teacher, TrainedNetwork) else None)
        if isinstance(teacher, TrainedNetwork):
            self.name, self.people = teacher.sha256, teacher.people
            self.n_features, maker = N_FEATURES, _network(teacher)
        else:
            self.name = teacher.reference.sha256
            self.n_features, maker = _INTEL_FEATURES, _intel(teacher)
        self._stored = f"teacher-{self.name[:20]}"
        self._record = np.dtype([("answer", "<f4", (2 + self.n_features,))])
        frames.make(self._stored, self._record, maker, progress)
        rows = np.arange(0, len(frames), len(frames) // _MOST_FITTED + 1)
        answers = self._answers(rows)
        if (known := np.isfinite(answers).all(axis=1)).sum() < 3:
            raise InputError("The teacher finds no face in the training frames. Use train instead.")
        answers, targets = answers[known], frames.targets[rows[known]]
        self._size = max(float(np.sqrt(np.square(answers[:, 2:]).mean())), 1e-6)
        self._onto_screen = np.eye(3, 2) if own else _affine(answers[:, :2], targets)

    def __call__(self, rows: Integers) -> Inputs:
        answers = self._answers(rows)
        taught = np.isfinite(answers).all(axis=1)
        answers[~taught] = 0
        gaze = answers[:, :2] @ self._onto_screen[:2] + self._onto_screen[2]
        return {
            "taught": taught,
            "teacher_gaze": gaze.astype(np.float32),
            "teacher_features": answers[:, 2:] / self._size,
        }

    def _answers(self, rows: Integers) -> NDArray[Any]:
        return self._frames.read(self._stored, self._record, rows)["answer"]


def _network(teacher: TrainedNetwork) -> Maker:
    device = own_device()
    network = teacher.network.eval().to(device)

    def answer(image: Image, row: dict[str, Any]) -> NDArray[np.float32]:
        record = network.cropper.cut(image, Regions(*(row[name] for name in Regions._fields)))
        inputs = network.cropper.views(record, [0])
        inputs["motion"] = np.array([row["motion"]], np.float32)
        with torch.inference_mode():
            gaze, features, _ = network.outputs(**as_tensors(inputs, device))
            return torch.cat([gaze, features], dim=1).cpu().numpy()

    return answer


def _intel(teacher: IntelGaze) -> Maker:
    def answer(image: Image, row: dict[str, Any]) -> NDArray[np.float32]:
        face = thread_follower().mesher(image, Box(*(row[name] for name in MESH_BOX)))
        if (seen := Observation.of(image, face)) is None:
            return np.full(2 + _INTEL_FEATURES, np.nan, np.float32)
        angles, features = teacher.estimate(seen)
        point = Sightlines(seen.head, Camera(), frame_size(image)).points(angles)[0]
        return np.concatenate([point, features]).astype(np.float32)

    return answer


def _affine(points: Floats, targets: Floats) -> Floats:
    """Least absolute deviations, so that blinks and glances away do not decide."""
    design, weights = np.column_stack([points, np.ones(len(points))]), np.ones((len(points), 1))
    for _ in range(8):
        fit = np.linalg.lstsq(design * weights, targets * weights)[0]
        misses = np.linalg.norm(design @ fit - targets, axis=1, keepdims=True)
        weights = (misses + np.median(misses) / 10 + 1e-9) ** -0.5
    return np.asarray(fit)
