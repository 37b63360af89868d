"""Running a web app, and keeping other web sites and oversized requests out of it."""

import socket
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gazelab.capture.web.face_check import MAX_FRAME_BYTES
from gazelab.core.errors import InputError

_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".mjs": "text/javascript; charset=utf-8",
    ".wasm": "application/wasm",
}

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # "no-referrer" would make a form's own Origin "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class PageFiles(StaticFiles):
    """Python takes types from Windows' registry, and browsers run no module sent as text/plain."""

    def file_response(self, full_path: str | PathLike[str], *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = media_type
        return response


def new_app(**options: Any) -> FastAPI:
    """An app with the shared files at /web. FastAPI's own doc pages would load other hosts'."""
    app = FastAPI(openapi_url=None, **options)
    app.mount("/web", PageFiles(directory=Path(__file__).with_name("static")))
    return app


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, so that the address can be shown before the server runs. Port 0: any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another `port`.") from error
    # Connections inherit this. Without it, small messages wait up to 40 ms for company.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp, **options: Any) -> uvicorn.Server:
    """Start it with `.run([listener])`. `options` are uvicorn's, such as `ssl_certfile`.

    There is no access log: it would tie addresses to participants and outlive their erasure.
    """
    defaults: dict[str, Any] = {
        "log_level": "warning",
        "access_log": False,
        "server_header": False,
        "ws_max_size": MAX_FRAME_BYTES,
        "ws_per_message_deflate": False,
        "timeout_graceful_shutdown": 5,
    }
    return uvicorn.Server(uvicorn.Config(app, **defaults | options))


class Guard:
    """ASGI middleware that refuses requests for another host name, or from another site's page.

    The first stops DNS rebinding. `hosts` are names or addresses besides loopback's. `guests` are
    origins whose pages may open the WebSockets at `guest_paths`. A request without an Origin is
    from a program or a link, and passes. A response's own headers win over the defaults.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        max_body_bytes: int,
        hosts: Collection[str] = (),
        guests: Collection[str] = (),
        guest_paths: Collection[str] = (),
    ) -> None:
        self._app, self._max_body_bytes = app, max_body_bytes
        self._hosts = {name.lower() for name in (*LOOPBACK_NAMES, *hosts)}
        self._guests, self._guest_paths = guests, guest_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        refusal = self._refusal(scope)
        if scope["type"] == "websocket":
            if refusal:
                return await send({"type": "websocket.close", "code": 1008})
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = JSONResponse({"detail": refusal}, 403) if refusal else self._app
        return await app(scope, self._limited(receive), send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if _name_of(host) not in self._hosts:
            return "This server does not answer to that host name."
        if scope["type"] == "websocket" and scope["path"] in self._guest_paths:  # noqa: SIM102
            if origin in self._guests:
                return None
        foreign = origin not in ("", f"http://{host}", f"https://{host}")
        # Images and scripts are fetched with no Origin. Following a link is fine.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        return "Pages of other sites may not use this server." if foreign or embedded else None

    def _limited(self, receive: Receive) -> Receive:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_body_bytes:
                raise HTTPException(413, f"A request may have {self._max_body_bytes} bytes.")
            return message

        return receive_within_limit


def _name_of(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
