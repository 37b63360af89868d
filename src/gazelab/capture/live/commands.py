"""What the page and other programs may say. The page's times are seconds on its own clock."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from gazelab.core.screen import Edge, Screen

Line = Annotated[str, Field(max_length=1000)]
_Pixels = Annotated[int, Field(ge=100, le=20_000)]
_Length = Annotated[float, Field(ge=1, le=1000)]


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


class SetUp(_Strict):
    """Until a calibration is made or loaded, gaze is rough."""

    type: Literal["set_up"]
    name: Line
    width_px: _Pixels
    height_px: _Pixels
    width_cm: _Length
    height_cm: _Length
    distance_cm: _Length | None = None
    camera_at: Edge = Edge.TOP
    camera: Line = ""
    stamps: Literal["capture", "presentation"] = "capture"

    @property
    def screen(self) -> Screen:
        size = (self.width_px, self.height_px, self.width_cm, self.height_cm)
        return Screen(*size, self.distance_cm).with_camera_at(self.camera_at)


class CheckDistance(_Strict):
    type: Literal["check_distance"]
    distance_cm: float


class BeginDots(_Strict):
    type: Literal["begin_dots"]
    purpose: Literal["calibrate", "recentre", "validate"]


class Dot(_Strict):
    onset: float
    offset: float
    x: float
    y: float


class EndDots(_Strict):
    """No dots: the run was broken off."""

    type: Literal["end_dots"]
    dots: Annotated[list[Dot], Field(max_length=100)]


class Load(_Strict):
    type: Literal["load"]
    calibration: Line


class Start(_Strict):
    """`images` have been sent ahead."""

    type: Literal["start"]
    time: float | None = None
    images: list[Line] = []


class Show(_Strict):
    """A stimulus appears in a box of left, top, width and height or, without one, goes."""

    type: Literal["show"]
    time: float
    stimulus: Line | None = None
    box: tuple[float, float, float, float] = (0, 0, 0, 0)


class Mark(_Strict):
    type: Literal["mark"]
    time: float
    text: Line


class Stop(_Strict):
    type: Literal["stop"]
    time: float | None = None
    complete: bool = True


class GuestMessage(_Strict):
    """A line for the recording from a listener. `time` is Unix seconds; without it, now."""

    type: Literal["message"]
    text: Line
    time: float | None = None


Command = SetUp | CheckDistance | BeginDots | EndDots | Load | Start | Show | Mark | Stop
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])
