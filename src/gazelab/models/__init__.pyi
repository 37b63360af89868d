from .catalog import CATALOG as CATALOG
from .catalog import SALIENCY_CATALOG as SALIENCY_CATALOG
from .catalog import Model as Model
from .store import ModelStore as ModelStore
