"""Where things are in relation to each other, from their boxes."""

from collections.abc import Iterator
from itertools import combinations

from gazelab.attention.scene.moment import Claim, Moment, Thing
from gazelab.attention.scene.vocabulary import FIXTURES, PERSON, SURFACES, VEHICLES

_NEVER_ON = FIXTURES - {"tv", "clock", "potted plant", "microwave"} | VEHICLES | {PERSON}


def on(moment: Moment) -> Iterator[Claim]:
    """A thing's foot within the smallest table or seat that holds it."""
    surfaces = [thing for thing in moment.things if thing.label in SURFACES]
    for thing in moment.things:
        if thing.label in _NEVER_ON:
            continue
        under = [
            surface
            for surface in surfaces
            if surface.area > 1.5 * thing.area
            and surface.box[0] < thing.centre[0] < surface.box[2]
            and surface.box[1] < thing.box[3] < surface.box[3] - 0.05 * surface.height
        ]
        if under:
            # A chair's box reaches behind the table that it stands at.
            yield Claim(thing, min(under, key=lambda s: (s.label != "table", s.area)), 0.8)


def in_front_of(moment: Moment) -> Iterator[Claim]:
    """Of two things that overlap, the one that stands lower in the frame is nearer."""
    for first, second in _pairs(moment):
        across, down = _shared(first, second)
        if min(across, down) > 0 and across * down > 0.25 * min(first.area, second.area):
            front, back = sorted((first, second), key=lambda thing: -thing.box[3])
            is_clear = front.box[3] - back.box[3] > 0.05 * moment.size[1]
            # A thing on a table stands higher than the floor under it.
            if is_clear and not moment.about(back, "on"):
                yield Claim(front, back, 0.6)


def near(moment: Moment) -> Iterator[Claim]:
    """Side by side, at about one depth. A person comes first, and otherwise the alphabet does."""
    for pair in _pairs(moment):
        first, second = sorted(pair, key=lambda thing: (thing.label != PERSON, thing.label))
        across, down = _shared(first, second)
        small, large = sorted((first.size, second.size))
        is_level = abs(first.box[3] - second.box[3]) < 0.3 * large
        if is_level and down > 0 and -across < max(small, 0.3 * large):
            yield Claim(first, second, 0.6)


def _pairs(moment: Moment) -> Iterator[tuple[Thing, Thing]]:
    """Without pairs of furniture, which say nothing, and pairs that are related more closely."""
    taken = {
        frozenset((claim.subject.track, claim.object.track))
        for relation in ("on", "holding", "in front of")
        for claim in moment.claims.get(relation, ())
        if isinstance(claim.object, Thing)
    }
    for first, second in combinations(moment.things, 2):
        is_furniture = first.label in FIXTURES and second.label in FIXTURES
        if not is_furniture and frozenset((first.track, second.track)) not in taken:
            yield first, second


def _shared(first: Thing, second: Thing) -> tuple[float, float]:
    """How far two boxes overlap across and down. A gap is negative."""
    a, b = first.box.tolist(), second.box.tolist()
    return min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
