"""A program that writes an EDF file as ASC text: `python -m ... IN.edf OUT.asc`.

IN.edf must be a copy, since one that is cut short gets padded.

It calls eyelinkio's bindings rather than its `read_edf`, which closes the gaps between blocks,
drops accents from messages and refuses a file whose tracked eye changes.
"""

import ctypes
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from eyelinkio.edf import _edf2py as edfapi

_SAMPLE, _RECORDING, _MESSAGE, _FIXATION, _SACCADE, _BLINK = 200, 30, 24, 8, 6, 4
_HALF_MILLISECOND = 0x0002
_LOST = 1e8 - 1
_SAMPLE_TYPE = np.dtype(edfapi.FSAMPLE)


@dataclass
class _Writer:
    out: BinaryIO
    eyes: list[int] = field(default_factory=list)
    samples: bytearray = field(default_factory=bytearray)
    scales: list[Any] = field(default_factory=list)

    def line(self, *cells: object) -> None:
        lost = (isinstance(cell, float) and not abs(cell) < _LOST for cell in cells)
        texts = ("." if gone else _text(cell) for cell, gone in zip(cells, lost, strict=True))
        self.out.write("\t".join(texts).encode() + b"\n")

    def flush(self) -> None:
        rows = np.frombuffer(bytes(self.samples), _SAMPLE_TYPE)
        self.samples.clear()
        columns = [rows["time"] + 0.5 * (rows["flags"] & _HALF_MILLISECOND > 0)]
        for eye in self.eyes:
            # As the vendor's converter does, take the pupil for lost along with gaze.
            seen = (rows["gx"][:, eye] < _LOST) & (rows["gx"][:, eye] != -32768)
            columns += [np.where(seen, rows[name][:, eye], np.nan) for name in ("gx", "gy")]
            columns.append(np.where(seen, rows["pa"][:, eye], 0))
        table = pl.DataFrame(columns, orient="col").fill_nan(None)
        self.out.write(
            table.write_csv(separator="\t", include_header=False, null_value=".").encode()
        )
        scales = np.column_stack([rows["rx"], rows["ry"]])
        self.scales.append(scales[((scales > 0) & (scales < _LOST)).all(axis=1)][::10])

    def open_block(self, info: Any) -> None:
        self.eyes = [eye for eye in (0, 1) if info.eye >> eye & 1]
        names = [("LEFT", "RIGHT")[eye] for eye in self.eyes]
        self.line("START", info.time, *names)
        self.line("PUPIL", "DIAMETER" if info.pupil_type else "AREA")
        self.line("SAMPLES", "GAZE", *names, "RATE", info.sample_rate)

    def close_block(self) -> None:
        self.flush()
        scales = np.concatenate(self.scales).astype(float)
        self.line("END", "RES", *(scales.mean(axis=0) if len(scales) else ()))
        self.scales.clear()

    def event(self, kind: int, e: Any) -> None:
        span = ("LR"[e.eye & 1], e.sttime, e.entime, 0)
        if kind == _FIXATION:
            self.line("EFIX", *span, e.gavx, e.gavy, e.ava)
        elif kind == _BLINK:
            self.line("EBLINK", *span)
        else:
            across, down = ((e.supd_x + e.eupd_x) / 2, (e.supd_y + e.eupd_y) / 2)
            amplitude = math.nan
            if across and down:
                amplitude = math.hypot((e.genx - e.gstx) / across, (e.geny - e.gsty) / down)
            self.line("ESACC", *span, e.gstx, e.gsty, e.genx, e.geny, amplitude, e.pvel)

    def message(self, event: Any) -> None:
        size = max(event.message.contents.len, 0)
        text = ctypes.string_at(ctypes.addressof(event.message.contents) + 2, size)
        text = b" ".join(text.partition(b"\0")[0].splitlines())
        self.out.write(b"MSG\t%d %s\n" % (event.sttime, text))


def _text(cell: object) -> str:
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def _open(path: str) -> Any:
    error = ctypes.c_int(0)
    file = edfapi.edf_open_file(path.encode(), 2, 1, 1, ctypes.byref(error))
    return None if error.value else file


def _items(file: Any) -> Iterator[int]:
    return iter(lambda: edfapi.edf_get_next_data(file), 0)


def dump(path: str, out: BinaryIO) -> None:
    file, whole_items = _open(path), None
    if not file:
        # Zeros end an EDF file. They also fill the record that was cut, so that one is dropped.
        with Path(path).open("ab") as cut:
            cut.write(bytes(1024))
        counted, file = _open(path), _open(path)
        whole_items = sum(1 for _ in _items(counted)) - 1 if counted else 0
        if whole_items <= 0:
            sys.exit("it is damaged")
        out.write(b"** CUT SHORT\n")
    preamble = ctypes.create_string_buffer(edfapi.edf_get_preamble_text_length(file) + 2)
    edfapi.edf_get_preamble_text(file, preamble, len(preamble) - 1)
    out.write(preamble.value + b"\n")
    writer = _Writer(out)
    for kind in islice(_items(file), whole_items):
        item = edfapi.edf_get_float_data(file)
        if kind == _SAMPLE:
            writer.samples += ctypes.string_at(item, _SAMPLE_TYPE.itemsize)
            if len(writer.samples) > 2**24:
                writer.flush()
        elif kind == _RECORDING:
            writer.close_block()
            if item.contents.rec.state:
                writer.open_block(item.contents.rec)
        elif kind == _MESSAGE:
            writer.message(item.contents.fe)
        elif kind in (_FIXATION, _SACCADE, _BLINK):
            writer.event(kind, item.contents.fe)
    writer.close_block()


if __name__ == "__main__":
    with Path(sys.argv[2]).open("wb") as output:
        dump(sys.argv[1], output)
