"""Krafka's iTracker: gaze networks, their data, training and export.

Names load on first use, since those that need PyTorch must not stop those that do not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gazelab.core.extras import require

if TYPE_CHECKING:
    from gazelab.itracker.alexnet import load_alexnet
    from gazelab.itracker.compact import CompactITracker
    from gazelab.itracker.dataset import Dataset, open_dataset
    from gazelab.itracker.distillation import distill
    from gazelab.itracker.evaluation import evaluate, load_run
    from gazelab.itracker.exporting import export
    from gazelab.itracker.findings import Evaluation
    from gazelab.itracker.finetuning import finetune
    from gazelab.itracker.networks import ITracker, RealtimeITracker
    from gazelab.itracker.personal import PersonalCalibration
    from gazelab.itracker.prediction import predict
    from gazelab.itracker.settings import Settings
    from gazelab.itracker.sources import find_recordings
    from gazelab.itracker.trained import TrainedNetwork
    from gazelab.itracker.training import train

_HOMES = {
    "CompactITracker": "compact",
    "Dataset": "dataset",
    "Evaluation": "findings",
    "ITracker": "networks",
    "PersonalCalibration": "personal",
    "RealtimeITracker": "networks",
    "Settings": "settings",
    "TrainedNetwork": "trained",
    "distill": "distillation",
    "evaluate": "evaluation",
    "export": "exporting",
    "find_recordings": "sources",
    "finetune": "finetuning",
    "load_alexnet": "alexnet",
    "load_run": "evaluation",
    "open_dataset": "dataset",
    "predict": "prediction",
    "train": "training",
}
_WITHOUT_TORCH = {"dataset", "settings", "sources"}

__all__ = [
    "CompactITracker",
    "Dataset",
    "Evaluation",
    "ITracker",
    "PersonalCalibration",
    "RealtimeITracker",
    "Settings",
    "TrainedNetwork",
    "distill",
    "evaluate",
    "export",
    "find_recordings",
    "finetune",
    "load_alexnet",
    "load_run",
    "open_dataset",
    "predict",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gazelab.itracker' has no attribute {name!r}")
    if _HOMES[name] not in _WITHOUT_TORCH:
        require("A gaze network", "torch", "safetensors")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
