from .site import Site as Site
from .site import init as init
