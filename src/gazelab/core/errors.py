"""The one family of errors. A message names the file, the place, the cause and the way out.

The way out names a Python argument in backticks, as in "Give `screen_px=(1920, 1080)`". The command
line shows it as its own flag.
"""

from collections.abc import Iterable


class GazelabError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class InputError(GazelabError):
    """A file, a camera or an argument cannot be used."""


class MissingExtraError(InputError):
    """What was asked for needs a library that is not installed."""


class OutputError(GazelabError):
    """A result cannot be written."""


class GeometryError(GazelabError):
    """The geometry that a result needs is missing or impossible."""


class ModelError(GazelabError):
    """A model cannot be fetched, verified or loaded."""


class CalibrationError(GazelabError):
    """A calibration cannot be made, or does not fit the data it is used on."""


class GazelabWarning(UserWarning):
    """The result is usable, with a limit that the user should know of."""


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, however many and long they are."""
    shown = [name[:80] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))
