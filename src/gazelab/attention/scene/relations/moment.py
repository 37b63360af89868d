"""What a rule for a relation is given, and what it gives back."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gazelab.attention.scene.bodies import Body
from gazelab.attention.scene.detections import centre
from gazelab.attention.scene.tracks import carry_boxes
from gazelab.attention.scene.vocabulary import FIXTURES, PERSON
from gazelab.core.arrays import Floats

MEMORY_S = 1.5


@dataclass(frozen=True, eq=False)
class Thing:
    """A tracked object in one frame.

    Attributes:
        track: Its number, which stays the same from frame to frame.
        label: Its kind.
        score: The detector's confidence, from 0 to 1.
        box: Left, top, right and bottom, in pixels.
        body: A person's joints, where their pose was made out.
    """

    track: int
    label: str
    score: float
    box: Floats
    body: Body | None = None

    @cached_property
    def centre(self) -> Floats:
        return centre(self.box)

    @cached_property
    def width(self) -> float:
        return float(self.box[2] - self.box[0])

    @cached_property
    def height(self) -> float:
        return float(self.box[3] - self.box[1])

    @cached_property
    def size(self) -> float:
        return max(self.width, self.height, 1.0)

    @cached_property
    def area(self) -> float:
        return self.width * self.height


class Claim(NamedTuple):
    """What a relation's rule found.

    Attributes:
        subject: Who or what it is about.
        object: A thing, a word such as "left" or "wearer", or nothing for a plain action.
        strength: From 0 to 1, how far the rule can be trusted if the detections are right.
    """

    subject: Thing
    object: Thing | str | None = None
    strength: float = 1.0


@dataclass(eq=False)
class Moment:
    """One frame, as a relation's rule sees it.

    Attributes:
        time: In seconds.
        size: The frame's width and height in pixels.
        things: What is in view.
        past: The moments of the last 1.5 s, oldest first.
        turn: The homography of the head's motion since the last of them.
        claims: What the rules that ran before found, by relation.
    """

    time: float
    size: tuple[int, int]
    things: Sequence[Thing]
    past: Sequence["Moment"] = ()
    turn: Floats = field(default_factory=lambda: np.eye(3))
    claims: dict[str, list[Claim]] = field(default_factory=dict)

    @cached_property
    def people(self) -> list[Thing]:
        return [thing for thing in self.things if thing.label == PERSON]

    @cached_property
    def tracks(self) -> dict[int, Thing]:
        return {thing.track: thing for thing in self.things}

    def about(self, subject: Thing, *relations: str) -> list[Claim]:
        """The claims of some relations that have this track as their subject."""
        made = (claim for relation in relations for claim in self.claims.get(relation, ()))
        return [claim for claim in made if claim.subject.track == subject.track]

    @cached_property
    def notes(self) -> dict[Hashable, Any]:
        """For what several rules would otherwise work out again."""
        return {}

    def history(self, thing: Thing, seconds: float) -> list[tuple["Moment", Thing]]:
        """The thing in each moment of the last `seconds` that has it, up to this one."""
        recent = (each for each in (*self.past, self) if self.time - each.time <= seconds + 1e-6)
        return [(each, each.tracks[thing.track]) for each in recent if thing.track in each.tracks]

    def since(self, earlier: "Moment") -> Floats:
        """The homography from an earlier moment's frame to this one's."""
        total = np.eye(3)
        for each in (*self.past, self):
            if each.time > earlier.time:
                total = each.turn @ total
        return total

    def carried(self, earlier: "Moment", thing: Thing) -> Floats:
        """Where a thing's box would be now, had only the head moved."""
        return carry_boxes(thing.box, self.since(earlier))

    def cut_off(self, thing: Thing) -> tuple[bool, ...]:
        """Whether the frame cuts the thing at the left, top, right and bottom."""
        (left, top, right, bottom), (width, height) = thing.box.tolist(), self.size
        margin = 0.01 * max(self.size)
        return left < margin, top < margin, width - right < margin, height - bottom < margin

    def is_hand(self, person: Thing) -> bool:
        """Whether a person is only an arm that reaches in from below, as the wearer's own does."""
        return not person.body and self.cut_off(person)[3] and person.box[1] > self.size[1] / 2

    def along(self, start: Floats, way: Floats, but: Thing, within_deg: float) -> Thing | None:
        """The thing that lies best on a ray. One that holds the ray's start is only background."""
        best, least = None, within_deg
        heading = math.atan2(way[1], way[0])
        for thing in self.things:
            if thing is but or ((thing.box[:2] <= start) & (start <= thing.box[2:])).all():
                continue
            x, y = thing.centre - start
            miss = abs(math.degrees(math.remainder(math.atan2(y, x) - heading, math.tau)))
            # Of things in a row, a far one lies near the ray by chance more easily.
            miss += 10 * math.hypot(x, y) / max(self.size) + 10 * (thing.label in FIXTURES)
            if miss < least:
                best, least = thing, miss
        return best


Rule = Callable[[Moment], Iterable[Claim]]
