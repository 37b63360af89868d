"""Other detectors, run as published. Install them with: pip install remodnav==1.1.2 I2MC==2.2.8"""

import functools
import logging
import warnings

import numpy as np
import scipy.signal

from gazelab.events.kinds import Label

_REMODNAV_KINDS = {
    "FIXA": Label.FIXATION,
    "PURS": Label.PURSUIT,
    **dict.fromkeys(("SACC", "ISAC"), Label.SACCADE),
    **dict.fromkeys(("HPSO", "IHPS", "LPSO", "ILPS"), Label.PSO),
}


def remodnav_events(trial):
    """REMoDNaV's own preprocessing and classification, with its default parameters."""
    from remodnav import clf

    # With SciPy's default mode, its filter fails on recordings that begin or end in a loss.
    clf.savgol_filter = functools.partial(scipy.signal.savgol_filter, mode="nearest")
    logging.getLogger("remodnav").setLevel(logging.ERROR)
    recording, screen = trial.recording, trial.recording.screen
    rate = round(1 / trial.time[1])
    px2deg = clf.deg_per_pixel(screen.width_cm, screen.distance_cm, screen.width_px)
    gaze = np.rec.fromarrays([recording.samples[axis].to_numpy() for axis in "xy"], names="x,y")
    classifier = clf.EyegazeClassifier(px2deg, rate)
    # The filter's length must come to an odd number of samples; 19 ms is the default.
    length = (int(0.019 * rate) | 1) + 0.5
    with warnings.catch_warnings(action="ignore"):
        return classifier(classifier.preproc(gaze, savgol_length=length / rate))


def remodnav(trial):
    labels = np.full(len(trial.time), Label.NONE, dtype=np.int8)
    for event in remodnav_events(trial):
        start, stop = (round(event[edge] / trial.time[1]) for edge in ("start_time", "end_time"))
        labels[start:stop] = _REMODNAV_KINDS[event["label"]]
    return labels


def i2mc(trial):
    """I2MC's fixations with its default parameters, which were made for infants at 300 Hz."""
    import I2MC

    screen, ms = trial.recording.screen, trial.time * 1000
    gaze = trial.recording.samples.select("x", "y").to_numpy(writable=True)
    # As its authors' import does, count gaze more than a screen away as lost.
    gaze[~(np.abs(gaze / screen.size_px - 0.5) <= 1.5).all(axis=1)] = -screen.size_px
    options = {
        "xres": screen.width_px,
        "yres": screen.height_px,
        "missingx": -screen.width_px,
        "missingy": -screen.height_px,
        "freq": 300.0,
        "scrSz": list(screen.size_cm),
        "disttoscreen": screen.distance_cm,
    }
    np.random.seed(0)  # noqa: NPY002 - its k-means draws from NumPy's global generator
    with warnings.catch_warnings(action="ignore"):
        data = {"time": ms, "average_X": gaze[:, 0], "average_Y": gaze[:, 1]}
        fixations, *_ = I2MC.I2MC(data, options, logging=False)
    labels = np.full(len(ms), Label.NONE, dtype=np.int8)
    if fixations:
        for start, end in zip(fixations["start"], fixations["end"], strict=True):
            labels[start : end + 1] = Label.FIXATION
    return labels
