"""What people do with things: holding, giving, throwing and putting down."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gazelab.attention.scene.bodies import ELBOW, SHOULDER, TO_CAMERA, WRIST, angle
from gazelab.attention.scene.detections import centre, distance_to, shared_area
from gazelab.attention.scene.moment import MEMORY_S, Claim, Moment, Thing
from gazelab.attention.scene.vocabulary import ANIMALS, FIXTURES, PERSON, VEHICLES

_NOT_HELD = FIXTURES | VEHICLES | {PERSON, "tie"}
_IN_HAND = 0.05  # Of the person's size: about a hand's width.
_HELD_S, _RELEASE_S = 0.3, 1.0
_THROWING_M_S = 3.0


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
