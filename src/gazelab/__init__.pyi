from . import attention as attention
from . import camera as camera
from . import capture as capture
from . import events as events
from . import fatigue as fatigue
from . import formats as formats
from . import itracker as itracker
from . import media as media
from . import models as models
from . import report as report
from . import saliency as saliency
from . import simulate as simulate
from . import study as study
from . import wearable as wearable
from .core.errors import GazelabError as GazelabError
from .core.errors import GazelabWarning as GazelabWarning
from .core.recording import Recording as Recording
from .core.recording.metadata import Metadata as Metadata
from .core.screen import Screen as Screen
from .events import detect_events as detect_events
from .formats import read as read
from .formats import write as write

__version__: str
