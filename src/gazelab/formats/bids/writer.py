"""A recording written into a BIDS data set."""

import gzip
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gazelab.core.errors import OutputError
from gazelab.core.outputs import Outputs
from gazelab.core.outputs.atomic import atomic_write
from gazelab.core.provenance import __version__
from gazelab.core.recording import Recording
from gazelab.core.recording.tables import SCHEMAS
from gazelab.formats import stored
from gazelab.formats.assembly import EYES, unique_names
from gazelab.formats.bids.layout import (
    COLUMNS,
    UNIT_NAMES,
    as_tsv,
    data_files,
    header_path,
    presentation,
)

BIDS_VERSION = "1.11.1"
_DESCRIPTIONS = {
    "timestamp": "Seconds from the start of the recording.",
    "x_coordinate": "Horizontal gaze position, growing to the right.",
    "y_coordinate": "Vertical gaze position, growing downwards.",
    "block": "Changes where the tracker stopped and started again.",
}
# BIDS gives these names a meaning and a type, which a user's own column may not have.
_RESERVED = {"duration", "sample", "response_time", "hed", "stim_file", "channel", "value"}
_RESERVED |= {"timestamp", "cardiac", "respiratory", "trigger", *COLUMNS.values()}


@dataclass(frozen=True)
class _Eye:
    """One physio file: the column of the samples behind each of its columns."""

    name: str
    columns: dict[str, str]


def write_bids(
    recording: Recording,
    folder: str | Path,
    *,
    subject: str | None = None,
    task: str = "gaze",
    session: str | None = None,
    run: int | None = None,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> Path:
    """Add a recording to the BIDS data set in `folder`, which is made if need be.

    `subject` defaults to the name of the source file. Returns the folder of the recording's files.
    `inputs` are the files that it was read from, which not even `overwrite` replaces.
    """
    root, rate = Path(folder), recording.rate_hz
    if rate is None:
        raise OutputError(
            "BIDS eye-tracking needs samples with time stamps, and this recording has none. "
            "Write it as .gaze instead."
        )
    if subject is None:
        source = str(recording.metadata.get("source", "")).removeprefix("sub-")
        subject = re.sub("[^A-Za-z0-9]", "", re.split(r"\.|_(?:ses|task)-", source)[0]) or "01"
    labels = {"sub": subject, "ses": session, "task": task, "run": run}
    entities = [_entity(name, str(label)) for name, label in labels.items() if label is not None]
    name = "_".join(entities)
    place = root.joinpath(*entities[: 2 if session is not None else 1], "beh")
    earlier = data_files(place, name) if place.is_dir() else []
    if read := next(filter(Outputs(*inputs).uses, earlier), None):
        raise OutputError(f"{read} is read by this command. Give another `run`, or another folder.")
    if earlier and not overwrite:
        raise OutputError(
            f"{root} already holds {name}. Give another `subject`, `session`, `task` or `run`, "
            "or `overwrite=True`."
        )
    eyes, twins = _eyes(recording.samples)
    files = _events_files(recording, task)
    for number, eye in enumerate(eyes, 1):
        own = _eye_files(recording, eye, rate, eyes, task)
        files |= {f"recording-eye{number}_{suffix}": content for suffix, content in own.items()}
    _write_once(root / "dataset_description.json", _json(_description(root)))
    for suffix, content in files.items():
        _write(place / f"{name}_{suffix}", content)
    for path in earlier:
        if path.name.removeprefix(f"{name}_") not in files:
            path.unlink()
    _add_participant(root, entities[0])
    stored.write_beside(header_path(root, name), recording, data_files(place, name), twins=twins)
    return place


def _entity(name: str, label: str) -> str:
    label = label.removeprefix(f"{name}-")
    if not re.fullmatch("[A-Za-z0-9]+", label):
        raise OutputError(f"'{label}' cannot be a BIDS {name} label. Use letters and digits only.")
    return f"{name}-{label}"


def _eyes(samples: pl.DataFrame) -> tuple[list[_Eye], dict[str, str]]:
    """The physio files, and the combined columns that only repeat the one tracked eye."""
    tracked = [eye for eye in EYES if f"{eye}_x" in samples and f"{eye}_y" in samples]
    twins = (
        {name: f"{tracked[0]}_{name}" for name in COLUMNS if name in samples}
        if len(tracked) == 1
        else {}
    )
    if not all(
        twin in samples and samples[name].equals(samples[twin]) for name, twin in twins.items()
    ):
        twins = {}
    prefixes = {eye: f"{eye}_" for eye in tracked} | ({} if twins else {"cyclopean": ""})
    eyes = [
        _Eye(
            eye,
            {"timestamp": "time"}
            | {
                column: prefix + name
                for name, column in COLUMNS.items()
                if prefix + name in samples
            },
        )
        for eye, prefix in prefixes.items()
    ]
    placed = {*twins, *(name for eye in eyes for name in eye.columns.values())}
    others = [name for name in samples.columns if name not in placed]
    eyes[-1].columns.update(zip(_safe_names(others), others, strict=True))
    return eyes, twins


def _safe_names(names: list[str]) -> list[str]:
    plain = [re.sub(r"\W+", "_", name).strip("_") or "unnamed" for name in names]
    unique = unique_names([f"var_{name}" if name.lower() in _RESERVED else name for name in plain])
    return [re.sub(r" \((\d+)\)$", r"_\1", name) for name in unique]


def _eye_files(
    recording: Recording, eye: _Eye, rate: float, eyes: list[_Eye], task: str
) -> dict[str, bytes]:
    facts = recording.metadata
    samples = pl.DataFrame(
        {column: recording.samples[name] for column, name in eye.columns.items()}
    )
    declared = facts.get("declared_rate_hz") or 0
    sidecar: dict[str, Any] = {
        "Columns": samples.columns,
        "SamplingFrequency": declared if abs(declared / rate - 1) < 0.01 else round(rate, 3),
        "StartTime": recording.samples["time"].min(),
        "TaskName": task,
        "PhysioType": "eyetrack",
        "RecordedEye": eye.name,
        "SampleCoordinateSystem": _coordinate_system(recording),
    }
    if "manufacturer" in facts:
        sidecar["Manufacturer"] = facts["manufacturer"]
    for row in (
        recording.validations.filter(pl.col("eye") == eye.name)
        .tail(1)
        .drop_nulls(["mean_error", "max_error"])
        .to_dicts()
    ):
        sidecar |= {
            "AverageCalibrationError": row["mean_error"],
            "MaximalCalibrationError": row["max_error"],
        }
    pupil_unit = facts.get("pupil_unit", "")
    units = {
        "timestamp": "s",
        "pupil_size": pupil_unit if pupil_unit in ("mm", "px") else "arbitrary",
    }
    units |= dict.fromkeys(("x_coordinate", "y_coordinate"), UNIT_NAMES[recording.unit])
    kind = "area" if "area" in pupil_unit else "diameter" if pupil_unit else "area or diameter"
    descriptions = _DESCRIPTIONS | {"pupil_size": f"Pupil {kind}."}
    for column, name in eye.columns.items():
        entry = {
            "Description": descriptions.get(column, f"The recording's {name}."),
            "GazelabColumn": name,
        }
        sidecar.setdefault(column, entry | ({"Units": units[column]} if column in units else {}))
    files = {"physio.tsv.gz": _packed(samples), "physio.json": _json(sidecar)}
    logged = _logged(recording, eye, eyes)
    if len(logged):
        about = {
            name: {"Description": f"The event's {name.replace('_', ' ')}."}
            for name in logged.columns[2:]
        }
        about |= {
            name: {"Description": f"The event's {name}.", "Units": "s"}
            for name in ("onset", "duration")
        }
        summary = {
            "Columns": logged.columns,
            "OnsetSource": "timestamp",
            "TaskName": task,
            "Description": "The tracker's own events and messages.",
        }
        files |= {
            "physioevents.tsv.gz": _packed(logged),
            "physioevents.json": _json(summary | about),
        }
    return files


def _logged(recording: Recording, eye: _Eye, eyes: list[_Eye]) -> pl.DataFrame:
    """This eye's events. The last file also takes those of no file, and the first the messages."""
    own = pl.col("eye") == eye.name
    if eye is eyes[-1]:
        own = ~pl.col("eye").is_in([other.name for other in eyes[:-1]]).fill_null(False)
    events = recording.vendor_events.filter(own).select(
        "onset",
        (pl.col("offset") - pl.col("onset")).round(9).alias("duration"),
        pl.col("kind").alias("trial_type"),
        *list(SCHEMAS["vendor_events"])[4:],
        "eye",
    )
    said = recording.messages.select(onset="time", message="text").filter(eye is eyes[0])
    return (
        pl.concat([events, said], how="diagonal")
        .drop_nulls("onset")
        .sort("onset", maintain_order=True)
    )


def _coordinate_system(recording: Recording) -> str:
    if recording.metadata.get("head_mounted"):
        return "gaze-in-world"
    return "eye-in-head" if recording.metadata.get("coordinates") else "gaze-on-screen"


def _events_files(recording: Recording, task: str) -> dict[str, bytes]:
    trials = recording.trials.drop_nulls("onset")
    if not len(trials):
        whole = {
            "trial": "recording",
            "onset": recording.samples["time"].min(),
            "offset": recording.samples["time"].max(),
        }
        trials = pl.DataFrame([whole])
    variables = [name for name in trials.columns if name not in ("onset", "offset")]
    table = trials.select("onset", duration=(pl.col("offset") - pl.col("onset")).round(9))
    table = table.hstack(
        [
            trials[name].alias(safe)
            for name, safe in zip(variables, _safe_names(variables), strict=True)
        ]
    )
    sidecar: dict[str, Any] = {
        name: {"Description": f"The trial's {name}."} for name in table.columns[2:]
    }
    sidecar["TaskName"] = task
    if _coordinate_system(recording) == "gaze-on-screen":
        sidecar["StimulusPresentation"] = presentation(recording)
    return {"events.tsv": as_tsv(table.sort("onset"), header=True), "events.json": _json(sidecar)}


def _description(root: Path) -> dict[str, Any]:
    return {
        "Name": root.resolve().name,
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "gazelab", "Version": __version__}],
    }


def _add_participant(root: Path, participant: str) -> None:
    """A data set's own list of participants must name every one."""
    path = root / "participants.tsv"
    if not path.is_file():
        return
    lines = path.read_bytes().rstrip().splitlines() or [b"participant_id"]
    if participant.encode() not in (line.split(b"\t")[0] for line in lines):
        row = participant.encode() + b"\tn/a" * lines[0].count(b"\t")
        _write(path, b"\n".join([*lines, row, b""]))


def _packed(table: pl.DataFrame) -> bytes:
    return gzip.compress(as_tsv(table, header=False), compresslevel=4, mtime=0)


def _json(data: dict[str, Any]) -> bytes:
    return (json.dumps(data, indent=2) + "\n").encode()


def _write_once(path: Path, content: bytes) -> None:
    if not path.exists():
        _write(path, content)


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)
