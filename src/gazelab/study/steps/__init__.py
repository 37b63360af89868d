"""The cached steps of a study: calibration, tracking, analysis and saliency."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gazelab.core.errors import GazelabError, GazelabWarning


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """The block's warnings, once it ends. They are stored, since a cached step does not warn."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GazelabWarning)
        yield notes
    notes += dict.fromkeys(str(w.message) for w in caught if w.category is GazelabWarning)


def describe_failure(error: Exception) -> str:
    if isinstance(error, GazelabError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error!s:.300}. Please report it to gazelab."
