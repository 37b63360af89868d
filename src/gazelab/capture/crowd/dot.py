"""One dot with its frames: the unit in which a recording is uploaded and stored."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import PIL.Image
from pydantic import BaseModel, ConfigDict, Field

from gazelab.capture.crowd import limits
from gazelab.capture.crowd.limits import Refusal
from gazelab.capture.web.face_check import MAX_FRAME_SIDE
from gazelab.core.archive import ArchiveFormat
from gazelab.core.screen import Screen
from gazelab.media.images import UNREADABLE

_FORMAT = ArchiveFormat("gazelab capture dot", 1)
_LENGTH_BYTES = 4
_MIN_FRAME_SIDE = 64
_EXIF_ORIENTATION = 0x0112

_Pixels = Annotated[int, Field(ge=100, le=20_000)]
_Size = Annotated[float, Field(ge=1, le=1000)]
_Place = Annotated[float, Field(ge=-1000, le=1000)]
_Seconds = Annotated[float, Field(ge=-60, le=60)]
_Reaction = Annotated[float, Field(ge=0, le=1e10)]
_Axes = tuple[float, float, float] | None


class Message(BaseModel):
    """What a page sends."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MeasuredScreen(Message):
    """The screen as it was held when it was measured, in the terms of `Screen`."""

    width_px: _Pixels
    height_px: _Pixels
    width_cm: _Size
    height_cm: _Size
    camera_cm: tuple[_Place, _Place]


class FrameEntry(Message):
    time: _Seconds
    n_bytes: int = Field(gt=0)


class Motion(Message):
    """The browser's own readings, on the device's axes: m/s2, degrees a second, and degrees."""

    time: _Seconds
    acceleration: _Axes
    acceleration_with_gravity: _Axes
    rotation_rate: _Axes
    attitude: _Axes


class Miss(Message):
    """An earlier showing of the dot, whose frames were thrown away."""

    reason: Literal["wrong", "unsure", "no_face"]
    reaction_ms: _Reaction


class Dot(Message):
    """Times are seconds since the dot appeared, which was `onset` seconds after consent.

    `x` and `y` are on the screen as held: `screen` after `quarter_turns` clockwise. Where the
    browser hides the page's place on the screen, they may be off by `uncertainty_px`.
    """

    device: Literal["phone", "tablet", "computer"]
    screen: MeasuredScreen
    quarter_turns: int = Field(ge=0, le=3)
    x: float
    y: float
    uncertainty_px: float = Field(ge=0, le=20_000)
    fixed: bool
    onset: float
    letter: Literal["L", "R"]
    letter_ms: float = Field(ge=0, le=60_000)
    reaction_ms: _Reaction
    misses: list[Miss] = Field(max_length=limits.MAX_MISSES_A_DOT)
    stamps: Literal["capture", "presentation"]
    frames: list[FrameEntry] = Field(min_length=1, max_length=limits.MAX_FRAMES_A_DOT)
    motion: list[Motion] = Field(max_length=limits.MAX_MOTION_SAMPLES_A_DOT)

    @property
    def held_screen(self) -> Screen:
        return Screen(**self.screen.model_dump()).turned(self.quarter_turns)

    @property
    def n_errors(self) -> int:
        """Answers that were wrong or not known."""
        return sum(miss.reason != "no_face" for miss in self.misses)


def parse_upload(body: bytes) -> tuple[Dot, list[bytes]]:
    """The body is four bytes of length (big-endian), that much JSON, and then the JPEGs."""
    start = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES])
    if start > limits.MAX_JSON_BYTES * 2:
        raise Refusal("The upload does not begin with a dot's description.")
    dot = Dot.model_validate_json(body[_LENGTH_BYTES:start])
    bounds = list(itertools.accumulate((frame.n_bytes for frame in dot.frames), initial=start))
    if bounds[-1] != len(body):
        raise Refusal(f"The upload has {len(body)} bytes, and describes {bounds[-1]}.")
    if not dot.held_screen.contains((dot.x, dot.y)):
        raise Refusal("The dot is off the screen.")
    if any(a.time >= b.time for a, b in itertools.pairwise(dot.frames)):
        raise Refusal("The frames are not in order of time.")
    jpegs = [body[begin:end] for begin, end in itertools.pairwise(bounds)]
    if len(set(map(_checked_size, jpegs))) > 1:
        raise Refusal("The frames of a dot differ in size.")
    return dot, jpegs


def _checked_size(jpeg: bytes) -> tuple[int, int]:
    try:
        with PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            size = image.size
            if not _MIN_FRAME_SIDE <= min(size) <= max(size) <= MAX_FRAME_SIDE:
                raise Refusal(
                    f"A frame may have {_MIN_FRAME_SIDE} to {MAX_FRAME_SIDE} pixels a side."
                )
            # Readers differ on whether to obey it, and would then disagree with the boxes.
            if image.getexif().get(_EXIF_ORIENTATION, 1) != 1:
                raise Refusal("A frame must be upright without an EXIF orientation.")
            image.draft("L", (1, 1))  # reads every byte, at a fraction of the cost
            image.load()
    except UNREADABLE as error:
        raise Refusal("A frame is not a whole JPEG image.") from error
    return size


def write_dot(path: Path, dot: Dot, jpegs: Sequence[bytes]) -> None:
    members = {f"{index:03}.jpg": jpeg for index, jpeg in enumerate(jpegs)}
    _FORMAT.write(path, {"dot": dot.model_dump()}, members)


def read_dot(path: Path) -> tuple[Dot, list[bytes]]:
    with _FORMAT.open(path) as (manifest, archive):
        dot = Dot.model_validate(manifest["dot"])
        return dot, [archive.read(f"{index:03}.jpg") for index in range(len(dot.frames))]
