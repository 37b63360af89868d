"""Samples and events packed for the page's zoomable traces, within a budget of bytes."""

import base64
import math
import zlib
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.arrays import Floats, Integers, floats, quantile
from gazelab.core.recording import Recording
from gazelab.events.measures.looks import LOOKING
from gazelab.events.measures.stimuli import screen_bounds
from gazelab.events.sampling import Sampling
from gazelab.report.page import Picture, Traces
from gazelab.report.plots.events import plot_trace
from gazelab.report.plots.style import KIND_COLOURS, KIND_NAMES, panels

BUDGET_BYTES = 6_000_000
_LOST, _LARGE = -(2**30), -128
_TICK_S = 1e-5
_LEVELS = (40_000, 4_000, 2_000)
"""Steps across a trace's height: the first that fits the budget is used."""
_MOST_MESSAGE_BYTES = 400_000
_OPENING_S = 10.0
_PIECE, _PIECE_IN = 2**13, 24


def zoomable_traces(
    recording: Recording,
    ribbons: dict[str, pl.DataFrame],
    trials: pl.DataFrame,
    *,
    budget_bytes: int = BUDGET_BYTES,
    still: bool = True,
) -> Traces:
    """`ribbons` are event tables by name, and the first colours the traces.

    Every sample is kept if the budget allows. If not, each short run keeps its two extremes.
    """
    ribbons = {
        name: events.filter(pl.col("kind").is_in(KIND_COLOURS)).sort("onset")
        for name, events in ribbons.items()
        if len(events)
    }
    present = {kind for events in ribbons.values() for kind in events["kind"].unique()}
    kinds = [kind for kind in KIND_COLOURS if kind in present]
    sampled = recording.rate_hz is not None
    if sampled:
        sampling = Sampling.of(recording)
        time, samples = sampling.time, recording.samples
        breaks = np.flatnonzero(~sampling.joined)
    else:
        samples = _fixation_ends(next(iter(ribbons.values())))
        time, breaks = samples["time"].to_numpy(), np.arange(0, len(samples), 2)
    channels = _channels(recording, samples)

    packed, run = _within_budget(time, breaks, channels, budget_bytes if sampled else math.inf)
    edges = [time[[0, -1]]] if len(time) else []
    edges += [events.select("onset", "offset").to_numpy().ravel() for events in ribbons.values()]
    first, last = float(np.concatenate(edges).min()), float(np.concatenate(edges).max())
    seen = samples["x"].is_not_null().arg_max() if samples["x"].count() else None
    opening = first if seen is None else max(first, float(time[seen]) - 1)
    data = {
        "span": [first, max(last, first + 0.02)],
        "opening": [opening, opening + _OPENING_S],
        "dots": sampled and run == 1,
        "time": packed[0],
        "breaks": packed[1],
        "channels": [c | {"values": part} for c, part in zip(channels, packed[2:], strict=True)],
        "kinds": [
            {
                "name": KIND_NAMES.get(kind, kind),
                "colour": KIND_COLOURS[kind],
                "shaded": kind in ("blink", "lost"),
            }
            for kind in kinds
        ],
        "ribbons": [
            _times(events, "onset", "offset")
            | {"name": name, "kind": _pack(np.array([*map(kinds.index, events["kind"])]), 1)}
            for name, events in ribbons.items()
        ],
        "trials": _times(trials, "onset", "offset") | {"name": trials["trial"].to_list()},
        "messages": _messages(recording.messages, first, last),
    }
    if not sampled:
        content = "The tracker's events, since the file has no samples."
    elif run == 1:
        content = "Every sample, coloured by event."
    else:
        content = (
            f"To keep the page small, the highest and lowest of every {run} samples, "
            "coloured by event. All measures use every sample."
        )
    drawn = Recording(samples, recording.unit, metadata=recording.metadata)
    events = next(iter(ribbons.values()), recording.vendor_events.clear())
    caption = f"{content} Drag to move; double-click, or click and scroll, to zoom."
    return Traces(data, _still(drawn, events, opening) if still else None, caption)


def _still(recording: Recording, events: pl.DataFrame, start_s: float) -> Picture:
    figure, rows = panels(3.4, [None], [None], stacked=True)
    for axes, column in zip(rows, "xy", strict=True):
        if recording.rate_hz is not None:
            plot_trace(axes, recording, events, column, start_s, start_s + _OPENING_S)
    rows[0].set_xlabel("")
    rows[0].tick_params(labelbottom=False)
    return Picture.of(figure, "The first seconds. Zooming needs a browser with JavaScript.", "webp")


def _fixation_ends(events: pl.DataFrame) -> pl.DataFrame:
    looks = events.filter(pl.col("kind").is_in(LOOKING), pl.col("offset") > pl.col("onset") + 1e-3)
    ends = pl.concat_list("onset", pl.col("offset") - 1e-4)
    return looks.select("x", "y", time=ends).explode("time").with_columns(pl.col("time").cum_max())


def _channels(recording: Recording, samples: pl.DataFrame) -> list[dict[str, Any]]:
    screen = screen_bounds(recording)
    channels = []
    for column in ("x", "y", "pupil", "openness"):
        if column not in samples.columns:
            continue
        values = floats(samples[column])
        known, gaze = values[np.isfinite(values)], column in ("x", "y")
        if not len(known):
            continue
        low, high = float(quantile(known, 0.005)), float(quantile(known, 0.995))
        low, high = low - (high - low) / 8, high + (high - low) / 8
        if gaze and screen and not recording.metadata.get("head_mounted"):
            low, high = screen[:2] if column == "x" else screen[2:]
        if not high > low:
            low, high = low - 1, low + 1
        unit = recording.unit if gaze else str(recording.metadata.get(f"{column}_unit") or "")
        channels.append(
            {
                "name": f"{column} ({unit})" if unit and len(unit) < 9 else column,
                "values": values,
                "range": [float(low), float(high)],
                "digits": int(np.clip(4 - math.log10(high - low), 0, 8) + 0.5),
                "gaze": gaze,
                "downward": column == "y",
            }
        )
    return channels


def _within_budget(
    time: Floats, breaks: Integers, channels: list[dict[str, Any]], budget: float
) -> tuple[list[dict[str, Any]], int]:
    """The finest packing that fits, and how many samples share their two extremes in it."""
    finest, run = 0, 1
    # Pieces from all over a long recording show what is hopeless, without packing the whole.
    starts = np.arange(0, len(time) - _PIECE, _PIECE_IN * _PIECE)
    some = (starts[:, None] + np.arange(_PIECE)).ravel()
    pieces = [channel | {"values": channel["values"][some]} for channel in channels]
    while True:
        size = _size(_pack_samples(time[some], breaks[:0], pieces, _LEVELS[finest], run))
        size *= len(time) / len(some) if len(starts) > 1 else 0
        if size <= 1.1 * budget or run > len(time):
            packed = _pack_samples(time, breaks, channels, _LEVELS[finest], run)
            if (size := _size(packed)) <= budget or run > len(time):
                return packed, run
        if finest + 1 < len(_LEVELS):
            finest += 1
        else:
            run = math.ceil(max(run, 2) * 1.3 * size / budget)


def _size(packed: list[dict[str, Any]]) -> float:
    return sum(len(part["small"]) + len(part["large"]) for part in packed)


def _pack_samples(
    time: Floats, breaks: Integers, channels: list[dict[str, Any]], levels: int, run: int
) -> list[dict[str, Any]]:
    series = [channel["values"] for channel in channels]
    if run > 1:
        starts = np.arange(0, len(time), run)
        ends = np.minimum(starts + run, len(time)) - 1
        time = np.stack([time[starts], time[(starts + ends + 1) // 2]], axis=1).ravel()
        series = [_extremes(values, starts, ends) for values in series]
        breaks = np.unique(np.ceil(2 * breaks / run))
    packed = [_pack(time, _TICK_S), _pack(breaks, 1)]
    for channel, values in zip(channels, series, strict=True):
        low, high = channel["range"]
        # A round step keeps the tracker's own decimals exact, and so their differences small.
        rough = (high - low) / levels
        power = 10 ** math.floor(math.log10(rough))
        step = power * min(factor for factor in (1, 2, 5, 10) if factor * power >= rough)
        packed.append(_pack(values, step, round(low / step) * step))
    return packed


def _extremes(values: Floats, starts: Integers, ends: Integers) -> Floats:
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    falling = values[ends] < values[starts]
    return np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=1).ravel()


def _pack(values: np.ndarray, step: float, base: float = 0) -> dict[str, Any]:
    """Whole steps as differences, for traces.js: a byte each, or eight where it is `_LARGE`."""
    levels = np.zeros(len(values) + 1)
    np.rint((values - base) / step, out=levels[1:]).clip(_LOST + 1, 2**50, out=levels[1:])
    levels[1:][~np.isfinite(values)] = _LOST
    change = np.diff(levels)
    usual = round(float(quantile(change[:_PIECE]))) if len(change) else 0
    change -= usual
    is_large = np.abs(change) >= -_LARGE
    large, change[is_large] = change[is_large].astype("<i8"), _LARGE
    # Zigzag coded, and with a plane per byte, the upper ones of which are nearly empty.
    planes = ((large << 1) ^ (large >> 63)).view(np.uint8).reshape(-1, 8).T
    packed = {"small": _deflated(change.astype(np.int8)), "large": _deflated(planes)}
    return packed | {"usual": usual, "step": step, "base": float(base)}


def _deflated(values: np.ndarray) -> str:
    # Noise has no repeats to search for: run lengths and Huffman codes are smaller and faster.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(deflater.compress(values.tobytes()) + deflater.flush()).decode()


def _times(table: pl.DataFrame, *columns: str) -> dict[str, Any]:
    return {name: _pack(table[name].to_numpy(), _TICK_S) for name in columns}


def _messages(messages: pl.DataFrame, first: float, last: float) -> dict[str, Any]:
    """Each text is stored once. Where a message is sent on every frame, the rarest kinds stay."""
    text = pl.col("text")
    messages = messages.drop_nulls(["time", "text"]).filter(pl.col("time").is_between(first, last))
    messages = messages.with_columns(
        text.str.slice(0, 160), form=text.str.replace_all(r"-?[\d.]+", "0")
    )
    forms = messages.group_by("form").agg(
        size=(text.unique().str.len_bytes() + 4).sum() + 4 * pl.len()
    )
    forms = forms.sort("size", "form").filter(pl.col("size").cum_sum() <= _MOST_MESSAGE_BYTES)
    kept = messages.join(forms, on="form", how="semi", maintain_order="left")
    kept = kept.sort("time", maintain_order=True)
    return _times(kept, "time") | {
        "texts": kept["text"].unique().sort().to_list(),
        "which": _pack(kept["text"].rank("dense").to_numpy().astype(float) - 1, 1),
    }
