"""Removing every trace of a participant.

The first step renames their folder, which needs no room on the disk. The renamed folder stays,
empty, until the last step is done, so an erasure that was cut short is finished later.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from gazelab.capture.crowd.database import dots, participants
from gazelab.capture.crowd.export_folder import erased_numbers, note_erased, tidy_exports
from gazelab.capture.crowd.folder import normalised, sync_folder, writing
from gazelab.capture.crowd.roster import people
from gazelab.capture.crowd.store import Sittings
from gazelab.core.errors import InputError

_WITH_CODE, _KEEPING_CODE = ".erasing", ".restarting"


def find_person(store: Sittings, who: str, by: str | None = None) -> list[int]:
    """Find the participant numbers that belong to one person.

    Args:
        store: The study.
        who: A participant's number, code, platform ID or completion code.
        by: Which of those it is, if in doubt: "number", "code", "platform-id" or "completion-code".

    Returns:
        A number for each time that they took part. It is empty for a code that nobody has used.
    """
    wanted, numbers = normalised(who), store.folder.numbers()
    details = {n: store.folder.details(n) for n in filter(store.folder.has, numbers)}
    found = {
        "number": [n for n in numbers if who.strip().lstrip("0") == str(n)],
        "platform-id": [
            n for n, p in details.items() if wanted and normalised(p["platform_id"] or "") == wanted
        ],
        "completion-code": [
            n for n, p in details.items() if normalised(p["completion_code"]) == wanted
        ],
    }
    found = {kind: matches for kind, matches in found.items() if matches}
    if code_id := store.codes.id_of(who):
        holders = sa.select(participants.c.number).where(participants.c.code_id == code_id)
        found["code"] = [row.number for row in store.database.rows(holders)]
    groups, advice = people(store), f"`gazelab {store.folder.COMMAND} codes` lists them."
    meanings = {
        kind: sorted(set(matches).union(*(g for g in groups if set(g) & set(matches))))
        for kind, matches in found.items()
        if by in (None, kind)
    }
    if not meanings and any(
        normalised(p.get("shown_code", "")) == wanted != "" for p in details.values()
    ):
        raise InputError(
            f"'{who}' is the completion code of the whole study, and tells nobody apart. Give the "
            f"participant's number, code or platform ID. {advice}"
        )
    if not meanings:
        raise InputError(
            f"Nobody in {store.folder.path} has '{who}' as their {by or 'number, code or ID'}. "
            f"{advice}"
        )
    first, *others = meanings.values()
    if any(other != first for other in others):
        kinds = " or ".join(f"`by='{kind}'`" for kind in meanings)
        raise InputError(f"'{who}' fits different people. Say which, with {kinds}.")
    return first


def erase_person(store: Sittings, who: str, by: str | None = None) -> list[Path]:
    """Remove a person's frames, answers and code from the study and from its exports, for good.

    Args:
        store: The study.
        who: As for `find_person`.
        by: As for `find_person`.

    Returns:
        The exports that could not be reached, and so may still hold the person.
    """
    numbers = find_person(store, who, by)
    for number in numbers:
        _mark(store, number, _WITH_CODE)
    if not numbers and (code_id := store.codes.id_of(who)):
        store.codes.remove([code_id])
    return finish_erasures(store)


def claim_sittings(store: Sittings, number: int, tokens: Iterable[str]) -> tuple[list[str], int]:
    """Of a person who withdraws: the `tokens` that are of their other sittings, and how many more.

    Anyone can put another's ID in a link, so a sitting without its token is only marked for the
    researcher to erase.
    """
    others = {n for group in people(store) if number in group for n in group} - {number}
    rows = {token: store.with_token(token) for token in tokens} if others else {}
    proven = {token: row.number for token, row in rows.items() if row and row.number in others}
    unproven = others - set(proven.values())
    for other in unproven:
        store.note_erasure_asked(other)
    return list(proven), len(unproven)


def withdraw(store: Sittings, number: int, *, keep_code: bool) -> None:
    """A participant's own erasure. It leaves the slow steps to `finish_erasures`."""
    _purge(store, _mark(store, number, _KEEPING_CODE if keep_code else _WITH_CODE))


def finish_erasures(store: Sittings) -> list[Path]:
    """Returns the exports that could not be reached."""
    folder = store.folder.participants
    markers = [m for suffix in (_WITH_CODE, _KEEPING_CODE) for m in folder.glob(f"*{suffix}")]
    if not markers:
        return []
    for marker in markers:
        _purge(store, marker)
    exported = {int(marker.stem) for marker in markers} & set(erased_numbers(store))
    missed = tidy_exports(store) if exported else []
    store.database.compact()
    with writing(folder):
        for marker in markers:
            _remove(marker)
    sync_folder(folder)
    return missed


def _mark(store: Sittings, number: int, suffix: str) -> Path:
    marker = store.folder.of(number).with_suffix(suffix)
    with writing(marker):
        if not marker.exists():
            with suppress(FileNotFoundError):
                store.folder.of(number).rename(marker)
        marker.mkdir(exist_ok=True)
    sync_folder(store.folder.participants)
    return marker


def _purge(store: Sittings, marker: Path) -> None:
    number = int(marker.stem)
    own = participants.c.number == number
    with writing(marker):
        for file in list(marker.glob("*")):
            _remove(file)
    for row in store.database.rows(sa.select(participants).where(own)):
        if marker.suffix == _WITH_CODE:
            store.codes.remove([row.code_id])
        if row.split is not None:
            note_erased(store, number)
    with store.database.changing() as connection, writing(marker):
        connection.execute(sa.select(participants.c.number).where(own).with_for_update())
        connection.execute(sa.delete(dots).where(dots.c.participant == number))
        connection.execute(sa.delete(participants).where(own))
        _remove(store.folder.of(number))  # An upload under way may have made it anew.


def _remove(path: Path) -> None:
    # The server and the command may be finishing the same erasure.
    with suppress(FileNotFoundError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
