import numpy as np
import pytest

from gazelab.camera.face import head_of
from gazelab.camera.face.follower import FaceFollower
from gazelab.models import ModelStore
from gazelab.simulate import Moment, Participant, draw

EMPTY = np.full((480, 320, 3), Participant.wall, np.uint8)


def half(distance, seed):
    return draw(Participant.random(seed), Moment((0, 0), (0, 0, distance)))[:, 160:480]


@pytest.fixture
def sides():
    """Which half of each frame, shown ten a second, the followed face is in."""
    follower = FaceFollower(ModelStore())

    def follow(scenes, timed=True):
        follower.reset()
        faces = (follower(np.hstack(s), i / 10 if timed else None) for i, s in enumerate(scenes))
        return "".join("-" if f is None else "LR"[head_of(f).x > 320] for f in faces)

    return follow


def test_a_larger_second_face_never_takes_over_even_while_the_first_is_away(sides):
    own, other = half(60, 1), half(45, 2)
    scenes = [(own, EMPTY)] * 3 + [(own, other)] * 15 + [(EMPTY, other)] * 40 + [(own, other)] * 3
    assert sides(scenes) == "L" * 18 + "-" * 40 + "L" * 3


def test_a_face_that_appears_as_the_first_is_hidden_does_not_keep_its_place(sides):
    own, other = half(60, 1), half(45, 2)
    scenes = [(own, EMPTY)] * 2 + [(own, other)] + [(EMPTY, EMPTY)] + [(own, other)] * 2
    assert sides(scenes) == "LLL-LL"


def test_a_passer_by_who_is_seen_first_gives_way(sides):
    passing, own = half(60, 1), half(45, 2)
    scenes = [(passing, EMPTY)] + [(passing, own)] * 7 + [(EMPTY, own)] * 5
    assert sides(scenes) == "L" * 8 + "-" + "R" * 4


def test_of_two_faces_from_the_start_the_one_that_stays_is_the_participants(sides):
    other, own = half(45, 2), half(60, 1)
    assert sides([(other, own)] * 21 + [(EMPTY, own)] * 13) == "L" * 21 + "-" * 9 + "R" * 4
    assert sides([(other, own)] * 21 + [(EMPTY, own)] * 3 + [(other, own)]) == "L" * 21 + "---L"


def test_someone_in_the_background_is_never_kept_for_the_participant(sides):
    own, behind = half(50, 1), half(115, 2)
    assert sides([(EMPTY, behind)] + [(own, behind)] * 7) == "R" * 5 + "L" * 3
    assert sides([(own, behind)] * 3 + [(EMPTY, behind)] * 5 + [(own, behind)]) == "LLL-----L"


def test_a_lone_face_is_found_again_at_once_wherever_it_returns(sides):
    own = half(55, 1)
    assert sides([(own, EMPTY), (EMPTY, EMPTY), (EMPTY, own), (own, EMPTY)]) == "L-RL"


def test_each_still_takes_its_largest_face(sides):
    far, near = half(60, 1), half(45, 2)
    assert sides([(far, EMPTY), (far, near), (near, far)], timed=False) == "LRL"
