"""BrainVision and NeuroScan CNT, through MNE."""

import re
import struct
from collections.abc import Callable
from configparser import Error as IniError
from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError, require
from gazelab.formats.biosignals.leads import Leads, Request
from gazelab.formats.source import Source

_PIECE_VALUES = 2**22
_CNT_HEADER, _CNT_CHANNEL = 900, 75


def is_brainvision(source: Source) -> bool:
    return bool(re.match(r"\s*Brain ?Vision.*Header File", source.head_text))


def is_neuroscan(source: Source) -> bool:
    return source.head.startswith(b"Version ") and b"\0" in source.head[:_CNT_HEADER]


def read_brainvision(source: Source, request: Request) -> Leads:
    raw = _open(source, lambda mne: mne.io.read_raw_brainvision(source.path, verbose="error"))
    names = request.among(raw.ch_names)
    stated = dict(re.findall(r"(?mi)^Ch(\d+)=[^,\n]*,[^,\n]*,[^,\n]*,([^,\r\n]*)", source.text()))
    picks = {name: raw.ch_names.index(name) for name in names}
    # MNE scales the units that it knows and leaves the others, so its scaling is undone.
    scales = {name: 1 / raw.info["chs"][at]["range"] for name, at in picks.items()}
    units = {name: stated.get(str(at + 1), "").strip() or "uV" for name, at in picks.items()}
    return _leads(source, raw, units, scales, "brainvision")


def read_neuroscan(source: Source, request: Request, sample_bits: int | None) -> Leads:
    width = f"int{_sample_bits(source, sample_bits)}"
    raw = _open(
        source, lambda mne: mne.io.read_raw_cnt(source.path, data_format=width, verbose="error")
    )
    names = request.among(raw.ch_names)
    return _leads(source, raw, dict.fromkeys(names, "uV"), dict.fromkeys(names, 1e6), "neuroscan")


def _sample_bits(source: Source, given: int | None) -> int:
    """The format does not say. The file's length and the samples themselves may, and must agree."""
    (channels,) = struct.unpack_from("<H", source.head, 370)
    (samples,) = struct.unpack_from("<i", source.head, 864)
    (events_at,) = struct.unpack_from("<I", source.head, 886)
    start = _CNT_HEADER + _CNT_CHANNEL * channels
    size = min(events_at, source.path.stat().st_size) - start
    if not channels or size < 64 * channels:
        raise source.damaged("it holds no samples")
    by_length = {bits for bits in (16, 32) if samples * channels * bits == 8 * size}

    frames = min(size // (4 * channels), 4096)
    words = np.fromfile(source.path, "<i2", 2 * channels * frames, offset=start).astype(float)
    two_apart = np.abs(np.diff(words.reshape(frames, -1), axis=0)).mean(axis=0)
    one_apart = np.abs(np.diff(words.reshape(2 * frames, -1), axis=0)).mean(axis=0)
    low, high = two_apart[::2], two_apart[1::2]
    by_samples = set()
    # In 32 bits every second word is a high half, which hardly moves. In 16 all move alike, and
    # a channel changes less in one sample than in two.
    if high.max() < 0.05 * low.max() and np.median(high) < 0.05 * np.median(low):
        by_samples.add(32)
    elif np.median(high) > 0.2 * np.median(low) and np.median(one_apart) < 0.9 * np.median(
        two_apart
    ):
        by_samples.add(16)
    votes = by_length | by_samples
    if given and by_samples and given not in votes:
        raise InputError(
            f"{source.path} holds samples of {votes.pop()} bits, and read as {given} they would be "
            "nonsense. Leave out `sample_bits`."
        )
    if not given and len(votes) != 1:
        raise InputError(
            f"{source.path}: its sample width is ambiguous, and the wrong one reads as nonsense. "
            "Give `sample_bits=16` or `sample_bits=32`, as the amplifier was set."
        )
    return given or votes.pop()


def _open(source: Source, reader: Callable[[Any], Any]) -> Any:
    mne = require(f"Reading {source.path}", "mne")
    try:
        return reader(mne)
    except FileNotFoundError as error:
        raise InputError(
            f"{source.path} names a file that is not beside it: {error.filename or error}. "
            "Keep the header, the markers and the data together, under their first names."
        ) from error
    except (OSError, RuntimeError, AssertionError, IniError) as error:
        raise source.damaged(error) from error


def _leads(
    source: Source, raw: Any, units: dict[str, str], scales: dict[str, float], kind: str
) -> Leads:
    picks = [raw.ch_names.index(name) for name in units]
    if raw.n_times * len(raw.ch_names) > raw.filenames[0].stat().st_size:
        raise source.damaged("it is shorter than its header says")
    values = np.empty((len(picks), raw.n_times), np.float32)
    step = max(1, _PIECE_VALUES // len(raw.ch_names))
    for start in range(0, raw.n_times, step):
        piece = raw.get_data(picks, start, start + step, verbose="error")
        values[:, start : start + step] = piece * [[scales[name]] for name in units]
    marks = raw.annotations
    messages = pl.DataFrame(
        {"time": marks.onset, "text": [str(text) for text in marks.description]}
    )
    channels = dict(zip(units, values, strict=True))
    return Leads(channels, units, raw.info["sfreq"], 0.0, messages, {"format": kind})
