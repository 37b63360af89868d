"""Neural saliency: how fast a neuron fires while a part of a stimulus is in its receptive field."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazelab.core.arrays import Floats, Integers
from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.events.measures.trials import same_stimulus
from gazelab.formats.datasets.spikes import Spikes, read_fields, read_spikes
from gazelab.saliency.data import ViewedStimulus

NEURAL_LATENCY_MS = 100.0
_IMAGE_WINDOW_S = 0.2
_LONGEST_WAIT_S = 3.0
_NEVER_SILENT = 5  # A neuron with this many spikes in each of its trials has no silent ones.
_TIE_S = 1e-9  # A spike on a bin's edge belongs to the later bin, however it was rounded.


def align_spikes(
    times: ArrayLike,
    events: ArrayLike,
    *,
    before_ms: float,
    after_ms: float,
    bin_ms: float = 1.0,
    recorded: tuple[float, float] = (-np.inf, np.inf),
) -> Floats:
    """Spike counts, a row for each event, in bins centred on each `bin_ms` from `-before_ms` to
    `after_ms`. Times are in seconds. A bin whose centre is outside the `recorded` span is NaN."""
    if not (bin_ms > 0 and before_ms + after_ms >= 0):
        raise InputError("The window around each event is empty. Give positive lengths in ms.")
    bins = np.arange(-round(before_ms / bin_ms), round(after_ms / bin_ms) + 2) - 0.5
    edges = np.reshape(events, (-1, 1)) + bins * bin_ms / 1000
    centres = edges[:, 1:] - bin_ms / 2000 + _TIE_S
    known = (recorded[0] <= centres) & (centres < recorded[1])
    return np.where(known, _counts(np.sort(times), edges), np.nan)


@dataclass(frozen=True, eq=False)
class Site:
    """One neuron with its receptive field on one place of a stimulus.

    `trains` holds each trial's spikes in seconds from the stimulus's start, as they were recorded.
    Frame i lasts from `edges[i]` to `edges[i + 1]`, and `rate_hz[i]` is the mean rate a latency
    later. `saliency` is that rate, scaled so that the neuron spans 0 to 1 over all its sites.
    """

    unit: str
    stimulus: str
    x: float
    y: float
    trains: list[Floats]
    edges: Floats
    rate_hz: Floats
    saliency: Floats


@dataclass(frozen=True, eq=False)
class FiringRates:
    """Neurons' rates in each frame of each stimulus, at their receptive fields.

    Attributes:
        sites: One for each neuron, stimulus and place of its field.
        latency_ms: How long after a frame the spikes are counted.
        notes: What was assumed or left out.
    """

    sites: list[Site]
    latency_ms: float
    notes: list[str]

    def on(self, stimulus: ViewedStimulus) -> list[Site]:
        return [site for site in self.sites if site.stimulus == stimulus.name]

    def table(self) -> pl.DataFrame:
        """`unit, stimulus, x, y, trials, frame, time, rate_hz, saliency`."""
        return pl.concat(
            pl.DataFrame(
                {name: getattr(site, name) for name in ("unit", "stimulus", "x", "y")}
                | {"trials": len(site.trains), "frame": np.arange(len(site.rate_hz))}
                | {"time": site.edges[:-1], "rate_hz": site.rate_hz, "saliency": site.saliency}
            )
            for site in self.sites
        )


def load_firing_rates(
    stimuli: Sequence[ViewedStimulus],
    spikes: str | Path | Spikes | Sequence[str | Path | Spikes],
    fields: str | Path | pl.DataFrame,
    *,
    latency_ms: float = NEURAL_LATENCY_MS,
    time_unit: str | None = None,
) -> FiringRates:
    """Each neuron's rate for each frame, from files of `read_spikes` and one of `read_fields`.

    Args:
        stimuli: What was shown. They need no gaze.
        spikes: Spike times, in one file or several.
        fields: Receptive fields, in the stimulus's pixels. A row holds for every unit, trial and
            stimulus that it does not name. With an `onset` it is itself a trial, on the spikes'
            clock. An image's rate is taken over the row's `duration`, or 200 ms.
        latency_ms: From a frame to the neuron's answer.
        time_unit: Of the spike times, where the file does not say.

    Returns:
        The rates, in Hz and scaled to 0 to 1. Each of their notes is also a `GazelabWarning`.
    """
    sources = [spikes] if isinstance(spikes, str | Path | Spikes) else spikes
    files = [s if isinstance(s, Spikes) else read_spikes(s, time_unit=time_unit) for s in sources]
    places = fields if isinstance(fields, pl.DataFrame) else read_fields(fields)
    notes = [note for file in files for note in file.notes]
    units = [unit for file in files for unit in file.times["unit"].unique(maintain_order=True)]
    if twice := {unit for unit in units if units.count(unit) > 1}:
        raise InputError(
            f"More than one file has a unit called {listing(sorted(twice))}. Give each neuron its "
            "own name, or put all its trials in one file."
        )
    trains: dict[tuple[str, ViewedStimulus, float, float, float], list[Floats]] = defaultdict(list)
    left_out: dict[str, None] = {}
    waits = []
    named: dict[str | None, ViewedStimulus | None] = {}
    for shown in (one for file in files for one in _presentations(file, places, notes)):
        unit, name, x, y = (shown[column] for column in ("unit", "stimulus", "x", "y"))
        if name not in named:
            named[name] = _stimulus_named(name, stimuli)
        if (stimulus := named[name]) is None:
            left_out[f"'{name}' is not among the stimuli"] = None
        elif not (0 <= x < stimulus.width and 0 <= y < stimulus.height):
            left_out[f"the field of {unit} at {x:g}, {y:g} is outside {stimulus.name}"] = None
        else:
            length = stimulus.duration_s or shown["duration"] or _IMAGE_WINDOW_S
            window = shown["onset"] + np.array([0, length + latency_ms / 1000]) - _TIE_S
            own = shown["times"][slice(*np.searchsorted(shown["times"], window))]
            trains[unit, stimulus, x, y, length].append(own - shown["onset"])
            if len(shown["times"]):
                waits.append((shown["times"][0] - shown["onset"]) / max(length, _LONGEST_WAIT_S))
    if waits and np.quantile(waits, 0.75) > 1:
        raise InputError(
            "In many trials the first spike comes long after the stimulus. Count spike times from "
            "its start, or give each trial's 'onset' with the receptive fields; and check their "
            "unit of time, which a name like 'time_ms' states."
        )
    sites = [_site(*key, found, latency_ms) for key, found in trains.items()]
    if left_out:
        notes.append(f"Some trials are left out: {listing(left_out, 5)}.")
    if absent := sorted(set(units) - {site.unit for site in sites}):
        notes.append(f"No receptive field on a stimulus is given for: {listing(absent)}.")
    if not any(site.rate_hz.any() for site in sites):
        raise InputError(
            " ".join(["No spike falls in a trial with a receptive field on a stimulus.", *notes])
            + " Check the names of units, trials and stimuli, and the unit of time."
        )
    notes += _short_recordings(sites)
    for note in notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return FiringRates(_scaled(sites), latency_ms, notes)


def _presentations(
    spikes: Spikes, fields: pl.DataFrame, notes: list[str]
) -> Iterator[dict[str, Any]]:
    """Each unit in each trial, with its field, the stimulus's `onset` and the `times` to cut."""
    parts = spikes.times.drop_nulls("time").partition_by("unit", "trial", as_dict=True)
    times = {key: np.sort(part["time"].to_numpy()) for key, part in parts.items()}
    units = spikes.times["unit"].unique(maintain_order=True).to_list()
    on_one_clock = spikes.times["trial"].is_null().all()
    trials: dict[str | None, list[dict[str, Any]]] = defaultdict(list)
    for trial in spikes.trials.iter_rows(named=True):
        for label in {None, trial["trial"] and trial["trial"].rpartition("\n")[2]}:
            trials[label].append(trial)
    apart = {} if on_one_clock else _recorded_apart(spikes)
    skipped: dict[str, None] = {}
    for row in fields.iter_rows(named=True):
        given = {name: value for name, value in row.items() if value is not None}
        matches = trials.get(str(given["trial"]) if "trial" in given else None, [])
        if on_one_clock and "onset" in given and not ("trial" in given and matches):
            matches = [{"trial": None, "stimulus": None}]
        elif not matches and not on_one_clock:  # A table of spikes omits a trial that had none.
            matches = [{"trial": str(given["trial"]), "stimulus": None, "onset": 0.0}]
        for trial in matches:
            if trial["stimulus"] and not same_stimulus(
                given.get("stimulus", trial["stimulus"]), trial["stimulus"]
            ):
                continue
            for unit in units:
                if str(given.get("unit", unit)).casefold() != unit.casefold():
                    continue
                is_listed = "unit" in given and "trial" in given
                if unit in apart and trial["trial"] not in apart[unit] and not is_listed:
                    skipped[unit] = None
                    continue
                own = times.get((unit, None if on_one_clock else trial["trial"]), np.empty(0))
                shown = {"duration": None} | trial | given | {"unit": unit, "times": own}
                held, onset = spikes.observed.get(unit), (trial | given)["onset"]
                if held is None or ((held[:, 0] <= onset) & (onset < held[:, 1])).any():
                    yield shown
    if skipped:
        notes.append(
            f"Units {listing(skipped)} are taken as not recorded in the trials where they have no "
            "row. If one was silent there, add a row with its unit and trial and no time."
        )


def _recorded_apart(spikes: Spikes) -> dict[str, set[str]]:
    """The trials of each unit that was not recorded in the other units' trials too: it shares none
    with them, or fires too steadily in its own to have been silent in theirs."""
    counts = spikes.times.group_by("unit", "trial").agg(count=pl.count("time"))
    if counts["unit"].n_unique() < 2:
        return {}
    count = pl.col("count")
    units = counts.with_columns(sharing=pl.len().over("trial")).group_by("unit")
    found = units.agg(
        "trial",
        apart=(count.filter(count > 0).quantile(0.05) >= _NEVER_SILENT)
        | ((pl.max("sharing") == 1) & (pl.len() >= _NEVER_SILENT)),
    )
    return {unit: set(trials) for unit, trials, _ in found.filter("apart").iter_rows()}


def _stimulus_named(name: str | None, stimuli: Sequence[ViewedStimulus]) -> ViewedStimulus | None:
    found = [one for one in stimuli if name is None or same_stimulus(name, one.name)]
    found = [one for one in found if one.name == name] or found
    if len(found) > 1:
        raise InputError(
            f"The spikes could answer any of {listing(one.name for one in found)}. "
            "Say which in a column 'stimulus' of the spikes or of the receptive fields."
        )
    return found[0] if found else None


def _site(
    unit: str,
    stimulus: ViewedStimulus,
    x: float,
    y: float,
    length_s: float,
    trains: list[Floats],
    latency_ms: float,
) -> Site:
    edges = np.r_[0 if stimulus.frame_times is None else stimulus.frame_times, length_s]
    counts = _counts(np.sort(np.concatenate(trains)), edges + latency_ms / 1000)
    rate = counts / (len(trains) * np.maximum(np.diff(edges), _TIE_S))
    return Site(unit, stimulus.name, float(x), float(y), trains, edges, rate, rate)


def _counts(times: Floats, edges: Floats) -> Integers:
    return np.diff(np.searchsorted(times, edges - _TIE_S), axis=-1)


def _scaled(sites: Sequence[Site]) -> list[Site]:
    spans: dict[str, list[float]] = defaultdict(list)
    for site in sites:
        spans[site.unit] += [site.rate_hz.min(), site.rate_hz.max()]
    scales = {unit: (min(span), np.ptp(span) or 1) for unit, span in spans.items()}
    return [replace(s, saliency=(s.rate_hz - scales[s.unit][0]) / scales[s.unit][1]) for s in sites]


def _short_recordings(sites: Sequence[Site]) -> list[str]:
    """A neuron may fall silent, but not for so long in every trial of a film."""
    last: dict[tuple[str, float], Floats] = defaultdict(lambda: np.empty(0))
    for site in sites:
        if len(site.edges) > 2:
            key = site.stimulus, site.edges[-1]
            last[key] = np.concatenate([last[key], *site.trains])
    return [
        f"The spikes on {name} end after {times.max():.2f} s of its {length:.2f} s, and the rest "
        "counts as silence. Check that this video was shown, and the unit of time."
        for (name, length), times in last.items()
        if len(times) > 50 and times.max() < 0.8 * length
    ]
