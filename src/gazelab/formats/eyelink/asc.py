"""EyeLink ASC: blocks of sample lines, with events and messages between them.

The file is read in pieces. NumPy tells sample lines from the others, Polars parses the samples,
and only the few other lines pass through Python.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import polars as pl

from gazelab.formats.assembly import EYES, Draft, lose, stacked
from gazelab.formats.eyelink.log import Block, Log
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
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n")) + 1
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
            counts = [text.count(b"\n") for text in texts]
            text = b"".join(texts)
            frame = _parse_exact(text, columns)
            frame = _parse_loosely(text, columns) if frame is None else frame
            frame = frame.with_columns(block=np.repeat(np.array(numbers, np.int32), counts))
            starts = np.repeat([blocks[number].start or np.nan for number in numbers], counts)
            # A stamp that has lost or gained a digit lies far from its block.
            after_start = frame["time"].to_numpy() - starts
            stray = (after_start < -_STRAY_MS[0]) | (after_start > _STRAY_MS[1])
            if stray.any() or frame["time"].null_count():
                frame = frame.filter(~stray).drop_nulls("time")
            self.skipped += sum(counts) - len(frame)
            self.frames.append(_without_placeholders(frame))
        self.waiting.clear()

    def _columns(self, block: Block, text: bytes) -> dict[str, int]:
        """Where each value stands. The lines themselves overrule a header that promises more."""
        rows = [line.split() for line in text[: 2**13].split(b"\n", 5)[:-1]] or [[]]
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


def _without_placeholders(frame: pl.DataFrame) -> pl.DataFrame:
    """The converter's `-miss` option can put a number, such as 0, in place of lost gaze.

    The tracker's own mark for it is 1e8.
    """
    for pupil in [name for name in frame.columns if name.endswith("pupil")]:
        x, y = (pupil.replace("pupil", axis) for axis in "xy")
        if (lost := (frame[pupil] <= 0) & (frame[x] == frame[y]) | (frame[x] == 1e8)).any():
            frame = lose(frame, lost, x, y)
    return frame


def _shape(cells: list[bytes]) -> tuple[int, int]:
    """How many values lead a line, and the length of the status flags that follow them."""
    for index, cell in enumerate(cells):
        if not _VALUE.fullmatch(cell):
            return index, len(cell)
    return len(cells), 0


def _parse_exact(text: bytes, columns: dict[str, int]) -> pl.DataFrame | None:
    """The samples if every line is as the converter writes it, which is ten times as fast."""
    width = max(columns.values()) + 1
    header = "\t".join(map(str, range(width))).encode()
    # A lost value becomes NaN, so that null is left to show a line that stops short.
    packed = text.replace(b"  .\t", b"nan\t")
    try:
        frame = pl.read_csv(
            header + b"\n" + packed,
            separator="\t",
            quote_char=None,
            schema=dict.fromkeys(map(str, range(width)), pl.Float64),
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        return None
    if any(frame.null_count().row(0)) or any(frame.select(pl.all().is_infinite().any()).row(0)):
        return None
    return frame.select(pl.nth(index).fill_nan(None).alias(name) for name, index in columns.items())


def _parse_loosely(text: bytes, columns: dict[str, int]) -> pl.DataFrame:
    """The samples whatever their spacing and decimal mark. A damaged line is all null."""
    lines = pl.Series(text.decode("ascii", "replace").replace(",", ".").split("\n")[:-1])
    cells = lines.str.extract_all(r"\S+")
    frame = pl.DataFrame(
        {name: cells.list.get(index, null_on_oob=True) for name, index in columns.items()}
    )
    values = pl.all().cast(pl.Float64, strict=False).fill_nan(None)
    sound = pl.all().str.to_lowercase().is_in([".", "nan"]) | values.is_finite()
    return frame.select(pl.when(pl.all_horizontal(sound.fill_null(False))).then(values).name.keep())
