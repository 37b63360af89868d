"""The lines of an EyeLink file that are not samples: block headers, events and messages."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.units import Unit
from gazelab.formats.assembly import PREFIXES, Draft
from gazelab.formats.eyelink import messages as eyelink_messages
from gazelab.formats.source import Source

HREF_DISTANCE = 15000  # Head-referenced positions lie on a plane this many units from the eye.
_KINDS = {"EFIX": "fixation", "ESACC": "saccade", "EBLINK": "blink"}
_XS, _YS = ("x", "start_x", "end_x"), ("y", "start_y", "end_y")
_MESSAGE = re.compile(r"MSG\s+(\d{1,15}(?:[.,]\d+)?)(?:\s+|$)(?:(-?\d{1,6})\s+(?=[^\d\s.,-]))?(.*)")


@dataclass
class Block:
    """One stretch of recording, from START to END."""

    start: float | None
    started_eyes: tuple[str, ...] = ()
    eyes: tuple[str, ...] = ()
    sample_fields: tuple[str, ...] = ()
    rate_hz: float | None = None
    columns: dict[str, int] = field(default_factory=dict)


@dataclass
class Log:
    source: Source
    blocks: list[Block] = field(default_factory=list)
    is_open: bool = False
    events: list[str] = field(default_factory=list)
    event_blocks: list[int] = field(default_factory=list)
    messages: list[tuple[float, str, int]] = field(default_factory=list)
    resolutions: list[tuple[float, float]] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)

    def take(self, line: str, number: int) -> None:
        if line.startswith(("SFIX", "SSACC", "SBLINK")):
            return  # The line that ends an event repeats its start.
        if line.startswith(("EFIX", "ESACC", "EBLINK")):
            self.events.append(line)
            self.event_blocks.append(len(self.blocks) - 1)
        elif message := _MESSAGE.match(line):
            # A number before the text says how many ms before the message the thing happened.
            delay = int(message[2] or 0)
            stamp = float(message[1].replace(",", "."))
            self.messages.append((stamp - delay, message[3].strip(), delay))
        elif line.startswith("**"):
            name, _, value = line[2:].partition(":")
            self.facts.setdefault(name.strip(), value.strip())
        elif words := line.split():
            self._block_line(words, number)

    def open_unannounced_block(self) -> None:
        last = self.blocks[-1] if self.blocks else Block(None)
        self.blocks.append(Block(None, last.started_eyes, last.eyes, last.sample_fields))
        self.is_open = True

    def _block_line(self, words: list[str], number: int) -> None:
        keyword, *rest = words
        eyes = ("left",) * ("LEFT" in rest) + ("right",) * ("RIGHT" in rest)
        if keyword == "START":
            if self.is_open and self.blocks[-1].start is not None:
                self.source.note(f"the block before line {number} has no END.")
            self.blocks.append(Block(_number(words, "START"), eyes, eyes))
            self.is_open = True
        elif keyword == "END":
            self.is_open = False
            scale = re.search(
                r"RES (\d{1,4}\.\d\d+) (\d{1,4}\.\d\d+)", " ".join(rest).replace(",", ".")
            )
            if scale and float(scale[1]) and float(scale[2]):
                self.resolutions.append((float(scale[1]), float(scale[2])))
        elif keyword in ("SAMPLES", "EVENTS", "PUPIL") and rest:
            self.facts.setdefault(keyword, rest[0])
            if keyword == "SAMPLES" and not self.is_open:
                self.open_unannounced_block()
            if self.is_open:
                block = self.blocks[-1]
                block.rate_hz = _number(rest, "RATE") or block.rate_hz
                if keyword == "SAMPLES":
                    block.eyes, block.sample_fields = eyes or block.eyes, tuple(rest)

    def draft(self, samples: pl.DataFrame) -> Draft:
        space = self.facts.get("SAMPLES") or self.facts.get("EVENTS", "GAZE")
        messages = pl.DataFrame(
            self.messages,
            {"time": pl.Float64, "text": pl.String, "delay_ms": pl.Int32},
            orient="row",
        )
        frame = eyelink_messages.gaze_frame(messages)
        samples = self._with_half_milliseconds(_without_unnamed_eye(samples))
        events = self._events(samples, space)
        scale = None
        if space == "HREF":
            samples, events = map(_href_to_degrees, (samples, events))
        elif space == "GAZE":
            samples, events = frame.place(samples), frame.place(events)
            if self.resolutions:
                x, y = np.median(self.resolutions, axis=0).tolist()
                scale = (x, y)
        ends = [messages["time"].max(), events["offset"].max()]
        if len(samples):
            ends.append(samples["time"][-1] + 1)
        end: Any = max((stamp for stamp in ends if isinstance(stamp, float)), default=0.0)
        recorded = samples["time"] if len(samples) else events["onset"]
        rates = {block.rate_hz for block in self.blocks if block.rate_hz}
        return Draft(
            "eyelink_asc",
            "ms",
            samples,
            {
                "vendor_events": events,
                "messages": messages,
                "validations": eyelink_messages.validations(messages, frame, recorded),
                **eyelink_messages.trials_and_areas(self.source, messages, frame, end),
            },
            Unit.DEG if space == "HREF" else Unit.PX,
            None if space == "PUPIL" else frame.screen,
            scale,
            date=self.facts.get("DATE"),
            metadata={
                "manufacturer": "SR Research",
                "coordinates": {"HREF": "head-referenced", "PUPIL": "eye camera"}.get(space),
                "declared_rate_hz": rates.pop() if len(rates) == 1 else None,
                "pupil_unit": {"AREA": "area, arbitrary", "DIAMETER": "diameter, arbitrary"}.get(
                    self.facts.get("PUPIL", "")
                ),
            },
        )

    def _with_half_milliseconds(self, samples: pl.DataFrame) -> pl.DataFrame:
        """At 2000 Hz the converter writes each whole millisecond twice."""
        fast = [block.rate_hz == 2000 for block in self.blocks]
        if not any(fast) or not len(samples) or (samples["time"].head(100) % 1 > 0).any():
            return samples
        times, blocks = samples["time"].to_numpy(writable=True), samples["block"].to_numpy()
        late = np.concatenate([[False], times[1:] == times[:-1]])
        # A block can begin with the second sample of a millisecond.
        firsts = np.flatnonzero(np.concatenate([[True], blocks[1:-2] != blocks[:-3]]))
        if len(times) > 2:
            late[firsts] = late[firsts + 2] & (times[firsts + 1] == times[firsts] + 1)
        np.add(times, 0.5, out=times, where=late & np.array(fast)[blocks])
        return samples.with_columns(time=times)

    def _events(self, samples: pl.DataFrame, space: str) -> pl.DataFrame:
        steps = {
            index: 1000 / block.rate_hz for index, block in enumerate(self.blocks) if block.rate_hz
        }
        if len(samples):
            times = samples["time"].to_numpy()
            starts = samples["block"].search_sorted(np.arange(len(self.blocks) + 1, dtype=np.int32))
            for index, (start, end) in enumerate(pairwise(starts)):
                seen = np.sort(np.diff(times[start:end][:200]))
                if len(seen) and seen[len(seen) // 2] > 0:
                    steps[index] = float(seen[len(seen) // 2])
        lines = pl.DataFrame(
            {"line": self.events, "step": [steps.get(block, 0.0) for block in self.event_blocks]},
            {"line": pl.String, "step": pl.Float64},
        ).with_columns(
            pl.col("line").str.replace_all(",", ".", literal=True).str.extract_all(r"\S+")
        )

        def word(index: int) -> pl.Expr:
            return pl.col("line").list.get(index, null_on_oob=True)

        def value(keyword: str, index: int) -> pl.Expr:
            number = word(index).cast(pl.Float64, strict=False)
            return pl.when(word(0).str.contains(keyword) & number.is_finite()).then(number)

        positions = {
            **{name: value("EFIX", index) for index, name in enumerate(("x", "y"), 5)},
            **{
                name: value("ESACC", index)
                for index, name in enumerate(("start_x", "start_y", "end_x", "end_y"), 5)
            },
        }
        has_ends = positions["start_x"].is_not_null() & positions["end_x"].is_not_null()
        event_space = self.facts.get("EVENTS", space)
        if event_space != space:
            positions = {
                f"{name}_{event_space.lower()}": place for name, place in positions.items()
            }
            if space == "GAZE":  # A fixation's line then goes on with its place on the screen.
                has_gaze = pl.col("line").list.len() >= 11
                positions["x"] = pl.when(has_gaze).then(value("EFIX", 8))
                positions["y"] = pl.when(has_gaze).then(value("EFIX", 9))
        return lines.select(
            kind=word(0).replace_strict(_KINDS, default=None, return_dtype=pl.String),
            eye=word(1).replace_strict(
                {"L": "left", "R": "right"}, default=None, return_dtype=pl.String
            ),
            onset=value("E", 2),
            # The end is the last sample's stamp. The duration beside it can be junk.
            offset=value("E", 3) + pl.col("step"),
            amplitude=pl.when(has_ends).then(value("ESACC", 9)),
            peak_velocity=value("ESACC", 10),
            pupil=value("EFIX", 7),
            **positions,
        ).drop_nulls("kind")


def _number(words: list[str], after: str) -> float | None:
    try:
        value = float(words[words.index(after) + 1].replace(",", "."))
    except (ValueError, IndexError):
        return None
    return value if 0 < value < math.inf else None


def _without_unnamed_eye(samples: pl.DataFrame) -> pl.DataFrame:
    """An eye that the file does not name counts towards the combined gaze alone."""
    for name in ("x", "y", "pupil"):
        if f"unnamed_{name}" in samples:
            combined = pl.mean_horizontal(pl.col(f"^(unnamed|left|right)_{name}$")).alias(name)
            samples = samples.with_columns(combined).drop(f"unnamed_{name}")
    return samples


def _href_to_degrees(table: pl.DataFrame) -> pl.DataFrame:
    names = [prefix + name for prefix in PREFIXES for name in (*_XS, *_YS)]
    return table.with_columns(
        (pl.col(name) / HREF_DISTANCE).arctan().degrees() for name in names if name in table
    )
