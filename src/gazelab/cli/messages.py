"""The library's messages name Python arguments in backticks. Here they become a command's flags."""

import ast
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from gazelab.core.errors import InputError

# Arguments whose option has another name, beyond a missing unit or plural.
_OPTIONS = {"screen_px": "screen", "rate_hz": "rate", "path": "output"}
_OPTIONS |= {
    "folder": "output",
    "fov_deg": "scene_fov",
    "length_s": "window",
    "offset_s": "compare-offset",
    "others": "compare",
    "people": "person",
    "points": "targets",
    "rate": "learning-rate",
    "width_cm": "screen-cm",
}
_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")


def in_flags(text: str, *words: str) -> str:
    """A message of the library's, for the command that is running or that the `words` name."""
    from gazelab.cli import app_for

    if "`" not in text:
        return text
    words = words or tuple(sys.argv[1:])
    command: Any = typer.main.get_command(app_for(words))
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return with_flags(text, [flag for option in command.params for flag in option.opts])


@contextmanager
def read_without_options() -> Iterator[None]:
    """Around a second recording, which the command's own reading options do not reach."""
    try:
        yield
    except InputError as error:
        if (message := in_flags(str(error), "convert")) == str(error):
            raise
        raise InputError(f"{message} Do that in gazelab convert, and use its result.") from error


def with_flags(text: str, flags: Collection[str]) -> str:
    """`screen_px=(1920, 1080)` becomes --screen 1920x1080, if that is among the `flags`."""

    def translated(match: re.Match[str]) -> str:
        flag = flag_of(match[1], flags)
        if flag is None:
            return match[0]
        return flag if match[2] in (None, "True") else f"{flag} {_typed(match[2])}"

    return _ARGUMENT.sub(translated, text)


def flag_of(argument: str, flags: Collection[str]) -> str | None:
    bare = re.sub("_(s|ms|hz|px|deg|cm)$", "", argument)
    names = (_OPTIONS.get(argument, argument), bare, f"{bare}s", bare.removesuffix("s"))
    return next((flag for name in names if (flag := f"--{name.replace('_', '-')}") in flags), None)


def _typed(literal: str) -> str:
    try:
        value = ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        return literal
    if isinstance(value, dict):
        return ",".join(f"{role}={name}" for role, name in value.items())
    if isinstance(value, tuple | list):
        return ("x" if isinstance(value, tuple) else ",").join(map(str, value))
    return str(value)
