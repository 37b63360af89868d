"""An eye-tracking lab in one Python package.

Names and subpackages load on first use, so that importing the package costs nothing.
"""

import lazy_loader

from gazelab.core.provenance import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
