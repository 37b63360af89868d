"""The kinds of result, each with what tells one that has no record, as release 0.3 wrote them."""

import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from gazelab.core.outputs import RECORDS, Kind
from gazelab.core.outputs import record as result_record

TABLE_SUFFIXES, PAGE_SUFFIXES = (".csv", ".parquet"), (".html", ".htm")
# Later pages name their generator between these two lines.
_PAGE_HEAD = re.compile(rb'<link rel="icon" href="data:,">\r?\n<title>')
_MOST_PAGE_BYTES = 2**28
_SAME_RUN_S = 60

Test = Callable[[Path], bool]


def _is_newer(path: Path, than: Path, by_s: float) -> bool:
    return path.stat().st_mtime > than.stat().st_mtime + by_s


def _has_columns(pattern: str) -> Test:
    def test(path: Path) -> bool:
        sidecar = result_record.sidecar(path)
        if sidecar.exists() and _is_newer(path, sidecar, by_s=2):
            return False
        with path.open("rb") as file:
            if path.suffix.lower() != ".parquet":
                header = file.readline(2**16).decode("latin_1").removesuffix("\n")
            else:
                try:
                    header = ",".join(pl.read_parquet_schema(file))
                except pl.exceptions.PolarsError:
                    return False
        return re.fullmatch(pattern, header) is not None

    return test


def _is_page(pattern: str) -> Test:
    def test(path: Path) -> bool:
        with path.open("rb") as file:
            if not _PAGE_HEAD.search(start := file.read(400)):
                return False
            text = start + file.read(_MOST_PAGE_BYTES)
        return b"<footer>Made with gazelab " in text and bool(re.search(pattern.encode(), text))

    return test


def _came_with_page(name: str, title: str) -> Test:
    """The page was written last."""
    is_page = _is_page(f"<title>{title}</title>")
    return lambda path: (
        is_page(path.with_name(name)) and not _is_newer(path, path.with_name(name), by_s=2)
    )


def came_with(marker: Path, path: Path) -> bool:
    """Whether a file is from the run that wrote `marker`, if that run kept no records."""
    has_record = (marker.parent / RECORDS / f"{marker.name}.json").exists()
    return marker.is_file() and not has_record and not _is_newer(path, marker, _SAME_RUN_S)


def _table(name: str, columns: str) -> Kind:
    return Kind(name, TABLE_SUFFIXES, _has_columns(columns))


def _page(name: str, pattern: str, suffixes: tuple[str, ...] = ()) -> Kind:
    return Kind(name, suffixes, _is_page(pattern))


PAGE = _page("page", "")
VIDEO = Kind("video", (".mp4",))

EVENTS = _table("table of events", "kind,onset,offset,duration,x,y,.*,stretch,detector")
REPORT = _page("report", "<h2>Data quality</h2>", PAGE_SUFFIXES)
REPORT_TABLE = Kind(
    "table of a report",
    recognises=lambda path: (
        came_with(path.with_name("gazelab-report.json"), path)
        and (path.suffix == ".json" or _has_columns("recording,.*")(path))
    ),
)
DEMO = Kind("demo", recognises=_came_with_page("report.html", "gazelab demo"))

TRACKING_VIDEO = Kind("video of tracking", (".mp4",))
PUPIL_VIDEO = Kind("video of pupils", (".mp4",))
MAPPING_VIDEO = Kind("video of a mapping", (".mp4",))
REPLAY = Kind("replay", (".mp4",))
SCENE_VIDEO = Kind("video of a description", (".mp4",))

PERCLOS = _table("table of PERCLOS", "onset,offset,perclos,valid,smoothed,definition,.*speed_unit")
CLOSURES = _table("table of closures", "kind,onset,offset,duration")
PERCLOS_PAGE = _page("page of PERCLOS", '"section-1">\\s*<h2>Eye closure</h2>')
EOG_EVENTS = _table("table of EOG events", "kind,onset,peak,offset,duration_s,.*,velocity_uv_s")
EOG_FEATURES = _table("table of EOG features", "onset,offset,.*,rapid_energy_uv2_s(,person)?")
FATIGUE_PREDICTIONS = _table("table of predicted PERCLOS", "(session,)?onset,offset,prediction.*")
FATIGUE_SCORES = _table("table of fatigue scores", "session,segment,windows,.*")
FATIGUE_WINDOWS = _table("table of scored windows", "session,onset,offset,perclos,role,.*")
FATIGUE_PAGE = _page("page of fatigue scores", "<title>Predictions against PERCLOS</title>")

SALIENCY_SCORES = _table("table of saliency scores", "model,metric,mean,low,high,.*,provenance")
SALIENCY_PAGE = _page("page of saliency scores", "<title>Saliency</title>")
STIMULUS_SCORES = _table("table of scores by stimulus", "model,stimulus,fixations,.*_kl.*")
COMPARISON_PAGE = _page("page of a comparison", "<title>Expected and looked at: ", PAGE_SUFFIXES)
SCORED_FIXATIONS = _table("table of scored fixations", "stimulus,time,x,y,bits,rank,viewing")

DESCRIPTION_PAGE = _page("description", "<title>What the wearer saw: ")
SESSION_SCORES = _table("table of session scores", "method,.*,left_out")
EXPLANATION = Kind("explanation", recognises=_came_with_page("report.html", "Causal attention"))
BEHAVIOUR_SCORES = Kind(
    "evaluation of behaviour",
    recognises=_came_with_page("evaluation.html", "Behaviour from what was seen"),
)
SHARES = Kind("share of time", recognises=_came_with_page("shares.html", "Time spent attending"))
BORIS_PROJECT = Kind("BORIS project", (".boris",))
DATA_SET = Kind("data set")
ONLINE_LIBRARY = Kind("tracker for the browser")
