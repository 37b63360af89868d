"""JSON that gazelab stored, and that may since have been damaged or replaced."""

import json
from typing import Any

MAX_DEPTH = 64


class BadJson(ValueError):
    """Its text ends a sentence that starts with the file."""


def parse_json(text: str | bytes) -> Any:
    """Depth is limited, since whatever copies or prints the value would recurse as deep."""
    too_deep = BadJson(f"is nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadJson("is not valid JSON") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inside = (one.values() if isinstance(one, dict) else one for one in level if _nests(one))
        if not (level := [child for children in inside for child in children if _nests(child)]):
            return value
    raise too_deep


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)
