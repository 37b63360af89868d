"""Blinks, rapid and slow eye movements on real recordings and on known signals.

python -m benchmarks.fatigue.eog_events [--peers]
"""

import sys
from functools import partial

import numpy as np
from scipy import signal

from benchmarks.fatigue import eog_peers
from benchmarks.printing import print_row
from gazelab.fatigue.eog import Movements
from gazelab.simulate.drowsy import drowsy_session
from tests.fatigue import eog_data as data

RATES = {50: (1, 2), 83.3: (5, 6), 128: (32, 25), 333.3: (10, 3), 500: (5, 1), 2000: (20, 1)}


def blinks(detectors):
    values, marks = data.driving()
    cases = data.with_faults(values)
    cases["frontal EEG"] = data.driving("frontal_E8_uV")[0]
    cases["+20 uV noise"] = values + 20 * data.noise("white", len(values))
    for hertz in (0.1, 0.5, 1):
        cases[f"high-pass {hertz}"] = data.high_passed(values, hertz, 100)
    for gain in (1, 2):
        cases[f"+ real saccades x {gain}"] = data.with_saccades(values, gain)
    print_row("Blink F1, driving", detectors)
    for name, case in cases.items():
        score = partial(data.f1, intervals=marks)
        print_row(name, [attempt(score, detect, case, ".3f") for detect in detectors.values()])
    for kind in ("white", "pink", "brown"):
        case = 10 * data.noise(kind, len(values))
        counts = [attempt(len, detect, case, "d") for detect in detectors.values()]
        print_row(f"Blinks in {kind} noise", counts)
    for name, (up, down) in RATES.items():
        again = signal.resample_poly(
            values - values[0], up, down, window=("kaiser", 12), padtype="edge"
        )
        print_row(
            f"at {name} Hz", [f"{data.f1(data.blink_peaks(again, 100 * up / down), marks):.3f}"]
        )


def attempt(score, detect, values, style):
    try:
        return format(score(detect(values, 100)), style)
    except (ValueError, IndexError, AttributeError):
        return "fails"


def simulated_blinks(sessions=8):
    scores, found_s, true_s = [], 0, 0
    for seed in range(100, 100 + sessions):
        session = drowsy_session(1200, seed=seed)
        found, truth = Movements.of(session.eog).blinks, session.truth.closures
        scores.append(data.f1(found["peak"], truth["onset", "offset"].to_numpy()))
        found_s += (found["offset"] - found["onset"]).sum()
        true_s += (truth["offset"] - truth["onset"]).sum()
    print_row(
        "Simulated: F1, time in blinks / truth",
        [f"{np.mean(scores):.3f}", f"{found_s / true_s:.2f}"],
    )


def movements():
    eog, marks = data.saccades()
    print_row(
        "Rapid F1, saccades over 5 deg", [f"{data.f1(Movements.of(eog).rapid['onset'], marks):.3f}"]
    )
    for hertz in (0, 0.5):
        values = data.high_passed(eog.horizontal, hertz, eog.rate_hz) if hertz else eog.horizontal
        count = len(data.blink_peaks(values, eog.rate_hz))
        print_row(f"Those saccades as blinks, high-pass {hertz}", [str(count)])
    eog, stages = data.sleep()
    found = Movements.of(eog)
    print_row("Blinks in the sleep excerpt", [str(len(found.blinks))])
    print_row("Share of slow movements", data.STAGES)
    for method, events in (("wavelet", found.slow), ("Fourier", found.slow_fourier)):
        print_row(
            method, [f"{share:.2f}" for share in data.share_by_stage(events, stages).values()]
        )
    print_row("Bursts: share found / false", ["wavelet", "Fourier"])
    times = np.arange(0.25, 400, 0.5)
    for hertz in (0.2, 0.4, 0.6):
        for rate in (128, 250, 500):
            found, truth = Movements.of(data.bursts(hertz, rate)), data.in_burst(times)
            flags = [data.inside(events, times) for events in (found.slow, found.slow_fourier)]
            cells = [f"{slow[truth].mean():.2f}/{slow[~truth].mean():.2f}" for slow in flags]
            print_row(f"{hertz} Hz at {rate} Hz", cells)


if __name__ == "__main__":
    detectors = {"gazelab": data.blink_peaks}
    if "--peers" in sys.argv:
        for method in eog_peers.NEUROKIT_METHODS:
            detectors[f"NK {method}"[:9]] = partial(eog_peers.neurokit, method=method)
        detectors["MNE"] = eog_peers.mne_blinks
    blinks(detectors)
    simulated_blinks()
    movements()
