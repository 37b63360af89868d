"""What one recording's page says, against the truth of how the recording was made."""

from dataclasses import replace

import polars as pl
import pytest

from gazelab import Screen
from gazelab.events.measures import analyse
from gazelab.report.formatting import MILLISECONDS, PERCENT, rounded, span, table_block
from gazelab.report.page import Headlines, Picture, Table, Traces, page_text
from gazelab.report.sections.quality import findings
from gazelab.report.sections.recording import methods_text, sections_of

HALVES = pl.DataFrame(
    {"name": ["top", "bottom"], "shape": "rectangle"}
    | {"x": [[0, 800]] * 2, "y": [[0, 300], [300, 600]]}
)


@pytest.fixture(scope="module")
def sections(viewing):
    """The last fixation, an eighth of the time, is lost."""
    seen = pl.when(pl.col("time") < 3.5).then(pl.col("x", "y"))
    recording = replace(viewing, samples=viewing.samples.with_columns(seen))
    analysis = analyse(recording, aois=HALVES, trials=r"show (?P<stimulus>\S+)", method="ivt")
    return {section.title: section for section in sections_of(analysis, plots=False)}


@pytest.fixture
def table(sections, blocks):
    return lambda title: blocks([sections[title]], Table)[0].table


def test_the_headlines_give_length_rate_loss_and_precision(sections, blocks):
    (headlines,) = blocks(sections.values(), Headlines)
    shown = {one.label: one.value for one in headlines.items}
    # Noise of 0.5 px on each axis makes steps of 1 px, which is a fortieth of a degree.
    assert float(shown.pop("RMS precision").rstrip("\u00b0")) == pytest.approx(0.025, rel=0.1)
    assert shown == {
        "recorded": "4.00\u00a0s",
        "true rate": "250 Hz",
        "data loss": "12.5%",
        "accuracy": "\u2013",
    }


def test_the_eye_movements_have_their_counts_and_sizes(table):
    events = table("Eye movements")
    fixations, saccades = (events.filter(Event=kind) for kind in ("fixation", "saccade"))
    assert fixations["Count", "Per minute"].row(0) == ("7", "105")
    assert float(fixations["Duration (ms)"][0]) == pytest.approx(468, abs=20)
    assert 7.4 < float(saccades["Amplitude (deg)"][0]) < 10.1


def test_areas_are_averaged_over_trials(table):
    areas = table("Areas of interest")
    assert areas["Area", "Trials", "Fixations"].rows() == [
        ("top", "2", "2.00"),
        ("bottom", "2", "1.50"),
    ]
    assert [*map(float, areas["Dwell (ms)"])] == pytest.approx([940, 705], abs=40)


def test_each_trial_has_its_own_stimulus_and_loss(table):
    assert table("Trials and messages")["Stimulus", "Onset (s)", "Fixations", "Loss"].rows() == [
        ("red.png", "0.00", "4", "0.0%"),
        ("blue.png", "2.00", "3", "25.0%"),
    ]


def test_the_pupil_and_the_methods_agree_with_the_recording(sections, table):
    assert table("Pupil")["Median"].to_list() == ["4.00"]
    methods = sections["Methods"].blocks[0].text
    for part in ("recorded at 250 Hz", "was 12.5%", "One degree was 40 px across"):
        assert part in methods


def test_the_page_names_arguments_and_no_flag(viewing):
    analysis = analyse(replace(viewing, px_per_degree=None), method="engbert-kliegl")
    body = page_text("", sections_of(analysis, plots=False)).partition("</style>")[2]
    assert "give <code>px_per_degree</code>" in body
    assert " --" not in body.partition("<script")[0]


def test_numbers_are_rounded_and_a_long_table_says_that_it_is_cut():
    assert [*map(rounded, (0.012345, 999.6, 12345.6, None))] == [
        *("0.0123", "1,000", "12,346", "\u2013")
    ]
    assert span(600) == "10.0\u00a0min"
    rows = pl.DataFrame({"dwell": [1.2345] * 600, "share": 0.0001, "empty": None})
    columns = {"dwell": ("Dwell", MILLISECONDS), "share": ("Share", PERCENT), "empty": ("", "")}
    block = table_block(rows, columns, "Areas.")
    assert block.table.row(0, named=True) == {"Dwell (ms)": "1,234", "Share": "<0.1%"}
    assert len(block.table) == 500
    assert "first 500 of 600 rows" in block.caption


@pytest.mark.parametrize("calibration", [None, {"encoders": []}])
def test_camera_gaze_shows_its_error_and_whether_it_was_calibrated(viewing, blocks, calibration):
    recording = replace(
        viewing,
        samples=viewing.samples.with_columns(error=pl.lit(100.0)),
        screen=Screen(800, 600, 20, 15, 60),
        metadata={"parameters": {"calibration": calibration}},
    )
    analysis = analyse(recording, method="ivt")
    (headlines,) = blocks(sections_of(analysis, plots=False), Headlines)
    assert {one.label: one.value for one in headlines.items}["expected error"] == "2.5\u00a0cm"
    for text in (" ".join(findings(analysis)), methods_text(analysis)):
        assert ("not calibrated" in text) == (calibration is None)


def test_coarse_gaze_is_drawn_as_samples_and_no_fixation_is_named(viewing, blocks):
    coarse = replace(viewing, samples=viewing.samples.gather_every(round(viewing.rate_hz / 10)))
    sections = sections_of(analyse(coarse))
    captions = [picture.caption for picture in blocks(sections, Picture)]
    assert any(f"{len(coarse.samples)} samples" in caption for caption in captions)
    assert not any("fixation" in caption for caption in captions)
    assert blocks(sections, Traces)[0].data["kinds"] == []
