"""The `.gaze` file: a recording, whole, as a zip of JSON and Parquet."""

import io
from dataclasses import asdict
from pathlib import Path

import polars as pl

from gazelab.core.archive import ArchiveFormat
from gazelab.core.recording import Recording
from gazelab.core.screen import Screen
from gazelab.core.units import Unit

FORMAT = ArchiveFormat("gazelab recording", version=1)


def write_gaze(recording: Recording, path: str | Path) -> None:
    samples = io.BytesIO()
    recording.samples.write_parquet(samples)
    manifest = {
        "unit": recording.unit,
        "screen": recording.screen and asdict(recording.screen),
        "metadata": dict(recording.metadata),
    }
    FORMAT.write(path, manifest, {"samples.parquet": samples.getvalue()})


def read_gaze(path: str | Path) -> Recording:
    with FORMAT.open(path) as (manifest, archive):
        return Recording(
            samples=pl.read_parquet(archive.read("samples.parquet")),
            unit=Unit(manifest["unit"]),
            screen=manifest["screen"] and Screen(**manifest["screen"]),
            metadata=manifest["metadata"],
        )
