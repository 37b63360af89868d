"""The web app of `gazelab live`, with a WebSocket for its page and one for other programs."""

import asyncio
import json
import math
import re
import struct
import webbrowser
from collections.abc import AsyncIterator, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, JSONResponse
from pydantic import ValidationError
from starlette.types import ASGIApp

from gazelab.camera import Calibration, GazeModel, calibration_dots, load_model
from gazelab.camera.face.follower import FaceFollower
from gazelab.camera.networks import ModelChoice, model_for
from gazelab.capture.live.calibration import VALIDATION_DOTS
from gazelab.capture.live.commands import COMMAND, GuestMessage
from gazelab.capture.live.folder import LiveFolder
from gazelab.capture.live.listeners import Event, Listeners, LslOutlet
from gazelab.capture.live.session import LiveSession
from gazelab.capture.web.server import Guard, PageFiles, listen, new_app, server_for
from gazelab.core.errors import GazelabError, InputError
from gazelab.core.outputs.atomic import check_writable
from gazelab.core.screen import Screen
from gazelab.fatigue import vigilance
from gazelab.models import ModelStore

MAX_STIMULUS_BYTES = 100_000_000
# A report carries its script, style and pictures inside it, and may reach nothing else.
_REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; img-src data:; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'"
)

T = TypeVar("T")

# Before each JPEG: the frame's number, then when it was captured and sent, in seconds.
FRAME_HEADER = struct.Struct("<3d")
_HANDOVER_S = 3.0  # A reloaded page may connect before its last connection has been wound up.
_TRY_LATER = 1013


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
    """Serve the live page on loopback until Ctrl-C.

    Args:
        folder: Where calibrations and recordings go.
        port: 0 takes any free port.
        calibration: A calibration file to offer besides those in `folder`.
        model: A gaze network, for new calibrations and for the gaze before there is one.
        allow_origins: Sites whose pages may read the gaze, as in "http://localhost:8000".
        lsl: Offer gaze to this machine by Lab Streaming Layer.
        lsl_network: Offer it to anyone on the network too.
        open_browser: Open the page in the usual browser.
        say: Takes each line for the user.
    """
    guests = [_origin(text) for text in allow_origins]
    extra = [] if calibration is None else [Path(calibration)]
    network = None if model is None else load_model(model)
    for path in extra:
        model_for(Calibration.load(path).model, network)
    check_writable(lock_file := Path(folder, ".lock"))
    FaceFollower(ModelStore())  # Any download happens here, where its progress shows.
    try:
        lock = filelock.FileLock(lock_file).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(
            f"Another gazelab live uses {folder}. Give another with `folder`."
        ) from error
    with lock, listen("127.0.0.1", port) as listener:
        live_folder = LiveFolder(folder, *extra)
        for path in live_folder.recover():
            say(f"Recovered {path}, which was cut short.")
            _write_report(live_folder, path, say)
        outlet = LslOutlet(network=lsl_network) if lsl or lsl_network else None
        app = live_app(live_folder, model=network, guests=guests, outlet=outlet, say=say)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        say(f"Open {address} in a browser. Recordings go in {folder}. Ctrl-C stops.")
        if open_browser:
            webbrowser.open(address)
        with suppress(KeyboardInterrupt):
            # The page may be too busy to answer a ping, and loopback loses no peer silently.
            server_for(app, ws_ping_interval=None).run([listener])


def live_app(
    folder: LiveFolder,
    *,
    model: GazeModel | None = None,
    guests: Collection[str] = (),
    outlet: LslOutlet | None = None,
    say: Callable[[str], None] = print,
) -> ASGIApp:
    sockets = Sockets(folder, Listeners(outlet), say, model)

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
    def settings(name: str = "") -> dict[str, Any]:
        return {
            "calibrations": folder.calibrations(name),
            "calibration_dots": calibration_dots(Screen(1, 1), head_movement=True).tolist(),
            "validation_dots": VALIDATION_DOTS,
            "vigilance": vigilance.TASK,
        }

    @app.put("/stimulus")
    async def add_stimulus(file: str, request: Request) -> None:
        await asyncio.to_thread(folder.add_stimulus, file, await request.body())

    app.get("/recordings")(folder.recordings)
    app.post("/recordings/{name}/report")(folder.write_report)

    @app.get("/recordings/{name}/report")
    def report(name: str) -> FileResponse:
        if not (path := folder.report(name)).is_file():
            folder.write_report(name)
        return FileResponse(
            path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY}
        )

    @app.get("/recordings/{name}/gaze")
    def recording(name: str) -> FileResponse:
        return FileResponse(folder.recording(name), filename=f"{name}.gaze")

    @app.get("/recordings/{name}/vigilance")
    def scores(name: str) -> FileResponse:
        return FileResponse(folder.vigilance(name), filename=f"{name}-vigilance.csv")

    app.mount("/", PageFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, max_body_bytes=MAX_STIMULUS_BYTES, guests=guests, guest_paths=["/gaze"])


def _write_report(folder: LiveFolder, recording: Path, say: Callable[[str], None]) -> None:
    """For a recording whose page is gone."""
    try:
        folder.write_report(recording.stem)
    except GazelabError as error:
        say(f"{recording} has no report. {error}")
    else:
        say(f"Its report is {folder.report(recording.stem)}")


def _origin(text: str) -> str:
    """The origin of an address, as a browser spells it."""
    match = re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?(?:/.*)?", text.strip().lower())
    if match is None:
        raise InputError(
            f"`allow_origins` names '{text}'. Give one site, as in http://localhost:8000. "
            "Pages opened as files cannot be told from other sites' pages: serve them, as with "
            "python -m http.server --bind 127.0.0.1"
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}"


class Sockets:
    def __init__(
        self,
        folder: LiveFolder,
        listeners: Listeners,
        say: Callable[[str], None],
        model: GazeModel | None = None,
    ) -> None:
        self._folder, self._listeners, self._say, self._model = folder, listeners, say, model
        self._one_page = asyncio.Lock()
        self._session: LiveSession | None = None
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._reporter = ThreadPoolExecutor(max_workers=1)  # A reloaded page need not wait for it.

    async def page(self, socket: WebSocket) -> None:
        """Answer each message in turn. The page sends a frame only once the last is answered."""
        await socket.accept()
        try:
            await asyncio.wait_for(self._one_page.acquire(), _HANDOVER_S)
        except TimeoutError:
            return await socket.close(_TRY_LATER, "gazelab live is open in another tab.")
        loop = asyncio.get_running_loop()

        def tell(event: Event) -> None:
            loop.call_soon_threadsafe(self._listeners.tell, event)

        try:
            self._session = session = await self._work(LiveSession, self._folder, tell, self._model)
            with suppress(WebSocketDisconnect):
                await socket.send_json({"type": "ready"})
                while (message := await socket.receive())["type"] == "websocket.receive":
                    await socket.send_json(await self._answer(session, message))
        finally:
            # Not awaited: the recording must be saved even when this task is being cancelled.
            self._worker.submit(self._stop_session, self._session)
            self._session = None
            self._one_page.release()

    async def listener(self, socket: WebSocket) -> None:
        if self._listeners.full:
            return await socket.close(_TRY_LATER)
        with self._listeners.join() as queue, suppress(WebSocketDisconnect):
            await socket.accept()
            sending = asyncio.create_task(_forward(queue, socket))
            try:
                while (message := await socket.receive())["type"] == "websocket.receive":
                    if problem := await self._note(message.get("text") or ""):
                        await socket.send_json({"type": "error", "error": problem})
            finally:
                sending.cancel()

    def close(self) -> None:
        self._worker.shutdown()
        self._reporter.shutdown()

    async def _answer(self, session: LiveSession, message: Any) -> dict[str, Any]:
        frame = message.get("bytes")
        kind = "reply" if frame is None else "frame"
        try:
            if frame is None:
                command = COMMAND.validate_json(message["text"])
                return {"type": kind, "result": await self._work(session.handle, command)}
            index, captured, sent = _header(frame)
            session.clock.heard(sent)
            seen = await self._work(
                session.process_frame, int(index), captured, frame[FRAME_HEADER.size :]
            )
            return {"type": kind, "time": captured, **seen}
        except ValidationError as error:
            return {"type": kind, "error": _first_problem(error)}
        except GazelabError as error:
            return {"type": kind, "error": str(error)}

    async def _note(self, text: str) -> str | None:
        try:
            message = GuestMessage.model_validate_json(text)
            if (session := self._session) is None:
                return "The gazelab page is not open, so the message was not kept."
            clock = session.clock
            time = clock.now() if message.time is None else clock.from_unix(message.time)
            if abs(time - clock.now()) > 86_400:
                return "time: give Unix seconds, as in Date.now() / 1000."
            await self._work(session.mark, time, message.text)
        except ValidationError as error:
            return _first_problem(error)
        except GazelabError as error:
            return str(error)
        return None

    async def _work(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._worker.submit(function, *arguments))

    def _stop_session(self, session: LiveSession | None) -> None:
        try:
            if session and (path := session.stop()):
                self._say(f"The recording was cut short. What it held is in {path}")
                self._reporter.submit(_write_report, self._folder, path, self._say)
        except GazelabError as error:
            self._say(f"Error: {error}")


async def _forward(queue: asyncio.Queue[Event], socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # either, once the socket has closed
        while True:
            await socket.send_text(json.dumps(await queue.get()))


def _header(frame: bytes) -> tuple[float, ...]:
    if len(frame) > FRAME_HEADER.size:
        header = FRAME_HEADER.unpack_from(frame)
        if all(math.fabs(number) < 2**53 for number in header):
            return header
    raise InputError("A frame must start with its number and two times.")


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{problem['loc'][-1] if problem['loc'] else 'message'}: {problem['msg']}"
