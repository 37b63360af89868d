"""Stick figures and things in a frame of 1600 x 900, at 300 pixels to the metre."""

import numpy as np
import polars as pl

from gazelab.attention.scene import bodies
from gazelab.attention.scene.graph import claims_of, persistent
from gazelab.attention.scene.relations import BUILT_IN
from gazelab.attention.scene.relations.moment import MEMORY_S, Moment, Thing

SIZE, SCALE, RATE = (1600, 900), 300, 8
INDEX_OUT, OPEN_HAND = (0.97, 0.5, 0.45, 0.45), (0.97, 0.97, 0.97, 0.97)
# Metres from the hips, for the person's left side, which is on the right of the picture.
_STANDING = {
    "EAR": (0.075, -0.68, 0),
    "SHOULDER": (0.18, -0.5, 0),
    "ELBOW": (0.21, -0.22, 0),
    "WRIST": (0.22, 0.04, 0),
    "HIP": (0.1, 0, 0),
    "KNEE": (0.1, 0.43, 0),
    "ANKLE": (0.1, 0.86, 0),
}


def person(x=800.0, scale=SCALE, fingers=None, nose=(0, -0.67, -0.1), **moved):
    """`left_wrist=(x, y, z)` moves one joint, and `wrist=...` both, mirrored."""
    world = np.zeros((bodies.N_JOINTS, 3))
    world[bodies.NOSE] = nose
    for name, usual in _STANDING.items():
        both = np.array(moved.get(name.lower(), usual), float)
        left, right = getattr(bodies, name)
        world[left] = moved.get(f"left_{name.lower()}", both)
        world[right] = moved.get(f"right_{name.lower()}", both * (-1, 1, 1))
    for finger in (bodies.INDEX_FINGER, bodies.LITTLE_FINGER):
        world[list(finger)] = world[list(bodies.WRIST)]
    points = world[:, :2] * scale + (x, 450)
    hands = np.array([fingers or [np.nan] * 4, [np.nan] * 4])
    body = bodies.Body(points, np.ones(bodies.N_JOINTS), world, hands)
    margin = 0.08 * scale
    return Thing(1, "person", 1.0, np.r_[points.min(0) - margin, points.max(0) + margin], body)


def thing(label, x, y, width=40, height=40, track=2):
    return Thing(
        track, label, 1.0, np.array([x, y] * 2) + np.array([-width, -height, width, height]) / 2
    )


def arm(degrees, side="left"):
    """A straight arm, lifted sideways."""
    sign = 1 if side == "left" else -1
    way = np.array([sign * np.sin(np.radians(degrees)), np.cos(np.radians(degrees)), 0])
    shoulder = np.array([sign * 0.18, -0.5, 0])
    return {f"{side}_elbow": shoulder + 0.28 * way, f"{side}_wrist": shoulder + 0.54 * way}


def claims(things_at, seconds=1.0, pan=0.0):
    """What persists of a scene, while the head's turn moves it by `pan` pixels a second."""
    moments = []
    turn = np.array([[1, 0, pan / RATE], [0, 1, 0], [0, 0, 1]])
    for frame in range(round(seconds * RATE)):
        time = frame / RATE
        past = [each for each in moments if time - each.time <= MEMORY_S]
        moments.append(Moment(time, SIZE, things_at(time), past, turn))
    ends = np.arange(len(moments)) // 4
    found = persistent(claims_of(enumerate(moments), BUILT_IN), BUILT_IN, ends, 1 / RATE)
    return found.filter(pl.col("relation").is_not_null())


def said(things_at, **options):
    rows = claims(things_at, **options).select("subject", "relation", "object").rows()
    return {" ".join(filter(None, row)).removeprefix("person ") for row in rows}
