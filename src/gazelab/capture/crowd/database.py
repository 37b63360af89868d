"""SQLite or PostgreSQL, set up so that a commit is durable and a deletion is thorough.

The tables hold numbers and random ids alone. A change to them needs a file in migrations/.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, MetaData, String, Table

from gazelab.capture.crowd.folder import DataFolder, writing
from gazelab.core.errors import GazelabError, InputError, require

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "ix": "%(table_name)s_%(column_0_name)s_ix",
    }
)

studies = Table("capture_studies", metadata, Column("id", String(32), primary_key=True))

participants = Table(
    "capture_participants",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("token_sha256", String(64), nullable=False, unique=True, index=True),
    Column("code_id", String(32), index=True),
    Column("joined_at", Double, nullable=False),  # Unix time
    Column("seen_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("dots_planned", Integer, nullable=False),
    Column("dots_done", Integer, nullable=False),  # on the device, as the page reports
    Column("split", String(8)),
    sqlite_autoincrement=True,  # An erased participant's number is never given again.
)

dots = Table(
    "capture_dots",
    metadata,
    Column("participant", ForeignKey(participants.c.number), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sha256", String(64), nullable=False),
    Column("n_frames", Integer, nullable=False),
    Column("n_bytes", Integer, nullable=False),
    Column("device", String(16), nullable=False),
    Column("orientation", Integer, nullable=False),
    Column("fixed", Boolean, nullable=False),
    Column("x_cm", Double, nullable=False),  # from the camera, y up
    Column("y_cm", Double, nullable=False),
    Column("n_errors", Integer, nullable=False),
    Column("reaction_ms", Double, nullable=False),
    Column("yaw_deg", Double),  # of the head in the middle frame; null if it shows no face
    Column("pitch_deg", Double),
)


VERSION_TABLE = "capture_version"
_WAIT_S = 30


class DatabaseError(GazelabError):
    """The database cannot be reached, or has no room."""


class Database:
    """The folder's database, brought up to the newest schema. The folder remembers a `url`."""

    def __init__(self, folder: DataFolder, url: str | None = None) -> None:
        with folder.locked():
            remembered = folder.state()["database"]
            chosen = url or remembered
            self._engine = _engine(_parsed(chosen) if chosen else _own_file(folder))
            self._is_sqlite = self._engine.dialect.name == "sqlite"
            # SQLite makes rivals poll for its lock, and under load some would starve.
            self._turn: AbstractContextManager[Any] = (
                threading.RLock() if self._is_sqlite else nullcontext()
            )
            try:
                self._bind(folder)
            except GazelabError:
                self.close()
                raise
            if chosen != remembered:
                folder.save_state(database=chosen)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._turn, self._translating(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def changing(self) -> Iterator[sa.Connection]:
        """One transaction, which is on disk when the block ends."""
        with self.reading() as connection, connection.begin():
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def rows(self, query: sa.Select[*tuple[Any, ...]]) -> list[sa.Row[*tuple[Any, ...]]]:
        with self.reading() as connection:
            return list(connection.execute(query))

    def compact(self) -> None:
        """Rewrite the tables, so that deleted rows are gone from their files."""
        with self.reading() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("VACUUM")
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                for table in (dots, participants):
                    connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table.name}")

    def close(self) -> None:
        self._engine.dispose()

    def _bind(self, folder: DataFolder) -> None:
        """A folder with another's database would mix up participants' numbers."""
        with self.changing() as connection:
            config = Config(attributes={"connection": connection})
            scripts = str(Path(__file__).with_name("migrations"))
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise InputError(
                    f"{self._engine.url} was made by a later gazelab. Upgrade gazelab to open it."
                ) from error
            owner = connection.scalar(sa.select(studies.c.id))
            if owner is None and not folder.numbers():
                connection.execute(sa.insert(studies).values(id=folder.study_id))
            elif owner != folder.study_id:
                raise InputError(
                    f"{self._engine.url} is not the database of the study in {folder.path}. "
                    "Give or restore the one that the study began with. A new study needs a "
                    "folder and a database of its own."
                )

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise DatabaseError(
                f"The database {self._engine.url} fails: {cause}. Check that it runs and has room."
            ) from error


def _own_file(folder: DataFolder) -> sa.URL:
    file = folder.path / "capture.sqlite3"
    # Closing a descriptor of the file would drop this process's locks on it.
    if not file.exists():
        with writing(file):
            file.touch(mode=0o600)
    return sa.URL.create("sqlite", database=str(file))


def _parsed(text: str) -> sa.URL:
    advice = "Give `database` as postgresql://user@host/name, or leave it out for SQLite."
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"The database's address is not a URL. {advice}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        require("PostgreSQL", "psycopg")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and Path(url.database or "").is_absolute():
        return url
    raise InputError(f"{url} is neither PostgreSQL nor an SQLite file's full path. {advice}")


def _engine(url: sa.URL) -> sa.Engine:
    sqlite = url.drivername == "sqlite"
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_pre_ping=not sqlite,
        # Left to itself, Python's sqlite3 would run a migration outside any transaction.
        connect_args={"timeout": _WAIT_S, "isolation_level": None}
        if sqlite
        else {"connect_timeout": 10},
    )
    sa.event.listen(engine, "connect", _set_up_sqlite if sqlite else _set_up_postgresql)
    return engine


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # A write-ahead log would keep copies of erased rows.
    connection.executescript(
        "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
        "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
    )


def _set_up_postgresql(connection: Any, _: object) -> None:
    connection.execute("SET synchronous_commit = on")
    connection.commit()
