import numpy as np
import polars as pl
import pytest

from gazelab import GazelabError
from gazelab.core.errors import GazelabWarning
from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import Movements, eog_events
from tests.fatigue import eog_data as data

TIME = np.arange(200 * 250) / 250
NOISE = 3 * data.noise("white", len(TIME))


def test_saccades_are_measured_along_their_direction():
    onsets = np.arange(1, 199, 1.5)
    knots = (onsets[:, None] + [0, 0.05]).ravel()
    place = np.interp(TIME, knots, np.resize([0, 1, 1, 0], len(knots)))
    rapid = Movements.of(Eog(60 * place + NOISE, 80 * place + NOISE[::-1], 250)).rapid
    assert data.f1(rapid["peak"], knots.reshape(-1, 2)) > 0.98
    assert rapid["amplitude_uv"].median() == pytest.approx(100, rel=0.08)
    assert 0.05 <= (rapid["offset"] - rapid["onset"]).median() <= 0.11


@pytest.mark.parametrize("hertz", [0.2, 0.4, 0.6])
def test_slow_bursts_are_found_alike_at_every_rate(hertz):
    times, shares = np.arange(0.25, 200, 0.5), []
    for rate in (128, 250, 500):
        found = Movements.of(data.bursts(hertz, rate, 200))
        assert len(found.rapid) < 5  # The five bursts start and stop with a kink.
        for events in (found.slow, found.slow_fourier):
            slow = data.inside(events, times)
            assert slow[data.in_burst(times)].mean() > 0.9
            assert slow[~data.in_burst(times)].mean() < 0.1
            shares.append(slow.mean())
    assert max(np.ptp(shares[::2]), np.ptp(shares[1::2])) < 0.03


@pytest.mark.parametrize(
    "values",
    [
        data.noise("brown", len(TIME)),
        NOISE + 60 * np.sin(2 * np.pi * 0.03 * TIME),
        NOISE + 60 * np.sin(2 * np.pi * 2 * TIME) * data.in_burst(TIME),
        NOISE + 200 * (TIME % 3 < 1.5),
    ],
    ids=["random drift", "sweat", "delta waves", "saccades"],
)
def test_what_is_not_slow_movement(values):
    found = Movements.of(Eog(None, values, 250))
    for events in (found.slow, found.slow_fourier):
        assert data.inside(events, TIME).mean() < 0.05


def test_eyes_that_roll_throughout():
    found = Movements.of(Eog(None, NOISE + 80 * np.sin(2 * np.pi * 0.35 * TIME), 250))
    assert data.inside(found.slow, TIME).mean() > 0.9
    assert found.slow["amplitude_uv"].median() == pytest.approx(160, rel=0.1)


def test_rapid_movements_follow_the_tracker(shared_data):
    eog, marks = data.saccades()
    assert data.f1(Movements.of(eog).rapid["onset"], marks) >= 0.85


def test_slow_movements_belong_to_wake_and_light_sleep(shared_data):
    eog, stages = data.sleep()
    found = Movements.of(eog)
    for events in (found.slow, found.slow_fourier):
        wake, first, second, third = data.share_by_stage(events, stages).values()
        assert min(wake, first) > max(second, third)


def test_an_unknown_unit_leaves_times_and_no_sizes():
    eog = data.bursts(0.4, 128, 80)
    known = eog_events(eog)
    with pytest.warns(GazelabWarning, match="does not state its unit"):
        unknown = eog_events(Eog(None, eog.horizontal / 1024, 128, in_microvolts=False))
    assert known["amplitude_uv"].count() == 2
    assert unknown[:, :4].equals(known[:, :4])
    assert unknown.select(pl.col("^.*_uv.*$").count()).sum_horizontal().item() == 0


@pytest.mark.parametrize("seconds", [2, 2.6, 7])
def test_short_recordings_are_searched_or_refused(seconds):
    assert eog_events(Eog(NOISE[: int(250 * seconds)], None, 250)).is_empty()
    with pytest.raises(GazelabError, match="too short"):
        eog_events(Eog(NOISE[:100], None, 250))
