"""Which reader a file or a folder needs."""

from pathlib import Path
from typing import Protocol

from gazelab.core.archive import MANIFEST
from gazelab.core.errors import InputError, listing
from gazelab.core.recording import Recording
from gazelab.core.recording.gaze_file import read_gaze
from gazelab.formats import iohub, stored, xdf
from gazelab.formats.assembly import Draft
from gazelab.formats.bids import reader as bids
from gazelab.formats.bids.layout import stem
from gazelab.formats.datasets import dogsview
from gazelab.formats.eyelink import asc as eyelink_asc
from gazelab.formats.eyelink import edf as eyelink_edf
from gazelab.formats.pupil_labs import cloud as pupil_cloud
from gazelab.formats.pupil_labs import core as pupil_core
from gazelab.formats.pupil_labs import native as pupil_native
from gazelab.formats.smi import events as smi_events
from gazelab.formats.smi import samples as smi_samples
from gazelab.formats.tables import gazepoint
from gazelab.formats.tables import lids as lid_table
from gazelab.formats.tables import plain as plain_table
from gazelab.formats.tables import reader as table_reader
from gazelab.formats.tables.source import TableSource
from gazelab.formats.tobii import export as tobii_export
from gazelab.formats.tobii import glasses as tobii_glasses
from gazelab.formats.web import jspsych


class Reader(Protocol):
    """A format's module."""

    def recognises(self, source: TableSource) -> bool: ...

    def read(self, source: TableSource) -> Draft | Recording: ...


# Formats with a signature come first, and the table that any columns could make comes last.
READERS: tuple[Reader, ...] = (
    pupil_native,
    bids,
    eyelink_edf,
    xdf,
    iohub,
    eyelink_asc,
    tobii_glasses,
    jspsych,
    dogsview,
    pupil_core,
    smi_events,
    smi_samples,
    tobii_export,
    table_reader,
    pupil_cloud,
    gazepoint,
    lid_table,
    plain_table,
)
_TAKE_COLUMNS: tuple[Reader, ...] = (xdf, table_reader, lid_table, plain_table)
# The file that leads a recording's folder, the most complete first.
_LEADING_FILES = (
    "gaze_200hz.raw",
    "gaze ps1.raw",
    "gaze.pldata",
    "gaze.csv",
    "gaze_positions.csv",
    "gazedata*",
    "livedata.json*",
    "segments/*/livedata.json*",
    "*_all_gaze.csv",
    "*Gaze_Mapper*.pldata",
    "exports/*/gaze_positions.csv",
)
_BIDS_FILES = [
    f"{above}sub-*_physio.tsv*" for above in ("", "*/", "ses-*/*/", "sub-*/*/", "sub-*/ses-*/*/")
]


def open_recording(source: TableSource) -> Recording:
    name = source.path.name
    if source.path.is_dir():
        name = source.path.resolve().name
        source = source.at(leading_file(source))
    if not source.head:
        if not (bids.recognises(source) or pupil_native.recognises(source)):
            raise InputError(f"{source.path} is empty. Copy or export it again from its source.")
    elif source.path.suffix.lower() == ".gaze" or source.head[30:43] == MANIFEST.encode():
        return read_gaze(source.path)
    with source.parsing():
        if not source.options.columns and (own := stored.read(source)):
            return own
        readers = _TAKE_COLUMNS if source.options.columns else READERS
        reader = next((reader for reader in readers if reader.recognises(source)), None)
        if reader is None:
            raise _unknown(source)
        found = reader.read(source)
        if isinstance(found, Recording):
            return found
        found.metadata["source"] = name
        return found.finish(source)


def leading_file(source: TableSource) -> Path:
    folder = source.path
    for pattern in _LEADING_FILES:
        if paths := {str(path.relative_to(folder)): path for path in sorted(folder.glob(pattern))}:
            return paths[source.choose(paths, "recordings")]
    physio = sorted(path for pattern in _BIDS_FILES for path in folder.glob(pattern))
    if paths := {stem(path): path for path in physio if bids.is_eye_tracking(source.at(path))}:
        return paths[source.choose(paths, "recordings")]
    raise InputError(f"{folder} is not the folder of one recording. Give one of the files in it.")


def _unknown(source: TableSource) -> InputError:
    start = f"{source.path} is in no format that gazelab knows."
    if source.head.startswith(b"0       "):
        return InputError(f"{start} It is a European Data Format file, not an EyeLink EDF.")
    split = (header.names for header in source.headers[:50] if header.separator != " ")
    rows = [names for cells in split if len(names := [name for name in cells if name]) > 1]
    is_text = source.is_parquet or all(name.isprintable() for names in rows for name in names)
    if not rows or not is_text or source.head_text.lstrip().startswith(("{", "<")):
        return InputError(f"{start} Export it as text, and name a table's columns with `columns`.")
    names = max(rows[:3], key=len)
    return InputError(
        f"{start} If it is a table of samples, say which of its columns "
        f"({listing(names)}) are which, as in `columns={{'time': 'T', 'x': 'GX', 'y': 'GY'}}`."
    )
