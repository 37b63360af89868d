"""Writes that either replace a file whole or leave it as it was."""

import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gazelab.core.errors import OutputError


@contextmanager
def atomic_write(path: str | Path, final: Callable[[], Path] | None = None) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends without an error.

    `final` may by then give another name. This replaces whatever is there, so it is for gazelab's
    own working files. Results go through `outputs.write_result`.
    """
    target = Path(path).resolve()
    scratch = _scratch_beside(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        if target.is_file():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(final().resolve() if final else target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def check_writable(path: str | Path) -> None:
    """Fail before long work if `path` cannot take the result."""
    target = Path(path).resolve()
    if target.is_dir():
        raise OutputError(f"{path} is a folder. Give the name of a file.")
    if target.exists() and not target.is_file():
        raise OutputError(f"{path} is a device or a pipe. Give the name of a file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = _scratch_beside(target)
        scratch.touch()
        scratch.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def spare_name(path: str | Path) -> Path:
    """`path` if it is free, else a free name beside it: part of a result never replaces a whole."""
    spare = path = Path(path)
    numbers = itertools.count(1)
    while spare.exists():
        spare = path.with_stem(f"{path.stem}-partial{next(numbers)}")
    return spare


def _scratch_beside(target: Path) -> Path:
    # The suffix is kept because some writers choose the format by it.
    return target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")


def _cannot_write(path: str | Path, error: OSError) -> OutputError:
    return OutputError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Choose a folder that you may write to and that has room."
    )
