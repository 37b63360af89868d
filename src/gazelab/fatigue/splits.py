"""Which windows train and which test. Neighbouring windows are near copies, so a gap parts them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gazelab.core.arrays import Booleans, Integers
from gazelab.core.errors import InputError
from gazelab.fatigue.sessions import Session

PROTOCOLS = {
    "paper": "each session in six alternating segments of training and test at 7:3",
    "folds": "each session in contiguous folds, tested in turn",
    "people": "each person in turn left out of training",
}
_PAPER_SEGMENTS = np.tile([7, 3], 3)


@dataclass(frozen=True, eq=False)
class Split:
    """One model's windows, by the session's place in the list. `test` numbers segments from 1."""

    train: dict[int, Booleans]
    test: dict[int, Integers]


def usual_gap(session: Session) -> float:
    """A whole window, or the sliding average's span if that is longer."""
    return max(session.window_s, session.smooth_s)


def splits(
    sessions: Sequence[Session], protocol: str, folds: int = 5, gap_s: float | None = None
) -> Iterator[Split]:
    """No training window comes within `gap_s` of a test window's start or end."""
    if protocol not in PROTOCOLS:
        raise InputError(f"The protocol is '{protocol}'. Give one of: {', '.join(PROTOCOLS)}.")
    if protocol == "people":
        yield from _by_person(sessions)
        return
    for index, session in enumerate(sessions):
        count = len(session.table)
        if protocol == "paper":
            part = _parts(count, _PAPER_SEGMENTS)
            tests = [np.where(part % 2, (part + 1) // 2, 0)]
        elif 2 <= folds <= count:
            part = _parts(count, np.ones(folds, int))
            tests = [np.where(part == fold, fold + 1, 0) for fold in range(folds)]
        else:
            raise InputError(f"{session.name} has {count} windows. Give 2 to {count} --folds.")
        for test in tests:
            yield Split({index: apart(session, test > 0, gap_s)}, {index: test})


def apart(session: Session, test: Booleans, gap_s: float | None = None) -> Booleans:
    """The windows that are far enough from all `test` windows."""
    if gap_s is None:
        gap_s = usual_gap(session)
    elif not session.smooth_s <= gap_s < math.inf:
        raise InputError(
            f"The sliding average of {session.name} spans {session.smooth_s:g} s, so with a gap "
            f"of {gap_s:g} s test data would reach the training. Give a --gap of at least that."
        )
    onset, offset = session.numbers("onset"), session.numbers("offset")
    begun = np.searchsorted(onset[test], offset + gap_s - 1e-6)
    ended = np.searchsorted(np.sort(offset[test]), onset - gap_s + 1e-6)
    return np.asarray(begun == ended)


def _parts(count: int, shares: Integers) -> Integers:
    ends = np.round(count * shares.cumsum() / shares.sum())
    return np.searchsorted(ends, np.arange(count), "right")


def _by_person(sessions: Sequence[Session]) -> Iterator[Split]:
    if nameless := [session.name for session in sessions if session.person is None]:
        raise InputError(
            f"{nameless[0]} does not say whose it is, and two sessions of one person must stay "
            "together. Give --people, or --person to gazelab fatigue features."
        )
    names = [str(session.person).strip().casefold() for session in sessions]
    if len(set(names)) < 2:
        raise InputError("Leaving one person out needs two people. Give more sessions.")
    whole = [np.ones(len(session.table), int) for session in sessions]
    for person in dict.fromkeys(names):
        yield Split(
            {index: whole[index] > 0 for index, name in enumerate(names) if name != person},
            {index: whole[index] for index, name in enumerate(names) if name == person},
        )
