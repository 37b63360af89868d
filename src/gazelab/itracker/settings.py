"""How a network is trained."""

import math
from dataclasses import dataclass

from gazelab.core.errors import InputError

NETWORK_NAMES = ("full", "realtime", "compact")
PAPER_PASSES = 16.25 + 8.125
_MAX_BATCH, _LEAST_BATCH, _LEAST_STEPS_A_PASS = 256, 8, 64


@dataclass(frozen=True)
class Settings:
    """How to train.

    The defaults are Krafka's schedule: 16.25 passes over the frames at a rate of 0.001, and
    half as many at a tenth of it.

    Attributes:
        network: `realtime`, `compact` or `full`.
        passes: Over the training frames.
        rate: The learning rate. The last third of the steps run at a tenth of it.
        batch_size: By default 256, or less for data too small to make 64 steps a pass.
        seed: For the first weights and the order of the frames.
        augment: Each pass shows another of a frame's 25 views, in another light.
        face: Show the network the face.
        grid: Show it the face's place in the frame.
        blink: Add an output for closed eyes.
        motion: Add an input for the device's sensors.
        recurrent: Add a head over consecutive frames.
        truth_weight: In distillation, that of the dots.
        fc2_weight: That of the teacher's gaze.
        fc1_weight: That of the teacher's fc1.

    Examples:
        >>> Settings(network="compact").batch_for(n_frames=5000)
        64
    """

    network: str = "realtime"
    passes: float = PAPER_PASSES
    rate: float = 0.001
    batch_size: int | None = None
    seed: int = 0
    augment: bool = True
    face: bool = True
    grid: bool = True
    blink: bool = False
    motion: bool = False
    recurrent: bool = False
    truth_weight: float = 1.0
    fc2_weight: float = 1.0
    fc1_weight: float = 0.6

    def __post_init__(self) -> None:
        if self.network not in NETWORK_NAMES:
            raise InputError(f"The network is '{self.network}'. Give full, realtime or compact.")
        for name, value in (("number of passes", self.passes), ("learning rate", self.rate)):
            if not 0 < value < math.inf:
                raise InputError(f"The {name} is {value}. Give a positive number.")
        if self.batch_size is not None and not 1 <= self.batch_size <= 2**16:
            raise InputError(f"The batch size is {self.batch_size}. Give 1 to 65536.")
        for name in ("seed", "truth_weight", "fc2_weight", "fc1_weight"):
            if not 0 <= getattr(self, name) < 2**32:
                raise InputError(f"The {name} is {getattr(self, name)}. Give 0 or more.")

    def batch_for(self, n_frames: int) -> int:
        fitting = 2 ** int(math.log2(max(n_frames / _LEAST_STEPS_A_PASS, _LEAST_BATCH)))
        return self.batch_size or min(fitting, _MAX_BATCH)

    def rate_at(self, step: int, n_steps: int) -> float:
        """A short warm-up keeps the first steps from killing the ReLUs."""
        warm = min((step + 1) / min(n_steps / 20, 500), 1)
        return self.rate * warm * (1 if step < n_steps * 2 / 3 else 0.1)
