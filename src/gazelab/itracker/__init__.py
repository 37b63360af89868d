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
    from gazelab.itracker.exporting import export
    from gazelab.itracker.finetuning import finetune
    from gazelab.itracker.networks import ITracker, RealtimeITracker
    from gazelab.itracker.prediction import predict
    from gazelab.itracker.settings import Settings
    from gazelab.itracker.sources import find_recordings
    from gazelab.itracker.trained import TrainedNetwork
    from gazelab.itracker.training import train

_HOMES = {
    "CompactITracker": "compact",
    "Dataset": "dataset",
    "ITracker": "networks",
    "RealtimeITracker": "networks",
    "Settings": "settings",
    "TrainedNetwork": "trained",
    "distill": "distillation",
    "export": "exporting",
    "find_recordings": "sources",
    "finetune": "finetuning",
    "load_alexnet": "alexnet",
    "open_dataset": "dataset",
    "predict": "prediction",
    "train": "training",
}
_WITHOUT_TORCH = {"dataset", "settings", "sources"}

__all__ = [
    "CompactITracker",
    "Dataset",
    "ITracker",
    "RealtimeITracker",
    "Settings",
    "TrainedNetwork",
    "distill",
    "export",
    "find_recordings",
    "finetune",
    "load_alexnet",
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
