"""Blink times by NeuroKit2 and MNE. They need: pip install neurokit2==0.3.0"""

import warnings

import numpy as np

NEUROKIT_METHODS = ("neurokit", "mne", "brainstorm")


def neurokit(values, rate_hz, method="neurokit"):
    import neurokit2

    with warnings.catch_warnings(action="ignore"):
        clean = neurokit2.eog_clean(values, sampling_rate=rate_hz)
        peaks = neurokit2.eog_findpeaks(clean, sampling_rate=rate_hz, method=method)
    return np.asarray(peaks) / rate_hz


def mne_blinks(values, rate_hz):
    import mne

    raw = mne.io.RawArray([values * 1e-6], mne.create_info(1, rate_hz, "eog"), verbose="error")
    return mne.preprocessing.find_eog_events(raw, verbose="error")[:, 0] / rate_hz
