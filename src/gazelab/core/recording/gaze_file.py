"""The `.gaze` file: a recording, whole, as a zip of JSON and Parquet."""

import io
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.archive import ArchiveFormat
from gazelab.core.recording import Recording
from gazelab.core.recording.tables import SCHEMAS
from gazelab.core.screen import Screen
from gazelab.core.units import Unit

FORMAT = ArchiveFormat("gazelab recording", version=1)


def write_gaze(recording: Recording, path: str | Path, **more: Any) -> None:
    """It replaces what is there. `gazelab.write` is for results."""
    members = {}
    for name, table in {"samples": recording.samples, **recording.tables}.items():
        if name == "samples" or len(table):
            content = io.BytesIO()
            table.write_parquet(content)
            members[f"{name}.parquet"] = content.getvalue()
    FORMAT.write(path, describe(recording) | more, members)


def read_gaze(path: str | Path) -> Recording:
    with FORMAT.open(path) as (manifest, archive):
        stored = [name for name in SCHEMAS if f"{name}.parquet" in archive.namelist()]
        tables = {
            name: pl.read_parquet(archive.read(f"{name}.parquet")) for name in ["samples", *stored]
        }
        return restore(manifest, tables)


def describe(recording: Recording) -> dict[str, Any]:
    """All but a recording's tables, as JSON data."""
    return {
        "unit": recording.unit,
        "screen": recording.screen and asdict(recording.screen),
        "px_per_degree": recording.px_per_degree,
        "metadata": dict(recording.metadata),
    }


def restore(description: Mapping[str, Any], tables: Mapping[str, Any]) -> Recording:
    """The recording that `describe` described."""
    return Recording(
        unit=Unit(description["unit"]),
        screen=description["screen"] and Screen(**description["screen"]),
        px_per_degree=description.get("px_per_degree"),
        metadata=description["metadata"],
        **tables,
    )
