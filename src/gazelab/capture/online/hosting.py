"""Which files of an experiment's folder are public, and copies of the images that were shown."""

import filecmp
import logging
import os
import shutil
import threading
import time
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from starlette.responses import Response
from starlette.types import Scope

from gazelab.capture.crowd.folder import STATE_FILE, writing
from gazelab.capture.web.server import PageFiles
from gazelab.core.errors import InputError
from gazelab.core.file_names import STIMULUS_IMAGE_SUFFIXES
from gazelab.core.outputs import record
from gazelab.core.outputs.atomic import atomic_write

API = "gazelab-api"
_PRIVATE_SUFFIXES = (".toml", ".pem", ".key", ".sqlite3", ".gaze", ".cal")
_PRIVATE_FOLDERS_HAVE = (STATE_FILE, "gazelab-export.json", "gazelab-study.json")
_RESULT_TABLES = (".csv", ".parquet")
_MAX_PATH = 1000
_log = logging.getLogger(__name__)


class Experiment(PageFiles):
    """The researcher's folder, without dot files, settings, data, results and `hidden`."""

    def __init__(self, folder: str | Path, hidden: Collection[str | Path] = ()) -> None:
        self.root = Path(folder).resolve()
        if not (self.root / "index.html").is_file():
            raise InputError(
                f"{folder} has no index.html. Give the experiment's folder, or make one with "
                "`gazelab online init`."
            )
        self._hidden = [Path(file).stat() for file in hidden]
        super().__init__(directory=self.root, html=True)

    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        found, status = super().lookup_path(path)  # With links resolved, and inside the folder.
        if status is None or any(os.path.samestat(status, one) for one in self._hidden):
            return "", None
        file = Path(found)
        names = (*Path(path).parts, *file.relative_to(self.root).parts)
        folders = file.parents[: max(len(file.relative_to(self.root).parts) - 1, 0)]
        # A folder is told by what it holds, as a disk may take DATA and data for one name.
        is_private = (
            any(name.startswith(".") for name in names)
            or any(suffix in _PRIVATE_SUFFIXES for suffix in map(str.lower, file.suffixes))
            or any((folder / mark).exists() for folder in folders for mark in _PRIVATE_FOLDERS_HAVE)
            or (file.suffix.lower() in _RESULT_TABLES and record.sidecar(file).exists())
        )
        return ("", None) if is_private else (found, status)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # The page is the researcher's own, with inline scripts. Preloading needs the cache.
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        response.headers["Cache-Control"] = "no-cache"
        # By this saving.js knows its host. It is relative, as a proxy may add a folder in front.
        response.headers["Gazelab-Api"] = "../" * (len(Path(path).parts) - 1) + f"{API}/"
        return response


class Stimuli:
    """Each image that a trial names is copied to `folder`, so the data is whole by itself."""

    def __init__(self, experiment: Experiment, folder: Path) -> None:
        self._experiment, self._folder = experiment, folder
        self._copied: dict[str, tuple[int, int]] = {}
        self._copying = threading.Lock()

    def keep(self, stimulus: object) -> None:
        if not isinstance(stimulus, str) or len(stimulus) > _MAX_PATH:
            return
        name = PurePosixPath(unquote(stimulus).lstrip("/"))
        if name.suffix.lower() not in STIMULUS_IMAGE_SUFFIXES:
            return
        try:
            found, status = self._experiment.lookup_path(str(name))
        except (OSError, ValueError):  # No file can have that name.
            return
        if status is None or not Path(found).is_file():
            return
        with self._copying:
            if self._copied.get(found) != (stamp := (status.st_size, status.st_mtime_ns)):
                self._copy(Path(found))
                self._copied[found] = stamp

    def _copy(self, image: Path) -> None:
        copy = self._folder / image.relative_to(self._experiment.root)
        with writing(copy):
            if copy.exists():
                if filecmp.cmp(image, copy, shallow=False):
                    return
                earlier = copy.with_name(f".{time.strftime('%Y%m%d-%H%M%S')}-{copy.name}")
                copy.replace(earlier)
                _log.warning(
                    "%s has changed since participants saw it. Their gaze will be drawn on the "
                    "new image. The old one is kept as %s.",
                    image,
                    earlier,
                )
            with atomic_write(copy) as scratch:
                shutil.copyfile(image, scratch)
