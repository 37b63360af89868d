"""Running a web app."""

import socket
from os import PathLike
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import ASGIApp

from gazelab.capture.web.face_check import MAX_FRAME_BYTES
from gazelab.core.errors import InputError

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class PageFiles(StaticFiles):
    """Python takes types from Windows' registry, and browsers run no module sent as text/plain."""

    def file_response(self, full_path: str | PathLike[str], *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = f"{media_type}; charset=utf-8"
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
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from error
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
