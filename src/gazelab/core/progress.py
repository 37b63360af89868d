"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]
"""Called with what is done, and with the total if that is known."""
