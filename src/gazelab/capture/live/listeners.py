"""Passing gaze on to other programs, over WebSockets and Lab Streaming Layer."""

import asyncio
import math
import socket
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gazelab.core.errors import require
from gazelab.core.recording import EyeState

MAX_LISTENERS = 32
_BACKLOG = 30  # messages: a second of gaze

Event = Mapping[str, Any]


class Listeners:
    """One that falls behind loses its oldest messages, and holds up nobody."""

    def __init__(self, outlet: "LslOutlet | None" = None) -> None:
        self._queues: list[asyncio.Queue[Event]] = []
        self._outlet = outlet
        self._screen: Event | None = None

    @property
    def full(self) -> bool:
        return len(self._queues) >= MAX_LISTENERS

    @contextmanager
    def join(self) -> Iterator[asyncio.Queue[Event]]:
        self._queues.append(queue := asyncio.Queue[Event](_BACKLOG))
        if self._screen:
            queue.put_nowait(self._screen)
        try:
            yield queue
        finally:
            self._queues.remove(queue)

    def tell(self, event: Event) -> None:
        if event["type"] == "screen":
            self._screen = event
        for queue in self._queues:
            if queue.full():
                queue.get_nowait()
            queue.put_nowait(event)
        if self._outlet:
            self._outlet.tell(event)


class LslOutlet:
    """A gaze stream and a marker stream, stamped with the time of capture on LSL's clock.

    Only with `network` can other machines reach them, and liblsl then adds the host's name.
    """

    def __init__(self, *, network: bool = False) -> None:
        self._lsl = lsl = require("Lab Streaming Layer", "pylsl")
        # By its source a reader finds a stream again after a restart, and not another machine's.
        machine = uuid.uuid5(uuid.NAMESPACE_DNS, socket.gethostname()) if network else "local"
        source = f"gazelab-{machine}"
        # The rate is irregular, so that readers keep the stamps where frames were dropped.
        gaze = lsl.StreamInfo("gazelab", "Gaze", 5, lsl.IRREGULAR_RATE, "float32", source)
        gaze.set_channel_labels(["x", "y", "confidence", "openness", "closed"])
        gaze.set_channel_types(["ScreenX", "ScreenY", "Confidence", "Openness", "Closed"])
        gaze.set_channel_units(["pixels", "pixels", "normalized", "normalized", "normalized"])
        markers = lsl.StreamInfo(
            "gazelab markers", "Markers", 1, lsl.IRREGULAR_RATE, "string", f"{source}-markers"
        )
        if network:
            self._gaze, self._markers = lsl.StreamOutlet(gaze), lsl.StreamOutlet(markers)
        else:
            from gazelab.capture.live.lsl_loopback import loopback_outlets

            self._gaze, self._markers = loopback_outlets(gaze, markers)

    def tell(self, event: Event) -> None:
        if event["type"] == "message":
            self._markers.push_sample([event["text"]], self._stamp(event))
        elif event["type"] == "gaze":
            closed = None if event["state"] == EyeState.NOT_SEEN else event["state"] != "open"
            values = [*(event[name] for name in ("x", "y", "confidence", "openness")), closed]
            row = [math.nan if value is None else float(value) for value in values]
            self._gaze.push_sample(row, self._stamp(event))

    def _stamp(self, event: Event) -> float:
        return float(self._lsl.local_clock() - (time.time() - event["time"]))
