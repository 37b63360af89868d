"""SMI samples: the iView and IDF Converter text export, and BeGaze's raw data export."""

import re

import polars as pl

from gazelab.core.screen import Screen
from gazelab.formats.assembly import (
    PREFIXES,
    Draft,
    labelled_events,
    lose,
    stacked,
    trials_of,
    with_blink_state,
)
from gazelab.formats.stamps import end_to_end
from gazelab.formats.tables.cells import TypedTable, unix_lines
from gazelab.formats.tables.plain import one_recording
from gazelab.formats.tables.source import TableSource

_IVIEW = ("time", "type", "[lrb]porxpx")
_BEGAZE = ("recordingtimems", "pointofregard.*xpx")
_EYE_NAMES = dict(zip(PREFIXES, ("both", "left", "right"), strict=True))
_KINDS = {
    "visual intake": "fixation",
    "fixation": "fixation",
    "saccade": "saccade",
    "blink": "blink",
}
_PICTURE = r"(?i)^(?:Scene Image: *)?(.+\.(?:bmp|jpe?g|png|avi|wmv|mp4))$"


def recognises(source: TableSource) -> bool:
    return with_tabs(source).has_columns(*_IVIEW) or source.has_columns(*_BEGAZE)


def read(source: TableSource) -> Draft:
    return _begaze(source) if source.has_columns(*_BEGAZE) else _iview(with_tabs(source))


def fact(title: str, name: str) -> str | None:
    """The value on a header line such as `## Date: 03.08.2009`."""
    found = re.search(rf'(?im)^["# ]*{re.escape(name)}:(.*)', title)
    return found[1].strip('\t ,;"') if found else None


def fact_numbers(title: str, name: str, count: int) -> list[float] | None:
    text = fact(title, name) or ""
    numbers = re.findall(r"\d+(?:[.,]\d+)?", text)
    if len(numbers) != count:  # The comma separates values here.
        numbers = re.findall(r"\d+(?:\.\d+)?", text)
    values = [float(number.replace(",", ".")) for number in numbers]
    return values if len(values) == count and all(1 <= value < 1e9 for value in values) else None


def declared_rate(title: str) -> float | None:
    return next(iter(fact_numbers(title, "Sample Rate", 1) or []), None)


def message_text(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^# Message: *", "")


def _iview(source: TableSource) -> Draft:
    table = source.table(*_IVIEW)
    time, kind = (
        table.need("time", "Time"),
        table.text(table.need("type", "Type")).str.to_uppercase(),
    )
    rows, said = table.where(kind == "SMP"), table.where(kind == "MSG")
    if len(rows) + len(said) < len(table):
        source.note(f"{len(table) - len(rows) - len(said)} rows of no known type are left out.")
    declared = fact_numbers(table.title, "Number of Samples", 1)
    if declared and declared[0] > len(rows):
        source.note(
            f"it declares {declared[0]:.0f} samples and holds {len(rows)}, so may be cut short."
        )
    pupil_form = (
        "(pupil|mapped)diametermm" if table.find("[lr](pupil|mapped)diametermm") else "diaxpx"
    )
    forms = {
        prefix: (
            f"{letter}porxpx",
            f"{letter}porypx",
            f"{letter}{pupil_form}",
            f"{letter}eventinfo",
            "",
        )
        for prefix, letter in zip(PREFIXES, "blr", strict=True)
    }
    samples = pl.DataFrame({"time": rows.stamps(time)})
    samples, events = _gaze_and_events(rows, samples, forms)
    # A message stands where the first measure would.
    cells = [said.labels(name) for name in table.columns if name not in ("time", "type", "trial")]
    words = pl.select(pl.coalesce(cells).fill_null("")).to_series()
    messages = pl.DataFrame({"time": said.stamps(time), "text": message_text(words)})
    tables = {"vendor_events": events, "messages": messages}
    if trial := rows.find("trial"):
        names = rows.labels(trial)
        samples = samples.with_columns(block=names.rle_id().cast(pl.Int32))
        pictures = messages["text"].str.extract(_PICTURE)
        shown = dict(
            reversed([pair for pair in zip(said.labels(trial), pictures, strict=True) if all(pair)])
        )
        stimulus = (
            rows.labels("stimulus")
            if "stimulus" in rows
            else names.replace_strict(shown, default=None, return_dtype=pl.String)
        )
        tables["trials"] = trials_of(samples, names, stimulus, by_stimulus=True)
    is_glasses = table.find("bporxpx") is not None
    return Draft(
        "smi_samples",
        "us",
        samples,
        tables,
        screen=_screen(table.title, is_glasses),
        date=fact(table.title, "Date"),
        metadata={
            "manufacturer": "SMI",
            "declared_rate_hz": declared_rate(table.title),
            "head_mounted": is_glasses or None,
            "pupil_unit": "px" if pupil_form == "diaxpx" else "mm",
        },
    )


def _screen(title: str, is_glasses: bool) -> Screen | None:
    pixels = fact_numbers(title, "Calibration Area", 2)
    if pixels is None:
        return None
    size = None if is_glasses else fact_numbers(title, "Stimulus Dimension [mm]", 2)
    distance = None if is_glasses else fact_numbers(title, "Head Distance [mm]", 1)
    width, height = (size[0] / 10, size[1] / 10) if size else (None, None)
    return Screen(
        round(pixels[0]), round(pixels[1]), width, height, distance[0] / 10 if distance else None
    )


def _begaze(source: TableSource) -> Draft:
    wanted = "recordingtimems|trial|stimulus|participant|content|annotationname|videotime.*"
    table = source.table(
        *_BEGAZE, wanted=f"{wanted}|(category|index|pupildiameter|pointofregard).*"
    )
    table = one_recording(source, table, "participants", table.find("participant"))
    time = table.need("recordingtimems", "RecordingTime [ms]")
    table = table.where(table.stamps(time).is_not_null())
    clock = end_to_end(
        source, table.stamps(time), "ms", table.labels("trial") if "trial" in table else None
    )
    is_sample = pl.repeat(True, len(table), eager=True)
    if group := table.find("categorygroup"):
        is_sample = table.text(group).str.to_lowercase() == "eye"
    rows, said = table.where(is_sample), table.where(~is_sample)
    forms = {
        prefix: (
            f"pointofregard{side}xpx",
            f"pointofregard{side}ypx",
            f"pupildiameter{side}mm",
            f"category{side}",
            f"index{side}",
        )
        for prefix, side in zip(PREFIXES, ("binocular", "left", "right"), strict=True)
    }
    samples, events = _gaze_and_events(rows, clock.filter(is_sample).select("time"), forms)
    tables = {"vendor_events": events}
    texts = [
        said.labels(name)
        for name in said.columns
        if re.match("categ(?!ory group)|annot|content", name)
    ]
    if len(said) and texts:
        words = pl.select(
            pl.concat_list(texts).list.drop_nulls().list.unique(maintain_order=True).list.join(" ")
        )
        tables["messages"] = clock.filter(~is_sample).select("time", text=words.to_series())
    if "trial" in rows:
        samples = samples.with_columns(block=rows.labels("trial").rle_id().cast(pl.Int32))
        stimulus = rows.labels("stimulus") if "stimulus" in rows else None
        tables["trials"] = trials_of(samples, rows.labels("trial"), stimulus)
    is_glasses = bool(table.find("pointofregardbinocularxpx"))
    metadata = {"manufacturer": "SMI", "head_mounted": is_glasses or None, "pupil_unit": "mm"}
    return Draft("smi_begaze_raw", "ms", samples, tables, metadata=metadata)


def _gaze_and_events(
    rows: TypedTable, samples: pl.DataFrame, forms: dict[str, tuple[str, str, str, str, str]]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each eye's gaze and pupil, and the events that its rows are labelled with."""
    for prefix, (x, y, pupil, _, _) in forms.items():
        if across := rows.find(x):
            down = rows.need(y, across.replace(" x", " y"))
            gaze = pl.DataFrame(
                {f"{prefix}x": rows.numbers(across), f"{prefix}y": rows.numbers(down)}
            )
            samples = samples.hstack(lose(gaze, pl.all_horizontal(pl.all() == 0), *gaze.columns))
        if size := rows.find(pupil):
            samples = samples.with_columns(
                rows.numbers(size, could_be_grouped=False).alias(f"{prefix}pupil")
            )
    events = []
    for prefix, (*_, label, index) in forms.items():
        if (column := rows.find(label)) and f"{prefix}x" in samples:
            kind = (
                rows.text(column)
                .str.to_lowercase()
                .str.replace(r"\s", " ")
                .replace_strict(_KINDS, default=None, return_dtype=pl.String)
            )
            counter = rows.find(index)
            labelled = samples.with_columns(kind=kind, index=rows.text(counter) if counter else 0)
            events.append(labelled_events(labelled.drop_nulls("time"), _EYE_NAMES[prefix], prefix))
            # Rows inside a blink still hold coordinates, of a pupil that the lid covers.
            blind = [
                eye + name
                for eye in ([prefix] if prefix else PREFIXES)
                for name in ("x", "y", "pupil")
            ]
            samples = lose(samples, kind == "blink", *blind)
    found = stacked(events)
    return (with_blink_state(samples, found) if "x" in samples else samples), found


_SAMPLE_HEADER = r"Time +Type +.*"
_EVENT_HEADER = r"Event Type +(?:Trial|Set) .*"
_SAMPLE_COLUMN = (
    r" +(?=(?:Type|Trial|Set|[LRBH]|Timing|Latency|Frame|Aux\d|Stimulus|Trigger"
    r"|Pupil Confidence)\b)"
)
_EVENT_COLUMN = (
    r" +(?=(?:Trial|Set|Number|Start|End|Duration|Location|Dispersion|Plane|Avg|Amplitude|Peak"
    r"|Average|Description)\b)"
)


class _WithTabs(TableSource):
    def decode(self, content: bytes) -> str:
        lines, width, has_stimulus = unix_lines(super().decode(content)).split("\n"), 0, False
        for number, line in enumerate(lines):
            if re.fullmatch(_SAMPLE_HEADER, line):
                line = re.sub(r"\b([LRB])\t", r"\1 ", re.sub(_SAMPLE_COLUMN, "\t", line.rstrip()))
                width, has_stimulus = line.count("\t"), line.endswith("Stimulus")
            elif re.fullmatch(_EVENT_HEADER, line):
                line = re.sub(_EVENT_COLUMN, "\t", line.rstrip())
            elif width and line[:1].isdigit():
                cells = line.rstrip().split(None, 3 if " MSG " in line else width)
                # Empty cells left no trace, so a picture's name is moved to its place.
                if has_stimulus and " MSG " not in line and re.search(r"\.[A-Za-z]\w+$", cells[-1]):
                    cells[-1:-1] = [""] * (width + 1 - len(cells))
                line = "\t".join(cells)
            elif event := re.match(r"(?:Fixation|Saccade|Blink) [LRB] |UserEvent ", line):
                most = 3 if event[0].startswith("User") else -1
                line = "\t".join([event[0].rstrip(), *line[event.end() :].split(None, most)])
            lines[number] = line
        return "\n".join(lines)


def with_tabs(source: TableSource) -> TableSource:
    """The source with tabs between its cells, if it is such an export and has spaces there."""
    if not re.search(f"(?m)^(?:{_SAMPLE_HEADER}|{_EVENT_HEADER})", source.head_text):
        return source
    return _WithTabs(source.path, source.options, source.found)
