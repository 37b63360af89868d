"""Signals that people make with arms, legs and head. All need a body."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gazelab.attention.scene.bodies import (
    ANKLE,
    DOWN,
    EAR,
    ELBOW,
    HIP,
    KNEE,
    NOSE,
    SHOULDER,
    TO_CAMERA,
    WRIST,
    Body,
    angle,
)
from gazelab.attention.scene.relations.moment import Claim, Moment, Thing
from gazelab.attention.scene.relations.objects import holds_in
from gazelab.attention.scene.vocabulary import WEARER
from gazelab.core.arrays import Floats

_ON_TARGET_DEG = 25
_RHYTHM_S = 1.25


@dataclass(frozen=True, eq=False)
class _Aim:
    """A limb's direction as a word, and the ray that it casts in the picture."""

    person: Thing
    direction: str
    start: Floats
    way: Floats
    strength: float


def pointing(moment: Moment) -> Iterator[Claim]:
    return (Claim(aim.person, aim.direction, aim.strength) for aim in _arm_aims(moment))


def pointing_at(moment: Moment) -> Iterator[Claim]:
    return _targets(moment, _arm_aims(moment))


def pointing_a_leg(moment: Moment) -> Iterator[Claim]:
    return (Claim(aim.person, aim.direction, aim.strength) for aim in _leg_aims(moment))


def pointing_a_leg_at(moment: Moment) -> Iterator[Claim]:
    return _targets(moment, _leg_aims(moment))


def looking(moment: Moment) -> Iterator[Claim]:
    turned = (aim for aim in _head_aims(moment) if aim.direction != WEARER)
    return (Claim(aim.person, aim.direction, aim.strength) for aim in turned)


def looking_at(moment: Moment) -> Iterator[Claim]:
    """By the head's direction: the eyes of someone across a room are too small to read."""
    aims = list(_head_aims(moment))
    yield from (Claim(aim.person, WEARER, aim.strength) for aim in aims if aim.direction == WEARER)
    yield from _targets(moment, aims)


def waving(moment: Moment) -> Iterator[Claim]:
    """A forearm that stands up and swings from side to side."""
    for person in moment.people:
        bodies = [then.body for _, then in moment.history(person, _RHYTHM_S) if then.body]
        for side in range(2):
            raised = [body for body in bodies if _forearm_up(body, side)]
            swing = [body.limb(ELBOW, WRIST, side)[0] for body in raised]
            if raised and raised[-1] is person.body and _turns(swing, 0.08) >= 2:
                yield Claim(person, None, 0.9)
                break


def clapping(moment: Moment) -> Iterator[Claim]:
    """Hands that meet and part again and again, above the hips."""
    for person in moment.people:
        bodies = [then.body for _, then in moment.history(person, _RHYTHM_S) if then.body]
        lifted = [
            body
            for body in bodies
            if body.shows(*WRIST) and body.limb(HIP, WRIST)[1] < -0.1  # y runs down.
        ]
        if not lifted or lifted[-1] is not person.body or moment.about(person, "holding"):
            continue
        gaps = [float(np.hypot(*np.subtract(*body.world[list(WRIST), :2]))) for body in lifted]
        if min(gaps) < 0.15 and _turns(gaps, 0.07) >= 3:
            yield Claim(person, None, 0.8)


def _targets(moment: Moment, aims: Iterable[_Aim]) -> Iterator[Claim]:
    for aim in aims:
        if aim.direction != WEARER and (
            target := moment.along(aim.start, aim.way, aim.person, _ON_TARGET_DEG)
        ):
            yield Claim(aim.person, target, 0.9 * aim.strength)


def _arm_aims(moment: Moment) -> Iterator[_Aim]:
    for person in moment.people:
        if (body := person.body) is None or moment.about(person, "waving", "clapping", "running"):
            continue
        free = [side for side in range(2) if not holds_in(moment, person, side)]
        strength, side = max(((_points(body, side), side) for side in free), default=(0, 0))
        if not strength:
            continue
        straight = body.bend(SHOULDER, ELBOW, WRIST, side) < 45
        wrist = body.points[WRIST[side]]
        # People line their hand up with the target as they see it, not with their shoulder.
        origin = NOSE if straight and body.shows(NOSE) else ELBOW[side]
        direction = _direction(body.limb(SHOULDER if straight else ELBOW, WRIST, side))
        yield _Aim(person, direction, wrist, wrist - body.points[origin], strength)


def _points(body: Body, side: int) -> float:
    """A lone index finger points from any arm that does not just hang. Without one it takes a
    straight arm held out by itself, from an upright trunk: people who bend lean on their arms."""
    if not body.shows(SHOULDER[side], ELBOW[side], WRIST[side]):
        return 0
    index, *others = body.fingers[side]
    if index > 0.85 and np.mean(others) < index - 0.2:
        return 0.95 * (body.lift(ELBOW, WRIST, side) > 20)
    lift, other = (body.lift(SHOULDER, WRIST, each) for each in (side, 1 - side))
    is_alone = lift > other + 15 or not body.shows(WRIST[1 - side])
    is_upright = angle(body.middle(HIP) - body.middle(SHOULDER), DOWN[:2]) < 25
    is_straight = body.bend(SHOULDER, ELBOW, WRIST, side) < 45
    return 0.8 * (is_straight and is_alone and (35 if is_upright else 65) < lift < 140)


def _leg_aims(moment: Moment) -> Iterator[_Aim]:
    """A straight leg held out sideways, while the other carries the weight."""
    for person in moment.people:
        body = person.body
        if not body or not body.shows(*HIP, *KNEE, *ANKLE):
            continue
        if moment.about(person, "walking", "running", "sitting", "crouching"):
            continue
        legs = body.points[list(ANKLE)] - body.points[list(HIP)]
        for side, (leg, other) in enumerate((legs, legs[::-1])):
            is_out = angle(leg, DOWN[:2]) > 25 and angle(leg, other) > 25
            if is_out and angle(other, DOWN[:2]) < 15 and body.bend(HIP, KNEE, ANKLE, side) < 45:
                direction = "left" if leg[0] < 0 else "right"
                yield _Aim(person, direction, body.points[ANKLE[side]], leg, 0.8)


def _head_aims(moment: Moment) -> Iterator[_Aim]:
    for person in moment.people:
        if not (body := person.body) or not body.shows(NOSE, *EAR):
            continue
        nose, across = body.points[NOSE], body.points[EAR[0]] - body.points[EAR[1]]
        way = nose - body.middle(EAR)
        span = max(float(np.hypot(*across)), 1e-6)
        # The nose stands out from between the ears by about 0.7 of the distance between them.
        turn = np.degrees(np.arctan2(abs(way[0]) / 0.7, span))
        if across[0] > 0 and turn < 15 and abs(way[1]) < 0.35 * span:
            yield _Aim(person, WEARER, nose, way, 0.7)
        elif way[1] > max(2 * abs(way[0]), 0.6 * span):
            yield _Aim(person, "down", nose, way, 0.7)
        elif turn > 25:
            yield _Aim(person, "left" if way[0] < 0 else "right", nose, way, 0.7)


def _direction(way: Floats) -> str:
    if angle(way, TO_CAMERA) < 35:
        return WEARER
    if abs(way[0]) > 0.25 * abs(way[1]):  # Down and to one side is that side, in a choice of two.
        return "left" if way[0] < 0 else "right"
    return "down" if way[1] > 0 else "up"


def _forearm_up(body: Body, side: int) -> bool:
    forearm = body.limb(ELBOW, WRIST, side)
    is_high = body.limb(SHOULDER, WRIST, side)[1] < 0.1
    return body.shows(ELBOW[side], WRIST[side]) and is_high and forearm[1] < -0.08


def _turns(values: Sequence[float], least: float) -> int:
    """How often a series turns back by `least` or more."""
    legs, heading, low, high = 0, 0, np.inf, -np.inf
    for value in values:
        low, high = min(low, value), max(high, value)
        if heading <= 0 and value - low >= least:
            legs, heading, high = legs + 1, 1, value
        elif heading >= 0 and high - value >= least:
            legs, heading, low = legs + 1, -1, value
    return max(legs - 1, 0)
