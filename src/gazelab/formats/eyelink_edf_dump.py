"""A program that writes an EDF file as ASC text: `python -m ... IN.edf OUT.asc`.

It calls eyelinkio's bindings rather than its `read_edf`, which closes the gaps between blocks,
drops accents from messages and refuses a file whose tracked eye changes.
"""

import ctypes
import math
import sys
from dataclasses import dataclass, field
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
        values = [rows[name][:, eye] for eye in self.eyes for name in ("gx", "gy", "pa")]
        columns = [rows["time"] + 0.5 * (rows["flags"] & _HALF_MILLISECOND > 0)]
        columns += [
            np.where((value < _LOST) & (value != -32768), value, np.nan) for value in values
        ]
        table = pl.DataFrame(columns, orient="col").fill_nan(None)
        self.out.write(
            table.write_csv(separator="\t", include_header=False, null_value=".").encode()
        )
        scales = np.column_stack([rows["rx"], rows["ry"]])
        self.scales.append(scales[((scales > 0) & (scales < _LOST)).all(axis=1)][::10])

    def recording(self, info: Any) -> None:
        self.flush()
        if info.state:
            self.eyes = [eye for eye in (0, 1) if info.eye >> eye & 1]
            names = [("LEFT", "RIGHT")[eye] for eye in self.eyes]
            self.line("START", info.time, *names)
            self.line("PUPIL", "DIAMETER" if info.pupil_type else "AREA")
            self.line("SAMPLES", "GAZE", *names, "RATE", info.sample_rate)
        else:
            scales = np.concatenate(self.scales).astype(float)
            self.line("END", info.time, "RES", *(scales.mean(axis=0) if len(scales) else ()))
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


def dump(path: str, out: BinaryIO) -> None:
    error = ctypes.c_int(0)
    file = edfapi.edf_open_file(path.encode(), 2, 1, 1, ctypes.byref(error))
    if not file or error.value:
        sys.exit("it is damaged or cut short")
    preamble = ctypes.create_string_buffer(edfapi.edf_get_preamble_text_length(file) + 2)
    edfapi.edf_get_preamble_text(file, preamble, len(preamble) - 1)
    out.write(preamble.value + b"\n")
    writer = _Writer(out)
    while kind := edfapi.edf_get_next_data(file):
        item = edfapi.edf_get_float_data(file)
        if kind == _SAMPLE:
            writer.samples += ctypes.string_at(item, _SAMPLE_TYPE.itemsize)
            if len(writer.samples) > 2**24:
                writer.flush()
        elif kind == _RECORDING:
            writer.recording(item.contents.rec)
        elif kind == _MESSAGE:
            writer.message(item.contents.fe)
        elif kind in (_FIXATION, _SACCADE, _BLINK):
            writer.event(kind, item.contents.fe)
    writer.flush()


if __name__ == "__main__":
    with Path(sys.argv[2]).open("wb") as output:
        dump(sys.argv[1], output)
