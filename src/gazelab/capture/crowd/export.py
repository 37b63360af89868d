"""A study's uploads in GazeCapture's layout, split by person, with targets for calibration."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from gazelab.camera.face import frame_size
from gazelab.camera.face.follower import FaceFollower
from gazelab.capture.crowd.database import participants
from gazelab.capture.crowd.dot import Dot, read_dot
from gazelab.capture.crowd.erasure import finish_erasures
from gazelab.capture.crowd.export_folder import ExportFolder
from gazelab.capture.crowd.faces import FacePool, observe, square_boxes
from gazelab.capture.crowd.folder import read_json, writing
from gazelab.capture.crowd.roster import people, summaries
from gazelab.capture.crowd.store import Store
from gazelab.capture.web.face_check import decode_frame
from gazelab.core.errors import GazelabError, InputError
from gazelab.core.progress import Progress
from gazelab.core.screen import Screen
from gazelab.formats.datasets.gazecapture_writer import CapturedFrame, SubjectWriter
from gazelab.formats.gazecapture import FRAMES_FOLDER, orientation_of
from gazelab.formats.tables.output import write_table

_MAX_THREADS = 8
_Setup = tuple[Screen, tuple[int, int]]  # what one calibration needs to stay the same

_SHARES = {"train": 0.8, "test": 0.1, "val": 0.1}


@dataclass(frozen=True)
class Export:
    """What `export_study` wrote.

    Attributes:
        path: The export's folder.
        subjects: The participants' folders that are up to date.
        n_frames: The frames in them.
        n_left_out: Unfinished uploads that are not there.
        faults: Why other participants could not be exported.
        n_unfinished: How many of the subjects are unfinished uploads.
        erasure_asked: The numbers of those in it whose erasure has been asked for.
    """

    path: Path
    subjects: list[Path]
    n_frames: int
    n_left_out: int
    faults: list[str]
    n_unfinished: int
    erasure_asked: list[int]

    def calibrate_arguments(self, subject: Path) -> list[list[str]]:
        """For `gazelab calibrate`, once for each way in which the screen was held."""
        setups = pl.read_csv(subject / "setups.csv", infer_schema=False)
        return [
            [
                *(str(subject / FRAMES_FOLDER), "--targets", str(subject / row["targets"])),
                *("--screen", f"{row['width_px']}x{row['height_px']}"),
                *("--screen-cm", f"{row['width_cm']}x{row['height_cm']}"),
                f"--camera-at={row['camera_x_cm']}x{row['camera_y_cm']}",
            ]
            for row in setups.iter_rows(named=True)
        ]


def export_study(
    store: Store,
    output: str | Path | None = None,
    *,
    unfinished: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Write the finished uploads in GazeCapture's layout, or bring an earlier export up to date.

    Args:
        store: The study.
        output: A new folder, or an earlier export. By default `export` in the study's folder.
        unfinished: Also take uploads that stopped part way.
        overwrite: Replace a participants.csv that has been edited.
        progress: Called with the participants done and their total.
    """
    finish_erasures(store)
    uploads = [s for s in summaries(store, store.folder.numbers()) if s["dots"]]
    export = ExportFolder(store, output or store.folder.path / "export")
    # One that an earlier run took stays, since the user may have put files of their own with it.
    chosen = {
        s["participant"]: s
        for s in uploads
        if unfinished or s["status"] == "finished" or export.subject(s["participant"]).is_dir()
    }
    if not chosen and not export.exists():
        advice = f"`unfinished=True` takes the {len(uploads)} under way" if uploads else "Try later"
        raise InputError(f"{store.folder.path} holds no finished upload yet. {advice}.")
    export.claim(overwrite=overwrite)
    splits = assign_splits(store, chosen)
    due = [n for n in splits if _frames_in(export.subject(n)) != chosen[n]["frames"]]
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    faces, faults = FacePool(threads), {}

    def write(number: int) -> None:
        try:
            with faces.lend() as follower, writing(export.path):
                _write_subject(store, export, number, splits[number], follower)
        except GazelabError as error:
            if store.folder.has(number):
                if not isinstance(error, InputError):
                    raise
                faults[number] = str(error)  # One damaged file must not hold up the rest.
        finally:
            shutil.rmtree(export.scratch(number), ignore_errors=True)
            if not store.folder.has(number):  # erased meanwhile
                export.remove(number)

    with FileLock(export.path / ".lock"), ThreadPoolExecutor(threads) as pool:
        for done, _ in enumerate(pool.map(write, due), 1):
            if progress:
                progress(done, len(due))
    with store.folder.locked():
        export.tidy()
    written = [n for n in splits if n not in faults and export.subject(n).is_dir()]
    return Export(
        path=export.path,
        subjects=[export.subject(number) for number in written],
        n_frames=sum(chosen[number]["frames"] for number in written),
        n_left_out=len(uploads) - len(chosen),
        faults=list(faults.values()),
        n_unfinished=sum(chosen[number]["status"] != "finished" for number in written),
        erasure_asked=[number for number in written if chosen[number]["erasure_asked"]],
    )


def _frames_in(subject: Path) -> int | None:
    info = subject / "info.json"
    return read_json(info).get("TotalFrames") if info.exists() else None


def _write_subject(
    store: Store, export: ExportFolder, number: int, split: str, follower: FaceFollower
) -> None:
    scratch = export.scratch(number)
    shutil.rmtree(scratch, ignore_errors=True)
    writer = SubjectWriter(scratch)
    follower.reset()
    targets: dict[_Setup, list[dict[str, Any]]] = {}
    dot_rows: list[dict[str, Any]] = []
    motion: list[dict[str, Any]] = []
    files = [store.folder.dot_file(number, index) for index in store.dot_numbers(number)]
    if not files:
        raise InputError(f"Participant {number} has no dots.")
    for dot_number, (dot, jpegs) in enumerate(map(read_dot, files)):
        screen = dot.held_screen
        for entry, jpeg in zip(dot.frames, jpegs, strict=True):
            image = decode_frame(jpeg)
            seen = observe(follower, image, dot.onset + entry.time)
            size, boxes = frame_size(image), square_boxes(seen)
            name = writer.add(
                CapturedFrame(jpeg, size, boxes, dot_number, (dot.x, dot.y), entry.time, screen)
            )
            targets.setdefault((screen, size), []).append(
                {"file": name, "x": dot.x, "y": dot.y, "dot": dot_number, "fixed": dot.fixed}
            )
        dot_rows.append(_dot_row(dot_number, dot))
        motion.extend(_motion(dot_number, dot))
    writer.finish(split, _device_name(dot), motion)
    write_table(pl.DataFrame(dot_rows), scratch / "dots.csv")
    _write_targets(scratch, targets)
    _put_in_place(scratch, export.subject(number))


def _device_name(dot: Dot) -> str:
    sides = (dot.screen.width_px, dot.screen.height_px)
    return "{} {}x{}".format(dot.device, *(sides if dot.device == "computer" else sorted(sides)))


def _dot_row(dot_number: int, dot: Dot) -> dict[str, Any]:
    own = {"onset", "fixed", "x", "y", "uncertainty_px", "letter", "letter_ms", "reaction_ms"}
    return {
        "dot": dot_number,
        **dot.model_dump(include=own),
        "orientation": orientation_of(dot.held_screen),
        "errors": dot.n_errors,
        "no_face": len(dot.misses) - dot.n_errors,
        "frames": len(dot.frames),
        "stamps": dot.stamps,
    }


def _motion(dot_number: int, dot: Dot) -> Iterator[dict[str, Any]]:
    def named(axes: tuple[float, ...] | None, names: str) -> dict[str, float] | None:
        return None if axes is None else dict(zip(names.split(), axes, strict=True))

    for sample in dot.motion:
        yield {
            "DotNum": dot_number,
            "Time": sample.time,
            "Acceleration": named(sample.acceleration, "X Y Z"),
            "AccelerationIncludingGravity": named(sample.acceleration_with_gravity, "X Y Z"),
            "RotationRate": named(sample.rotation_rate, "Alpha Beta Gamma"),
            "Attitude": named(sample.attitude, "Alpha Beta Gamma"),
        }


def _write_targets(folder: Path, targets: dict[_Setup, list[dict[str, Any]]]) -> None:
    setups = []
    for count, ((screen, _), rows) in enumerate(targets.items(), 1):
        name = "targets.csv" if count == 1 else f"targets-{count}.csv"
        write_table(pl.DataFrame(rows), folder / name)
        in_cm = (*screen.size_cm, *screen.px_to_cm(screen.camera_cm_to_px((0, 0))))
        names = ("width_cm", "height_cm", "camera_x_cm", "camera_y_cm")
        setups.append(
            {"targets": name, "orientation": orientation_of(screen)}
            | {"width_px": screen.width_px, "height_px": screen.height_px}
            | {key: round(float(value), 3) for key, value in zip(names, in_cm, strict=True)}
        )
    write_table(pl.DataFrame(setups), folder / "setups.csv")


def _put_in_place(scratch: Path, subject: Path) -> None:
    """Files that the user has added to an earlier export stay."""
    if not subject.exists():
        scratch.rename(subject)
        return
    (subject / "info.json").unlink(missing_ok=True)  # It goes in last, and vouches for the rest.
    (subject / FRAMES_FOLDER).mkdir(exist_ok=True)
    files = [file for file in scratch.rglob("*") if file.is_file()]
    for file in sorted(files, key=lambda file: file.name == "info.json"):
        file.replace(subject / file.relative_to(scratch))


def assign_splits(store: Store, numbers: Collection[int]) -> dict[int, str]:
    """A split for each of `numbers`. It is stored, so that nobody moves as the study grows."""
    groups, wanted = people(store), set(numbers)
    with store.database.changing() as connection:
        query = sa.select(participants.c.number, participants.c.split)
        splits = {row.number: row.split for row in connection.execute(query) if row.split}
        earlier = [next((splits[n] for n in group if n in splits), None) for group in groups]
        counts = Counter(split for split in earlier if split)
        for group, split in zip(groups, earlier, strict=True):
            if not (new := [n for n in group if n in wanted and n not in splits]):
                continue
            if split is None:
                split = _furthest_behind(counts)
                counts[split] += 1
            splits |= dict.fromkeys(new, split)
            connection.execute(
                sa.update(participants).where(participants.c.number.in_(new)).values(split=split)
            )
    return {number: splits[number] for number in numbers if number in splits}


def _furthest_behind(counts: Counter[str]) -> str:
    # Each split gets a person before any gets two, so that a pilot of three can be evaluated.
    return min(_SHARES, key=lambda split: counts[split] / _SHARES[split])
