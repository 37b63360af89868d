from .server import Hosting as Hosting
from .server import serve as serve
from .site import Site as Site
from .site import init as init
from .store import OnlineStore as OnlineStore
