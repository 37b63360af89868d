"""Where things are to each other, and how people hold, give, throw and put them down."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from gazelab.attention.scene.bodies import ELBOW, SHOULDER, TO_CAMERA, WRIST, angle
from gazelab.attention.scene.detections import centre, distance_to, shared_area
from gazelab.attention.scene.relations.moment import MEMORY_S, Claim, Moment, Thing
from gazelab.attention.scene.vocabulary import ANIMALS, FIXTURES, PERSON, SURFACES, VEHICLES

_NEVER_ON = FIXTURES - {"tv", "clock", "potted plant", "microwave"} | VEHICLES | {PERSON}

_NOT_HELD = FIXTURES | VEHICLES | {PERSON, "tie"}
_IN_HAND = 0.05  # Of the person's size: about a hand's width.
_HELD_S, _RELEASE_S = 0.3, 1.0
_THROWING_M_S = 3.0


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


def holding(moment: Moment) -> Iterator[Claim]:
    """A thing at a hand. Where no hand shows, a small thing within a person's box, clear of the
    floor and of furniture."""
    for thing in moment.things:
        if thing.label not in _NOT_HELD:
            claims = [Claim(who, thing, _grip(moment, who, thing)) for who in moment.people]
            # In a crowd several boxes cover it. The largest person is the one in front.
            best = max(claims, key=lambda claim: (claim.strength, claim.subject.area), default=None)
            if best and best.strength:
                yield best


def _grip(moment: Moment, person: Thing, thing: Thing) -> float:
    is_far = math.dist(person.centre, thing.centre) > person.size + thing.size
    if is_far or thing.area > (2 if moment.is_hand(person) else 0.6) * person.area:
        return 0
    hands = [side for side in range(2) if person.body and person.body.shows(WRIST[side])]
    rests = bool(moment.about(thing, "on"))
    if any(_in_hand(person, side, thing) for side in hands):
        return 0.5 if rests else 0.9  # A hand at a thing on a table may only be in front of it.
    return 0.5 * (not hands and not rests and _within(moment, person, thing))


def holds_in(moment: Moment, person: Thing, side: int) -> Thing | None:
    held = (claim.object for claim in moment.about(person, "holding"))
    return next((t for t in held if isinstance(t, Thing) and _in_hand(person, side, t)), None)


def giving(moment: Moment) -> Iterator[Claim]:
    """A thing held out at arm's length towards the wearer, a person or an animal."""
    for person in moment.people:
        for side in range(2):
            body = person.body
            if not body or not (thing := holds_in(moment, person, side)):
                continue
            if (
                body.bend(SHOULDER, ELBOW, WRIST, side) > 60
                or body.lift(SHOULDER, WRIST, side) < 30
            ):
                continue
            hand = body.hand(side)
            has_taker = angle(body.limb(SHOULDER, WRIST, side), TO_CAMERA) < 50 or any(
                distance_to(other.box, hand) < 0.25 * person.size
                for other in moment.things
                if other is not person and other is not thing and other.label in ANIMALS | {PERSON}
            )
            if has_taker:
                yield Claim(person, thing, 0.8)


def throwing(moment: Moment) -> Iterator[Claim]:
    """A thing that was in a hand flies off, or is lost from sight as that arm whips."""
    for person, then, before in _released(moment):
        now = moment.tracks.get(before.track)
        if now is None:
            if _fastest_hand(moment, person) > _THROWING_M_S:
                # It keeps the thrower's box, having none of its own now.
                yield Claim(
                    person, Thing(before.track, before.label, before.score, person.box), 0.6
                )
        elif _is_clear_of(person, now) and _speed(moment, then, before, now) > person.size:
            yield Claim(person, now, 0.8)


def putting_down(moment: Moment) -> Iterator[Claim]:
    """A thing that was carried in a hand stays where the hand left it."""
    for person, then, before in _released(moment):
        now = moment.tracks.get(before.track)
        if now is None or moment.time - then.time < 0.2:
            continue
        # A hand that is lost from sight has not let go, and a bag on a walker's arm is not down.
        if not _is_clear_of(person, now) or moment.about(person, "walking", "running"):
            continue
        first, earliest = moment.history(now, MEMORY_S)[0]
        drop = now.centre[1] - centre(moment.carried(first, earliest))[1]
        if drop > 0.05 * person.size and _speed(moment, then, before, now) < 0.2 * person.size:
            yield Claim(person, now, 0.8)


def _in_hand(person: Thing, side: int, thing: Thing) -> bool:
    if not (body := person.body) or not body.shows(WRIST[side]):
        return False
    return bool(distance_to(thing.box, body.hand(side)) < _IN_HAND * person.size)


def _is_clear_of(person: Thing, thing: Thing) -> bool:
    if person.body:
        hands = np.array([person.body.hand(side) for side in range(2)])
        return bool(distance_to(thing.box, hands).min() > _IN_HAND * person.size)
    return bool(shared_area(thing.box, person.box) < 0.1 * thing.area)


def _within(moment: Moment, person: Thing, thing: Thing) -> bool:
    is_off_floor = moment.cut_off(person)[3] or thing.box[3] < person.box[3] - 0.2 * person.height
    least = 0.35 if moment.is_hand(person) else 0.6
    return bool(is_off_floor and shared_area(thing.box, person.box) > least * thing.area)


def _released(moment: Moment) -> Iterator[tuple[Thing, Moment, Thing]]:
    """Who let go of what just now, and the last moment at which they held it."""
    for person in moment.people:
        held: dict[int, list[tuple[Moment, Thing]]] = {}
        for then, _ in moment.history(person, MEMORY_S):
            for claim in then.about(person, "holding"):
                if isinstance(claim.object, Thing):
                    held.setdefault(claim.object.track, []).append((then, claim.object))
        for (first, _), *_, (last, thing) in (own for own in held.values() if own[1:]):
            if last.time - first.time >= _HELD_S and 0 < moment.time - last.time <= _RELEASE_S:
                yield person, last, thing


def _speed(moment: Moment, then: Moment, before: Thing, now: Thing) -> float:
    return math.dist(now.centre, centre(moment.carried(then, before))) / (moment.time - then.time)


def _fastest_hand(moment: Moment, person: Thing) -> float:
    """In metres a second across the picture: a joint's depth jitters as fast as a throw."""
    seen = [(then.time, own.body) for then, own in moment.history(person, _RELEASE_S) if own.body]
    speeds = (
        math.dist(first.world[wrist, :2], second.world[wrist, :2]) / (end - start)
        for (start, first), (end, second) in pairwise(seen)
        for wrist in WRIST
        if first.shows(wrist) and second.shows(wrist)
    )
    return max(speeds, default=0)
