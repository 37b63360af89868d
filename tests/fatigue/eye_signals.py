"""Recordings whose closures are known to the sample."""

import numpy as np
import polars as pl

from gazelab import Recording


def clock(seconds=120, rate=50):
    return np.arange(round(seconds * rate)) / rate


def during(time, *spans):
    inside = np.zeros(len(time), bool)
    for start, stop in spans:
        inside |= (time >= start - 1e-9) & (time < stop - 1e-9)
    return inside


def recording(time, lost=False, metadata=None, **columns):
    gaze = np.where(np.broadcast_to(lost, time.shape), np.nan, 100.0)
    samples = pl.DataFrame({"time": time, "x": gaze, "y": gaze, **columns}, nan_to_null=True)
    return Recording(samples, metadata={"source": "p01.csv", **(metadata or {})})


def states(closed, unseen=False):
    return np.where(unseen, "not_seen", np.where(closed, "closed", "open"))


def blinks(until, every=4.0, length=0.2):
    return [(start, start + length) for start in np.arange(1, until, every)]
