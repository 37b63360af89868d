"""Which column of a plain table holds what, going by the names that people give them."""

import re
from collections.abc import Collection, Mapping, Sequence

from gazelab.formats.tables.cells import column_name, key

_TIME_UNIT = "(in)?(s|secs?|seconds?|[mun]s|[mun]secs?|(milli|micro|nano)(s|seconds?))"
_UNIT = "(px|pix|pixels?|deg|degrees?|dva|cm|mm|norm|normali[sz]ed|fraction)"
_PLACE = "(pos|position|point|coord|coordinate)?"
_GAZE = f"(gaze|eye|screen|por|pog)?{_PLACE}(onsurface|ondisplayarea)?"
_FIXATION = "(current)?(fix|fixation)"
_VALID = "(valid|isvalid|validity)(code|flag)?"
_BLINK = "(is|in|eye)?blink(ing|flag|detected|id)?"
_PUPIL = "pupil(size|diameter|diam|area)?"
_OPENNESS = "(eye|lid|eyelid)?(openness|opening|aperture)"


def _sided(side: str, *orders: str) -> list[str]:
    return [order.format(eye=f"({side}(eye)?|{side[0]})") + f"{_UNIT}?" for order in orders]


# For each role, its patterns over `key(name)`, the likeliest first.
_PATTERNS: dict[str, list[str]] = {
    "time": [
        f"time{_TIME_UNIT}?",
        f"(timestamps?|t|ts){_TIME_UNIT}?",
        f"(sample|gaze|recording|tracker|device|system|elapsed)(time|timestamp){_TIME_UNIT}?",
        f"datetime|(?!s$){_TIME_UNIT}",
    ],
    **{
        axis: [
            f"gaze{_PLACE}{axis}",  # Beside this, a bare x is a target's or the mouse's.
            axis,
            f"{_GAZE}{axis}{_GAZE}{_UNIT}?",
        ]
        for axis in "xy"
    },
    "pupil": [f"{_PUPIL}{_UNIT}?"],
    "openness": [f"{_OPENNESS}{_UNIT}?"],
    "confidence": ["confidence|conf"],
}
for _eye in ("left", "right"):
    for _axis in "xy":
        _PATTERNS[f"{_eye}_{_axis}"] = _sided(
            _eye, f"{_GAZE}{{eye}}{_GAZE}{_axis}", f"{_GAZE}{_axis}({_GAZE}|p){{eye}}"
        )
    _PATTERNS[f"{_eye}_pupil"] = _sided(_eye, f"{{eye}}{_PUPIL}", f"{_PUPIL}{{eye}}")
    _PATTERNS[f"{_eye}_openness"] = _sided(_eye, f"{{eye}}{_OPENNESS}", f"{_OPENNESS}{{eye}}")

MEASURES = tuple(role for role in _PATTERNS if role != "time")

_PATTERNS |= {
    "valid": [f"{_GAZE}{_VALID}"],
    **{
        f"{eye}_valid": _sided(eye, f"{{eye}}{_GAZE}{_VALID}", f"{_GAZE}{_VALID}{{eye}}")
        for eye in ("left", "right")
    },
    "blink": [_BLINK],
    **{
        f"{eye}_blink": _sided(eye, f"{{eye}}{_BLINK}", f"{_BLINK}{{eye}}")
        for eye in ("left", "right")
    },
    "eye": ["eye(id|used)?"],
    "participant": [
        "(participant|subject|subj|observer)(id|name|nr|number)?|recordingsessionlabel"
    ],
    "trial": ["trial(id|index|nr|num|number)?"],
    "stimulus": ["stimulus(name)?|image"],
    "message": ["(sample)?message|msg|marker"],
    "kind": ["kind|eventtype"],
    "onset": [f"({_FIXATION})?(onset|start|starttime){_TIME_UNIT}?"],
    "offset": [f"({_FIXATION})?(offset|end|endtime){_TIME_UNIT}?"],
    "duration": [f"({_FIXATION})?(duration|dur){_TIME_UNIT}?"],
}
ROLES = tuple(_PATTERNS)


def find_roles(names: Sequence[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """The column that plays each role. `mapped` overrules the usual names."""
    given = {role: column_name(name) for role, name in mapped.items()}
    roles = {role: name for role, name in given.items() if name in names}
    free = {
        name: key(name)
        for name in names
        if name[:1] not in "-0123456789" and name not in given.values()
    }
    if "gazez" in free.values() and {"x", "y"} <= set(free):  # A direction, then, not a place.
        free = {name: form for name, form in free.items() if form not in ("gazex", "gazey")}
    if has_gaze(given) and "x" not in given:  # The eyes that were named make the combined gaze.
        given |= {"x": "", "y": ""}
    for role, forms in _PATTERNS.items():
        found = (name for form in forms for name in free if re.fullmatch(form, free[name]))
        if role not in given and (name := next(found, None)):
            roles[role] = name
    if not has_gaze(roles):
        # Among samples, `fixation_x` is a cross on the screen or the output of a filter.
        place = f"(average|avg|mean){_GAZE}" + ("" if "time" in roles else f"|{_FIXATION}")
        for axis in "xy":
            form = f"({place}){axis}{_UNIT}?|{axis}p"
            if axis not in given and (
                name := next((n for n in free if re.fullmatch(form, free[n])), None)
            ):
                roles[axis] = name
    return roles


def has_gaze(roles: Collection[str]) -> bool:
    return any(f"{eye}x" in roles and f"{eye}y" in roles for eye in ("", "left_", "right_"))


def stated_unit(name: str, spellings: Mapping[str, str]) -> str | None:
    """The unit that ends a column's name, as in `time (ms)`, `x_deg` or `TimeMs`."""
    name = name.replace("\u00b0", " deg").replace("%", " percent")
    if not any(re.fullmatch(form, key(name)) for forms in _PATTERNS.values() for form in forms):
        last_word = key(re.split(r"[\s_(\[/-]", name.rstrip(")] "))[-1])
        return next(
            (unit for unit, form in spellings.items() if re.fullmatch(form, last_word)), None
        )
    stem = (
        "(?:^|time|stamp|^ts?|in|onset|start|duration|[xy]|pos|position|pupil|size|diameter"
        "|left|right|[lr])"
    )
    for unit, form in spellings.items():
        if key(name) not in ("ts", "timestamps") and re.search(f"{stem}(?:{form})$", key(name)):
            return unit
    return None
