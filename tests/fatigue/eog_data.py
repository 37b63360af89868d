"""The EOG recordings in ../shared/data/eog, and how events are scored against their marks."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import signal

from gazelab.core.recording.eog import Eog
from gazelab.fatigue.eog import Movements
from gazelab.formats.biosignals import read_eog

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "eog"
DRIVING = DATA / "driving" / "signals_100hz.csv.gz"
STAGES = {"wake": 5, "stage 1": 3, "stage 2": 2, "stage 3": 1}
TOLERANCE_S = 0.1


def f1(peaks, intervals):
    """A peak within a marked interval +- 0.1 s is a hit, one to one."""
    peaks, hits, at = np.sort(np.asarray(peaks)), 0, 0
    for onset, offset in sorted(map(tuple, intervals), key=lambda interval: interval[1]):
        at = max(at, np.searchsorted(peaks, onset - TOLERANCE_S))
        if at < len(peaks) and peaks[at] <= offset + TOLERANCE_S:
            hits, at = hits + 1, at + 1
    return 2 * hits / (len(peaks) + len(intervals))


def blink_peaks(values, rate_hz):
    return Movements.of(Eog(values, None, rate_hz)).blinks["peak"].to_numpy()


def driving(channel="veog_uV"):
    """The signal at 100 Hz, and the blinks that were marked on video."""
    marks = pl.read_csv(DATA / "driving" / "blinks.csv")
    intervals = np.column_stack([marks["onset_s"], marks["onset_s"] + marks["duration_s"]])
    return read_eog(DRIVING, channel, rate_hz=100).vertical.astype(float), intervals


def with_faults(values):
    spike, gap = values.copy(), values.copy()
    spike[len(values) // 2] += 3000
    gap[len(values) // 2 :][:100] = np.nan
    return {"as recorded": values, "flipped": -values, "3 mV spike": spike, "1 s of NaN": gap}


def high_passed(values, hertz, rate_hz):
    """Through an amplifier's coupling capacitor."""
    return signal.sosfilt(
        signal.butter(1, hertz, "high", fs=rate_hz, output="sos"), values - values[0]
    )


def with_saccades(values, gain):
    """100 Hz EOG plus the real saccades of `saccades`, scaled by `gain`."""
    eog, _ = saccades()
    time = np.arange(len(values)) / 100
    there_and_back = 900 - np.abs(900 - time)
    own = np.arange(len(eog.horizontal)) / eog.rate_hz
    return values + gain * np.interp(there_and_back, own, eog.horizontal)


def saccades():
    """In-ear EOG, and the moments at which the tracker's saccades over 5 degrees begin."""
    path = DATA / "saccades" / "EOG_S1_first900s.csv.gz"
    table = pl.read_csv(path, schema_overrides={"SACC": pl.Float64})
    onsets = table.filter(pl.col("SACC").abs() > 5)["TIME"].to_numpy()
    return read_eog(path, horizontal="EOG", unit="mV"), np.column_stack([onsets, onsets])


def sleep():
    """Both eyes' electrodes, as their mean and their difference, and a stage for every 5 s."""
    eog = read_eog(DATA / "sleep" / "excerpt3.edf", "EOG1-A1+EOG2-A1", "EOG1-A1-EOG2-A1")
    return eog, np.loadtxt(DATA / "sleep" / "Hypnogram_excerpt3.txt", skiprows=1)


def inside(events, times):
    begun, ended = (np.searchsorted(events[edge].sort(), times) for edge in ("onset", "offset"))
    return begun > ended


def share_by_stage(events, stages):
    slow = inside(events, np.arange(0.25, 5 * len(stages), 0.5))
    return {name: slow[stages.repeat(10) == code].mean() for name, code in STAGES.items()}


def noise(kind, count, seed=0):
    """Of unit variance. Power falls with frequency to the power 0, 1 or 2."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=count))
    slope = ("white", "pink", "brown").index(kind) / 2
    values = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** slope, count)
    return values / values.std()


def bursts(hertz, rate_hz, seconds=400):
    """10 s of a 50 uV sine in every 40 s, over 10 uV of pink noise."""
    time = np.arange(round(seconds * rate_hz)) / rate_hz
    sine = 50 * in_burst(time) * np.sin(2 * np.pi * hertz * time)
    return Eog(None, sine + 10 * noise("pink", len(time)), rate_hz)


def in_burst(time):
    return (time % 40 >= 20) & (time % 40 < 30)
