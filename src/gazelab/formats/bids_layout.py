"""The names, inheritance and cell text of BIDS files, for reading and for writing."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.formats.source import Source
from gazelab.formats.table_output import FORMULA_START, as_spreadsheet_text

COLUMNS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
PHYSIO_NAME = re.compile(r"(sub-.+?)(_recording-[^_]+)?_physio\.tsv(\.gz)?")
# BIDS readers split at every tab and line end, so a cell holds Unicode's pictures of them.
_CONTROLS, _PICTURES = ["\t", "\n", "\r"], ["\u2409", "\u240a", "\u240d"]


def stem(path: Path) -> str:
    """The name that the files of one recording share."""
    return PHYSIO_NAME.sub(r"\1", path.name)


def data_files(folder: Path, name: str) -> list[Path]:
    own = re.compile(
        rf"{re.escape(name)}(_recording-[^_]+)?_(physio|physioevents|events)\.(tsv|tsv\.gz|json)"
    )
    return sorted(path for path in folder.iterdir() if own.fullmatch(path.name))


def remainder_path(root: Path, name: str) -> Path:
    return root / "sourcedata" / "gazelab" / f"{name}.json"


def folders_above(path: Path) -> list[Path]:
    """The folders from the data set's top down to the file's own."""
    above = list(path.absolute().parents[:5])
    tops = (
        index
        for index, folder in enumerate(above)
        if (folder / "dataset_description.json").is_file()
    )
    return above[next(tops, 0) :: -1]


def sidecar_of(source: Source, suffix: str) -> dict[str, Any]:
    """The JSON that applies to a file: what lies nearer, or is named more fully, wins."""
    entities = set(source.path.name.split("_")[:-1])
    merged: dict[str, Any] = {}
    for folder in folders_above(source.path):
        for path in sorted(folder.glob(f"*{suffix}.json"), key=lambda path: len(path.name)):
            *own, last = path.stem.split("_")
            if last == suffix and set(own) <= entities:
                merged |= source.at(path).json()
    return merged


def as_tsv(table: pl.DataFrame, *, header: bool) -> bytes:
    texts = pl.col(pl.String).str.replace("^('*n/a)$", "'$1").str.replace_many(_CONTROLS, _PICTURES)
    table = as_spreadsheet_text(table).with_columns(texts.replace("", None)).fill_nan(None)
    return table.write_csv(separator="\t", include_header=header, null_value="n/a").encode()


def unescape(text: pl.Series) -> pl.Series:
    """The text that `as_tsv` was given."""
    text = text.str.replace_many(_PICTURES, _CONTROLS)
    return text.str.replace(f"^'({FORMULA_START}|'*n/a$)", "$1")
