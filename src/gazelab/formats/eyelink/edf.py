"""EyeLink EDF, through SR Research's library as the eyelinkio package ships it.

That library prints to the terminal and can crash on a damaged file, so it runs in a process of
its own, `edf_dump`, whose ASC text is then read like any other.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from gazelab.core.errors import InputError, require
from gazelab.formats.assembly import Draft
from gazelab.formats.eyelink import asc
from gazelab.formats.source import Source


def recognises(source: Source) -> bool:
    return source.head.startswith(b"SR_RESEARCH")


def read(source: Source) -> Draft:
    require(f"Reading {source.path}", "eyelinkio")
    with tempfile.TemporaryDirectory() as folder:
        # The copy is unpacked, and has a name that the library can open on any system.
        with (Path(folder) / "in.edf").open("wb") as copy:
            copy.writelines(source.pieces(2**24, asc.MAX_BYTES))
        command = [sys.executable, "-m", "gazelab.formats.eyelink.edf_dump", "in.edf", "out.asc"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        text = source.at(Path(folder) / "out.asc")
        if done.returncode or not text.path.is_file():
            *_, cause = ["it crashed", *done.stderr.decode(errors="replace").strip().splitlines()]
            raise InputError(
                f"SR Research's library cannot read {source.path} ({cause}). "
                "Copy the file again from the tracker, or convert it with edf2asc -failsafe."
            )
        draft = asc.parse(source, text.pieces(2**23, asc.MAX_BYTES))
        if text.head.startswith(b"** CUT SHORT"):
            stamps = draft.samples.get_column("time", default=pl.Series([], dtype=pl.Float64))
            source.note_cut(
                f"the record after time stamp {stamps[-1]:.0f}"
                if len(stamps)
                else "its first records"
            )
    return replace(draft, format="eyelink_edf")
