"""How a result table was made, as JSON beside it: a CSV file has no place for that."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gazelab.core.atomic import atomic_write


def provenance_path(table: Path) -> Path:
    return table.with_name(f"{table.name}.provenance.json")


def write_provenance(table: Path, record: Mapping[str, Any], **parameters: Any) -> None:
    """`parameters` are those of the steps after the one that made the `record`."""
    whole = {**record, "parameters": {**record["parameters"], **parameters}}
    with atomic_write(provenance_path(table)) as scratch:
        scratch.write_text(json.dumps(whole, indent=2) + "\n", encoding="utf-8")
