import base64
import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image

import gazelab
from gazelab import GazelabError, Recording
from gazelab.events.measures.analysis import analyse
from gazelab.report.gaze_report import recording_sections, write_report
from gazelab.report.page import Folded
from gazelab.report.sections.quality import findings

pytestmark = pytest.mark.slow

HOSTILE = "=1+1</script><img src=x onerror=alert(1)>$\\frac$"


@pytest.fixture(scope="module")
def study(tmp_path_factory, viewing, cli):
    """Two people's files through the command line, with markup in a message and a name."""
    folder = tmp_path_factory.mktemp("study")
    said = pl.concat([viewing.messages, pl.DataFrame({"time": 1.0, "text": HOSTILE})])
    for person in ("a", "b"):
        gazelab.write(replace(viewing, messages=said), folder / person / "gaze.gaze")
    for colour in ("red", "blue"):
        Image.new("RGB", (800, 600), colour).save(folder / f"{colour}.png")
    (folder / "aois.csv").write_text(
        f"name,left,top,right,bottom,stimulus\ntop,0,0,800,300,\n{HOSTILE},400,300,800,600,blue\n"
    )
    options = ["--stimuli", ".", "--aois", "aois.csv", "--trials", "show", "--scenes", "1"]
    done = cli(
        "report",
        "a/gaze.gaze",
        "b/gaze.gaze",
        *options,
        "--tables",
        "t",
        "-o",
        "r.html",
        cwd=folder,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return folder


def test_the_tables_hold_the_known_dwell(study):
    table = pl.read_csv(study / "t" / "aoi_measures.csv")
    assert table["recording"].to_list() == ["a/gaze.gaze"] * 3 + ["b/gaze.gaze"] * 3
    assert table["dwell"].to_list() == pytest.approx([0.94, 0.94, 0.47] * 2, abs=0.05)
    assert table["time_to_first_fixation"][2] == pytest.approx(1.016, abs=0.03)
    record = json.loads((study / "t" / "gazelab-report.json").read_text())["a/gaze.gaze"]
    assert record["parameters"]["trials"] == "show"
    assert record["gazelab"] == gazelab.__version__


def test_the_page_is_self_contained_and_users_text_stays_text(study, parse):
    page = parse(study / "r.html")
    addresses = [
        attrs[name] for _, attrs in page.elements for name in ("src", "href") if name in attrs
    ]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert not any("onerror" in attrs for _, attrs in page.elements)
    assert HOSTILE in page.texts("td")
    assert HOSTILE in json.loads(page.texts("script")[0])["messages"]["texts"]
    drawing = next(address for address in addresses if address.startswith("data:image/svg"))
    labels = ElementTree.fromstring(base64.b64decode(drawing.split(",")[1])).itertext()
    assert any(label.endswith("$\\frac$") for label in labels)


@pytest.mark.parametrize(
    "name", ["messages", "aoi_measures", "aoi_visits", "aoi_transitions", "looks_over_time"]
)
def test_no_cell_of_a_table_is_a_formula(study, name):
    with (study / "t" / f"{name}.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_sections_come_in_order_with_quality_first(viewing, study):
    aois = pl.DataFrame(
        [{"name": "w", "shape": "rectangle", "x": [0, 800], "y": [0, 300], "order": 1}]
    )
    sections = recording_sections(viewing, stimuli=study, aois=aois, trials="show", method="ivt")
    assert [section.title for section in sections] == [
        *("Data quality", "Traces", "Scanpaths and heat maps", "Eye movements"),
        *("Areas of interest", "Pupil", "Trials and messages", "Methods"),
    ]
    assert "red.png" in sections[2].blocks[1].caption
    assert "Reading measures" in [b.summary for b in sections[4].blocks if isinstance(b, Folded)]
    assert "threshold 30 deg/s" in sections[-1].blocks[0].text


def test_findings_name_what_is_wrong_and_are_silent_otherwise(viewing, study):
    assert findings(analyse(viewing, trials="show")) == []
    lossy = viewing.samples.with_columns(pl.when(pl.col("time") < 2.5).then(pl.col("x", "y")))
    aois = pl.DataFrame(
        [{"name": "a", "shape": "ellipse", "x": [0, 9], "y": [0, 9], "trial": "01.0"}]
    )
    recording = replace(viewing, samples=lossy, px_per_degree=None)
    text = " ".join(
        findings(analyse(recording, trials=r"show (?P<stimulus>\w)", aois=aois, stimuli=study))
    )
    for part in (
        "37.5% of the time",
        "1 of 2 trials",
        "`px_per_degree`",
        "No image was found for r, b",
        "applies to 1 trial: 2",
        "No look fell",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda samples: samples.with_columns(time=None), "no clock"),
        (lambda samples: samples.with_columns(x=None, y=None, pupil=None), "100.0% of the time"),
        (lambda samples: samples.with_columns(x=5.0, y=5.0), "repeats its last value"),
        (lambda samples: samples.with_columns(pl.col("time") * 250), "No events were detected"),
        (lambda samples: samples.with_columns(x=np.inf), "100.0% of the time"),
        (lambda samples: samples.head(1), "no clock"),
        (lambda samples: samples.head(2), "geometry is unknown"),
        (lambda samples: samples.clear(), "no samples and no events"),
    ],
)
def test_a_recording_with_little_in_it_still_gets_a_page(
    viewing, tmp_path, parse, change, expected
):
    write_report(Recording(change(viewing.samples)), tmp_path / "r.html", scenes=1)
    assert expected in " ".join(parse(tmp_path / "r.html").texts("li"))


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
@pytest.mark.parametrize(
    ("file", "headlines"),
    [
        ("eyelink/bino500.asc.gz", ["500 Hz", "0.0%"]),
        ("smi/etg_begaze36_events.txt", ["704", "593", "201"]),
        ("gazepoint/User 1_all_gaze.csv", ["60.9 Hz"]),
    ],
)
def test_real_files_show_their_known_figures(shared_data, tmp_path, parse, file, headlines):
    write_report(gazelab.read(shared_data / "formats" / file), tmp_path / "r.html", scenes=1)
    assert set(headlines) <= set(parse(tmp_path / "r.html").texts("b"))


@pytest.mark.filterwarnings("ignore::gazelab.core.errors.GazelabWarning")
def test_a_real_eyelink_files_trials_and_accuracy(shared_data):
    analysis = analyse(
        gazelab.read(shared_data / "formats/eyelink/bino500.asc.gz"), trials="Target_display"
    )
    assert analysis.tables["quality"]["accuracy"].to_list() == pytest.approx([0.315, 0.33, 0.30])
    assert analysis.trials.select("trial", "direction").row(0) == ("0", "Left")
    assert len(analysis.trials) == 4


def test_nothing_of_the_users_is_overwritten(viewing, tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    with pytest.raises(GazelabError, match="is there already"):
        write_report(viewing, tmp_path / "r.html", tables=tmp_path)
    with pytest.raises(GazelabError, match=r"end the name in \.html"):
        write_report(viewing, tmp_path / "events.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_error_names_the_file_and_leaves_no_page(study, cli):
    done = cli("report", "a/gaze.gaze", "--trials", "TRIALID", "-o", "none.html", cwd=study)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: gaze.gaze: No message matches 'TRIALID'")
    assert not (study / "none.html").exists()
