"""When a wearer attended, as a coder marked it: a plain table, or a state in BORIS or Loopy."""

import warnings
from pathlib import Path

import polars as pl

from gazelab.core.errors import GazelabWarning, InputError
from gazelab.formats.behaviour_coding import read_coding
from gazelab.formats.recorded_table import TableSource
from gazelab.formats.source import listing
from gazelab.formats.stimulus_tables import names_in
from gazelab.formats.time_cells import UNIT, seconds
from gazelab.formats.triplet_table import RECORDING, SESSION, WEARER

ATTENTION = "attention"
_ONSET, _OFFSET = f"(start|onset|begin)(time)?{UNIT}", f"(stop|offset|end)(time)?{UNIT}"


def read_attention_labels(path: str | Path, state: str = ATTENTION) -> pl.DataFrame:
    """`recording`, `wearer`, `media`, `onset`, `offset`. A row without times says there was none.

    Of a behaviour coding, the bouts of `state` count.
    """
    source = TableSource(Path(path))
    with source.parsing():
        is_coding = source.head_text.lstrip().startswith("{") or (
            source.has_columns("behaviou?rs?") and not source.has_columns(SESSION)
        )
        labels = _coded(source.path, state) if is_coding else _plain(source)
    for note in source.notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return labels


def _plain(source: TableSource) -> pl.DataFrame:
    if not source.has_columns(_ONSET, _OFFSET):
        raise InputError(
            f"{source.path} has no columns 'onset' and 'offset'. Give a row for each attentive "
            "stretch, in seconds of the scene video, with 'recording' and 'wearer'."
        )
    table = source.table(_ONSET, _OFFSET)
    onset, offset = (seconds(table, table.need(form, form)) for form in (_ONSET, _OFFSET))
    is_odd = (onset.is_null() != offset.is_null()) | (offset <= onset).fill_null(False)
    if len(odd := table.lines.filter(is_odd)):
        raise InputError(f"{source.path}, line {odd[0]}: give an onset and a later offset.")
    names = {
        role: names_in(table, column) if (column := table.find(form)) else pl.lit(None, pl.String)
        for role, form in (("recording", RECORDING), ("wearer", WEARER))
    }
    return pl.DataFrame({"onset": onset, "offset": offset}).select(
        **names, media=pl.lit(None, pl.String), onset=onset, offset=offset
    )


def _coded(path: Path, state: str) -> pl.DataFrame:
    bouts = read_coding(path).table
    is_state = pl.col("behaviour").str.to_lowercase() == state.strip().lower()
    if not bouts.filter(is_state)["offset"].count():
        raise InputError(
            f"{path} has no state '{state}' with a start and a stop. Its behaviours are: "
            f"{listing(bouts['behaviour'].unique(maintain_order=True))}. Name one with --state."
        )
    lasts = is_state & pl.col("offset").is_not_null()
    wearer = pl.coalesce("wearer", pl.when(lasts).then("subject"))
    times = (pl.when(lasts).then(pl.col(end)) for end in ("onset", "offset"))
    return bouts.select("recording", wearer, "media", *times)
