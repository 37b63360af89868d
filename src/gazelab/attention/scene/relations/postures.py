"""How people stand and move: by their joints where those show, and else by their boxes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from gazelab.attention.scene.bodies import ANKLE, DOWN, HIP, KNEE, SHOULDER, angle
from gazelab.attention.scene.detections import distance_to
from gazelab.attention.scene.relations.moment import Claim, Moment, Thing
from gazelab.attention.scene.tracks import carry_points
from gazelab.attention.scene.vocabulary import FIXTURES, MOVERS, SURFACES, WEARER
from gazelab.core.arrays import Floats

_FURNITURE = SURFACES - {"floor", "mat", "rug"}
_TABLES = ("table", "desk")
_WINDOW_S, _SHORTEST_S = 1.0, 0.45
# In the person's heights a second. A stroll is 0.5, and people break into a run at about 1.2.
_WALKING, _RUNNING = 0.25, 1.3
_GROWTH = 0.15  # The box of someone who walks up from five metres grows by more than this a second.


@dataclass(frozen=True, eq=False)
class _Travel:
    """A second's worth of a thing's own motion: in its sizes, and as the log of its growth."""

    shift: Floats
    growth: float

    @property
    def speed(self) -> float:
        # Towards the camera, a metre shows as growth. People are taken to be two heights away.
        return math.hypot(*self.shift, 2 * self.growth)


def running(moment: Moment) -> Iterator[Claim]:
    return (claim for claim, speed in _on_the_move(moment) if speed >= _RUNNING)


def walking(moment: Moment) -> Iterator[Claim]:
    return (claim for claim, speed in _on_the_move(moment) if speed < _RUNNING)


def entering(moment: Moment) -> Iterator[Claim]:
    """Someone new walks into a part of the room that the wearer could already see."""
    for person in moment.people:
        without = [then for then in moment.past if person.track not in then.tracks]
        if without and moment.about(person, "walking", "running"):
            there = carry_points(
                person.centre, np.linalg.inv(moment.since(without[-1])).astype(float)
            )
            if not distance_to(np.array([0.0, 0.0, *moment.size]), there):
                yield Claim(person, None, 0.8)


def approaching(moment: Moment) -> Iterator[Claim]:
    """A person, animal or vehicle that looms, or heads for a thing nearby."""
    for mover in moment.things:
        if mover.label not in MOVERS or not (travel := _travel(moment, mover)):
            continue
        if mover in moment.people and not moment.about(mover, "walking", "running"):
            continue
        if travel.growth > _GROWTH:
            yield Claim(mover, WEARER, 0.8)
        elif math.hypot(*travel.shift) > _WALKING:
            ahead = [
                (gap, thing.track)
                for thing in moment.things
                if thing is not mover
                and abs(thing.box[3] - mover.box[3]) < 0.4 * mover.size
                and angle(_foot(thing) - _foot(mover), travel.shift) < 30
                and (gap := float(distance_to(thing.box, _foot(mover)))) < 1.5 * mover.size
            ]
            if ahead:
                yield Claim(mover, moment.tracks[min(ahead)[1]], 0.6)


def sitting(moment: Moment) -> Iterator[Claim]:
    return _in_posture(moment, "sitting")


def crouching(moment: Moment) -> Iterator[Claim]:
    return _in_posture(moment, "crouching")


def bending(moment: Moment) -> Iterator[Claim]:
    return _in_posture(moment, "bending")


def standing(moment: Moment) -> Iterator[Claim]:
    return _in_posture(moment, "standing")


def _in_posture(moment: Moment, wanted: str) -> Iterator[Claim]:
    for person in moment.people:
        if not moment.about(person, "walking", "running"):
            posture, strength = _posture(moment, person)
            if posture == wanted:
                yield Claim(person, None, strength)


def _posture(moment: Moment, person: Thing) -> tuple[str | None, float]:
    if body := person.body:
        legs = [side for side in range(2) if body.shows(HIP[side], KNEE[side])]
        trunk = body.middle(HIP) - body.middle(SHOULDER)
        leans = body.shows(*HIP, *SHOULDER) and angle(trunk, DOWN[:2]) > 30
        # The network makes up the legs behind a table, where people mostly sit.
        is_seated = any(
            thing.label in _FURNITURE and not distance_to(thing.box, body.middle(HIP))
            for thing in moment.things
        )
        # By the straighter leg, so that one who lifts a foot still stands.
        if legs and min(body.bend(HIP, KNEE, ANKLE, side) for side in legs) > 65:
            return "sitting" if is_seated else "crouching", 0.8
        if leans:
            return "bending", 0.8
        if legs and (body.shows(ANKLE[legs[0]]) or not is_seated):
            return "standing", 0.9
    left, top, right, bottom = moment.cut_off(person)
    # A dog often sees only legs, which are less slender than a whole person.
    is_slender = person.height > (1.3 if top else 2) * person.width
    return "standing" if is_slender and not (left or right or bottom) else None, 0.6


def _on_the_move(moment: Moment) -> Iterator[tuple[Claim, float]]:
    for person in moment.people:
        travel = None if moment.is_hand(person) else _travel(moment, person)
        if not travel or travel.speed < _WALKING or _shoulders_rest(moment, person):
            continue
        bodies = [then.body for _, then in moment.history(person, _WINDOW_S) if then.body]
        strides = [np.subtract(*b.world[list(ANKLE)]) for b in bodies if b.shows(*ANKLE)]
        if len(strides) < 4:
            yield Claim(person, None, 0.6), travel.speed
        elif np.linalg.norm(np.ptp(strides, axis=0)) > 0.25:
            yield Claim(person, None, 0.9), travel.speed


def _shoulders_rest(moment: Moment, person: Thing) -> bool:
    """The box of someone at a table takes in their legs in one frame and not in the next."""
    seen = [
        (then, own.body)
        for then, own in moment.history(person, _WINDOW_S)
        if own.body and own.body.shows(*SHOULDER)
    ]
    if not seen or (seconds := seen[-1][0].time - seen[0][0].time) < _SHORTEST_S:
        return False
    old, new = (
        carry_points(body.points[list(SHOULDER)], moment.since(then))
        for then, body in (seen[0], seen[-1])
    )
    shift = (new - old).mean(axis=0) / _stature(moment, person)
    growth = math.log(max(math.dist(*new), 1) / max(math.dist(*old), 1))
    return _Travel(shift / seconds, growth / seconds).speed < _WALKING


def _travel(moment: Moment, thing: Thing) -> _Travel | None:
    """Less what the furniture seems to do, which is the parallax of a wearer who walks."""
    then, before = moment.history(thing, _WINDOW_S)[0]
    if (seconds := moment.time - then.time) < _SHORTEST_S:
        return None
    shift, growth = _change(moment, then, before)
    still = [
        _change(moment, then, other)
        for other in then.things
        if other.label in FIXTURES and other.track in moment.tracks
    ]
    if still:
        drift = 2 * float(np.median([math.hypot(*moved) for moved, _ in still]))
        shift = shift * max(1 - drift / max(math.hypot(*shift), 1e-9), 0)
        swell = 2 * float(np.median([abs(grown) for _, grown in still]))
        growth = math.copysign(max(abs(growth) - swell, 0), growth)
    return _Travel(shift / _stature(moment, thing) / seconds, growth / seconds)


def _stature(moment: Moment, thing: Thing) -> float:
    """A person whom the frame or a table cuts off is taller than their box."""
    if (body := thing.body) and body.shows(*SHOULDER, *HIP):
        return max(thing.size, 3.3 * math.dist(body.middle(SHOULDER), body.middle(HIP)))
    is_cut = thing in moment.people and any(moment.cut_off(thing)[1::2])
    return max(thing.size, 3 * thing.width * is_cut)


def _change(moment: Moment, then: Moment, before: Thing) -> tuple[Floats, float]:
    """Only what both sides of the box agree on: an arm that reaches out moves one alone."""
    if before in moment.notes:
        return cast(tuple[Floats, float], moment.notes[before])
    now, old = moment.tracks[before.track], moment.carried(then, before)
    moved = (now.box - old).reshape(2, 2)
    cut = np.logical_or(then.cut_off(before), moment.cut_off(now)).reshape(2, 2)
    cut[1, 1] |= _is_behind_table(then, before) or _is_behind_table(moment, now)
    moved = np.where(cut, moved[::-1], moved) * ~cut.all(axis=0)
    shift = np.where(moved.prod(axis=0) > 0, np.sign(moved[0]) * np.abs(moved).min(axis=0), 0)
    grown = np.log(np.maximum((now.width, now.height), 1) / np.maximum(old[2:] - old[:2], 1))
    # With the feet out of view, a box that widens is as likely an arm that reaches out.
    grown = grown[~cut.any(axis=0) & ~cut[1, 1]]
    agree = len(grown) and (np.sign(grown) == np.sign(grown[0])).all()
    moment.notes[before] = change = shift, float(grown[np.abs(grown).argmin()]) if agree else 0.0
    return change


def _is_behind_table(moment: Moment, thing: Thing) -> bool:
    """Then the lower edge of a person's box says no more than it does at the frame's edge."""
    tables = (other for other in moment.things if other.label in _TABLES)
    return thing in moment.people and any(not distance_to(t.box, _foot(thing)) for t in tables)


def _foot(thing: Thing) -> Floats:
    return np.array([thing.centre[0], thing.box[3]])
