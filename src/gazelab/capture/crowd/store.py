"""Participants and their dots, in the folder and the database together.

A file is flushed before its row is committed, and a request is answered after that. So a row
always has its file, and a file without a row was never acknowledged and is sent again.
"""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.database import Database, dots, participants
from gazelab.capture.crowd.dot import Dot, write_dot
from gazelab.capture.crowd.folder import Codes, DataFolder, new_code, sync_folder
from gazelab.capture.crowd.limits import CodeNeeded, Conflict, Refusal, Unknown
from gazelab.capture.crowd.study import FIXED_DOTS, Enrolment, Study
from gazelab.core.errors import OutputError
from gazelab.core.provenance import __version__
from gazelab.formats.gazecapture import orientation_of

Row = sa.Row[*tuple[Any, ...]]
_MAX_ORIENTATIONS = 4


class Sittings:
    """Who has agreed to a study and who has finished it, whatever it collects."""

    FOLDER = DataFolder

    def __init__(self, data: str | Path, database: str | None = None, *, create: bool = False):
        self.folder = self.FOLDER(data, create=create)
        self.database = Database(self.folder, database)
        self.codes = Codes(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def with_token(self, token: str) -> Row | None:
        query = sa.select(participants).where(participants.c.token_sha256 == _sha256(token))
        return next(iter(self.database.rows(query)), None)

    def enrol(
        self, token: str, agreed: dict[str, Any], browser: str, platform_id: str | None
    ) -> None:
        """Record a consent. The page has made up the `token` that it will be known by."""
        self._check_room()
        now = time.time()
        row = {"token_sha256": _sha256(token), "joined_at": now, "seen_at": now}
        insert = sa.insert(participants).values(**row, dots_planned=0, dots_done=0)
        with self.database.changing() as connection:
            number = connection.scalars(insert.returning(participants.c.number)).one()
            # A crash, or a database from an older backup, leaves folders that have no row.
            while self.folder.of(number).exists():
                connection.execute(sa.delete(participants).where(participants.c.number == number))
                number = connection.scalars(insert.returning(participants.c.number)).one()
            if number > limits.MAX_PARTICIPANTS:
                raise Conflict("The study is full.")
            details = {
                "consented_at": datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds"),
                "gazelab": __version__,
                "browser": browser,
                "platform_id": platform_id,
                "completion_code": new_code(),
            }
            self.folder.save_details(number, details | agreed)

    def give_code(self, number: int, code: str) -> None:
        """A code holds until an upload with it is finished, so a false start does not spend it."""
        if (code_id := self.codes.id_of(code)) is None:
            raise Refusal("That code is not known. Check it, and try again.")
        with self._holding(number) as (connection, participant):
            if participant.code_id == code_id:
                return
            if participant.finished_at is not None:
                raise Conflict("The upload is finished, and its code cannot change.")
            if connection.scalar(_is_spent(code_id, number)):
                raise Conflict("That code has already been used.")
            connection.execute(_update(number).values(code_id=code_id))

    def check_code(self, participant: Row) -> None:
        with self.database.reading() as connection:
            self._check_code(connection, participant)

    def _finish(
        self, number: int, study: Enrolment, check_whole: Callable[[sa.Connection], int]
    ) -> None:
        """`check_whole` counts what is stored, and refuses if a part is missing."""
        # Sittings finish one at a time, or two could each find their shared code unspent.
        with self.folder.locked(), self._holding(number) as (connection, participant):
            if participant.finished_at is not None:
                return
            if study.participation_code == "required":
                self._check_code(connection, participant)
            count = check_whole(connection)
            for cut_short_by_a_crash in self.folder.of(number).glob(".partial-*"):
                cut_short_by_a_crash.unlink(missing_ok=True)
            details = self.folder.details(number)
            shown = study.completion_code or details["completion_code"]
            self.folder.save_details(number, details | {"shown_code": shown})
            connection.execute(
                _update(number).values(finished_at=time.time(), dots_done=count, dots_planned=count)
            )

    def note_erasure_asked(self, number: int) -> None:
        with suppress(Unknown), self._holding(number):
            details = self.folder.details(number)
            self.folder.save_details(number, details | {"erasure_asked": True})

    def _check_code(self, connection: sa.Connection, participant: Row) -> None:
        """A required code must still exist, and no other sitting may have finished on it."""
        if participant.finished_at is not None:
            return
        if participant.code_id not in self.codes.by_id():
            raise CodeNeeded("This study needs a participation code.")
        if connection.scalar(_is_spent(participant.code_id, participant.number)):
            raise CodeNeeded("Another upload has been finished with your code. Give a new one.")

    @contextmanager
    def _holding(self, number: int) -> Iterator[tuple[sa.Connection, Row]]:
        """A transaction that locks the participant against a repeated request, or an erasure."""
        with self.database.changing() as connection:
            touch = _update(number).values(seen_at=time.time()).returning(participants)
            participant = connection.execute(touch).one_or_none()
            if participant is None or not self.folder.has(number):
                raise Unknown("This participant's data has been erased.")
            yield connection, participant

    def _check_room(self) -> None:
        if shutil.disk_usage(self.folder.participants).free < limits.MIN_FREE_BYTES:
            raise OutputError(
                f"The disk of {self.folder.path} has under {limits.MIN_FREE_BYTES // 2**20} MB "
                "free. Make room, and waiting uploads will go on."
            )


class Store(Sittings):
    """A study's folder and database, with its participants, uploads and codes.

    Args:
        data: The study's folder.
        database: A PostgreSQL URL. By default the one that the folder remembers, or else SQLite.
        create: Make the study if it is not there.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from gazelab.capture.crowd import code_table
        >>> with TemporaryDirectory() as folder, Store(folder, create=True) as store:
        ...     added = store.codes.add(["S-1041"])
        ...     code_table(store).select("code", "status").rows()
        [('S-1041', 'unused')]
    """

    def join(self, token: str, study: Study, browser: str, platform_id: str | None) -> None:
        agreed = {
            "consent": study.consent,
            "minimum_age": study.minimum_age,
            "old_enough": True,
            "task": study.task.model_dump(),
            "survey": dict.fromkeys(study.survey),
        }
        self.enrol(token, agreed, browser, platform_id)

    def note_progress(self, number: int, done: int, planned: int) -> None:
        with self.database.changing() as connection:
            unfinished = _update(number).where(participants.c.finished_at.is_(None))
            connection.execute(
                unfinished.values(dots_done=done, dots_planned=planned, seen_at=time.time())
            )

    def dot_numbers(self, number: int) -> list[int]:
        query = sa.select(dots.c.number).where(dots.c.participant == number)
        return [row.number for row in self.database.rows(query.order_by(dots.c.number))]

    def add_dot(
        self,
        number: int,
        index: int,
        dot: Dot,
        jpegs: Sequence[bytes],
        head_deg: tuple[float, float] | None,
    ) -> None:
        """Durable when it returns. The same dot again changes nothing."""
        description = dot.model_dump_json().encode()
        digest = hashlib.sha256(description)
        for jpeg in jpegs:
            digest.update(jpeg)
        n_bytes = len(description) + sum(map(len, jpegs))
        own = dots.c.participant == number
        with self._holding(number) as (connection, participant):
            stored = connection.scalar(sa.select(dots.c.sha256).where(own, dots.c.number == index))
            if stored == digest.hexdigest():
                return
            if stored is not None:
                raise Conflict(f"Another dot {index} is already stored.")
            if participant.finished_at is not None:
                raise Conflict("The upload is finished.")
            if not 0 <= index < _MAX_ORIENTATIONS * self._dots_an_orientation(number):
                raise Conflict(f"The task has no dot {index}.")
            used = connection.scalar(sa.select(sa.func.sum(dots.c.n_bytes)).where(own)) or 0
            if used + n_bytes > limits.MAX_PARTICIPANT_BYTES:
                raise Conflict(f"An upload may have {limits.MAX_PARTICIPANT_BYTES // 2**20} MB.")
            self._check_room()
            write_dot(self.folder.dot_file(number, index), dot, jpegs)
            sync_folder(self.folder.of(number))
            x_cm, y_cm = dot.held_screen.px_to_camera_cm((dot.x, dot.y)).tolist()
            yaw, pitch = head_deg or (None, None)
            row = {
                "participant": number,
                "number": index,
                "sha256": digest.hexdigest(),
                "n_frames": len(jpegs),
                "n_bytes": n_bytes,
                "device": dot.device,
                "orientation": orientation_of(dot.held_screen),
                "fixed": dot.fixed,
                "x_cm": x_cm,
                "y_cm": y_cm,
                "n_errors": dot.n_errors,
                "reaction_ms": dot.reaction_ms,
                "yaw_deg": yaw,
                "pitch_deg": pitch,
            }
            connection.execute(sa.insert(dots), row)

    def finish(self, number: int, n_dots: int, study: Study) -> None:
        """Close an upload that has all its `n_dots`, which must fill at least one orientation."""

        def check_whole(connection: sa.Connection) -> int:
            count = connection.scalar(
                sa.select(sa.func.count()).where(dots.c.participant == number)
            )
            needed = max(n_dots, self._dots_an_orientation(number))
            if count != needed:
                raise Conflict(f"The server has {count} dots, and the upload needs {needed}.")
            return needed

        self._finish(number, study, check_whole)

    def save_answers(self, number: int, answers: dict[str, str]) -> None:
        with self._holding(number):
            details = self.folder.details(number)
            if not set(answers) <= set(details["survey"]):
                raise Refusal("The survey has no such question.")
            details["survey"] |= answers
            self.folder.save_details(number, details)

    def _dots_an_orientation(self, number: int) -> int:
        return FIXED_DOTS + int(self.folder.details(number)["task"]["random_dots"])


def _update(number: int) -> sa.Update:
    return sa.update(participants).where(participants.c.number == number)


def _is_spent(code_id: str, asker: int) -> sa.Select[bool]:
    others = (participants.c.code_id == code_id) & (participants.c.number != asker)
    return sa.select(sa.exists().where(others, participants.c.finished_at.is_not(None)))


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
