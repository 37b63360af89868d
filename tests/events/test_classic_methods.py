"""Each classic method against a sample-by-sample reading of its paper."""

from itertools import groupby

import numpy as np
import pytest

from gazelab.core.errors import InputError
from gazelab.events import IDT, IVT, EngbertKliegl, detect_events
from gazelab.events.kinds import Label
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import TrackerModel
from tests.events.scoring import labels_at

RATE = 250


@pytest.fixture(params=[0, 1, 2])
def recording(request):
    viewer = Viewer(pursuit_share=0.15, blinks_per_min=0)
    return simulate_gaze(10, viewer, TrackerModel(rate_hz=RATE), seed=request.param).recording


def gaze_of(recording):
    return recording.samples.select("x", "y").to_numpy()


def found(recording, method, kind):
    time = recording.samples["time"].to_numpy()
    return (labels_at(detect_events(recording, method), time) == kind).tolist()


def lasting(flags, samples):
    groups = [(flag, len(list(group))) for flag, group in groupby(flags)]
    return [bool(flag and count >= samples) for flag, count in groups for _ in range(count)]


def test_ivt(recording):
    speeds = np.linalg.norm(np.diff(gaze_of(recording), axis=0), axis=1) * RATE
    fast = [*(speeds > 40), speeds[-1] > 40]
    method = IVT(threshold_deg_s=40, window_ms=0, min_fixation_ms=200)
    assert found(recording, method, Label.SACCADE) == fast
    assert found(recording, method, Label.FIXATION) == lasting(np.logical_not(fast), 50)


def test_idt(recording):
    gaze = gaze_of(recording)
    expected, start = [False] * len(gaze), 0
    while start + 25 <= len(gaze):
        stop = start + 25
        if np.ptp(gaze[start:stop], axis=0).sum() <= 0.8:
            while stop < len(gaze) and np.ptp(gaze[start : stop + 1], axis=0).sum() <= 0.8:
                stop += 1
            expected[start:stop] = [True] * (stop - start)
            start = stop
        start += 1
    assert found(recording, IDT(threshold_deg=0.8), Label.FIXATION) == expected


def test_engbert_kliegl(recording):
    gaze = gaze_of(recording)
    inner = range(2, len(gaze) - 2)
    velocity = [(gaze[n + 2] + gaze[n + 1] - gaze[n - 1] - gaze[n - 2]) * RATE / 6 for n in inner]
    sd = np.sqrt(np.median(np.square(velocity), axis=0) - np.median(velocity, axis=0) ** 2)
    outside = [False] * 2 + [((v / (5 * sd)) ** 2).sum() > 1 for v in velocity] + [False] * 2
    assert found(recording, EngbertKliegl(threshold_sd=5), Label.SACCADE) == lasting(outside, 3)


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_a_threshold_must_be_positive(value):
    with pytest.raises(InputError, match="threshold_deg_s"):
        IVT(threshold_deg_s=value)
