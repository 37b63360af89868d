"""Described recordings with the frames that a coder marked as attentive."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from gazelab.attention.playlist import Playlist
from gazelab.attention.results import FACTS_FILE, TABLE_FILES, Description
from gazelab.core.arrays import Booleans, Floats
from gazelab.core.errors import GazelabWarning, InputError, listing
from gazelab.core.intervals import within
from gazelab.formats.annotations.behaviour import ATTENTION, read_attention_labels
from gazelab.wearable import Profile, profile_named

_PAST_THE_END_S = 1.0
_UNCODED_S = 60.0


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """`frames`, `scores` and `events` are as `describe` stores them.

    `attentive`, and `saliency` if the baseline is wanted, have a value for each row of `frames`.
    """

    name: str
    wearer: str
    profile: Profile
    frames: pl.DataFrame
    scores: pl.DataFrame
    events: pl.DataFrame
    attentive: Booleans
    scene: tuple[Path, ...] = ()
    saliency: Floats | None = None

    def part(self, keep: Booleans) -> Self:
        saliency = None if self.saliency is None else self.saliency[keep]
        frames, attentive = self.frames.filter(keep), self.attentive[keep]
        return replace(self, frames=frames, attentive=attentive, saliency=saliency)


def frames_within(frames: pl.DataFrame, stretches: pl.DataFrame) -> Booleans:
    """A frame that an edge misses only by rounding counts as on that edge."""
    return within(frames["time"].to_numpy() + 1e-6, stretches)


def load_labelled(
    folders: Sequence[str | Path], labels: str | Path, *, state: str = ATTENTION
) -> list[LabelledClip]:
    """`folders` were filled by `describe`, and the labels name each recording by its folder.

    Frames outside the labelled stretches count as not attentive.
    """
    table = read_attention_labels(labels, state)
    names = [Path(folder).resolve().name for folder in folders]
    keys = _plain(pl.Series(names, dtype=pl.String)).to_list()
    if len(set(keys)) < len(keys):
        raise InputError(f"Two of the folders {listing(names)} have one name. Rename one of them.")
    recordings = table["recording"].forward_fill()
    if len(folders) == 1 and recordings.n_unique() == 1 and not recordings.count():
        return [_clip(Path(folders[0]), table, labels)]
    clips = []
    for folder, key in zip(folders, keys, strict=True):
        own = table.filter(_plain(recordings) == key)
        if own.is_empty():
            known = listing(recordings.drop_nulls().unique(maintain_order=True)) or "none"
            raise InputError(
                f"{labels} has no labels for {folder}. Its column 'recording' must hold each "
                f"folder's name, and holds: {known}."
            )
        clips.append(_clip(Path(folder), own, labels))
    if 0 < len(unknown := [clip.name for clip in clips if not clip.wearer]) < len(clips):
        raise InputError(f"{labels} names no wearer for {listing(unknown)}. Fill it in.")
    return clips


def input_files(folders: Sequence[str | Path]) -> list[Path]:
    """What `load_labelled` reads from the folders."""
    names = (FACTS_FILE, *TABLE_FILES.values())
    return [Path(folder, name) for folder in folders for name in names]


def _plain(names: pl.Series) -> pl.Series:
    """Two spellings of one wearer would put them on both sides of a fold."""
    return names.str.normalize("NFKC").str.to_lowercase()


def _clip(folder: Path, labels: pl.DataFrame, source: str | Path) -> LabelledClip:
    found = Description.load(folder)
    frames, scores, events = found.frames, found.scores, found.events
    profile, scene = profile_named(found.facts["species"]), tuple(map(Path, found.facts["scene"]))
    name, times = folder.resolve().name, frames["time"].to_numpy()
    wearers = _plain(labels["wearer"].drop_nulls()).unique(maintain_order=True)
    if len(wearers) > 1:
        raise InputError(f"{source} gives {name} the wearers {listing(wearers)}. Keep one.")
    stretches = Playlist.of(found.facts).recorded(labels.drop_nulls(["onset", "offset"]))
    attentive = frames_within(frames, stretches)
    clip = LabelledClip(name, "".join(wearers), profile, frames, scores, events, attentive, scene)
    if stretches.is_empty():
        return clip
    first, last = stretches["onset"].to_numpy().min(), stretches["offset"].to_numpy().max()
    if first < times[0] - _PAST_THE_END_S or last > times[-1] + _PAST_THE_END_S:
        raise InputError(
            f"{source}: the labels of {name} run from {first:.2f} to {last:.2f} s, and its video "
            f"from 0 to {times[-1]:.2f} s. Give seconds from the scene video's first frame."
        )
    # Coders often take an excerpt, and the rest would teach the detector that looks are nothing.
    start = first if first - times[0] > _UNCODED_S else times[0]
    end = last if times[-1] - last > _UNCODED_S else times[-1]
    if (start, end) != (times[0], times[-1]):
        warnings.warn(
            f"{name} is taken as coded from {start:.1f} to {end:.1f} s only: outside that, over a "
            "minute passes without a label.",
            GazelabWarning,
            stacklevel=3,
        )
    return clip.part((times >= start) & (times <= end))
