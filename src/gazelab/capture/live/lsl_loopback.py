"""Lab Streaming Layer outlets that only this machine can reach.

Whatever its settings, liblsl opens an outlet's data and clock ports on every interface, and writes
the host's name into the stream. So the outlet's side of protocol 1.10 is spoken here, on loopback.
liblsl still gives the clock and matches readers' queries.
"""

import ctypes
import queue
import re
import socket
import struct
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import pylsl  # type: ignore[import-untyped]
from pylsl.lib import lib  # type: ignore[import-untyped]

from gazelab.core.errors import InputError

_HOST = "127.0.0.1"
_DISCOVERY_PORT = 16571
# Readers also ask on these. liblsl's own outlets take them from the other end.
_SERVICE_PORTS = range(16603, 16571, -1)
_BACKLOG = 36_000  # samples for a reader that has stalled, as in liblsl
_MAX_LINE = 4096
_STAMPED, _TEST_STAMP = 2, 123456.789


def loopback_outlets(*infos: pylsl.StreamInfo) -> list["LoopbackOutlet"]:
    """Streams of float32 or of strings, which last as long as the process."""
    service = _udp_socket(_SERVICE_PORTS, shared=False)
    outlets = [LoopbackOutlet(info, service.getsockname()[1]) for info in infos]
    for listener in (service, _udp_socket([_DISCOVERY_PORT], shared=True)):
        _in_background(_answer_datagrams, listener, outlets)
    return outlets


class LoopbackOutlet:
    def __init__(self, info: pylsl.StreamInfo, service_port: int) -> None:
        listener = socket.create_server((_HOST, 0))
        self._uid, self._channels = str(uuid.uuid4()), info.channel_count()
        self._is_text = info.channel_format() == pylsl.cf_string
        self._readers: set[queue.Queue[bytes]] = set()
        xml = ElementTree.fromstring(info.as_xml())
        own = {
            "uid": self._uid,
            "created_at": pylsl.local_clock(),
            "session_id": "default",
            "hostname": "localhost",
            "v4data_port": listener.getsockname()[1],
            "v4service_port": service_port,
        }
        for field in xml:
            field.text = str(own[field.tag]) if field.tag in own else field.text
        self.xml: bytes = ElementTree.tostring(xml)
        parse = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(("lsl_streaminfo_from_xml", lib))
        self._info = pylsl.StreamInfo(handle=parse(self.xml))
        _in_background(self._accept, listener)

    def matches(self, query: bytes) -> bool:
        # Sessions keep the labs on one network apart, and on one machine there is one lab.
        query = re.sub(rb"session_id='[^']*'", b"true()", query)
        return bool(lib.lsl_stream_info_matches_query(self._info.obj, query))

    def push_sample(self, values: Sequence[Any], stamp: float) -> None:
        sample = self._packed(values, stamp)
        for reader in self._readers.copy():
            with suppress(queue.Full):
                reader.put_nowait(sample)

    def _packed(self, values: Sequence[Any], stamp: float) -> bytes:
        head = struct.pack("<Bd", _STAMPED, stamp)
        if not self._is_text:
            return head + struct.pack(f"<{self._channels}f", *values)
        texts = [value.encode(errors="replace") for value in values]
        return head + b"".join(struct.pack("<BI", 4, len(text)) + text for text in texts)

    def _accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(ConnectionError):
                _in_background(self._serve, listener.accept()[0])

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as lines:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            match lines.readline(_MAX_LINE).split():
                case [b"LSL:fullinfo"]:
                    connection.sendall(self.xml)
                case [b"LSL:streamfeed/110", uid] if uid != self._uid.encode():
                    connection.sendall(b"LSL/110 404 Not found\r\n")
                case [b"LSL:streamfeed/110", *_]:
                    while lines.readline(_MAX_LINE).strip():
                        pass  # The reader's wishes. It converts what it is sent.
                    self._feed(connection)

    def _feed(self, connection: socket.socket) -> None:
        self._readers.add(reader := queue.Queue[bytes](_BACKLOG))
        try:
            connection.sendall(
                f"LSL/110 200 OK\r\nUID: {self._uid}\r\nByte-Order: 1234\r\n"
                "Suppress-Subnormals: 0\r\nData-Protocol-Version: 110\r\n\r\n".encode()
            )
            for offset in (4, 2):
                connection.sendall(self._packed(self._test_values(offset), _TEST_STAMP))
            while True:
                connection.sendall(reader.get())
        finally:
            self._readers.remove(reader)

    def _test_values(self, offset: int) -> list[Any]:
        """By two such samples a reader checks that it decodes rightly."""
        first = 10 if self._is_text else offset
        numbers = [(first + channel) * (-1) ** channel for channel in range(self._channels)]
        return list(map(str, numbers)) if self._is_text else numbers


def _answer_datagrams(listener: socket.socket, outlets: list[LoopbackOutlet]) -> None:
    while True:
        # Windows reports here that an earlier answer found its reader gone.
        with suppress(OSError, ValueError, OverflowError):
            datagram, (host, port) = listener.recvfrom(65_536)
            received = pylsl.local_clock()
            match datagram.strip().split(b"\r\n"):
                case [b"LSL:shortinfo", query, return_address]:
                    return_port, query_id = return_address.split()
                    for outlet in outlets:
                        if outlet.matches(query):
                            answer = query_id + b"\r\n" + outlet.xml
                            listener.sendto(answer, (host, int(return_port)))
                case [b"LSL:timedata", probe]:
                    stamps = f" {received!r} {pylsl.local_clock()!r}".encode()
                    listener.sendto(b" " + probe + stamps, (host, port))


def _udp_socket(ports: Sequence[int], *, shared: bool) -> socket.socket:
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, shared)
    for port in ports:
        with suppress(OSError):
            listener.bind((_HOST, port))
            return listener
    listener.close()
    raise InputError(
        f"Lab Streaming Layer's UDP port {ports[0]} is taken. Close the program that holds it, "
        "or leave out `lsl`."
    )


def _in_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
