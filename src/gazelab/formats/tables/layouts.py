"""The tables that eye-tracking programs write, each described as data for `table_reader`.

Every pattern is matched against the whole `key` of a column's name. Where a role has several,
the first that finds a column wins. In a role with `{eye}`, that stands for `left` and `right`,
and `{e}` for their first letters; `{axis}` stands for `x` and `y`, and `z` in a direction.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gazelab.formats.coordinates import Origin
from gazelab.formats.tables.cells import key


class Stamps(NamedTuple):
    column: str
    unit: str | None = None
    """None if labs rescale it, so that its steps must tell."""
    divisor: int = 1


class Rows(NamedTuple):
    """The rows whose cell in a column matches `cell`, whatever the letter case."""

    column: str
    cell: str


@dataclass(frozen=True, eq=False)
class Layout:
    format: str
    signature: tuple[str, ...] = ()
    """Columns that must all be there."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By role. If x and y find the same column, its cells hold both, as in `(0.2, 0.7)`."""
    clocks: tuple[Stamps, ...] = ()
    """The best first. One that a spreadsheet has rounded gives way to the next."""
    unit: str | None = None
    origin: Origin | None = None
    direction: tuple[int, int, int] | None = None
    """Gaze is a vector. These signs turn its axes to the person's right, down and ahead."""
    good: Mapping[str, Collection[int | str]] = field(default_factory=dict)
    """By role of validity, the codes of tracked gaze."""
    samples: Rows | None = None
    """By default, the rows with a time stamp that are not messages."""
    messages: Rows | None = None
    """They have no gaze."""
    message_time: str | None = None
    """The column of a message row's stamp, if that is not the clock's."""
    message_text: str | None = None
    """The column of a message row's text. By default, its last cell that is not empty."""
    areas: Rows | None = None
    """Rows with the roles `area`, `area_x`, `area_y`, `area_width` and `area_height`."""
    kept: str = ".*"
    """The columns without a role that are read too."""
    measures: str = ""
    """Columns that are never trial variables, even if they do not change."""
    owners: str = "participants"
    metadata: Mapping[str, object] = field(default_factory=dict)

    def may_vary(self, column: str) -> bool:
        """Whether the column could be a trial variable."""
        return not (self.measures and re.fullmatch(self.measures, key(column)))


PLAIN = Layout("table")

_WORDS = r".*[b-df-mo-z].*"  # A letter that no number has, and no NaN.
_TOBII_GRADES = {"{eye}_valid": (0, 1)}
_TOBII = {"manufacturer": "Tobii", "pupil_unit": "mm"}
_PYGAZE_TOBII = {
    "{eye}_{axis}": "gazepoint{axis}{eye}",
    "{eye}_valid": "validity{eye}",
    "{eye}_pupil": "pupil(size)?{eye}",
    "message": "event",
}
_EPRIME = {"trial": ("trial(id)?", "runningsample"), "message": "currentobject"}
_DATA_VIEWER = {
    "participant": "recordingsessionlabel",
    "trial": ("trialindex", "triallabel"),
}
_SURFACE = {"manufacturer": "Pupil Labs"}

# PsychoPy's ioHub. Its status adds 20 while the left eye is lost, and 2 while the right is.
IOHUB_BINOCULAR = Layout(
    "iohub",
    ("time", "status", "(left|right)gazex", "(left|right)pupilmeasure1"),
    {
        "{eye}_{axis}": "{eye}gaze{axis}",
        "{eye}_valid": "status",
        "{eye}_pupil": "{eye}pupilmeasure1",
        "participant": "sessionid",
    },
    (Stamps("time", "s"),),
    origin=Origin.CENTRE,
    good={"left_valid": (0, 2), "right_valid": (0, 20)},
    kept="",
    owners="recordings",
)
IOHUB_MONOCULAR = Layout(
    "iohub",
    ("time", "status", "gazex", "pupilmeasure1"),
    {
        "{axis}": "gaze{axis}",
        "valid": "status",
        "pupil": "pupilmeasure1",
        "participant": "sessionid",
    },
    (Stamps("time", "s"),),
    origin=Origin.CENTRE,
    good={"valid": (0,)},
    kept="",
    owners="recordings",
)

LAYOUTS = (
    # PyGaze and OpenSesame with Tobii Pro's SDK.
    Layout(
        "pygaze_tobii",
        ("timestamp", "event", "gazepointxleft", "pupilvalidityleft"),
        _PYGAZE_TOBII,
        (Stamps("timestamp", "ms"),),
        "px",
        Origin.TOP_LEFT,
        good={"{eye}_valid": (1,)},
        messages=Rows("event", ".+"),
        kept="event",
        metadata=_TOBII,
    ),
    # The same with Tobii's older SDK, and the scripts for PsychoPy that these columns came from.
    # Units, origins and codes differ among them. One has the combined gaze in another unit.
    Layout(
        "tobii_log",
        ("timestamp", "gazepointxleft", "gazepointyleft"),
        _PYGAZE_TOBII,
        (Stamps("timestamp"),),
        messages=Rows("event|gazepointxleft", _WORDS),
        kept="(?!gazepoint|pupil).*",
        metadata=_TOBII,
    ),
    Layout(
        "pygaze_eyetribe",
        ("timestamp", "time", "fix", "state", "rawx", "avgx", "psize"),
        {
            "{axis}": "raw{axis}",  # The averaged gaze lags.
            "{eye}_{axis}": "{e}raw{axis}",
            "{eye}_pupil": "{e}psize",
            "valid": "state",
        },
        (Stamps("time", "ms"),),
        "px",
        Origin.TOP_LEFT,
        good={"valid": range(1, 32, 2)},  # The lowest bit is set while gaze is tracked.
        messages=Rows("timestamp", "msg"),
        message_time="fix",
        kept="timestamp|fix",
        metadata={"manufacturer": "The Eye Tribe"},
    ),
    Layout(
        "eprime",
        ("xgazepos(left|right)eye", "tettime|rttime"),
        {
            "{eye}_{axis}": "{axis}gazepos{eye}eye",
            "{eye}_valid": "validity{eye}eye",
            "{eye}_pupil": "diameterpupil{eye}eye",
            **_EPRIME,
        },
        (Stamps("tettime", "ms"), Stamps("rttime", "ms")),
        "fraction",
        Origin.TOP_LEFT,
        good=_TOBII_GRADES,
        measures="timestamp.*|cursor.|.*(left|right)eye",
        metadata=_TOBII,
    ),
    # E-Prime 3, whose gaze is in pixels or in fractions.
    Layout(
        "eprime",
        ("gazepointpositiondisplayx(left|right)eye", "rttime(micro)?"),
        {
            "{eye}_{axis}": "gazepointpositiondisplay{axis}{eye}eye",
            "{eye}_valid": "gazepointvalidity{eye}eye",
            "{eye}_pupil": "pupildiameter{eye}eye",
            **_EPRIME,
        },
        (Stamps("rttimemicro", "us"), Stamps("rttime", "ms")),
        origin=Origin.TOP_LEFT,
        good={"{eye}_valid": (1,)},
        measures="cursor.|.*(left|right)eye",
        metadata=_TOBII,
    ),
    Layout(
        "tobii_sdk",
        ("(left|right)gazepointondisplayarea[x0]?", "(system|device)timestamp"),
        {
            "{eye}_x": "{eye}gazepointondisplayarea[x0]?",
            "{eye}_y": "{eye}gazepointondisplayarea[y1]?",
            "{eye}_valid": "{eye}gazepointvalid(ity)?",
            "{eye}_pupil": "{eye}pupildiameter",
            "{eye}_openness": "{eye}eyeopenness(value|diameter)",
        },
        (Stamps("systemtimestamp"), Stamps("devicetimestamp")),
        origin=Origin.TOP_LEFT,
        good={"{eye}_valid": (1, "true")},
        measures="(left|right).*",
        metadata=_TOBII | {"openness_unit": "mm"},
    ),
    Layout(
        "data_viewer_samples",
        ("timestamp", "(left|right|average)gazex", "recordingsessionlabel|trialindex|.*inblink"),
        {
            "{axis}": "averagegaze{axis}",
            "{eye}_{axis}": "{eye}gaze{axis}",
            "{eye}_pupil": "{eye}pupilsize",
            "{eye}_blink": "{eye}inblink",
            **_DATA_VIEWER,
        },
        (Stamps("timestamp", "ms"),),
        "px",
        measures="(left|right|average)(in|accel|veloc|fix|sacc|pupil|gaze).*|sample.*|resolution.",
        metadata={"manufacturer": "SR Research"},
    ),
    Layout(
        "data_viewer_fixations",
        ("currentfixstart", "currentfix(duration|end)", "currentfixx"),
        {
            "{axis}": "currentfix{axis}",
            "onset": "currentfixstart",
            "duration": "currentfixduration",  # The end is its last sample, one step earlier.
            "offset": "currentfixend",
            "eye": "eyeused",
            **_DATA_VIEWER,
        },
        (Stamps("currentfixstart", "ms"),),
        "px",
        measures="(current|next|previous)(fix|sac).*",
        metadata={"manufacturer": "SR Research"},
    ),
    Layout(
        "gorilla",
        ("timestamp", "type", "xpred", "ypred"),
        {
            "{axis}": "{axis}pred",
            "trial": "spreadsheetrow",
            "part": "screenindex",
            "area": "zonename",
            "area_{axis}": "zone{axis}",
            "area_width": "zonewidth",
            "area_height": "zoneheight",
        },
        (Stamps("timestamp", "ms"), Stamps("timeelapsed", "ms")),
        "px",
        Origin.BOTTOM_LEFT,
        samples=Rows("type", "prediction"),
        areas=Rows("type", "zone"),
        kept="(?!zone).*",
        measures="type|faceconf|convergence|time.*|.pred.*",
    ),
    # iMotions up to version 7 repeats the last gaze in the rows of other sensors.
    Layout(
        "imotions",
        ("timestamp", "eventsource", "gaze(left|right)?x"),
        {
            "{axis}": "gaze{axis}",
            "{eye}_{axis}": "gaze{eye}{axis}",
            "{eye}_valid": "validity{eye}",
            "{eye}_pupil": "pupil{eye}",
            "participant": "name",
            "message": "markertext",
        },
        (Stamps("timestamp", "ms"),),
        "px",
        Origin.TOP_LEFT,
        good=_TOBII_GRADES,
        samples=Rows("eventsource", r".*\bet\b.*"),
        kept="eventsource|studyname|stimulus.*|slidetype",
        measures="eventsource",
    ),
    Layout(
        "imotions",
        ("timestamp", "etgaze(left|right)x"),
        {
            "{eye}_{axis}": "etgaze{eye}{axis}",
            "{eye}_valid": "etvalidity{eye}",
            "{eye}_pupil": "etpupil{eye}",
            "stimulus": "sourcestimuliname",
        },
        (Stamps("timestamp", "ms"),),
        "px",
        Origin.TOP_LEFT,
        good=_TOBII_GRADES,
        samples=Rows("etgaze(left|right)x", ".+"),
        messages=Rows("slideevent", ".+"),
        message_text="slideevent",
        kept="slideevent",
        measures="slideevent",
    ),
    # The camera faces the person: its x is their left, and its eye 0 their right.
    Layout(
        "openface",
        ("timestamp", "success", "gaze0x", "gaze1z"),
        {
            "right_{axis}": "gaze0{axis}",
            "left_{axis}": "gaze1{axis}",
            "valid": "success",
            "confidence": "confidence",
            "blink": "au45c",
            "participant": "faceid",
        },
        (Stamps("timestamp", "s"),),
        direction=(-1, 1, -1),
        good={"valid": (1,)},
        kept=r"frame|pose.*|au\d+[rc]",
        owners="faces",
    ),
    # SRanipal's x points to the wearer's left. Its validity has a bit for each measure.
    Layout(
        "vive",
        ("gazedirect[lr]x", "gazedirect[lr]z"),
        {
            "{eye}_{axis}": "gazedirect{e}{axis}",
            "{eye}_valid": "eyevalid{e}",
            "{eye}_pupil": "pupildiameter{e}(mm)?",
            "{eye}_openness": "openness{e}",
        },
        (Stamps("time100ns", "us", 10), Stamps("timestamp(ms)?", "ms")),
        direction=(-1, -1, 1),
        good={"{eye}_valid": [code for code in range(32) if code & 2]},
        metadata={"manufacturer": "HTC", "head_mounted": True, "pupil_unit": "mm"},
    ),
    Layout(
        "varjo",
        ("rawtimestamp", "status", "gazeforwardx", "gazeforwardz"),
        {
            "{axis}": "gazeforward{axis}",
            "{eye}_{axis}": "{eye}forward{axis}",
            "valid": "status",
            "{eye}_valid": "{eye}status",
            "{eye}_pupil": ("{eye}pupildiameterinmm", "{eye}pupilsize"),
            "{eye}_openness": "{eye}eyeopenness",
        },
        (Stamps("rawtimestamp", "ns"),),
        direction=(1, -1, 1),
        good={"valid": (2,), "{eye}_valid": (2, 3)},
        metadata={"manufacturer": "Varjo", "head_mounted": True},
    ),
    # Pupil Cloud's marker and reference image mappers, and Neon Player's surfaces.
    Layout(
        "pupil_surface",
        ("timestampns", "gazeposition(onsurface|inreferenceimage)x.*"),
        {
            "{axis}": "gazeposition(onsurface|inreferenceimage){axis}(normalized|px)",
            "blink": "blinkid",
            "fixation": "fixationid",
            "participant": "recordingid",
        },
        (Stamps("timestampns", "ns"),),
        origin=Origin.TOP_LEFT,
        owners="recordings",
        metadata=_SURFACE,
    ),
    Layout(
        "pupil_surface",
        ("starttimestampns", "fixationdetected(onsurface|inreferenceimage)"),
        {
            "{axis}": "fixation{axis}(normalized|px)",
            "onset": "starttimestampns",
            "offset": "endtimestampns",
            "participant": "recordingid",
        },
        (Stamps("starttimestampns", "ns"),),
        origin=Origin.TOP_LEFT,
        owners="recordings",
        metadata=_SURFACE,
    ),
    # mobileGazeMapping's common table for Pupil Labs', SMI's and Tobii's glasses.
    Layout(
        "mobile_gaze_mapping",
        ("timestamp", "frameidx", "confidence", "normposx", "normposy"),
        {"{axis}": "normpos{axis}", "confidence": "confidence"},
        (Stamps("timestamp", "ms"),),
        "fraction",
        Origin.TOP_LEFT,
        measures="frameidx",
        metadata={"head_mounted": True},
    ),
    IOHUB_BINOCULAR,
    IOHUB_MONOCULAR,
)
