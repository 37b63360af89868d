"""Making sure that a network is scored on what it has not seen."""

import polars as pl

from gazelab.core.errors import InputError
from gazelab.itracker.dataset import Dataset
from gazelab.itracker.trained import TrainedNetwork


def held_out(dataset: Dataset, split: str, what: str = "The data") -> Dataset:
    if split not in ("test", "val"):
        raise InputError(f"--on is '{split}'. Give test or val: a score needs unseen frames.")
    if not len(frames := dataset.split(split)):
        present = " and ".join(dataset.frames["split"].unique().sort())
        raise InputError(
            f"{what} has no usable frame in the split '{split}', only in {present}. Give "
            f"--split {split} for recordings that were not trained on, or score another with --on."
        )
    return frames


def check_unseen(trained: TrainedNetwork, name: str, dataset: Dataset, test: Dataset) -> list[str]:
    """Raise if the network knows the `test` people or frames. A known lone person gets a note."""
    dataset.check_unknown_to(trained.people, name)
    known = test.frames.filter(pl.col("person").is_in(trained.people))
    if known.is_empty():
        return []
    person, own = known["person"][0], dataset.split("train")
    if not len(own) or own.digest != trained.run["data"]:
        raise InputError(
            f"{name} was trained on person '{person}', so these frames may be known to it. To "
            "score another sitting, give its training recordings too, as they were given in "
            "training. If this is someone else, name them with --person."
        )
    return [
        "The network was trained on other recordings of this person. The figures describe another "
        "sitting, and say nothing about other people."
    ]
