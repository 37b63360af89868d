"""Named weights, as verified files."""

from gazelab.models.catalog import CATALOG, Model
from gazelab.models.store import ModelStore

__all__ = ["CATALOG", "Model", "ModelStore"]
