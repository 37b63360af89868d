"""Programs that follow a released manual keep working. Each release adds to the list."""

import pkgutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow  # Some of the names import PyTorch.

LINES = Path(__file__).with_name("released_names.txt").read_text().splitlines()
NAMES = dict(line.split(": ") for line in LINES)


@pytest.mark.parametrize("path", NAMES)
def test_the_released_names_still_import(path):
    for name in NAMES[path].split():
        pkgutil.resolve_name(f"{path}.{name}")
