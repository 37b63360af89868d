"""Whose each recording is: which are one person's sessions, and which are one and the same."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from gazelab.core.errors import listing
from gazelab.formats.annotations.design import match_people, person_key
from gazelab.formats.tables.cells import key
from gazelab.study.cache import AnalysedRecording
from gazelab.study.faces import name_words
from gazelab.study.inputs import (
    Input,
    bare_name,
    name_in,
    participant_group,
    read_participants,
    stated_participant,
)
from gazelab.study.settings import Settings


def participants_of(analysed: Sequence[AnalysedRecording], settings: Settings) -> list[str]:
    """Each in the spelling that comes first."""
    spellings: dict[str, str] = {}
    names = [
        _participant(one.job.input, one.facts["part"], one.facts["named"], settings)
        for one in analysed
    ]
    guessed = [n for one, n in zip(analysed, names, strict=True) if not _is_stated(one, settings)]
    people = people_in(_unlisted(guessed, settings))
    names = [people.get(name, name) for name in names]
    folders = {name.rpartition("/")[0] for name in names}
    typed = [name for one in analysed for name in one.facts["typed"].values()]
    # Where a table of the design calls data/q01 q01, the results have to join with it.
    if len(folders) == 1 and typed and not any("/" in name for name in typed):
        names = [name.rpartition("/")[2] for name in names]
    return [spellings.setdefault(person_key(name), name) for name in names]


def one_person_perhaps(
    analysed: Sequence[AnalysedRecording], people: Sequence[str], settings: Settings
) -> list[str]:
    """Participants who go by their file's name alone, and whose names look like one person's."""
    rows = zip(analysed, people, strict=True)
    guessed = [name for one, name in rows if not (_is_stated(one, settings) or one.facts["named"])]
    return alike(_unlisted(guessed, settings))


def _is_stated(one: AnalysedRecording, settings: Settings) -> bool:
    source = one.job.input
    is_face = source.screen is not None or source.calibration is not None
    return is_face or bool(stated_participant(source.file, settings.names))


def _unlisted(names: list[str], settings: Settings) -> list[str]:
    """A row in the table of participants says that a name is a person's."""
    if not (settings.participants and names):
        return names
    listed = match_people(read_participants(settings.participants)["participant"], names)
    return [name for name in names if name not in listed]


def possible_names(
    source: Input, part: str | None, named: str | None, settings: Settings
) -> list[str]:
    """Whose one recording is, before the names of the others can show what a session is."""
    name = _participant(source, part, named, settings)
    return [name, *filter(None, [_without_session(name)])]


def _participant(source: Input, part: str | None, named: str | None, settings: Settings) -> str:
    if source.screen is not None:
        return name_in(settings, source.path.parent)
    if named and part and f"{part} / ".startswith(f"{named} / "):
        return str(named)
    if stated := stated_participant(source.file, settings.names) or named or part:
        return str(stated)
    if (origin := source.calibration) is None:
        return bare_name(source.file)
    # Videos that share a calibration show one person.
    dots = PurePosixPath(origin.file if isinstance(origin, Input) else name_in(settings, origin))
    words = name_words(dots.stem) or re.split("[-_. ]", dots.stem)[:1]
    if key("".join(words)) in key(source.path.stem):
        return str(dots.parent / "_".join(words))
    return str(dots.parent).strip(".") or dots.stem


def doubts(
    analysed: Sequence[AnalysedRecording], people: Sequence[str], settings: Settings
) -> Iterator[str]:
    """patients/p01 and controls/p01 are laid out just as easy/p01 and hard/p01 are."""
    if settings.names and participant_group(settings.names):
        return
    folders: dict[str, dict[str, None]] = defaultdict(dict)
    for one, person in zip(analysed, people, strict=True):
        file = one.job.input.file
        if stated := stated_participant(file, None):
            folders[person][file.partition(stated)[0].rpartition("/")[0] or "."] = None
    if spread := [person for person in folders if len(folders[person]) > 1]:
        yield (
            f"{spread[0]} is taken as one person in the folders {listing(folders[spread[0]], 4)}"
            + f", and so are {len(spread) - 1} more" * (len(spread) > 1)
            + ". If each folder has its own people, set names in study.toml, as in "
            "names = '(?P<participant>(?P<group>\\w+)/[a-z]+-?\\d+)'."
        )


def copies(
    analysed: Sequence[AnalysedRecording], people: Sequence[str], notes: list[str]
) -> list[str | None]:
    """For each recording, the one that it repeats: a conversion, or a backup under a like name.

    The same gaze under two people's names is for the user to settle, and gets a note.
    """
    originals: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
    repeated: dict[str, str] = {}
    rows = sorted(zip(analysed, people, strict=True), key=lambda row: _remoteness(row[0]))
    for one, person in (row for row in rows if row[0].facts["fingerprint"]):
        names = {_plain(person)}
        if not one.facts["part"] and not stated_participant(one.job.input.file, None):
            names.add(_plain(bare_name(one.job.input.file)))
        source = one.facts["source"]
        if isinstance(source, str) and source != one.job.input.path.name:  # It was converted.
            names.add(_plain(bare_name(source)))
        earlier = originals[one.facts["fingerprint"]]
        if first := next((name for name, others in earlier if names & others), None):
            repeated[one.name] = first
        else:
            earlier.append((one.name, names))
    for same in (same for same in originals.values() if len(same) > 1):
        listed = listing(sorted(name for name, _ in same), 6)
        notes.append(f"{listed} hold the same gaze under different names, and each of them counts.")
    return [repeated.get(one.name) for one in analysed]


def _remoteness(one: AnalysedRecording) -> tuple[int, int]:
    """A copy tends to lie deeper, or to have a longer name."""
    return one.name.count("/"), len(one.name.partition(".")[0])


def _plain(name: str) -> str:
    bare = re.sub(r"(?i)^sub-|( - copy| copy)?( \(\d+\))?$", "", name.rpartition("/")[2])
    return key(person_key(bare))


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
_SESSION = re.compile(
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
    """For those of the names that say whose session they are, the person: anna for anna_block2."""
    rests = {name: rest for name in set(names) if (rest := _without_session(name)) is not None}
    # In study_session1 to study_session20, the sessions may well be the people.
    people = {name: rest for name, rest in rests.items() if not _is_nobody(rest)}
    return people if len({rest.casefold() for rest in people.values()}) > 1 else {}


def alike(names: Iterable[str]) -> list[str]:
    """Some of the names that could be one person's, if there are any."""
    words = {name: _words(name) for name in dict.fromkeys(names)}
    if len(sessions := [name for name in words if _without_session(name) is not None]) > 1:
        return sessions
    while words and all(words.values()) and len({own[0] for own in words.values()}) == 1:
        words = {name: own[1:] for name, own in words.items()}
    leading = defaultdict(list)
    for name, own in words.items():
        # Every group has a first member, so a group's name goes with what follows it.
        groups = next((n for n, word in enumerate(own) if not _GROUP.fullmatch(word)), len(own))
        leading[*own[: groups + 1]].append(name)
    return next((same for same in leading.values() if len(same) > 1), [])


def _without_session(name: str) -> str | None:
    rest, count = _SESSION.subn("", name)
    if not count:
        rest, count = _SESSION.subn("", _CAPITAL.sub("_", name))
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
