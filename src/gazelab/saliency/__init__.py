"""Where eyes will go in images and video: models, their scores, and scanpaths."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
