"""A trial's image, small enough to draw, in its place on the screen."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from gazelab.core.arrays import Image
from gazelab.core.recording import Recording
from gazelab.events.placing import Place, first_place, place_stimulus
from gazelab.events.stimuli import Placement, read_stimulus
from gazelab.events.summary import Bounds

_KEPT_PX = 1400


@dataclass(frozen=True, eq=False)
class Stimulus:
    """An image and its edges in the recording's unit. `note` says what had to be assumed."""

    image: Image
    bounds: Bounds
    note: str = ""


def load_stimulus(
    path: str | Path,
    recording: Recording,
    placement: Placement | None = None,
    *,
    place: Place | None = None,
) -> Stimulus:
    """The image as `placement` says, or at a showing's `place`, or where it was first shown."""
    image = Pillow.fromarray(read_stimulus(path))
    place = place or first_place(recording, Path(path).name)
    bounds, note = place_stimulus(path, image.size, recording, placement, place)
    image.thumbnail((_KEPT_PX, _KEPT_PX))
    return Stimulus(np.asarray(image), bounds, note)
