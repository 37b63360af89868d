"""What is measured from gaze and its events: trials, areas, reading, quality and the pupil.

`analyse` runs every measure that a recording allows. Times are in seconds.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
