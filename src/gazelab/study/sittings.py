"""What the names of recordings suggest about one person's sessions, blocks, runs and days."""

import re
from collections import defaultdict
from collections.abc import Iterable

_MARKS = r"[-_./ ()]"
_WORDS = (
    "session|sess|ses|sitting|block|blk|run|day|week|visit|wave|part|phase|round|take|trial"
    "|time[-_ ]?point|time|tp|recording|rec|attempt|repeat|rep"
    "|sitzung|teil|tag|durchgang|sessie|blok|dag|bloc|s[eé]ance|jour|sesi[oó]n|bloque|d[ií]a"
)
_COUNT = r"\d{1,3}|one|two|three|four|five|six|[ivx]{1,4}|[a-f]"
_ORDINAL = r"\d{1,2}(?:st|nd|rd|th)|first|second|third|fourth|last"
_OCCASIONS = (
    "(?:pre|post|re)[-_ ]?test|pre|post|before|after|baseline|follow[-_ ]?up"
    "|morning|afternoon|evening|practice|training"
)
_SITTING = re.compile(
    rf"(?<![^\W\d_])(?:(?:{_WORDS})(?:\d{{1,3}}|[-_ ](?:{_COUNT}))"
    rf"|(?:{_ORDINAL})[-_ ]?(?:{_WORDS})|{_OCCASIONS})(?![^\W_])"
    r"|(?:session|block)\d{1,3}(?!\d)",
    re.IGNORECASE,
)
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_DATE = re.compile(
    r"(?<!\d)(?:20\d\d[-_.]?(?:[01]\d|[a-z]{3})[-_.]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20\d\d)"
    r"(?:[-_t ][0-2]\d[-_.h]?\d\d(?:[-_.]?\d\d(?:\.\d{3})?)?)?(?!\d)"
)
_GROUP = re.compile(
    r"(?:controls?|ctrl|hc|patients?|pat|healthy|young(?:er)?|old(?:er)?|adults?|child(?:ren)?"
    r"|infants?|experts?|novices?|males?|females?|treatment|placebo|asd|td|adhd|(?:group|grp)\w?"
    r"|participants?|subjects?|observers?|persons?|users?)"
)
_NUMBERED = re.compile(r"([^\W\d]{3,})(\d+)|([a-z]{0,4}\d+)([a-z]{1,8}\d{0,2})")


def people_in(names: Iterable[str]) -> dict[str, str]:
    """For those of the names that say whose sitting they are, the person: anna for anna_block2."""
    rests = {name: rest for name in set(names) if (rest := _without_sitting(name)) is not None}
    # In study_session1 to study_session20, the sessions may well be the people.
    people = {name: rest for name, rest in rests.items() if not _is_nobody(rest)}
    return people if len({rest.casefold() for rest in people.values()}) > 1 else {}


def alike(names: Iterable[str]) -> list[str]:
    """Some of the names that could be one person's, if there are any."""
    words = {name: _words(name) for name in dict.fromkeys(names)}
    if len(sittings := [name for name in words if _without_sitting(name) is not None]) > 1:
        return sittings
    while words and all(words.values()) and len({own[0] for own in words.values()}) == 1:
        words = {name: own[1:] for name, own in words.items()}
    leading = defaultdict(list)
    for name, own in words.items():
        # Every group has a first member, so a group's name goes with what follows it.
        groups = next((n for n, word in enumerate(own) if not _GROUP.fullmatch(word)), len(own))
        leading[*own[: groups + 1]].append(name)
    return next((same for same in leading.values() if len(same) > 1), [])


def _without_sitting(name: str) -> str | None:
    rest, count = _SITTING.subn("", name)
    if not count:
        rest, count = _SITTING.subn("", _CAPITAL.sub("_", name))
    parts = (
        re.sub(f"({_MARKS}){_MARKS}+", r"\1", part).strip("-_. ()") for part in rest.split("/")
    )
    return "/".join(filter(None, parts)) if count else None


def _is_nobody(rest: str) -> bool:
    return all(map(_GROUP.fullmatch, _words(rest)))


def _words(name: str) -> list[str]:
    words: list[str] = []
    for word in filter(None, re.split(_MARKS, _DATE.sub("", name.casefold()))):
        glued = None if _GROUP.fullmatch(word) else _NUMBERED.fullmatch(word)
        words += filter(None, glued.groups()) if glued else [word]
    return words
