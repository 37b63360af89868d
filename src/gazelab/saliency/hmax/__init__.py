"""HMAX (Serre, Wolf and Poggio 2005), and the saliency models that stand on it."""

from gazelab.saliency.hmax.feature_maps import (
    FEATURE_NAMES,
    Features,
    Sampler,
    features,
    layers,
    stream,
    to_grey,
)

__all__ = ["FEATURE_NAMES", "Features", "Sampler", "features", "layers", "stream", "to_grey"]
