"""The relations that are looked for, and the words and relations that a user adds."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gazelab.attention.scene.relations import gestures, objects, postures
from gazelab.attention.scene.relations.moment import Rule
from gazelab.core.errors import InputError, listing
from gazelab.formats.source import Source

MAX_WORDS = 500
_MAX_FILE_BYTES = 2**20


@dataclass(frozen=True)
class Relation:
    """A named relation between things, or an action.

    Args:
        name: As it appears in triplets.
        rule: Takes a `Moment` and gives the `Claim`s that hold in it.
        min_ms: A claim counts once it has persisted for this long.
    """

    name: str
    rule: Rule
    min_ms: float = 200


# In the order in which they run: a rule may use what those above it found.
BUILT_IN = (
    Relation("running", postures.running, 500),
    Relation("walking", postures.walking),
    Relation("on", objects.on, 400),
    Relation("holding", objects.holding, 300),
    Relation("giving", objects.giving),
    Relation("throwing", objects.throwing, 0),
    Relation("putting down", objects.putting_down, 0),
    Relation("in front of", objects.in_front_of, 400),
    Relation("near", objects.near, 400),
    Relation("entering", postures.entering, 0),
    Relation("approaching", postures.approaching),
    Relation("sitting", postures.sitting, 400),
    Relation("crouching", postures.crouching, 400),
    Relation("bending", postures.bending, 400),
    Relation("standing", postures.standing, 400),
    Relation("waving", gestures.waving),
    Relation("clapping", gestures.clapping),
    Relation("pointing", gestures.pointing, 300),
    Relation("pointing at", gestures.pointing_at, 300),
    Relation("pointing a leg", gestures.pointing_a_leg, 500),
    Relation("pointing a leg at", gestures.pointing_a_leg_at, 500),
    Relation("looking", gestures.looking, 300),
    Relation("looking at", gestures.looking_at, 300),
)


@dataclass(frozen=True)
class Vocabulary:
    """What to look for beyond COCO's 80 kinds of object and the built-in relations.

    Args:
        objects: Things in your own words.
        ignore: Kinds of object and relations to drop.
        rename: The names that results should use for objects.
        combined: Relations made of others that hold for one subject at once.
        rules: Relations of your own. One with the name of a built-in relation takes its place.

    Examples:
        >>> words = Vocabulary(["treat"], combined={"offering": ["holding treat", "crouching"]})
        >>> words.parts("offering")
        [('holding', 'treat'), ('crouching', None)]
    """

    objects: Sequence[str] = ()
    ignore: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    combined: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rules: Sequence[Relation] = ()

    def __post_init__(self) -> None:
        tidied = {
            "objects": _words(self.objects),
            "ignore": _words(self.ignore),
            "rename": {_word(old): _word(new) for old, new in self.rename.items()},
            "combined": {_word(name): _words(parts) for name, parts in self.combined.items()},
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        if len(self.objects) > MAX_WORDS:
            raise InputError(f"{len(self.objects)} objects are over the limit of {MAX_WORDS}.")
        if empty := [name for name, parts in self.combined.items() if not parts]:
            raise InputError(
                f"The relation '{empty[0]}' has no parts. List what must hold at once."
            )

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """A TOML file with the lists `objects` and `ignore`, and the tables `rename` and
        `relations`."""
        try:
            typed = tomllib.loads(Source(Path(path)).text(_MAX_FILE_BYTES).lstrip("\ufeff"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not TOML: {error}. Put words in quotes.") from error
        keys = {
            "objects": "objects",
            "ignore": "ignore",
            "rename": "rename",
            "relations": "combined",
        }
        if unknown := [key for key in typed if key.lower() not in keys]:
            raise InputError(f"{path} has the entry '{unknown[0]}'. It can have: {listing(keys)}.")
        try:
            return cls(**{keys[key.lower()]: value for key, value in typed.items()})
        except (AttributeError, TypeError) as error:
            raise InputError(
                f'{path}: objects and ignore are lists, as in objects = ["treat"]. Under [rename] '
                'goes frisbee = "plate", and under [relations] offering = ["holding treat"].'
            ) from error

    @property
    def relations(self) -> list[Relation]:
        return list({each.name: each for each in (*BUILT_IN, *self.rules)}.values())

    def parts(self, name: str, others: Sequence[str] = ()) -> list[tuple[str, str | None]]:
        """The relations that a combined one is made of, each with its object if it names one."""
        earlier = list(self.combined)[: list(self.combined).index(name)]
        known = sorted({*(each.name for each in self.relations), *earlier, *others}, key=len)
        parts = []
        for part in self.combined[name]:
            fitting = [relation for relation in known if f"{part} ".startswith(f"{relation} ")]
            if not fitting:
                raise InputError(
                    f"The relation '{name}' is made of '{part}', which starts with no known "
                    f"relation. These are known: {', '.join(sorted(known))}."
                )
            rest = re.sub("^(an?|the) ", "", part.removeprefix(fitting[-1]).strip())
            parts.append((fitting[-1], rest or None))
        return parts

    @property
    def summary(self) -> dict[str, Any]:
        return {**vars(self), "rules": [each.name for each in self.rules]}


def _word(text: str) -> str:
    return " ".join(text.replace("_", " ").lower().split())


def _words(texts: str | Sequence[str]) -> list[str]:
    """Each text may itself list several, as typed on a command line."""
    listed = [texts] if isinstance(texts, str) else texts
    words = (_word(part) for text in listed for part in re.split("[,;]", text))
    return [word for word in dict.fromkeys(words) if word]
