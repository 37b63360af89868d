"""A folder that a study was exported to. It stays on record, so that erasures can reach it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import polars as pl

from gazelab.capture.crowd.folder import read_json, write_json, writing
from gazelab.capture.crowd.roster import summaries
from gazelab.capture.crowd.store import Sittings
from gazelab.core.errors import InputError, OutputError
from gazelab.core.outputs import Kind, claim
from gazelab.core.provenance import __version__
from gazelab.formats.gazecapture import subject_name
from gazelab.formats.tables.output import save_table

_MARKER, _LIST = "gazelab-export.json", "participants.csv"
# An export may be shared, so it has no codes and no IDs.
_COLUMNS = (
    *("status", "split", "device", "browser", "dots", "frames"),
    *("face_share", "errors", "reaction_ms", "yaw_sd_deg", "pitch_sd_deg"),
)


def _lists_participants(path: Path) -> bool:
    """The first release kept no record. After its own columns, it had only the survey's."""
    own = ",".join(("participant", *_COLUMNS)).encode()
    with path.open("rb") as file:
        return file.readline().startswith((own + b"\n", own + b",survey: ", own + b',"survey: '))


_PARTICIPANTS = Kind("list of participants", (".csv",), _lists_participants)


class ExportFolder:
    def __init__(self, store: Sittings, path: str | Path) -> None:
        self._store, self.path = store, Path(path).resolve()

    def exists(self) -> bool:
        """Whether the folder is an export of this study. Nothing else is ever changed."""
        try:
            return read_json(self.path / _MARKER).get("study_id") == self._store.folder.study_id
        except InputError:
            return False

    def claim(self, *, overwrite: bool) -> None:
        data = self._store.folder
        with data.locked(), writing(self.path):
            if not self.exists():
                in_use = self.path.exists() and (self.path.is_file() or any(self.path.iterdir()))
                if in_use or self.path.is_relative_to(data.participants):
                    raise OutputError(
                        f"{self.path} is in use, and is no export of this study. "
                        "Give `output` a new or empty folder."
                    )
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                with suppress(OSError):  # It may have been there. Some disks have no modes.
                    self.path.chmod(0o700)
                marker = {"format": "gazelab capture export", "format_version": 1}
                marker |= {"study_id": data.study_id, "written_by": __version__}
                write_json(self.path / _MARKER, marker)
                (self.path / ".gitignore").write_text("*\n")
            claim(self.path / _LIST, _PARTICIPANTS, overwrite=overwrite)
            data.save_state(exports=sorted({*data.state()["exports"], str(self.path)}))
            self.tidy()

    def subject(self, number: int) -> Path:
        return self.path / subject_name(number)

    def scratch(self, number: int) -> Path:
        return self.path / f".partial-{subject_name(number)}"

    def remove(self, number: int) -> None:
        with writing(self.path):
            for folder in (self.subject(number), self.scratch(number)):
                if folder.exists():
                    shutil.rmtree(folder)

    def tidy(self) -> None:
        """Remove those who were erased, and list the rest. The data folder must be locked."""
        for number in erased_numbers(self._store):
            self.remove(number)
        numbers = [int(path.name) for path in self.path.glob("[0-9]" * 5)]
        rows = [
            {"participant": subject_name(summary["participant"])}
            | {name: summary[name] for name in _COLUMNS}
            | {f"survey: {question}": answer for question, answer in summary["survey"].items()}
            for summary in summaries(self._store, numbers)
        ]
        empty = pl.DataFrame(schema=["participant", *_COLUMNS])
        table = pl.DataFrame(rows, infer_schema_length=None) if rows else empty
        with writing(self.path):
            for leftover in self.path.glob(".partial-*.csv"):
                leftover.unlink()
        # Even over an edited list, which would keep the answers of someone who was erased.
        save_table(table, claim(self.path / _LIST, _PARTICIPANTS, overwrite=True))


def note_erased(store: Sittings, number: int) -> None:
    """Keep the bare number, by which an export that was moved away can be cleared later."""
    with store.folder.locked():
        store.folder.save_state(erased_after_export=sorted({*erased_numbers(store), number}))


def erased_numbers(store: Sittings) -> list[int]:
    return list(store.folder.state()["erased_after_export"])


def tidy_exports(store: Sittings) -> list[Path]:
    """Returns the exports that were out of reach, and forgets those that are missing."""
    with store.folder.locked():
        recorded = store.folder.state()["exports"]
        exports = [ExportFolder(store, path) for path in {*recorded, *_exports_inside(store)}]
        missed = [export.path for export in exports if not _tidied(export)]
        store.folder.save_state(exports=sorted(str(e.path) for e in exports if e.exists()))
    return sorted(missed)


def _tidied(export: ExportFolder) -> bool:
    if not export.exists():
        return False
    try:
        export.tidy()
    except OutputError:
        return False
    return True


def _exports_inside(store: Sittings) -> list[str]:
    """Also those that were renamed or copied within the data folder."""
    found = []
    for folder, children, files in os.walk(store.folder.path):
        if _MARKER in files and ExportFolder(store, folder).exists():
            found.append(folder)
        if _MARKER in files or Path(folder) == store.folder.participants:
            children.clear()
    return found
