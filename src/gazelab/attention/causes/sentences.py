"""A session's explanation in words, made from its chosen triplets and nothing else."""

from collections.abc import Sequence

from gazelab.attention.causes.coding import NO_RESPONSE
from gazelab.attention.scene.vocabulary import phrase

Triplet = tuple[str, str, str | None]
_MOST_CLAUSES = 3
_PLACES = ("near", "on", "in", "at", "under", "above", "behind", "beside", "next", "with")


def sentence(
    species: str | None, behaviour: str, speaks_for: str | None, chosen: Sequence[Triplet]
) -> str:
    """Such as "The dog is staring because a person is pointing at a plate"."""
    who = "wearer" if not species or species.lower() == "human" else species.lower()
    start = f"The {who} {_doing(behaviour)}"
    if not chosen:
        return f"{start}; no cause is named."
    clauses = [clause(*triplet) for triplet in chosen[:_MOST_CLAUSES]]
    seen = " and ".join(clauses)
    if speaks_for != behaviour:
        return f"{start} although {seen}, which speaks for \u201c{speaks_for}\u201d."
    return f"{start} because {seen}."


def clause(subject: str, relation: str, object: str | None) -> str:
    """Other generators' bare verbs, such as `ride` or `has`, cannot follow "is"."""
    first = relation.partition(" ")[0]
    if first.endswith("ing") or first in _PLACES:
        return phrase(subject, relation, object)
    words = " ".join(filter(None, (subject, relation, object)))
    return f"the scene shows \u201c{words}\u201d"


def _doing(behaviour: str) -> str:
    words = behaviour.replace("_", " ")
    if behaviour == NO_RESPONSE:
        return "does not respond"
    if words.partition(" ")[0].lower().endswith("ing"):
        return f"is {words[:1].lower()}{words[1:]}"
    return f"shows \u201c{behaviour}\u201d"
