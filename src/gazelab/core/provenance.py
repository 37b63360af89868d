"""What a result says about how it was made."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

__version__ = "0.4.0"


def provenance(parameters: Mapping[str, Any], models: Mapping[str, str]) -> dict[str, Any]:
    """The gazelab version, the parameters, and each model's SHA-256 by name."""
    return {"gazelab": __version__, "parameters": dict(parameters), "models": dict(models)}


def with_parameters(record: Mapping[str, Any], **parameters: Any) -> dict[str, Any]:
    """`parameters` are those of the steps after the one that made the `record`."""
    return {**record, "parameters": {**record["parameters"], **parameters}}


def file_sha256(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
