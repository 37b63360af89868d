"""EDF and BDF, with their annotations, their trigger channel and the pauses of EDF+D."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, require
from gazelab.core.recording.eog import Signal
from gazelab.formats.biosignals.leads import Leads, Request, evenly
from gazelab.formats.source import Source

MAX_BYTES = 64 * 2**30
_PIECE_BYTES = 2**23
# Under this label edfio hands over the raw annotations, which alone say when each record began.
_ANNOTATIONS, _RELABELLED = b"DF Annotations", "DF_Annotations"
_ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15[\d.]*)?\x14([^\0]*)")


def recognises(source: Source) -> bool:
    return source.head.startswith((b"0       ", b"\xffBIOSEMI"))


def read(source: Source, request: Request) -> Leads:
    pieces: dict[str, list[Signal]] = {}
    onsets: list[float] = []
    marks: list[tuple[float, str]] = []
    codes = []
    for part in _parts(source):
        texts = [signal for signal in part.signals if signal.label[1:] == _RELABELLED]
        signals = [signal for signal in part.signals if signal.label[1:] != _RELABELLED]
        names = request.among([signal.label for signal in signals])
        chosen = {signal.label: signal for signal in signals if signal.label in names}
        size = max(signal.samples_per_data_record for signal in chosen.values())
        for name, signal in chosen.items():
            pieces.setdefault(name, []).append(_physical(source, signal, size))
        for signal in texts:
            for record in _records(signal, part.num_data_records):
                found = [(float(onset), text) for onset, text in _ANNOTATION.findall(record)]
                onsets += [found[0][0]] if signal is texts[0] else []
                marks += [
                    (onset, text)
                    for onset, listed in found
                    for text in filter(None, listed.decode(errors="replace").split("\x14"))
                ]
        if status := next((s for s in signals if s.label.lower() == "status"), None):
            codes.append(status.digital.astype(np.uint16))  # The bits above are the amplifier's.
    if not pieces:
        raise source.damaged("it holds no whole data record")

    values = {name: np.concatenate(pieces.pop(name)) for name in names}
    rate, start = size / part.data_record_duration, onsets[0] if onsets else 0.0
    messages = pl.DataFrame(marks, {"time": pl.Float64, "text": pl.String}, orient="row")
    messages = messages.with_columns(pl.col("time") - start)
    if status:
        messages = pl.concat(
            [messages, _triggers(np.concatenate(codes), status.sampling_frequency)]
        )
    if part.reserved.endswith("+D") and (np.diff(onsets) > (size + 1) / rate).any():
        values, rate = evenly(source, np.add.outer(onsets, np.arange(size) / rate).ravel(), values)
    units = {name: signal.physical_dimension for name, signal in chosen.items()}
    kind = "edf" if source.head.startswith(b"0") else "bdf"
    return Leads(values, units, rate, messages=messages.sort("time"), metadata={"format": kind})


def _triggers(codes: Any, rate_hz: float) -> pl.DataFrame:
    """A marker wherever a trigger line takes a new value other than its resting one."""
    index = np.flatnonzero((codes[1:] != codes[:-1]) & (codes[1:] != codes.min())) + 1
    return pl.DataFrame({"time": index / rate_hz, "text": pl.Series(codes[index]).cast(pl.String)})


def _parts(source: Source) -> Iterator[Any]:
    """The file as short files of whole records: edfio would unpack all channels at once."""
    edfio = require(f"Reading {source.path}", "edfio")
    is_edf = source.head.startswith(b"0")
    count = int(source.head[252:256])
    header = source.head[: 256 * (count + 1)].replace(_ANNOTATIONS, _RELABELLED.encode())
    sizes = header[256 + 216 * count :][: 8 * count]
    record = (2 if is_edf else 3) * sum(int(sizes[at : at + 8]) for at in range(0, 8 * count, 8))
    if float(header[244:252]) == 0:
        raise InputError(f"{source.path} holds annotations and no channel. Give the recording.")
    if record <= 0 or len(header) < 256 * (count + 1):
        raise source.damaged("its header is incomplete")
    pending, skip, total = b"", len(header), 0
    for piece in source.pieces(_PIECE_BYTES, MAX_BYTES):
        pending, skip = pending + piece[skip:], 0
        if whole := len(pending) // record:
            content = header[:236] + b"%-8d" % whole + header[244:] + pending[: whole * record]
            reader = edfio.read_edf if is_edf else edfio.read_bdf
            yield reader(content, header_encoding="latin-1")
            pending, total = pending[whole * record :], total + whole
    if pending or total < int(header[236:244]):
        source.note_cut(f"record {total + 1}")


def _physical(source: Source, signal: Any, size: int) -> Signal:
    """With `size` samples a record, as the fastest of the chosen channels has."""
    if signal.digital_min == signal.digital_max or signal.physical_min == signal.physical_max:
        raise source.damaged(f"channel '{signal.label}' has an empty range, and so no scale")
    with warnings.catch_warnings(action="ignore"):
        values = signal.data
    if (own := signal.samples_per_data_record) != size:
        places = np.arange(len(values) // own * size) * own / size
        values = np.interp(places, np.arange(len(values)), values)
    return np.asarray(values, dtype=np.float32)


def _records(signal: Any, count: int) -> list[bytes]:
    digital = np.ascontiguousarray(signal.digital)
    octets = digital.view(np.uint8).reshape(len(digital), -1)[:, :3]
    return [record.tobytes() for record in octets.reshape(count, -1)]
