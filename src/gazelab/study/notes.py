"""Warnings as text that is kept with a result, since a cached step does not warn again."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gazelab.core.errors import GazelabWarning


@contextmanager
def noting() -> Iterator[list[str]]:
    """The list is filled when the block ends."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GazelabWarning)
        yield notes
    notes += dict.fromkeys(str(w.message) for w in caught if w.category is GazelabWarning)
