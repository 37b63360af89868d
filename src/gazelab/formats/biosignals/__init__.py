"""EOG from an amplifier's file: EDF, BDF, BrainVision, NeuroScan CNT, XDF or a plain table."""

import struct
import warnings
from pathlib import Path

import numpy as np

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.core.recording.eog import Eog, Signal, check_rate, usable
from gazelab.formats.biosignals import edf, mne_formats, table, xdf
from gazelab.formats.biosignals.leads import Leads, Request, microvolts_in
from gazelab.formats.source import ReadOptions
from gazelab.formats.stamps import TICKS_PER_SECOND
from gazelab.formats.tables.source import TableSource
from gazelab.formats.xdf import recognises as is_xdf

__all__ = ["read_eog"]

_PLAUSIBLE_UV = (0.2, 200_000)  # The range of most samples


def read_eog(
    path: str | Path,
    vertical: str | None = None,
    horizontal: str | None = None,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    select: str | None = None,
    sample_bits: int | None = None,
    skip_clipped: bool = False,
) -> Eog:
    """Read EOG from an amplifier's file or a table.

    Each channel is a name, the difference `A-B` of two, or their mean `A+B`.

    `rate_hz` and `time_unit` serve tables, `select` picks an XDF stream or a sheet, and
    `sample_bits` (16 or 32) serves CNT. `unit` (V, mV, uV or nV) replaces the file's own.
    """
    typed = {"vertical": vertical, "horizontal": horizontal}
    request = Request(Path(path), {role: text for role, text in typed.items() if text is not None})
    _check_options(request, rate_hz, unit, time_unit, sample_bits)
    source = TableSource(Path(path), ReadOptions({}, time_unit, rate_hz, select=select))
    with source.parsing():
        try:
            leads = _read_leads(source, request, sample_bits)
        except struct.error as error:
            raise source.damaged("its header is cut short") from error
    if rate_hz is not None and abs(rate_hz / leads.rate_hz - 1) > 0.01:
        raise InputError(
            f"{path} has {leads.rate_hz:.6g} samples a second by its own clock, not {rate_hz:g}. "
            "Leave out `rate_hz`, or check `time_unit`."
        )
    check_rate(leads.rate_hz, str(path))
    for note in source.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)

    scales = _scales(path, leads, unit)
    channels: dict[str, Signal | None] = dict.fromkeys(typed)
    for role, weights in request.weights(list(leads.values)).items():
        if len(weights) > 1:  # A difference would hide one dead or clipped electrode.
            for name in weights:
                label = f"{path}: channel '{name}'"
                leads.values[name] = usable(leads.values[name], leads.rate_hz, label, skip_clipped)
        first, *others = (
            leads.values[name] * np.float32(weight * scales.get(name, 1))
            for name, weight in weights.items()
        )
        channels[role] = sum(others, first)
    leads.values.clear()
    eog = Eog(
        channels["vertical"],
        channels["horizontal"],
        leads.rate_hz,
        leads.start_s,
        bool(scales),
        leads.messages,
        {**leads.metadata, **request.typed, "source": str(path), "notes": source.notes},
        skip_clipped,
    )
    _check_size(eog)
    return eog


def _check_options(
    request: Request,
    rate_hz: float | None,
    unit: str | None,
    time_unit: str | None,
    bits: int | None,
) -> None:
    if not request.typed:
        raise InputError("Name a channel with `vertical`, `horizontal` or both.")
    if rate_hz is not None:
        check_rate(rate_hz, f"By `rate_hz`, {request.path}")
    if unit is not None and microvolts_in(unit) is None:
        raise InputError(f"`unit` '{unit}' is an unknown unit. Give V, mV, uV or nV.")
    if time_unit not in (None, *TICKS_PER_SECOND):
        raise InputError(f"`time_unit` is '{time_unit}'. Give s, ms, us or ns.")
    if bits not in (None, 16, 32):
        raise InputError(f"`sample_bits` is {bits}. Give 16 or 32.")


def _read_leads(source: TableSource, request: Request, sample_bits: int | None) -> Leads:
    if edf.recognises(source):
        return edf.read(source, request)
    if is_xdf(source):
        return xdf.read(source, request)
    if mne_formats.is_brainvision(source):
        return mne_formats.read_brainvision(source, request)
    if mne_formats.is_neuroscan(source):
        return mne_formats.read_neuroscan(source, request, sample_bits)
    return table.read(source, request)


def _scales(path: str | Path, leads: Leads, unit: str | None) -> dict[str, float]:
    """Microvolts per unit of each channel, or nothing if the file has no place for a unit."""
    if unit is None and all(stated is None for stated in leads.units.values()):
        return {}
    scales = {}
    for name, stated in leads.units.items():
        if (scale := microvolts_in(unit or stated or "")) is None:
            raise InputError(
                f"{path}: channel '{name}' has the unknown unit '{stated or ''}'. Check that it is "
                "an EOG channel, and give its unit with `unit` (V, mV, uV or nV)."
            )
        scales[name] = scale
    return scales


def _check_size(eog: Eog) -> None:
    """A wrong unit is out by a thousand or a million, which no electrode explains."""
    for channel in eog.channels if eog.in_microvolts else []:
        known = channel[~np.isnan(channel)][:: len(channel) // 100_000 + 1]
        spread = float(np.ptp(np.quantile(known, [0.01, 0.99]))) if len(known) else 1.0
        if not _PLAUSIBLE_UV[0] < spread < _PLAUSIBLE_UV[1]:
            raise InputError(
                f"{eog.name}: in its unit a channel spans {spread:.3g} microvolts, and EOG spans "
                "tens to thousands. Give the true unit with `unit` (V, mV, uV or nV)."
            )
