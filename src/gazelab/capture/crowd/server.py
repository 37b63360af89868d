"""The study's web server, and what the researcher's dashboard may ask of it."""

import asyncio
import base64
import hmac
import ipaddress
import logging
import shutil
import ssl
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, params
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.database import dots, participants
from gazelab.capture.crowd.dot import read_dot
from gazelab.capture.crowd.erasure import finish_erasures
from gazelab.capture.crowd.faces import FacePool, square_boxes
from gazelab.capture.crowd.limits import Refusal
from gazelab.capture.crowd.participant_api import FACE_THREADS, ParticipantApi, bearer
from gazelab.capture.crowd.roster import summaries
from gazelab.capture.crowd.store import Sittings, Store
from gazelab.capture.crowd.study import Study, read_study
from gazelab.capture.web.face_check import decode_frame
from gazelab.capture.web.server import Guard, PageFiles, listen, new_app, server_for
from gazelab.core.errors import GazelabError, InputError, OutputError

_PAGES = Path(__file__).with_name("pages")
_DASHBOARD = _PAGES / "dashboard" / "index.html"
_ERASE_EVERY_S = 5
_log = logging.getLogger(__name__)

_ROWS_A_PAGE = 50
_DOT_BIN_CM, _POSE_BIN_DEG = 0.5, 2.0
_Number = Annotated[int, params.Path(ge=0, le=limits.MAX_PARTICIPANTS)]


@dataclass(frozen=True)
class Running:
    """Where a server is about to answer."""

    url: str
    store: Store
    study: Study


def create_app(store: Store, study: Study, hosts: Collection[str] = ()) -> ASGIApp:
    """The study's ASGI app, for a server of your own.

    Args:
        store: The study's folder and database.
        study: Its settings, from `read_study`.
        hosts: The names, besides loopback's, by which browsers may reach it.
    """
    app, faces = app_for(store), FacePool(FACE_THREADS)
    app.include_router(ParticipantApi(store, study, faces).router)
    app.include_router(dashboard_api(store, study, faces))
    app.get("/")(lambda: FileResponse(_PAGES / "task.html", media_type="text/html"))
    app.get("/dashboard")(lambda: FileResponse(_DASHBOARD, media_type="text/html"))
    app.mount("/pages", PageFiles(directory=_PAGES))
    return Guard(app, max_body_bytes=limits.MAX_DOT_BYTES, hosts=hosts)


def app_for(store: Sittings, make: Callable[..., FastAPI] = new_app) -> FastAPI:
    """An app with no routes yet, which words its refusals and finishes erasures."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        eraser = asyncio.create_task(_keep_erasing(store))
        yield
        eraser.cancel()

    app = make(lifespan=lifespan)
    app.add_exception_handler(GazelabError, _refuse)
    app.add_exception_handler(ValidationError, _refuse)
    return app


def serve(
    data: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    names: Collection[str] = (),
    certificate: str | Path | None = None,
    key: str | Path | None = None,
    on_start: Callable[[Running], None] = lambda _: None,
) -> None:
    """Run a study's pages and its dashboard until interrupted.

    Args:
        data: The study's folder, which is made if need be.
        host: Where to listen. Beyond loopback it takes a `certificate`; a proxy that ends HTTPS
            belongs on the same machine.
        port: 0 takes any free port.
        database: A PostgreSQL URL in place of SQLite. The folder remembers it.
        names: The host names in participants' addresses.
        certificate: A PEM certificate chain, for HTTPS.
        key: Its PEM key.
        on_start: Called once the address is known.
    """
    with (
        Entrance(host, port, names, certificate, key) as entrance,
        Store(data, database, create=True) as store,
    ):
        study = read_study(store.folder.study_file)
        finish_erasures(store)
        app = create_app(store, study, entrance.hosts)
        on_start(Running(entrance.url, store, study))
        entrance.run(app)


class Entrance:
    """The socket at which participants arrive. It is plain HTTP on loopback alone."""

    def __init__(
        self,
        host: str,
        port: int,
        names: Collection[str],
        certificate: str | Path | None,
        key: str | Path | None,
    ) -> None:
        _check_transport(host, certificate, key)
        self._tls = {"ssl_certfile": certificate, "ssl_keyfile": key}
        self.hosts = [_host_name(name) for name in names]
        if _address(host) not in (ipaddress.IPv4Address(0), ipaddress.IPv6Address(0)):
            self.hosts.append(host)
        elif not self.hosts:
            raise InputError(
                f"On {host}, give the host name that participants will use, with `names`."
            )
        self._listener = listen(host, port)
        name = self.hosts[0] if certificate else host
        name = f"[{name}]" if ":" in name else name
        self.url = (
            f"{'https' if certificate else 'http'}://{name}:{self._listener.getsockname()[1]}"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def run(self, app: ASGIApp) -> None:
        with suppress(KeyboardInterrupt):
            server_for(app, ws="none", **self._tls).run([self._listener])


def _check_transport(host: str, certificate: str | Path | None, key: str | Path | None) -> None:
    if certificate is None:
        if key is not None:
            raise InputError("`key` needs its `certificate`.")
        if host != "localhost" and not ((address := _address(host)) and address.is_loopback):
            raise InputError(
                f"On {host}, data would cross the network unencrypted, and browsers would give no "
                "camera. Give `certificate` and `key`, or put an HTTPS proxy in front of 127.0.0.1."
            )
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"Cannot use the certificate {certificate} and its key: {error.strerror}. Give "
            "`certificate` and `key` as PEM files that belong together."
        ) from error


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _host_name(name: str) -> str:
    """People also give a whole address."""
    with suppress(ValueError):
        if found := name if _address(name) else urlsplit(f"//{name.split('//')[-1]}").hostname:
            return found
    raise InputError(f"`names` has '{name}'. Give a host name, as in study.example.org.")


async def _keep_erasing(store: Sittings) -> None:
    while True:
        await asyncio.sleep(_ERASE_EVERY_S)
        try:
            missed = await run_in_threadpool(finish_erasures, store)
        except GazelabError as error:
            _log.error("An erasure is not finished, and will be tried again: %s", error)
        else:
            for export in missed:
                _log.warning("A participant has withdrawn. Export again to clear %s.", export)


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, ValidationError):
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))[:100]
        return JSONResponse({"detail": f"{place or 'The request'}: {fault['msg']}."}, 422)
    if isinstance(error, Refusal):
        return JSONResponse({"detail": str(error)}, error.status)
    # The cause names the server's paths, so only the researcher gets it.
    _log.error("Error: %s", error)
    status = 507 if isinstance(error, OutputError) else 503
    detail = "The server cannot store anything just now. Nothing is lost."
    return JSONResponse({"detail": detail}, status, {"Retry-After": "10"})


def dashboard_api(store: Store, study: Study, faces: FacePool) -> APIRouter:
    """The secret comes in a header, so it is in no address."""
    secret = store.folder.secret().encode()

    async def check_secret(request: Request) -> None:
        if not hmac.compare_digest(bearer(request).encode(), secret):
            raise HTTPException(401, "That is not the study's secret.")

    router = APIRouter(prefix="/api/dashboard", dependencies=[Depends(check_secret)])

    @router.get("")
    def overview(page: Annotated[int, Query(ge=0, le=limits.MAX_PARTICIPANTS)] = 0) -> Any:
        count, total = sa.func.count, sa.func.sum
        people = sa.select(count(), count(participants.c.finished_at)).select_from(participants)
        joined, finished = store.database.rows(people)[0]
        sizes = sa.select(count(), total(dots.c.n_frames), total(dots.c.n_bytes))
        n_dots, n_frames, n_bytes = store.database.rows(sizes)[0]
        newest = sa.select(participants.c.number).order_by(participants.c.number.desc())
        shown = [
            row.number
            for row in store.database.rows(newest.offset(page * _ROWS_A_PAGE).limit(_ROWS_A_PAGE))
        ]
        free = shutil.disk_usage(store.folder.participants).free
        return {
            "title": study.title,
            "joined": joined,
            "finished": finished,
            "dots": n_dots,
            "frames": n_frames or 0,
            "bytes": n_bytes or 0,
            "room_bytes": max(free - limits.MIN_FREE_BYTES, 0),
            "pages": max(-(-joined // _ROWS_A_PAGE), 1),
            "participants": list(summaries(store, shown))[::-1],
            **_spreads(store, sa.true()),
        }

    @router.get("/participants/{number}")
    def participant(number: _Number) -> Any:
        if (summary := next(summaries(store, [number]), None)) is None:
            raise HTTPException(404, "There is no such participant.")
        own = dots.c.participant == number
        return summary | {"dot_numbers": store.dot_numbers(number), **_spreads(store, own)}

    @router.get("/participants/{number}/dots/{index}")
    def frame(number: _Number, index: _Number, frame: int | None = None) -> Any:
        """One of a dot's frames, by default the middle one."""
        if index not in store.dot_numbers(number):
            raise HTTPException(404, "There is no such dot.")
        dot, jpegs = read_dot(store.folder.dot_file(number, index))
        frame = len(jpegs) // 2 if frame is None else frame % len(jpegs)
        return {
            "jpeg": base64.b64encode(jpegs[frame]).decode(),
            "frame": frame,
            "frames": len(jpegs),
            "boxes": square_boxes(faces.look(decode_frame(jpegs[frame]))) or [],
            "dot_cm": dot.held_screen.px_to_camera_cm((dot.x, dot.y)).tolist(),
        }

    return router


def _spreads(store: Store, chosen: sa.ColumnElement[bool]) -> dict[str, Any]:
    def histogram(x: sa.Column[Any], y: sa.Column[Any], step: float) -> dict[str, Any]:
        cells = sa.select(sa.func.round(x / step).label("x"), sa.func.round(y / step).label("y"))
        binned = cells.where(chosen, x.is_not(None)).subquery()
        counts = store.database.rows(sa.select(binned, sa.func.count()).group_by(*binned.c))
        return {"step": step, "cells": [(i * step, j * step, n) for i, j, n in counts]}

    return {
        "dot_spread": histogram(dots.c.x_cm, dots.c.y_cm, _DOT_BIN_CM),
        "pose_spread": histogram(dots.c.yaw_deg, dots.c.pitch_deg, _POSE_BIN_DEG),
    }
