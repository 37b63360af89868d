"""A run's folder: whose it is, where the run stands, and its checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout
from torch import Tensor

from gazelab.core.atomic import check_writable
from gazelab.core.errors import OutputError
from gazelab.formats.table_output import write_table
from gazelab.itracker.trained import CHECKPOINT_FILE, MODEL_FILE, TrainedNetwork

CURVES_FILE, PROBLEMS_FILE = "curves.csv", "frames-used.csv"
_WHAT = {"data": "other frames", "start": "other first weights", "teacher": "another teacher"}


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.model, self.checkpoint = self.path / MODEL_FILE, self.path / CHECKPOINT_FILE

    @contextmanager
    def claimed(self) -> Iterator[None]:
        check_writable(self.model)
        try:
            with FileLock(self.path / ".lock", timeout=0):
                yield
        except Timeout as error:
            raise OutputError(
                f"Another run is training in {self.path}. Wait for it, or choose another folder."
            ) from error

    def earlier(self, wanted: TrainedNetwork) -> tuple[TrainedNetwork, dict[str, Tensor]] | None:
        """This same run as far as it got. Another run's results are never replaced.

        An unfinished run may go on at another rate, which is the way out of a loss that is NaN.
        """
        file = next((each for each in (self.model, self.checkpoint) if each.exists()), None)
        if file is None:
            return None
        found, extra = TrainedNetwork.load_with_extra(file)
        if found.run.get("step") == 0:  # It was stopped before it had anything to lose.
            return None
        differences = [
            words for key, words in _WHAT.items() if found.run.get(key) != wanted.run[key]
        ]
        # Two sittings can have the very same dots.
        if found.run.get("seen", wanted.run["seen"]) != wanted.run["seen"]:
            differences.append(_WHAT["data"])
        changed = [
            f"{key} {found.settings.get(key)}, not {value}"
            for key, value in wanted.settings.items()
            if found.settings.get(key) != value and (key != "rate" or file == self.model)
        ]
        if differences or changed:
            raise OutputError(
                f"{self.path} holds a run with {(changed or differences)[0]}. "
                "Choose another folder, or delete that one."
            )
        found.settings = wanted.settings
        return found, extra

    def keep(self, trained: TrainedNetwork, extra: dict[str, Tensor]) -> None:
        trained.save(self.checkpoint, extra)
        if trained.curves:
            write_table(pl.DataFrame(trained.curves), self.path / CURVES_FILE)

    def finish(self, trained: TrainedNetwork) -> None:
        trained.save(self.model)
        for spent in (self.checkpoint, *self.path.glob(".partial-*")):
            spent.unlink(missing_ok=True)
