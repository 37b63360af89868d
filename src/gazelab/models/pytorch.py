"""Loading PyTorch models, and where they run. Needs the extra `deep`."""

from logging import ERROR
from pathlib import Path
from typing import Any

import safetensors.torch
import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def load_transformer(kind: Any, config: Any, weights: Path) -> Any:
    """Without the library's progress bar, and its list of the heads that are not used."""
    from transformers.utils import logging  # Slow to import.

    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        stored = safetensors.torch.load_file(weights)
        return kind.from_pretrained(None, config=config, state_dict=stored)
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
