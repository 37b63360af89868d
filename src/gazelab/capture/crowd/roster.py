"""Who took part, how far they came, and how good their data is."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from gazelab.capture.crowd.database import dots, participants
from gazelab.capture.crowd.folder import normalised
from gazelab.capture.crowd.limits import MAX_CODES
from gazelab.capture.crowd.store import Row, Sittings
from gazelab.capture.crowd.study import Enrolment, read_study
from gazelab.core.outputs import Kind

_BATCH = 500
# New codes, or the list of participants. A class list whose one column is `code` is neither.
_OWN_CODES = re.compile(
    rb"code(\n[2-9A-Z]{5}-[2-9A-Z]{5})+\n\Z"
    rb"|code,status,participant,platform_id,completion_code,"
    rb"(dots,errors,face_share|trials,erasure_asked)\n"
)


def _lists_codes(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OWN_CODES.match(file.read(20 * MAX_CODES)))


CODE_TABLE = Kind("table of codes", (".csv", ".parquet"), _lists_codes)


def summaries(store: Sittings, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One for each of these participants that exists, in order of number."""
    codes, numbers = store.codes.by_id(), sorted(numbers)
    study = cache(lambda: read_study(store.folder.study_file))
    for start in range(0, len(numbers), _BATCH):
        for row in store.database.rows(_summary_query(numbers[start : start + _BATCH])):
            if not store.folder.has(row.number):
                continue
            details = store.folder.details(row.number)
            yield {
                "participant": row.number,
                "status": _status(row),
                "code": codes.get(row.code_id),
                "platform_id": details["platform_id"],
                "completion_code": shown_code(details, study) if row.finished_at else None,
                "erasure_asked": details.get("erasure_asked", False),
                "joined": _moment(row.joined_at),
                "last_seen": _moment(row.seen_at),
                "split": row.split,
                "device": row.device,
                "browser": details["browser"],
                "dots_planned": row.dots_planned,
                "dots_done": row.dots_done,
                "dots": row.n_dots,
                "frames": row.n_frames or 0,
                "bytes": row.n_bytes or 0,
                "face_share": row.n_faces / row.n_dots if row.n_dots else None,
                "errors": row.n_errors,
                "reaction_ms": row.reaction_ms,
                "yaw_sd_deg": _spread(row.yaw, row.yaw_squared),
                "pitch_sd_deg": _spread(row.pitch, row.pitch_squared),
                "survey": details.get("survey", {}),
            }


def shown_code(details: dict[str, Any], study: Callable[[], Enrolment]) -> str:
    """The completion code that a finished participant saw. Older studies did not keep it."""
    own = details["completion_code"]
    return str(details.get("shown_code") or study().completion_code or own)


def code_table(store: Sittings) -> pl.DataFrame:
    """What is needed to pay people.

    Returns:
        A row for each participant and each unused code: `code`, `status` (unused, joined,
        recording, uploading or finished), `participant`, `platform_id`, `completion_code`, `dots`,
        `errors` (wrong answers), `face_share` (of the dots) and `erasure_asked`.
    """
    columns = {
        "code": pl.String,
        "status": pl.String,
        "participant": pl.Int64,
        "platform_id": pl.String,
        "completion_code": pl.String,
        "dots": pl.Int64,
        "errors": pl.Int64,
        "face_share": pl.Float64,
        "erasure_asked": pl.Boolean,
    }
    return with_unused_codes(store, list(summaries(store, store.folder.numbers())), columns)


def with_unused_codes(
    store: Sittings, rows: list[dict[str, Any]], columns: dict[str, Any]
) -> pl.DataFrame:
    taken = {row["code"] for row in rows}
    rows += [
        {"code": c, "status": "unused"} for c in store.codes.by_id().values() if c not in taken
    ]
    return pl.DataFrame(
        [[row.get(name) for name in columns] for row in rows], columns, orient="row"
    )


def people(store: Sittings) -> list[list[int]]:
    """Participants' numbers, grouped where a code or a platform's ID shows one person."""
    query = sa.select(participants.c.number, participants.c.code_id)
    code_ids = {row.number: row.code_id for row in store.database.rows(query)}
    groups: dict[int, list[int]] = {}
    first_with: dict[tuple[str, str], int] = {}
    for number in filter(store.folder.has, store.folder.numbers()):
        groups[number] = [number]
        platform_id = normalised(store.folder.details(number)["platform_id"] or "")
        for kind, name in (("code", code_ids.get(number)), ("platform", platform_id)):
            if name:
                earlier, own = groups[first_with.setdefault((kind, name), number)], groups[number]
                if earlier is not own:
                    earlier += own
                    groups.update(dict.fromkeys(own, earlier))
    return sorted(sorted(group) for group in {id(g): g for g in groups.values()}.values())


def _summary_query(numbers: Sequence[int]) -> sa.Select[*tuple[Any, ...]]:
    mean, total = sa.func.avg, sa.func.sum
    yaw, pitch = dots.c.yaw_deg, dots.c.pitch_deg
    return (
        sa.select(
            participants,
            sa.func.min(dots.c.device).label("device"),
            sa.func.count(dots.c.number).label("n_dots"),
            sa.func.count(yaw).label("n_faces"),
            total(dots.c.n_frames).label("n_frames"),
            total(dots.c.n_bytes).label("n_bytes"),
            total(dots.c.n_errors).label("n_errors"),
            mean(dots.c.reaction_ms).label("reaction_ms"),
            mean(yaw).label("yaw"),
            mean(yaw * yaw).label("yaw_squared"),
            mean(pitch).label("pitch"),
            mean(pitch * pitch).label("pitch_squared"),
        )
        .outerjoin(dots)
        .where(participants.c.number.in_(numbers))
        .group_by(participants.c.number)
        .order_by(participants.c.number)
    )


def _status(row: Row) -> str:
    if row.finished_at is not None:
        return "finished"
    if row.n_dots:
        return "uploading"
    return "recording" if row.dots_planned else "joined"


def _moment(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="seconds")


def _spread(mean: float | None, mean_square: float) -> float | None:
    return None if mean is None else float(max(mean_square - mean**2, 0) ** 0.5)
