"""The libraries that only some formats need."""

from importlib import import_module
from types import ModuleType

from gazelab.core.errors import InputError
from gazelab.formats.source import Source


def require(source: Source, module: str, versions: str = "") -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading {source.path} needs {module}, from gazelab's extra 'formats'. "
            f'Install it: pip install "{module}{versions}"'
        ) from error
