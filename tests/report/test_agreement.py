"""No section shows what the methods say was not measured."""

from dataclasses import replace

from gazelab.report import write_report
from gazelab.report.page import Section, Text, page_text


def test_a_webcam_gets_no_main_sequence_and_webgazer_no_blinks(viewing, parse, tmp_path):
    slow = replace(viewing, samples=viewing.samples.gather_every(8), metadata={"format": "jspsych"})
    for name, recording in {"fast": viewing, "slow": slow}.items():
        write_report({name: recording}, tmp_path / f"{name}.html", trials="show", scenes=0)
        page = parse(tmp_path / f"{name}.html")
        headings, captions = (" ".join(page.texts(tag)) for tag in ("th", "figcaption"))
        shown = ["Peak velocity" in headings, "Blinks" in headings, "rising band" in captions]
        assert shown == [name == "fast"] * 3


def test_an_argument_is_set_as_code_and_stays_text():
    page = page_text("t", [Section("s", [Text("Give `<b>x</b>`.")])])
    assert "Give <code>&lt;b&gt;x&lt;/b&gt;</code>." in page
