"""The two WebSockets: the page's, and the one that other programs listen to."""

import asyncio
import json
import math
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from gazelab.camera import GazeModel
from gazelab.capture.live.commands import COMMAND, GuestMessage
from gazelab.capture.live.listeners import Event, Listeners
from gazelab.capture.live.shelf import Shelf
from gazelab.capture.live.station import Station
from gazelab.core.errors import GazelabError, InputError

T = TypeVar("T")

# Before each JPEG: the frame's number, then when it was captured and sent, in seconds.
FRAME_HEADER = struct.Struct("<3d")
_HANDOVER_S = 3.0  # A reloaded page may connect before its last connection has been wound up.
_TRY_LATER = 1013


class Sockets:
    def __init__(
        self,
        shelf: Shelf,
        listeners: Listeners,
        say: Callable[[str], None],
        model: GazeModel | None = None,
    ) -> None:
        self._shelf, self._listeners, self._say, self._model = shelf, listeners, say, model
        self._seat = asyncio.Lock()
        self._station: Station | None = None
        self._worker = ThreadPoolExecutor(max_workers=1)

    async def page(self, socket: WebSocket) -> None:
        """Answer each message in turn. The page sends a frame only once the last is answered."""
        await socket.accept()
        try:
            await asyncio.wait_for(self._seat.acquire(), _HANDOVER_S)
        except TimeoutError:
            return await socket.close(_TRY_LATER, "gazelab live is open in another tab.")
        loop = asyncio.get_running_loop()

        def tell(event: Event) -> None:
            loop.call_soon_threadsafe(self._listeners.tell, event)

        try:
            self._station = station = await self._work(Station, self._shelf, tell, self._model)
            with suppress(WebSocketDisconnect):
                await socket.send_json({"type": "ready"})
                while (message := await socket.receive())["type"] == "websocket.receive":
                    await socket.send_json(await self._answer(station, message))
        finally:
            # Not awaited: the recording must be saved even when this task is being cancelled.
            self._worker.submit(self._wind_up, self._station)
            self._station = None
            self._seat.release()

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

    async def _answer(self, station: Station, message: Any) -> dict[str, Any]:
        frame = message.get("bytes")
        kind = "reply" if frame is None else "frame"
        try:
            if frame is None:
                command = COMMAND.validate_json(message["text"])
                return {"type": kind, "result": await self._work(station.obey, command)}
            index, captured, sent = _header(frame)
            station.clock.heard(sent)
            seen = await self._work(station.see, int(index), captured, frame[FRAME_HEADER.size :])
            return {"type": kind, "time": captured, **seen}
        except ValidationError as error:
            return {"type": kind, "error": _first_problem(error)}
        except GazelabError as error:
            return {"type": kind, "error": str(error)}

    async def _note(self, text: str) -> str | None:
        try:
            message = GuestMessage.model_validate_json(text)
            if (station := self._station) is None:
                return "The gazelab page is not open, so the message was not kept."
            clock = station.clock
            time = clock.now() if message.time is None else clock.from_unix(message.time)
            if abs(time - clock.now()) > 86_400:
                return "time: give Unix seconds, as in Date.now() / 1000."
            await self._work(station.mark, time, message.text)
        except ValidationError as error:
            return _first_problem(error)
        except GazelabError as error:
            return str(error)
        return None

    async def _work(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._worker.submit(function, *arguments))

    def _wind_up(self, station: Station | None) -> None:
        try:
            if station and (path := station.stop()):
                self._say(f"The recording was cut short. What it held is in {path}")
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
