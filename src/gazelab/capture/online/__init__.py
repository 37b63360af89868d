"""Online experiments: the tracker in the participant's browser, and a server for their data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
