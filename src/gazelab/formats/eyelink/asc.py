"""EyeLink ASC: blocks of sample lines, with events and messages between them.

The file is read in pieces. NumPy tells sample lines from the others and parses them, so that
only the few other lines pass through Python.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Integers
from gazelab.formats.assembly import EYES, Draft, stacked
from gazelab.formats.eyelink.log import Block, Log
from gazelab.formats.eyelink.sample_lines import AS_ZEROS, parse_samples
from gazelab.formats.source import Source

MAX_BYTES = 16 * 2**30
MAX_LINE_BYTES = 2**20
_PIECE_BYTES = 2**21
_STRAY_MS = (1000, 2 * 86_400_000)
_VALUE = re.compile(rb"\.|(?i:nan)|-?\d+(?:[.,]\d*)?(?:[eE][+-]?\d+)?")
_LOOSE_SAMPLE = re.compile(rb"(?m)^\d+(?:\.\d+)?(?:\t *(?:\.|-?\d+\.\d+)){3}.*\n")
_SIGNS = (
    r"(?m)^(\*\* (CONVERTED FROM|TYPE: EDF|VERSION: EYELINK)|START\s+[\d.]+\s+(LEFT|RIGHT)"
    r"|MSG\s+\d+ (RECCFG|GAZE_COORDS|DISPLAY_COORDS|TRIALID)|E(FIX|SACC) [LR]\s+\d"
    r"|\d+(\t +-?\d*\.\d*){3}(\t *-?\d*\.\d*)*\t[.A-Z]{3,5}\s)"
)


def recognises(source: Source) -> bool:
    return bool(re.search(_SIGNS, source.head_text.replace("\r", "\n")))


def read(source: Source) -> Draft:
    if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return parse(source, [source.text().encode()])
    return parse(source, source.pieces(_PIECE_BYTES, MAX_BYTES))


def parse(source: Source, pieces: Iterable[bytes]) -> Draft:
    reader = _Reader(source, Log(source))
    for lines in _whole_lines(source, pieces):
        if lines.endswith(b"\n"):
            reader.take(lines)
        else:
            reader.take_last(lines)
    if reader.log.is_open and reader.log.blocks[-1].start is not None:
        source.note(
            f"it ends after line {reader.line} in a block with no END, so may be cut short."
        )
    if reader.skipped:
        source.note(f"{reader.skipped} damaged sample lines are left out.")
    return reader.log.draft(stacked(reader.frames))


def _whole_lines(source: Source, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The pieces cut again at line ends, and then whatever follows the last line end."""
    rest = b""
    for piece in pieces:
        text = (rest + piece).removeprefix(codecs.BOM_UTF8)
        held = b"\r" if text.endswith(b"\r") else b""  # Its line feed may be in the next piece.
        if b"\r" in text:
            text = text.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = text.rfind(b"\n") + 1
        rest = text[end:] + held
        if len(rest) > MAX_LINE_BYTES:
            raise source.damaged(f"a line of over {MAX_LINE_BYTES // 2**20} MB")
        if end:
            yield text[:end]
    if rest.strip():
        yield rest.replace(b"\r", b"\n")


@dataclass
class _Reader:
    source: Source
    log: Log
    frames: list[pl.DataFrame] = field(default_factory=list)
    waiting: list[tuple[int, bytes]] = field(default_factory=list)
    line: int = 0
    skipped: int = 0
    last_sample: bytes = b""

    def take(self, text: bytes) -> None:
        codes, ends = np.frombuffer(text, np.uint8), _line_ends(text)
        starts = np.concatenate([[0], ends[:-1]])
        others = np.flatnonzero(codes[starts] - np.uint8(ord("0")) > 9)
        spans = list(zip(starts[others].tolist(), ends[others].tolist(), strict=True))
        lines = self.source.decode(b"".join([text[start:end] for start, end in spans])).split("\n")
        view, done = memoryview(text), 0
        pending: list[memoryview] = []
        for number, (start, end), line in zip(others.tolist(), spans, lines, strict=False):
            if start > done:
                pending.append(view[done:start])
            done = end
            if pending and (not self.log.is_open or line.startswith(("START", "END", "SAMPLES"))):
                self._samples(b"".join(pending))
                pending.clear()
            self.log.take(line, self.line + number + 1)
        self._samples(b"".join([*pending, view[done:]]))
        self._parse_waiting()
        self.line += len(ends)

    def take_last(self, line: bytes) -> None:
        """A line with no line end is whole only if it is as long as its kind always is."""
        cells, usual = line.split(), self.last_sample.split()
        is_sample = bool(usual) and line[:1].isdigit() and len(cells) == len(usual)
        if is_sample and not _VALUE.fullmatch(usual[-1]):
            is_whole = len(cells[-1]) == len(usual[-1])
        elif is_sample:
            is_whole = bool(re.search(rb"\.\d", cells[-1]))
        else:
            is_whole = line.startswith((b"END", b"MSG", b"INPUT", b"BUTTON"))
            is_whole &= line.startswith(b"END") or not self.log.is_open
        if is_whole:
            self.take(line + b"\n")
        else:
            self.source.note_cut(f"line {self.line + 1}")

    def _samples(self, text: bytes) -> None:
        if not self.log.is_open:
            # Between blocks a digit also starts the second line of a message.
            text = b"".join(_LOOSE_SAMPLE.findall(text))
            if text:
                self.log.open_unannounced_block()
        if not text:
            return
        self.last_sample = text[text.rfind(b"\n", 0, -1) + 1 :]
        block = self.log.blocks[-1]
        block.columns = block.columns or self._columns(block, text)
        self.waiting.append((len(self.log.blocks) - 1, text))

    def _parse_waiting(self) -> None:
        """Parse blocks of one layout together, since trials can be short and many."""
        blocks = self.log.blocks
        for columns, group in groupby(self.waiting, lambda entry: blocks[entry[0]].columns):
            numbers, texts = zip(*group, strict=True)
            ends = _line_ends(text := b"".join(texts))
            counts = np.diff(ends.searchsorted(np.cumsum([0, *map(len, texts)]), "right"))
            values = dict(zip(columns, parse_samples(text, ends, [*columns.values()]), strict=True))
            _lose_placeholders(values)
            block = np.repeat(np.array(numbers, np.int32), counts)
            series = [pl.Series(*column, nan_to_null=True) for column in values.items()]
            frame = pl.DataFrame([*series, pl.Series("block", block)])
            starts = np.repeat([blocks[number].start or np.nan for number in numbers], counts)
            # A stamp that has lost or gained a digit lies far from its block.
            after_start = values["time"] - starts
            stray = (after_start < -_STRAY_MS[0]) | (after_start > _STRAY_MS[1])
            if stray.any() or frame["time"].null_count():
                frame = frame.filter(~stray).drop_nulls("time")
            self.skipped += len(ends) - len(frame)
            self.frames.append(frame)
        self.waiting.clear()

    def _columns(self, block: Block, text: bytes) -> dict[str, int]:
        """Where each value stands. The lines themselves overrule a header that promises more."""
        rows = [row.translate(AS_ZEROS) for row in text[: 2**13].split(b"\n", 5)[:-1]] or [b""]
        count, flags = Counter(map(_shape, rows)).most_common(1)[0][0]
        eyes = block.eyes or (EYES if flags == 5 else ())
        if len(eyes) == 2 and count < 7:
            eyes = block.started_eyes if len(block.started_eyes) == 1 else ()
            if not eyes:
                self.source.note("a block declares two eyes but holds one, and does not say which.")
        prefixes = [f"{eye}_" for eye in eyes] or ["unnamed_"]
        values = ("x", "y", "pupil") if count > 3 else ("x", "y")
        names = ["time", *(prefix + value for prefix in prefixes for value in values)]
        columns = {name: index for index, name in enumerate(names)}
        if "INPUT" in block.sample_fields:
            place = len(names) + 2 * len(prefixes) * ("VEL" in block.sample_fields)
            place += 2 * ("RES" in block.sample_fields)
            if place < count:
                columns["input"] = place
        return columns


def _lose_placeholders(values: dict[str, Floats]) -> None:
    """The converter's `-miss` option can put a number, such as 0, in place of lost gaze.

    The tracker's own mark for it is 1e8.
    """
    for pupil in [name for name in values if name.endswith("pupil")]:
        x, y = (values[pupil.replace("pupil", axis)] for axis in "xy")
        lost = (values[pupil] <= 0) & (x == y) | (x == 1e8)
        x[lost] = y[lost] = np.nan


def _line_ends(text: bytes) -> Integers:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1


@lru_cache(maxsize=1024)
def _shape(line: bytes) -> tuple[int, int]:
    """How many values lead a line, and the length of the status flags that follow them."""
    for index, cell in enumerate(cells := line.split()):
        if not _VALUE.fullmatch(cell):
            return index, len(cell)
    return len(cells), 0
