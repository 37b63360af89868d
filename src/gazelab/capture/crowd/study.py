"""A study's settings, from its TOML file."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gazelab.core.errors import InputError
from gazelab.formats.source import Source

TEMPLATE = Path(__file__).with_name("study.toml")
FIXED_DOTS = 13
_MAX_FILE_BYTES = 2**20


class _Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )


class Task(_Settings):
    random_dots: int = Field(ge=0, le=500)
    margin_px: float = Field(ge=0, le=120)
    dot_ms: float = Field(ge=200, le=5000)
    record_from_ms: float = Field(ge=0)
    letter_ms: float = Field(ge=10)
    frame_rate_hz: float = Field(ge=1, le=30)
    practice_dots: int = Field(ge=0, le=20)
    countdown_s: int = Field(ge=0, le=10)
    remind_every: int = Field(ge=0)
    rotate: bool

    @model_validator(mode="after")
    def _parts_fit_the_dot(self) -> Self:
        if self.record_from_ms > self.dot_ms - 100 or self.letter_ms > self.dot_ms:
            raise ValueError("dot_ms must hold letter_ms, and record_from_ms with 100 ms to spare")
        return self


class Enrolment(_Settings):
    """How people get into a study, and what they are given at its end."""

    participation_code: Literal["optional", "required", "none"]
    completion_code: str = Field(max_length=100)
    completion_url: str = Field(pattern=r"^(https://\S+)?$")


_E = TypeVar("_E", bound=Enrolment)


class Study(Enrolment):
    """The settings in a crowd study's study.toml."""

    title: str = Field(min_length=1, max_length=200)
    minimum_age: int = Field(ge=0, le=120)
    consent: str = Field(min_length=1)
    survey: list[Annotated[str, Field(min_length=1, max_length=300)]] = Field(max_length=20)
    task: Task

    @property
    def terms(self) -> str:
        """A digest of what a participant agrees to, which tells if it changed while they read."""
        agreed = self.model_dump_json(include={"minimum_age", "consent", "task", "survey"})
        return hashlib.sha256(agreed.encode()).hexdigest()


def read_study(path: str | Path = TEMPLATE) -> Study:
    """Read a study's settings.

    Args:
        path: Its study.toml. What the file leaves out is as in the template.

    Examples:
        >>> read_study().minimum_age
        18
    """
    return read_settings(Study, TEMPLATE, Path(path))


def read_settings(kind: type[_E], template: Path, path: Path) -> _E:
    defaults, given = _settings_in(template), _settings_in(path)
    if "task" in defaults and isinstance(given.get("task"), dict):
        given["task"] = defaults["task"] | given["task"]
    if isinstance(given.get("participation_code"), str):
        given["participation_code"] = given["participation_code"].lower()
    try:
        return kind.model_validate(defaults | given)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"]
        if fault["type"] == "extra_forbidden":
            known = ", ".join(name for name in defaults if name != "task")
            cause = "there is no such setting. " + (
                f"Above [task] go {known}; below it go {', '.join(Task.model_fields)}"
                if "task" in defaults
                else f"There are {known}"
            )
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}: {place}: {cause}. Mend the line or remove it.") from error


def _settings_in(path: Path) -> dict[str, Any]:
    try:
        return _in_lower_case(tomllib.loads(Source(path).text(_MAX_FILE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Put text in "straight quotes", and write '
            "numbers with a decimal point."
        ) from error


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    return {k.lower(): _in_lower_case(v) if isinstance(v, dict) else v for k, v in table.items()}
