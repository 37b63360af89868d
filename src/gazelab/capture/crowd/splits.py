"""Which people go to training, validation and test."""

from collections import Counter
from collections.abc import Collection

import sqlalchemy as sa

from gazelab.capture.crowd.roster import people
from gazelab.capture.crowd.schema import participants
from gazelab.capture.crowd.store import Store

_SHARES = {"train": 0.8, "test": 0.1, "val": 0.1}


def assign_splits(store: Store, numbers: Collection[int]) -> dict[int, str]:
    """A split for each of `numbers`. It is stored, so that nobody moves as the study grows."""
    groups, wanted = people(store), set(numbers)
    with store.database.changing() as connection:
        query = sa.select(participants.c.number, participants.c.split)
        splits = {row.number: row.split for row in connection.execute(query) if row.split}
        earlier = [next((splits[n] for n in group if n in splits), None) for group in groups]
        counts = Counter(split for split in earlier if split)
        for group, split in zip(groups, earlier, strict=True):
            if not (new := [n for n in group if n in wanted and n not in splits]):
                continue
            if split is None:
                split = _furthest_behind(counts)
                counts[split] += 1
            splits |= dict.fromkeys(new, split)
            connection.execute(
                sa.update(participants).where(participants.c.number.in_(new)).values(split=split)
            )
    return {number: splits[number] for number in numbers if number in splits}


def _furthest_behind(counts: Counter[str]) -> str:
    # Each split gets a person before any gets two, so that a pilot of three can be evaluated.
    return min(_SHARES, key=lambda split: counts[split] / _SHARES[split])
