"""The web app of `gazelab live`, and running it."""

import asyncio
import re
import webbrowser
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from starlette.types import ASGIApp

from gazelab.camera import Calibration, GazeModel, calibration_dots, load_model
from gazelab.camera.follower import FaceFollower
from gazelab.camera.model_choice import ModelChoice, model_for
from gazelab.capture.live.dot_runs import VALIDATION_DOTS
from gazelab.capture.live.listeners import Listeners, Outlet
from gazelab.capture.live.shelf import Shelf
from gazelab.capture.live.sockets import Sockets
from gazelab.capture.web.guard import Guard
from gazelab.capture.web.serving import PageFiles, listen, new_app, server_for
from gazelab.core.atomic import check_writable
from gazelab.core.errors import GazelabError, InputError
from gazelab.core.screen import Screen
from gazelab.fatigue import vigilance
from gazelab.models import ModelStore

MAX_STIMULUS_BYTES = 100_000_000
# A report carries its script, style and pictures inside it, and may reach nothing else.
_REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; img-src data:; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'"
)


def run_live(
    folder: str | Path = "gazelab-live",
    *,
    port: int = 8750,
    calibration: str | Path | None = None,
    model: ModelChoice | None = None,
    allow_origins: Collection[str] = (),
    lsl: bool = False,
    lsl_network: bool = False,
    open_browser: bool = True,
    say: Callable[[str], None] = print,
) -> None:
    """Serve the page on loopback until Ctrl-C. Calibrations and recordings go in `folder`.

    `model` is a gaze network, for new calibrations and for the gaze before there is one.
    `lsl` offers Lab Streaming Layer to this machine, and `lsl_network` to the network too.
    """
    guests = [_origin(text) for text in allow_origins]
    extra = [] if calibration is None else [Path(calibration)]
    network = None if model is None else load_model(model)
    for path in extra:
        model_for(Calibration.load(path), network)
    check_writable(lock_file := Path(folder, ".lock"))
    FaceFollower(ModelStore())  # Any download happens here, where its progress shows.
    try:
        lock = filelock.FileLock(lock_file).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"Another gazelab live uses {folder}. Give another with -o.") from error
    with lock, listen("127.0.0.1", port) as listener:
        shelf = Shelf(folder, *extra)
        for path in shelf.recover():
            say(f"Recovered {path}, which was cut short.")
        outlet = Outlet(network=lsl_network) if lsl or lsl_network else None
        app = live_app(shelf, model=network, guests=guests, outlet=outlet, say=say)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        say(f"Open {address} in a browser. Recordings go in {folder}. Ctrl-C stops.")
        if open_browser:
            webbrowser.open(address)
        with suppress(KeyboardInterrupt):
            # The page may be too busy to answer a ping, and loopback loses no peer silently.
            server_for(app, ws_ping_interval=None).run([listener])


def live_app(
    shelf: Shelf,
    *,
    model: GazeModel | None = None,
    guests: Collection[str] = (),
    outlet: Outlet | None = None,
    say: Callable[[str], None] = print,
) -> ASGIApp:
    sockets = Sockets(shelf, Listeners(outlet), say, model)
    drawing = asyncio.Lock()  # Matplotlib's settings are shared by all threads.

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        sockets.close()

    app = new_app(lifespan=lifespan)
    app.add_api_websocket_route("/page", sockets.page)
    app.add_api_websocket_route("/gaze", sockets.listener)

    @app.exception_handler(GazelabError)
    def refuse(_: Request, error: GazelabError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/settings")
    def settings() -> dict[str, Any]:
        return {
            "calibrations": shelf.calibrations(),
            "calibration_dots": calibration_dots(Screen(1, 1)).tolist(),
            "validation_dots": VALIDATION_DOTS,
            "vigilance": vigilance.TASK,
        }

    @app.put("/recordings/{name}/stimulus")
    async def add_stimulus(name: str, file: str, request: Request) -> None:
        await asyncio.to_thread(shelf.add_stimulus, name, file, await request.body())

    @app.post("/recordings/{name}/report")
    async def write_report(name: str) -> None:
        async with drawing:
            await asyncio.to_thread(shelf.write_report, name)

    @app.get("/recordings/{name}/report")
    def report(name: str) -> FileResponse:
        if not (path := shelf.report(name)).is_file():
            raise InputError(f"'{name}' has no report. Make one with gazelab report.")
        return FileResponse(
            path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY}
        )

    @app.get("/recordings/{name}/gaze")
    def recording(name: str) -> FileResponse:
        return FileResponse(shelf.recording(name), filename=f"{name}.gaze")

    app.mount("/", PageFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, max_body_bytes=MAX_STIMULUS_BYTES, guests=guests, guest_paths=["/gaze"])


def _origin(text: str) -> str:
    """The origin of an address, as a browser spells it."""
    match = re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?(?:/.*)?", text.strip().lower())
    if match is None:
        raise InputError(
            f"--allow-origin is '{text}'. Give one site, as in http://localhost:8000. Pages opened "
            "as files cannot be told from other sites' pages: serve them, as with "
            "python -m http.server --bind 127.0.0.1"
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}"
