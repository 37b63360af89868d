"""What `describe` finds, and the folder that holds it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from gazelab.core.archive import parse_json
from gazelab.core.errors import InputError
from gazelab.core.outputs import Kind, Outputs, ResultFolder, write_result
from gazelab.core.outputs.kinds import DESCRIPTION_PAGE, came_with
from gazelab.formats.tables.output import FORMULA_START, save_table

FORMAT, FORMAT_VERSION = "gazelab description", 1
FACTS_FILE, CACHE_FILE, PAGE_FILE = "description.json", "detections.cache", "description.html"
TABLE_FILES = {
    **{
        name: f"{name}.csv"
        for name in ("sessions", "triplets", "episodes", "objects", "looks", "dwell", "tracks")
    },
    "scores": "scores.parquet",
    "frames": "gaze_frames.parquet",
    "events": "events.parquet",
}
_WORDS = ("subject", "relation", "object", "label", "looked_at")
_COUNTS = (
    *("session", "frame", "key_frame", "event", "fixations", "visits"),
    *("track", "subject_track", "object_track"),
)


@dataclass(frozen=True, eq=False)
class Description:
    """The tables that `describe` wrote for one recording. `Description.load` opens them again.

    Times are seconds from the first scene frame, and positions are pixels of that frame.

    Attributes:
        folder: Where they are.
        facts: The sources, the geometry and the provenance.
        sessions: When the wearer attended, and what they `looked_at` most.
        triplets: What happened near the gaze in each step of each session.
        episodes: Each unbroken run of a triplet in the whole video, attended or not.
        objects: The tracked boxes at each step.
        looks: Fixations and pursuits by what they fall on.
        dwell: The measures of areas of interest for each kind of object.
        tracks: The same for each object.
        scores: Every thing and triplet at each moment, with its `gaze_weight`.
        frames: The gaze in every frame, and what it is on.
        events: Eye movements, with the head's motion taken out.
    """

    folder: Path
    facts: dict[str, Any]
    sessions: pl.DataFrame
    triplets: pl.DataFrame
    episodes: pl.DataFrame
    objects: pl.DataFrame
    looks: pl.DataFrame
    dwell: pl.DataFrame
    tracks: pl.DataFrame
    scores: pl.DataFrame
    frames: pl.DataFrame
    events: pl.DataFrame

    def save(self, files: ResultFolder | None = None, *, overwrite: bool = False) -> None:
        files = files or claim_description(Outputs(overwrite=overwrite), self.folder)
        facts = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.facts}
        with write_result(files.claim(FACTS_FILE)) as scratch:
            scratch.write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")
        for name, file in TABLE_FILES.items():
            table = getattr(self, name)
            if file.endswith(".csv"):
                table = table.with_columns(pl.col(pl.Float64).round(6))
            save_table(table, files.claim(file))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        try:
            facts = parse_json((folder / FACTS_FILE).read_bytes())
            if facts["format_version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a later gazelab. Upgrade to open it.")
            tables = {name: _read(folder / file) for name, file in TABLE_FILES.items()}
        except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"{folder} is not as 'gazelab attention describe' wrote it: a file is missing or "
                "damaged. Check the name, or run that command again."
            ) from error
        return cls(folder, facts, **tables)


def _read(path: Path) -> pl.DataFrame:
    if path.suffix == ".parquet":
        return pl.read_parquet(path.read_bytes())
    table = pl.read_csv(path.read_bytes(), infer_schema=False)
    return table.select(
        pl.col(name).str.replace(f"^'({FORMULA_START})", "$1")
        if name in _WORDS
        else pl.col(name).cast(pl.Int64 if name in _COUNTS else pl.Float64)
        for name in table.columns
    )


def key_frame_path(folder: str | Path, session: int) -> Path:
    return Path(folder) / "key_frames" / f"session-{session:04}.jpg"


def key_frame_files(folder: str | Path) -> list[Path]:
    """Not a user's own copy, such as "session-0001 marked.jpg"."""
    files = key_frame_path(folder, 1).parent.glob("session-*.jpg")
    return [file for file in files if re.fullmatch(r"session-\d{4,}", file.stem)]


def key_frame(folder: str | Path, session: int | str) -> Path | None:
    """The picture of a session, with gaze and boxes drawn in, if `describe` left one."""
    if not str(session).isdecimal():
        return None
    path = key_frame_path(folder, int(session))
    return path if path.is_file() else None


def is_description(folder: str | Path) -> bool:
    facts = Path(folder) / FACTS_FILE
    return facts.is_file() and f'"{FORMAT}"'.encode() in facts.read_bytes()


def claim_description(outputs: Outputs, folder: Path) -> ResultFolder:
    """Names such as aois.csv and sessions.csv are likely ones for a user's own work."""

    def is_earlier(path: Path) -> bool:
        # The pictures come long after the facts. A corrected folder has no scores.
        dated = folder / FACTS_FILE if path.suffix in (".jpg", ".html") else path
        is_whole = is_description(folder) and (folder / TABLE_FILES["scores"]).exists()
        return is_whole and came_with(folder / FACTS_FILE, dated)

    files = outputs.folder(folder, Kind(DESCRIPTION_PAGE.name, recognises=is_earlier))
    for name in (FACTS_FILE, *TABLE_FILES.values()):
        files.claim(name)
    return files
