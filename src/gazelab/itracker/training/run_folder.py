"""A run's folder: whose it is, where the run stands, and its checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout
from torch import Tensor

from gazelab.core.errors import OutputError
from gazelab.core.outputs import Kind, Outputs, ResultFolder
from gazelab.core.outputs.atomic import check_writable
from gazelab.core.outputs.kinds import came_with
from gazelab.formats.tables.output import save_table
from gazelab.itracker.networks.trained import CHECKPOINT_FILE, FORMAT, MODEL_FILE, TrainedNetwork

CURVES_FILE, CURVES_PICTURE, PROBLEMS_FILE = "curves.csv", "curves.png", "frames-used.csv"
_WHAT = {"data": "other frames", "start": "other first weights", "teacher": "another teacher"}


class RunFolder:
    def __init__(self, path: str | Path, overwrite: bool = False) -> None:
        self.path, self.overwrite = Path(path), overwrite
        self.model, self.checkpoint = self.path / MODEL_FILE, self.path / CHECKPOINT_FILE

    def claim(self, *inputs: str | Path) -> ResultFolder:
        """Fail before the work if the run would replace what is not its own.

        `inputs` are files, or the folders of other runs.
        """
        read = (Path(run, name) for run in inputs for name in ("", MODEL_FILE, CHECKPOINT_FILE))
        outputs = Outputs(*(file for file in read if file.is_file()), overwrite=self.overwrite)
        files = outputs.folder(self.path, Kind("training run", recognises=self._came_with_run))
        for name in (CURVES_FILE, CURVES_PICTURE, PROBLEMS_FILE):
            files.claim(name)
        for file in (self.model, self.checkpoint):
            outputs.claim(file, FORMAT.kind)
        return files

    def _came_with_run(self, path: Path) -> bool:
        return came_with(self.model, path) or came_with(self.checkpoint, path)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        check_writable(self.model)
        try:
            with FileLock(self.path / ".lock", timeout=0):
                self._files = self.claim()
                yield
        except Timeout as error:
            raise OutputError(
                f"Another run is training in {self.path}. Wait for it, or choose another folder."
            ) from error

    def earlier(self, wanted: TrainedNetwork) -> tuple[TrainedNetwork, dict[str, Tensor]] | None:
        """This same run as far as it got. Another run's results need `overwrite`.

        An unfinished run may go on at another rate, which is the way out of a loss that is NaN.
        """
        file = next((each for each in (self.model, self.checkpoint) if each.exists()), None)
        if file is None or (self.overwrite and not FORMAT.manifest_of(file)):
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
            if self.overwrite:
                return None
            raise OutputError(
                f"{self.path} holds a run with {(changed or differences)[0]}. "
                "Choose another folder, or set `overwrite`."
            )
        found.settings = wanted.settings
        return found, extra

    def begin(self, problems: pl.DataFrame, *, afresh: bool) -> None:
        if afresh:
            for other_run in (self.model, self.checkpoint):
                other_run.unlink(missing_ok=True)
            self._files.remove([CURVES_FILE, CURVES_PICTURE])
        save_table(problems, self._files.claim(PROBLEMS_FILE))

    def keep(self, trained: TrainedNetwork, extra: dict[str, Tensor]) -> None:
        trained.save(self.checkpoint, extra)
        if trained.curves:
            save_table(
                pl.DataFrame(trained.curves), self._files.claim(CURVES_FILE), trained.provenance
            )

    def finish(self, trained: TrainedNetwork) -> None:
        trained.save(self.model)
        for spent in (self.checkpoint, *self.path.glob(".partial-*")):
            spent.unlink(missing_ok=True)
