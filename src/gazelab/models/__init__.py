"""Named weights, as verified files."""

from gazelab.models.catalog import CATALOG, SALIENCY_CATALOG, Model
from gazelab.models.store import ModelStore

__all__ = ["CATALOG", "SALIENCY_CATALOG", "Model", "ModelStore"]
