"""The one family of errors. A message names the file, the place, the cause and the way out.

The way out names a Python argument in backticks, as in "Give `screen_px=(1920, 1080)`". The command
line shows it as its own flag.
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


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


# By extra, each module with what pip calls it. A test holds this to pyproject.toml.
EXTRAS = {
    "deep": {
        "torch": "torch>=2.6",
        "transformers": "transformers>=4.50",
    },
    "capture": {
        "fastapi": "fastapi",
        "uvicorn": "uvicorn",
        "websockets": "websockets",
        "sqlalchemy": "sqlalchemy>=2",
        "alembic": "alembic",
        "psycopg": "psycopg[binary]>=3",
        "pylsl": "pylsl>=1.17.6",
    },
    "formats": {
        "mne": "mne",
        "edfio": "edfio",
        "pyxdf": "pyxdf",
        "eyelinkio": "eyelinkio>=0.3,<0.4",
        "h5py": "h5py",
        "pynwb": "pynwb",
    },
    "cluster": {"distributed": "dask[distributed]"},
}


def require(purpose: str, *modules: str) -> ModuleType:
    """Import `modules` and return the first, or give one install line for all that are missing.

    `purpose` begins the message, as in "Reading p01.xdf" or "The browser app".
    """
    loaded, missing = [], []
    for module in modules:
        try:
            loaded.append(import_module(module))
        except ModuleNotFoundError:
            missing.append(module)
    if not missing:
        return loaded[0]
    extra = next(name for name, members in EXTRAS.items() if missing[0] in members)
    packages = {module: line for members in EXTRAS.values() for module, line in members.items()}
    # The packages themselves are named, since gazelab is on no index.
    quoted = " ".join(f'"{packages[module]}"' for module in missing)
    raise MissingExtraError(
        f"{purpose} needs {', '.join(missing)}, from gazelab's extra '{extra}'. "
        f"Install with: pip install {quoted}"
    )
