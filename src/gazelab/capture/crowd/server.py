"""The study's web server."""

import asyncio
import ipaddress
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.dashboard_api import dashboard_api
from gazelab.capture.crowd.erasing import finish_erasures
from gazelab.capture.crowd.faces import FacePool
from gazelab.capture.crowd.participant_api import FACE_THREADS, ParticipantApi
from gazelab.capture.crowd.refusals import Refusal
from gazelab.capture.crowd.store import Store
from gazelab.capture.crowd.study import Study, read_study
from gazelab.capture.web.guard import Guard
from gazelab.capture.web.serving import PageFiles, listen, new_app, server_for
from gazelab.core.errors import GazelabError, InputError, OutputError

_PAGES = Path(__file__).with_name("pages")
_ERASE_EVERY_S = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Running:
    """Where a server is about to answer."""

    url: str
    store: Store
    study: Study


def create_app(store: Store, study: Study, hosts: Collection[str] = ()) -> ASGIApp:
    """The study's ASGI app.

    `hosts` are the names, besides loopback's, by which browsers may reach it.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        eraser = asyncio.create_task(_keep_erasing(store))
        yield
        eraser.cancel()

    app, faces = new_app(lifespan=lifespan), FacePool(FACE_THREADS)
    app.include_router(ParticipantApi(store, study, faces).router)
    app.include_router(dashboard_api(store, study, faces))
    app.get("/")(lambda: FileResponse(_PAGES / "task.html", media_type="text/html"))
    app.get("/dashboard")(lambda: FileResponse(_PAGES / "dashboard.html", media_type="text/html"))
    app.mount("/pages", PageFiles(directory=_PAGES))
    app.add_exception_handler(GazelabError, _refuse)
    app.add_exception_handler(ValidationError, _refuse)
    return Guard(app, max_body_bytes=limits.MAX_DOT_BYTES, hosts=hosts)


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
    """Run the study in the folder `data`, which is made if need be, until interrupted.

    `names` are the host names in participants' addresses. Beyond loopback it takes a
    `certificate`; a proxy that ends HTTPS belongs on the same machine.
    """
    _check_transport(host, certificate, key)
    hosts = [_host_name(name) for name in names]
    if _address(host) not in (ipaddress.IPv4Address(0), ipaddress.IPv6Address(0)):
        hosts.append(host)
    elif not hosts:
        raise InputError(f"On {host}, give the host name that participants will use, with --name.")
    with listen(host, port) as listener, Store(data, database, create=True) as store:
        study = read_study(store.folder.study_file)
        finish_erasures(store)
        server = server_for(
            create_app(store, study, hosts), ssl_certfile=certificate, ssl_keyfile=key, ws="none"
        )
        name = hosts[0] if certificate else host
        name = f"[{name}]" if ":" in name else name
        url = f"{'https' if certificate else 'http'}://{name}:{listener.getsockname()[1]}"
        on_start(Running(url, store, study))
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _check_transport(host: str, certificate: str | Path | None, key: str | Path | None) -> None:
    if certificate is None:
        if key is not None:
            raise InputError("--key needs its --certificate.")
        if host != "localhost" and not ((address := _address(host)) and address.is_loopback):
            raise InputError(
                f"On {host}, faces would cross the network unencrypted, and browsers would give no "
                "camera. Give --certificate and --key, or put an HTTPS proxy in front of 127.0.0.1."
            )
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"Cannot use the certificate {certificate} and its key: {error.strerror}. Give "
            "--certificate and --key as PEM files that belong together."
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
    raise InputError(f"--name is '{name}'. Give a host name, as in study.example.org.")


async def _keep_erasing(store: Store) -> None:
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
