"""A model of the transformers library from a verified file of weights. Needs the extra `deep`."""

from logging import ERROR
from pathlib import Path
from typing import Any

import safetensors.torch
from transformers.utils import logging


def load_transformer(kind: Any, config: Any, weights: Path) -> Any:
    """Without the library's progress bar, and its list of the heads that are not used."""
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
