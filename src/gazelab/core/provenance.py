"""What a result says about how it was made."""

from collections.abc import Mapping
from typing import Any

from gazelab.core.version import __version__


def provenance(parameters: Mapping[str, Any], models: Mapping[str, str]) -> dict[str, Any]:
    """The gazelab version, the parameters, and each model's SHA-256 by name."""
    return {"gazelab": __version__, "parameters": dict(parameters), "models": dict(models)}
