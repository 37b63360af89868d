"""Hosting an online experiment, and storing its trials as they end."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import gazelab.capture.crowd  # noqa: F401  It names the extra that the imports below need.

# isort: split
from fastapi import FastAPI, Request, params
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp

from gazelab.capture.crowd.dot import Message
from gazelab.capture.crowd.erasure import finish_erasures
from gazelab.capture.crowd.limits import Refusal
from gazelab.capture.crowd.participant_api import Joining, SittingApi
from gazelab.capture.crowd.server import Entrance, app_for
from gazelab.capture.crowd.store import Row
from gazelab.capture.crowd.study import Enrolment
from gazelab.capture.online.hosting import API, Experiment, Stimuli
from gazelab.capture.online.store import OnlineStore
from gazelab.capture.web.server import Guard
from gazelab.core.archive import BadJson, parse_json
from gazelab.core.errors import InputError

MAX_REQUEST_BYTES = 16 * 2**20  # a trial of about an hour
MAX_ROWS_A_REQUEST = 1_000
_Index = Annotated[int, params.Path(ge=0, lt=2**53)]


@dataclass(frozen=True)
class Hosting:
    """Where an experiment is about to be served, and where its data goes."""

    url: str
    store: OnlineStore


def serve(
    folder: str | Path,
    data: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    names: Collection[str] = (),
    certificate: str | Path | None = None,
    key: str | Path | None = None,
    on_start: Callable[[Hosting], None] = lambda _: None,
) -> None:
    """Host an experiment, and store each trial as it ends, until interrupted.

    Args:
        folder: The experiment's folder, with its index.html.
        data: The folder for the participants' data, which is made if need be. It is never served.
        host: Where to listen. Beyond loopback it takes a `certificate`; a proxy that ends HTTPS
            belongs on the same machine.
        port: 0 takes any free port.
        database: A PostgreSQL URL in place of SQLite. The data folder remembers it.
        names: The host names in participants' addresses.
        certificate: A PEM certificate chain, for HTTPS.
        key: Its PEM key.
        on_start: Called once the address is known.
    """
    with Entrance(host, port, names, certificate, key) as entrance:
        experiment = Experiment(folder, [file for file in (certificate, key) if file])
        above = (experiment.root, *experiment.root.parents)
        if Path(data).exists() and any(map(Path(data).samefile, above)):
            raise InputError(
                f"{data} holds the experiment, which is public. Give `data` a folder of its own."
            )
        with OnlineStore(data, database, create=True) as store:
            app = create_app(experiment, store, entrance.hosts)
            finish_erasures(store)
            on_start(Hosting(entrance.url, store))
            entrance.run(app)


def create_app(experiment: Experiment, store: OnlineStore, hosts: Collection[str] = ()) -> ASGIApp:
    app = app_for(store, partial(FastAPI, openapi_url=None))
    app.include_router(TrialApi(store, Stimuli(experiment, store.folder.path / "stimuli")).router)
    app.mount("/", GZipMiddleware(experiment, compresslevel=6))
    return Guard(app, max_body_bytes=MAX_REQUEST_BYTES, hosts=hosts)


class _Finish(Message):
    page_load: int
    rows: Annotated[int, Field(ge=0)]


class TrialApi(SittingApi[OnlineStore, Enrolment]):
    """A reload starts jsPsych anew, so rows are counted within each page load."""

    def __init__(self, store: OnlineStore, stimuli: Stimuli) -> None:
        super().__init__(store, store.settings(), f"/{API}")
        self._stimuli = stimuli
        self.router.put("/me")(self.join)
        self.router.put("/me/rows/{page_load}/{first}")(self.add_rows)
        self.router.put("/me/finish")(self.finish)

    async def join(self, request: Request) -> Any:
        return await self._join(
            request, Joining, lambda token, _, *who: self._store.join(token, *who)
        )

    async def add_rows(self, request: Request, page_load: _Index, first: _Index) -> None:
        def store(number: int, body: bytes) -> None:
            lines = body.split(b"\n", MAX_ROWS_A_REQUEST)
            if len(lines) > MAX_ROWS_A_REQUEST:
                raise Refusal(f"A request may have {MAX_ROWS_A_REQUEST} rows.")
            for stimulus in [_row(line).get("stimulus") for line in lines]:
                self._stimuli.keep(stimulus)
            self._store.add_rows(number, page_load, first, lines)

        await self._upload(request, MAX_REQUEST_BYTES, store)

    async def finish(self, request: Request) -> Any:
        asker = await self._admitted(request)
        end = await self._message(request, _Finish)
        await run_in_threadpool(
            self._store.finish, asker.number, end.page_load, end.rows, self._study
        )
        return await self.state(request)

    def _state_of(self, asker: Row) -> dict[str, Any]:
        rule = {"participation_code": self._study.participation_code}
        return super()._state_of(asker) | rule | {"has_code": asker.code_id is not None}


def _row(line: bytes) -> dict[str, Any]:
    try:
        row = parse_json(line.decode())
    except (BadJson, UnicodeDecodeError):
        row = None
    if not isinstance(row, dict):
        raise Refusal("Each line must be one trial, as a JSON object in UTF-8.")
    return row
