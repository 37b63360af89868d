import numpy as np
import pytest

from gazelab.core.errors import InputError
from gazelab.fatigue.alarm import Alarm
from gazelab.fatigue.perclos import perclos
from gazelab.simulate.sitting import lid_openness
from tests.fatigue.eye_signals import blinks, clock, during, recording, states

TIME = clock(120, 30)


def readings(opening, unseen=False, time=TIME):
    alarm = Alarm()
    samples = zip(time, opening, states(opening < 0.3, unseen), strict=True)
    return [alarm.update(*sample) for sample in samples]


def ringing_times(found):
    return TIME[[reading.ringing for reading in found]]


@pytest.mark.parametrize(("drowsiness", "level"), [(0, "alert"), (1, "drowsy")])
def test_the_stream_ends_where_the_offline_window_does(drowsiness, level):
    opening = lid_openness(TIME, drowsiness, np.random.default_rng(1))
    found = readings(opening)
    offline = perclos(recording(TIME, openness=opening))["perclos"][-1]
    assert found[-1].perclos == pytest.approx(offline, abs=0.01)
    assert found[-1].level == level
    assert found[400].perclos is None


def test_it_rings_a_second_into_a_closure_and_stops_after_it():
    rings = ringing_times(readings(1.0 - during(TIME, (80, 83))))
    assert (rings[0], rings[-1]) == pytest.approx((81, 83), abs=0.07)


def test_dim_eyes_ring_once_blinks_have_shown_how_shut_looks():
    spans = [during(TIME, *blinks(60)), during(TIME, (80, 83))]
    assert ringing_times(readings(np.select(spans, [0.45, 0.5], 1)))[0] == pytest.approx(
        81, abs=0.1
    )
    looking_down = readings(np.select(spans, [0.1, 0.45], 1))
    assert not len(ringing_times(looking_down))


def test_it_keeps_ringing_through_a_sleep_far_longer_than_the_time_awake():
    time = clock(400, 10)
    opening = np.where(during(time, *blinks(20), (20, 400)), 0.45, 1)
    assert readings(opening, time=time)[-1][:2] == ("microsleep", pytest.approx(1))


def test_an_absent_face_or_a_stalled_camera_does_not_ring():
    opening = 1.0 - during(TIME, (29.8, 120))
    found = readings(opening, unseen=TIME >= 30)
    assert not len(ringing_times(found))
    assert found[-1][:3] == ("unknown", None, pytest.approx(0))
    stalled = readings(np.array([1, 0, 0.0]), time=np.array([0, 0.1, 30]))
    assert stalled[-1].closed_s == 0


def test_states_alone_will_do():
    alarm = Alarm()
    assert [alarm.update(t / 10, None, "closed") for t in range(12)][-1].level == "microsleep"


@pytest.mark.parametrize(("time", "state"), [(4, "open"), (np.nan, "open"), (6, "asleep")])
def test_samples_out_of_order_or_of_no_state_are_refused(time, state):
    alarm = Alarm()
    alarm.update(5, 1, "open")
    with pytest.raises(InputError, match=r"in order|Give one of"):
        alarm.update(time, 1, state)


@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_noise_gives_no_level_until_it_has_passed(kind):
    rng = np.random.default_rng(0)
    noise = rng.uniform(0, 1, len(TIME)) if kind == "uniform" else rng.normal(0.5, 0.2, len(TIME))
    with pytest.raises(InputError, match="noise"):
        perclos(recording(TIME, openness=noise.clip(0)))
    assert {reading[:2] for reading in readings(noise.clip(0))} == {("unknown", None)}
    found = readings(np.where(TIME < 40, noise.clip(0), lid_openness(TIME, 0, rng)))
    assert (len(ringing_times(found)), found[-1].level) == (0, "alert")
