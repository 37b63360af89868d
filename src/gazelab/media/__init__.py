"""Frames with true time stamps, from a video, a folder of images or a live camera."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
