"""An eye-tracking lab in one Python package.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gazelab.core.errors import GazelabError
from gazelab.core.version import __version__

if TYPE_CHECKING:
    from gazelab.core.recording import Recording
    from gazelab.core.screen import Screen
    from gazelab.events import detect_events
    from gazelab.formats import read, write

_HOMES = {
    "Recording": "gazelab.core.recording",
    "Screen": "gazelab.core.screen",
    "detect_events": "gazelab.events",
    "read": "gazelab.formats",
    "write": "gazelab.formats",
}

__all__ = ["GazelabError", "Recording", "Screen", "__version__", "detect_events", "read", "write"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gazelab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
