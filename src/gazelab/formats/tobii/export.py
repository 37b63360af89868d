"""Tobii Pro Lab and Tobii Studio exports, whose columns differ by version and by choice."""

import re

import polars as pl

from gazelab.core.screen import Screen
from gazelab.core.units import Unit
from gazelab.formats.assembly import (
    EYES,
    PREFIXES,
    Draft,
    labelled_events,
    slope,
    trials_of,
    without_stuck,
)
from gazelab.formats.coordinates import from_top_left
from gazelab.formats.stamps import TICKS_PER_SECOND, UNIT_SPELLINGS, infer_unit
from gazelab.formats.tables.cells import TypedTable
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.roles import stated_unit
from gazelab.formats.tables.source import TableSource
from gazelab.formats.tables.validity import without_invalid

_CLOCKS = [f"{clock}timestamp(ms|us)?" for clock in ("recording", "computer", "eyetracker", "")]
_EXPORT = (
    "|".join(_CLOCKS[:-1]),
    "gazepoint(left|right)?x.*|fixationpointx.*|eyemovementtype|gazeeventtype|validityleft",
)
# Many labs' own logs have Studio's names for gaze, so one of its other columns must be there.
_OLD_EXPORT = (
    "timestamp",
    "(mapped)?fixationpointx|gazepointx(left|right)",
    "(mapped)?fixationpointx|datetimestamp|stimuliname|eventkey|descriptor|camxleft",
)
_DURATION = "(gaze|eyemovement)eventduration(ms)?"
_WANTED = (
    f"{'|'.join(_CLOCKS)}|recording(name|resolution.*|date|starttime)|sensor"
    "|participantname|(gazepoint|fixationpoint|mappedfixationpoint|pupil|eyeopenness|validity).*"
    "|eyepos.*z.*|eyemovementtype.*|gazeeventtype|(fixation|saccade)index|fixationduration"
    f"|{_DURATION}"
    "|(studio|external|keypress|mouse)?event(value|data)?|descriptor|gyrox.*"
    "|presented(stimulus|media)name|medianame|stimuliname"
    "|(presented)?media(width|height|pos(ition)?[xy]).*"
)
_MEDIA_PLACE = {
    "stimulus_left": "(presented)?mediapos(ition)?x((dacs|adcs)px)?",
    "stimulus_top": "(presented)?mediapos(ition)?y((dacs|adcs)px)?",
    "stimulus_width": "(presented)?mediawidth(px)?",
    "stimulus_height": "(presented)?mediaheight(px)?",
}
# The spaces that gaze is exported in, the most useful first, and the factor to gazelab's unit.
_SPACES = {
    "(dacs|adcs)?(px)?": (Unit.PX, 1.0),
    "mcspx": (Unit.PX, 1.0),
    "mcsnorm": (Unit.FRACTION, 1.0),
    "(dacs|adcs)mm": (Unit.CM, 0.1),
}
# Studio grades from 0 to 4; from 2 on it cannot tell which eye it saw.
_TRACKED = {f"{eye}_valid": ("0", "1", "valid") for eye in EYES}
_MESSAGES = {
    "event": "eventvalue|descriptor",
    "studioevent": "studioeventdata",
    "externalevent": "externaleventvalue",
    "keypressevent": "",
    "mouseevent": "",
}


def recognises(source: TableSource) -> bool:
    return source.has_columns(*_EXPORT) or source.has_columns(*_OLD_EXPORT)


def read(source: TableSource) -> Draft:
    columns = _EXPORT if source.has_columns(*_EXPORT) else _OLD_EXPORT
    table = source.table(*columns, wanted=_WANTED)
    who = table.find("participantname")
    table = one_recording(source, table, "recordings", who, table.find("recordingname"))
    if who:
        source.found.participant = _first(table, "participantname")
    time = table.find(*_CLOCKS) or table.need(columns[0], "Recording timestamp")
    is_studio = " timestamp" not in time  # Only Pro Lab puts spaces in its names.
    messages = _messages(table, table.stamps(time))
    rows = table.where(_is_sample(table))
    metadata = {"manufacturer": "Tobii", "pupil_unit": "mm"}
    draft = Draft("tobii_studio" if is_studio else "tobii_pro_lab", "ms", metadata=metadata)
    draft.screen, draft.tables = _screen(rows), {"messages": messages}
    dated = re.search(r"(?i)recording date:(.*)", table.title)
    draft.date = dated[1].strip('\t ,;"') if dated else _first(rows, "recordingdate")
    if not rows.find("gazepoint.*|validity.*") and (length := rows.find("fixationduration")):
        draft.tables["vendor_events"] = _fixation_list(rows, time, length)
        return draft
    # Labs' own scripts borrow Studio's column names, and count in any unit.
    draft.time_unit = stated_unit(time, UNIT_SPELLINGS) or infer_unit(
        source, rows.stamps(time), ("ms", "us", "s"), (2.1, 2050)
    )
    space = next((space for space in _SPACES if _gaze_columns(rows, space)), None)
    if space is None:
        source.note("it has no gaze points. Export it with them to analyse the samples.")
        space = next((space for space in _SPACES if rows.find(f"fixationpointx{space}")), "")
    draft.unit = _SPACES.get(space, (Unit.PX,))[0]
    draft.samples = _samples(source, rows, _sample_times(rows, time, draft.time_unit), space)
    events = _events(rows, draft.samples, space, draft.time_unit)
    names = _gaze_columns(rows, space).values()
    if draft.unit == Unit.PX and not any(re.search("px|mm|norm", name) for name in names):
        tables = {"samples": draft.samples, "events": events}
        draft.unit, tables = from_top_left(source, tables, screen=draft.screen)
        draft.samples, events = tables.values()
    trials = _trials(rows, draft.samples, on_screen=not space.startswith("mcs"))
    draft.tables |= {"vendor_events": events, "trials": trials}
    if "left_openness" in draft.samples or "right_openness" in draft.samples:
        draft.metadata["openness_unit"] = "mm"
    has_gyroscope = "sensor" in table and (table.text("sensor") == "Gyroscope").any()
    if has_gyroscope or table.find("gyrox.*|gazepoint3dx.*"):
        draft.metadata["head_mounted"] = True
    elif space.startswith("mcs"):
        draft.screen = None  # These positions are on the stimulus.
    elif draft.screen:
        draft.screen = _measured(draft.screen, rows)
    return draft


def _is_sample(table: TypedTable) -> pl.Series:
    if "sensor" in table:
        return table.text("sensor").str.to_lowercase() == "eye tracker"
    if stamp := table.find("eyetrackertimestamp(us)?", "validity(left|right)"):
        return table.labels(stamp).is_not_null()
    if event := table.find(*_MESSAGES):
        return table.labels(event).is_null()
    return pl.repeat(True, len(table), eager=True)


def _sample_times(rows: TypedTable, time: str, unit: str) -> pl.Series:
    """The recording's clock, refined by the tracker's microseconds if it has whole ms only."""
    stamps, fine = rows.stamps(time), rows.find("eyetrackertimestamp(us)?")
    if unit != "ms" or fine is None or not len(rows):
        return stamps
    tracker = (rows.stamps(fine) - rows.stamps(fine).min()) / 1000
    refined = tracker + (stamps - tracker).rolling_mean(2001, min_samples=1, center=True)
    return refined if ((refined - stamps).abs() < 2).fill_null(False).all() else stamps


def _gaze_columns(rows: TypedTable, space: str) -> dict[str, str]:
    forms = {
        prefix + axis: f"gazepoint({side}{axis}|{axis}{side}){space}"
        for prefix, side in zip(PREFIXES, ("", *EYES), strict=True)
        for axis in "xy"
    }
    return {name: column for name, form in forms.items() if (column := rows.find(form))}


def _samples(source: TableSource, rows: TypedTable, times: pl.Series, space: str) -> pl.DataFrame:
    factor = _SPACES.get(space, (None, 1.0))[1]
    gaze = {
        name: rows.numbers(column) * factor for name, column in _gaze_columns(rows, space).items()
    }
    samples = pl.DataFrame({"time": times, **gaze})
    flags = {}
    for eye in EYES:
        forms = {"pupil": f"pupil(diameter)?{eye}(mm)?", "openness": f"eyeopenness{eye}(mm)?"}
        for name, form in forms.items():
            if column := rows.find(form):
                samples = samples.with_columns(
                    rows.numbers(column, could_be_grouped=False).alias(f"{eye}_{name}")
                )
        if validity := rows.find(f"validity{eye}"):
            flags[f"{eye}_"] = rows.text(validity)
    filtered = rows.find("pupildiameterfiltered(mm)?")
    if filtered and not rows.find("pupil(diameter)?(left|right)(mm)?"):
        samples = samples.with_columns(pupil=rows.numbers(filtered, could_be_grouped=False))
    return without_stuck(source, without_invalid(source, samples, flags, _TRACKED))


def _events(rows: TypedTable, samples: pl.DataFrame, space: str, unit: str) -> pl.DataFrame:
    counters = [name for name in rows.columns if re.search("(type|fixation|saccade) ?index", name)]
    if not counters and not rows.find("eyemovementtype|gazeeventtype"):
        return pl.DataFrame()
    if column := rows.find("eyemovementtype|gazeeventtype"):
        kind = rows.text(column).str.to_lowercase().str.extract("^(fixation|saccade|blink)$")
    else:
        kind = rows.labels(counters[0]).str.replace(".+", "fixation")
    position = {}
    for axis in "xy":
        if point := rows.find(f"fixationpoint{axis}{space}"):
            fixated = rows.numbers(point) * _SPACES.get(space, (None, 1.0))[1]
            position[f"fixation_{axis}"] = pl.when(kind == "fixation").then(fixated)
    own = [
        pl.coalesce(
            position.get(f"fixation_{axis}", pl.lit(None, pl.Float64)),
            pl.col(f"^{axis}$"),
            pl.mean_horizontal(pl.lit(None, pl.Float64), pl.col(f"^(left|right)_{axis}$")),
        ).alias(axis)
        for axis in "xy"
    ]
    index = pl.concat_str([pl.lit(""), *(rows.text(name) for name in counters)], separator=" ")
    events = labelled_events(samples.select("time", *own, kind=kind, index=index), "both")
    if (length := rows.find(_DURATION)) and len(events) == kind.count():
        # With a row for each event, the next row's stamp is not where this one ended.
        lengths = rows.numbers(length).filter(kind.is_not_null()) * TICKS_PER_SECOND[unit] / 1000
        return events.with_columns(offset=pl.col("onset") + lengths)
    return events


def _fixation_list(rows: TypedTable, time: str, length: str) -> pl.DataFrame:
    onset = rows.stamps(time)
    place = {
        axis: rows.numbers(
            rows.need(f"(mapped)?fixationpoint{axis}", f"FixationPoint{axis.upper()}")
        )
        for axis in "xy"
    }
    events = pl.DataFrame({"onset": onset, "offset": onset + rows.numbers(length), **place})
    return events.with_columns(kind=pl.lit("fixation"), eye=pl.lit("both"))


def _messages(table: TypedTable, stamps: pl.Series) -> pl.DataFrame:
    parts = [pl.DataFrame({"time": stamps, "text": ""}).clear()]
    for form, detail_form in _MESSAGES.items():
        if event := table.find(form):
            detail = table.find(detail_form)
            words = [table.labels(name) for name in (event, detail) if name]
            said = pl.select(
                time=stamps, text=pl.concat_str(words, separator=" ", ignore_nulls=True)
            )
            parts.append(said.filter(words[0].is_not_null()))
    return pl.concat(parts)


def _trials(rows: TypedTable, samples: pl.DataFrame, on_screen: bool) -> pl.DataFrame:
    name = rows.find("presentedstimulusname", "presentedmedianame|medianame|stimuliname")
    if name is None:
        return pl.DataFrame()
    names = rows.labels(name)
    names = names.set(names.str.contains("(?i)^no media$").fill_null(False), None)
    columns = {own: rows.find(form) for own, form in _MEDIA_PLACE.items()}
    place = {own: rows.numbers(column) for own, column in columns.items() if column}
    stimulus = rows.labels(rows.find("presentedmedianame") or name)
    is_placed = on_screen and len(place) == len(_MEDIA_PLACE)
    return trials_of(samples, names, stimulus, by_stimulus=False, **(place if is_placed else {}))


def _first(rows: TypedTable, form: str) -> str | None:
    column = rows.find(form)
    return next(iter(rows.labels(column).head(1000).drop_nulls()), None) if column else None


def _screen(rows: TypedTable) -> Screen | None:
    width, height = (
        _first(rows, f"recordingresolution{side}(px)?") for side in ("width", "height")
    )
    stated = re.search(r"(?i)resolution:(.*)", rows.title)
    text = stated[1] if stated else _first(rows, "recordingresolution") or f"{width} x {height}"
    size = re.search(r"([1-9]\d{1,4})(?:[.,]0+)? ?x ?([1-9]\d{1,4})", text)
    return size and Screen(int(size[1]), int(size[2]))


def _measured(screen: Screen, rows: TypedTable) -> Screen:
    """The screen with the size and distance that gaze in both pixels and mm gives away."""
    pixels, millimetres = (
        _gaze_columns(rows, space) for space in ("(dacs|adcs)?(px)?", "(dacs|adcs)mm")
    )
    depth = rows.find("eyepos(ition)?(left|right)z(dacs|adcs)mm")
    prefix = next(
        (p for p in PREFIXES if {f"{p}x", f"{p}y"} <= pixels.keys() & millimetres.keys()), None
    )
    if prefix is None or depth is None:
        return screen
    across, down = (
        slope(rows.numbers(millimetres[prefix + axis]), rows.numbers(pixels[prefix + axis]))
        for axis in "xy"
    )
    depths = rows.numbers(depth)
    distance = depths.filter(depths > 0).median()
    if not (across and down and isinstance(distance, float)):
        return screen
    size = (round(screen.width_px * across / 10, 1), round(screen.height_px * down / 10, 1))
    return Screen(screen.width_px, screen.height_px, *size, round(distance / 10, 1))
