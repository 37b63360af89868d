"""The vigilance task: signs in four colours, and how quickly and rightly each was answered."""

from typing import Any

import numpy as np
import polars as pl

from gazelab.core.errors import InputError
from gazelab.core.recording import Recording

TASK: dict[str, Any] = {
    "keys": {"red": "D", "yellow": "F", "blue": "J", "green": "K"},
    "shown_s": 0.5,
    "interval_s": (5, 7),
}
LAPSE_MS = 1500
_FALSE_START_MS = 100
_SIGN, _KEY = "SIGN", "KEY"


def has_signs(recording: Recording) -> bool:
    return not _logged(recording, _SIGN).is_empty()


def score_vigilance(recording: Recording, lapse_ms: float = LAPSE_MS) -> pl.DataFrame:
    """Score the vigilance task from the messages `SIGN colour` and `KEY colour`.

    Args:
        recording: One of the task.
        lapse_ms: A later answer, or none, is a lapse.

    Returns:
        A row per sign.

        - `onset`, `offset` (the next sign) and `reaction_time`, in seconds.
        - `colour`, and the `response`: the first key from 100 ms after the sign.
        - `correct`, and `lapse`, which is null where the recording ended too soon to tell.
        - `extra_keys`: how many other keys were pressed.
    """
    signs, keys = _logged(recording, _SIGN), _logged(recording, _KEY)
    if signs.is_empty():
        raise InputError(
            "The recording has no message such as 'SIGN red'. Give one of the vigilance task."
        )
    onsets, presses = signs["time"].to_numpy(), keys["time"].to_numpy()
    end = np.nanmax([onsets[-1], *presses[-1:], *recording.samples["time"].tail(1).to_numpy()])
    offsets = np.append(onsets[1:], np.nextafter(end, np.inf))
    first = np.searchsorted(presses, onsets + _FALSE_START_MS / 1000)
    after = np.searchsorted(presses, offsets)
    answered = first < after
    answers = keys.select(
        pl.all().gather(pl.Series(first).scatter(np.flatnonzero(~answered), None))
    )
    reaction_time = answers["time"] - onsets
    waited = reaction_time.fill_null(pl.Series(offsets - onsets))
    return pl.DataFrame(
        {
            "onset": onsets,
            "offset": offsets,
            "colour": signs["colour"],
            "response": answers["colour"],
            "reaction_time": reaction_time,
            "correct": answers["colour"] == signs["colour"],
            "lapse": waited > lapse_ms / 1000,
            "extra_keys": after - np.searchsorted(presses, onsets) - answered,
        }
    ).with_columns(lapse=pl.when(pl.col("lapse") | pl.Series(answered)).then("lapse"))


def vigilance_trials(scores: pl.DataFrame) -> pl.DataFrame:
    """The scores as a recording's trials, whose variables are text."""
    numbered = scores.with_columns(pl.col("reaction_time").round(4)).with_row_index("trial", 1)
    return numbered.with_columns(pl.exclude("onset", "offset").cast(pl.String))


def _logged(recording: Recording, word: str) -> pl.DataFrame:
    colour = pl.col("text").str.extract(f"^{word} ({'|'.join(TASK['keys'])})$")
    return recording.messages.select("time", colour=colour).drop_nulls().sort("time")
