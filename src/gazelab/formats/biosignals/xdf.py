"""The stream of an XDF file that has the wanted channels, with the file's markers."""

import numpy as np
import polars as pl

from gazelab.formats.biosignals.leads import Leads, Request, evenly
from gazelab.formats.source import Source
from gazelab.formats.xdf import channel_labels, channels, field, load_streams


def read(source: Source, request: Request) -> Leads:
    numeric, messages = load_streams(source)
    fitting = [title for title in numeric if request.fits(channel_labels(numeric[title]))]
    if not fitting:
        request.among([label for stream in numeric.values() for label in channel_labels(stream)])
        raise source.damaged("the channels are in different streams, and one must hold them all")
    stream = numeric[source.choose(fitting, "streams with those channels")]

    labels = channel_labels(stream)
    columns = {name: labels.index(name) for name in request.among(labels)}
    series = np.asarray(stream["time_series"]).reshape(-1, len(labels))
    time = np.maximum.accumulate(stream["time_stamps"])
    values, rate = evenly(
        source, time, {name: series[:, at].astype(np.float32) for name, at in columns.items()}
    )
    units = {name: field(channels(stream)[at], "unit") or None for name, at in columns.items()}
    if messages.width:
        messages = messages.with_columns(pl.col("time") - time[0]).sort("time")
    clock = {"origin": float(time[0]), "unit": "s"}
    return Leads(values, units, rate, 0.0, messages, {"format": "xdf", "clock": clock})
