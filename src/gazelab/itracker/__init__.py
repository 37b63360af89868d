"""Krafka's iTracker: gaze networks, their data, training and export.

Names load on first use, since those that need PyTorch must not stop those that do not.
"""

from typing import Any

import lazy_loader

from gazelab.core.errors import require

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_WITHOUT_TORCH = {"Dataset", "Evaluation", "Settings", "find_recordings", "open_dataset"}


def __getattr__(name: str) -> Any:
    if name in __all__ and name not in _WITHOUT_TORCH:
        require("A gaze network", "torch")
    return _load(name)
