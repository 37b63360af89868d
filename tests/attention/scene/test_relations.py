from dataclasses import replace

import numpy as np
import pytest

from tests.attention.scene.figures import INDEX_OUT, OPEN_HAND, arm, claims, person, said, thing

BOWLS = [thing("bowl", 1150, 700), thing("cup", 450, 700, track=3)]


def starting(phrases, word):
    return {phrase for phrase in phrases if phrase.startswith(word)}


def striding(time, **options):
    swing = 0.3 * np.sin(2 * np.pi * time)
    return person(left_ankle=(0.1, 0.82, swing), right_ankle=(-0.1, 0.82, -swing), **options)


def test_someone_at_rest_only_stands_and_faces_the_wearer():
    assert said(lambda _: [person(), *BOWLS]) == {"standing", "looking at wearer"}


@pytest.mark.parametrize(
    ("side", "way", "target"), [("left", "right", "bowl"), ("right", "left", "cup")]
)
def test_a_straight_arm_points_at_the_thing_on_its_side(side, way, target):
    found = said(lambda _: [person(**arm(42, side)), *BOWLS])
    assert starting(found, "pointing") == {f"pointing {way}", f"pointing at {target}"}


def test_an_index_finger_points_from_an_arm_too_low_for_an_open_hand():
    assert "pointing right" in said(lambda _: [person(fingers=INDEX_OUT, **arm(25))])
    assert not starting(said(lambda _: [person(fingers=OPEN_HAND, **arm(25))]), "pointing")


def test_pointing_at_the_camera():
    towards = person(left_elbow=(0.18, -0.45, -0.28), left_wrist=(0.16, -0.4, -0.54))
    assert starting(said(lambda _: [towards, *BOWLS]), "pointing") == {"pointing wearer"}


def test_two_spread_arms_and_an_arm_that_passes_do_not_point():
    assert not starting(said(lambda _: [person(**arm(70), **arm(70, "right"))]), "pointing")
    assert not starting(said(lambda t: [person(**arm(70 if t in (0.5, 0.625) else 5))]), "pointing")


def test_a_step_owes_nothing_to_what_follows_it():
    def lifts(time):
        return [person(**arm(70 if time >= 0.375 else 5))]

    early, whole = (claims(lifts, seconds) for seconds in (0.5, 2))
    assert "pointing" in whole["relation"]
    assert whole.filter(whole["time"] < 0.5).equals(early)


def test_a_leg_points():
    leg = person(left_knee=(0.37, 0.33, 0), left_ankle=(0.65, 0.66, 0))
    found = said(lambda _: [leg, thing("bowl", 1080, 760)], seconds=1.5)
    assert starting(found, "pointing") == {"pointing a leg right", "pointing a leg at bowl"}


def test_a_turned_head_looks_at_what_lies_that_way():
    turned = person(nose=(0.09, -0.6, -0.04), ear=(0.03, -0.68, 0))
    assert starting(said(lambda _: [turned, *BOWLS]), "looking") == {
        "looking right",
        "looking at bowl",
    }


def test_waving_and_clapping_need_their_rhythm():
    def waves(time, size=0.12):
        wrist = (0.35 + size * np.sin(4 * np.pi * time), -0.75, 0)
        return [person(left_elbow=(0.35, -0.5, 0), left_wrist=wrist)]

    def claps(time, size=0.08):
        wrist = (0.1 + size * np.cos(5 * np.pi * time), -0.3, -0.25)
        return [person(wrist=wrist)]

    rhythms = {"waving", "clapping"}
    assert said(waves, seconds=2) & rhythms == {"waving"}
    assert said(claps, seconds=2) & rhythms == {"clapping"}
    assert (
        not (said(lambda t: waves(t, 0.01), seconds=2) | said(lambda t: claps(t, 0), seconds=2))
        & rhythms
    )


def test_postures():
    low = person(knee=(0.12, 0.05, -0.42), ankle=(0.1, 0.4, -0.2))
    leaning = person(left_shoulder=(0.4, -0.33, 0.15), right_shoulder=(0.4, -0.33, -0.15))
    assert "crouching" in said(lambda _: [low])
    assert "sitting" in said(lambda _: [low, thing("chair", 800, 480, 200, 300)])
    assert "sitting" in said(lambda _: [low, thing("table", 800, 550, 900, 300)])
    assert "bending" in said(lambda _: [leaning])


@pytest.mark.parametrize(("metres_a_second", "gait"), [(1.2, "walking"), (3.0, "running")])
@pytest.mark.parametrize("has_body", [True, False])
def test_gait_by_speed_with_or_without_a_pose(metres_a_second, gait, has_body):
    def moves(time):
        mover = striding(time, x=150 + 300 * metres_a_second * time)
        return [mover if has_body else replace(mover, body=None)]

    assert said(moves, seconds=1.5) & {"walking", "running"} == {gait}


def test_a_turn_of_the_head_makes_nobody_walk():
    def drifts(time):
        return [replace(person(x=200 + 400 * time), body=None)]

    assert said(drifts, seconds=1.5, pan=400) == {"standing"}


def test_nor_does_the_parallax_of_a_wearer_who_walks():
    def passes(time):
        chair = thing("chair", 900 + 250 * time, 600, 150, 250)
        return [replace(person(x=200 + 300 * time), body=None), chair]

    assert "walking" not in said(passes, seconds=1.5)


@pytest.mark.parametrize("has_body", [True, False])
def test_nor_does_the_flickering_box_of_someone_at_a_table(has_body):
    def sits(time):
        sitter, table = person(), thing("table", 800, 660, 900, 440)
        box = np.add(sitter.box, np.array([-60, 0, 60, 150]) * time) - (0, 0, 0, 250)
        if has_body:
            seen = np.arange(len(sitter.body.seen)) < 23  # Nothing from the hips down.
            return [replace(sitter, box=box, body=replace(sitter.body, seen=seen))]
        return [replace(sitter, box=box, body=None), table]

    assert not said(sits, seconds=1.5) & {"walking", "approaching wearer"}


def test_approaching_the_wearer_or_a_thing():
    assert "approaching wearer" in said(lambda t: [striding(t, scale=200 * 1.35**t)], seconds=1.5)
    found = said(lambda t: [striding(t, x=400 + 300 * t), *BOWLS], seconds=2)
    assert starting(found, "approaching") == {"approaching bowl"}


def test_entering_is_not_being_there_from_the_start():
    assert "entering" in said(lambda t: [striding(t, x=100 + 350 * t)] * (t > 0.5), seconds=2)
    assert "entering" not in said(lambda t: [striding(t, x=100 + 350 * t)], seconds=2)


def test_a_thing_in_the_hand_is_held_or_given_and_not_pointed():
    out = person(left_elbow=(0.2, -0.35, -0.24), left_wrist=(0.22, -0.2, -0.46))
    found = said(lambda _: [out, thing("treat", 866, 390, 20, 20)])
    assert {"holding treat", "giving treat"} <= found
    assert not starting(found, "pointing")
    assert "giving treat" not in said(lambda _: [person(), thing("treat", 866, 462, 20, 20)])


def test_throwing_and_putting_down():
    def throws(time):
        return [person(), thing("ball", 866 + 1000 * max(time - 0.6, 0), 462)]

    def puts(time):
        height = -0.3 + 0.5 * min(time, 0.6)
        wrist = (0.5, height, 0) if time < 0.8 else (0.2, 0.04, 0)
        return [person(left_wrist=wrist), thing("cup", 950, 450 + 300 * height)]

    endings = {"throwing ball", "putting down ball", "throwing cup", "putting down cup"}
    assert said(throws, seconds=1.3) & endings == {"throwing ball"}
    assert said(puts, seconds=1.5) & endings == {"putting down cup"}


def test_without_a_pose_boxes_say_what_is_held_and_less_surely():
    legs = thing("person", 800, 350, 400, 700, track=1)
    found = claims(lambda _: [legs, thing("ball", 700, 200), thing("bowl", 900, 690, track=3)])
    held = found.filter(relation="holding")
    assert set(held["object"]) == {"ball"}
    assert held["score"].max() == 0.5
    assert "standing" in found["relation"]


def test_layout():
    things = [
        thing("table", 500, 600, 600, 300, track=1),
        thing("bottle", 450, 500, 40, 120),
        thing("cup", 510, 540, track=3),
        thing("dog", 1300, 700, 250, 200, track=4),
        thing("couch", 1300, 550, 500, 250, track=5),
    ]
    assert said(lambda _: things) == {
        *("bottle on table", "cup on table", "bottle near cup", "dog in front of couch")
    }
