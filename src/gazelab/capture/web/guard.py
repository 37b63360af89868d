"""Keeping other web sites out, and oversized requests."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
