"""What differs between the species that wear the cameras."""

import math
from dataclasses import dataclass

from gazelab.core.errors import InputError


@dataclass(frozen=True)
class Profile:
    """What is assumed of a species' gaze and attention.

    Attributes:
        name: The species.
        accuracy_deg: What a good calibration reaches.
        reach_deg: The standard deviation of the Gaussian around the gaze that says how near a
            thing is.
        min_attention_ms: How long a look must last to be attention.
        max_break_ms: The longest break through which a session goes on.

    Examples:
        >>> from dataclasses import replace
        >>> replace(profile_named("dog"), min_attention_ms=600).accuracy_deg
        2.5
    """

    name: str
    accuracy_deg: float
    reach_deg: float
    min_attention_ms: float
    max_break_ms: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            may_be_zero = name.endswith("_ms")
            if name != "name" and not (0 < value < math.inf or (may_be_zero and value == 0)):
                raise InputError(f"The profile's {name} is {value}. Give a positive number.")


PROFILES = {
    "human": Profile("human", 1.5, 3.0, min_attention_ms=300.0, max_break_ms=600.0),
    # Dogs are calibrated less well, fixate for longer and make slower saccades.
    "dog": Profile("dog", 2.5, 5.0, min_attention_ms=400.0, max_break_ms=700.0),
}


def profile_named(species: str | Profile) -> Profile:
    """The profile of `human` or `dog`. A `Profile` is returned as it is."""
    if isinstance(species, Profile):
        return species
    if (name := species.strip().lower()) not in PROFILES:
        raise InputError(f"`species` is '{species}'. Give one of: {', '.join(PROFILES)}.")
    return PROFILES[name]
