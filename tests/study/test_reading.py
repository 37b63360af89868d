import shutil

import polars as pl
import pytest

from gazelab.core.errors import InputError
from gazelab.events.measures import read_aois
from gazelab.study import run_study
from gazelab.study.reading import study_areas
from gazelab.study.settings import load_settings

LAYOUT = 'texts = "passages"\ntext_at = "360x155"\nline_px = 64\ncharacter_px = 16\n'
READERS = ("p01", "p02", "p17", "p20")


@pytest.fixture
def source(shared_data):
    return shared_data / "studies/reading"


@pytest.fixture
def study(source, tmp_path):
    folder = tmp_path / "study"
    shutil.copytree(source / "passages", folder / "passages", copy_function=shutil.copyfile)
    for name in (*(f"data/{reader}.csv" for reader in READERS), "participants.csv"):
        shutil.copyfile(source / name, folder / name.removeprefix("data/"))
    (folder / "passages").chmod(0o755)
    (folder / "study.toml").write_text(LAYOUT)
    return folder


def test_texts_give_the_boxes_that_were_shown(study, source):
    assert study_areas(load_settings(study), None).equals(read_aois(source / "aois.csv"))
    with pytest.raises(InputError, match="Say where the texts lay"):
        study_areas(load_settings(study, line_px=None), None)


@pytest.mark.slow
def test_a_study_of_reading_from_its_texts_to_a_correction(study, source, tmp_path):
    output = tmp_path / "results"
    (study / "regions.csv").write_text("region,first,last\nopening,1,4\n")
    run = run_study(study, output, jobs=1, regions="regions.csv")
    assert (run.failed["message"].to_list(), run.passed_over) == ([], {})
    events = pl.read_csv(output / "events.csv")
    truth = pl.read_csv(source / "reference/lines.csv").filter(pl.col("participant").is_in(READERS))
    assert (events["line"] == truth["line"]).mean() > 0.98
    people = pl.read_csv(output / "participants.csv")
    reference = people.select("participant").join(
        pl.read_csv(source / "reference/measures.csv"), "participant", maintain_order="left"
    )
    assert people["gaze_duration"].to_list() == pytest.approx(reference["gaze_duration"], rel=0.05)
    tests = pl.read_csv(output / "comparisons.csv")
    assert {*tests["aoi"]} == {None, "opening"}
    assert "go_past_time" in tests["measure"]
    page = run.report.read_text()
    assert page.index("Gaze duration") < page.index("Fixations on their lines</h2>")
    assert "Looking at" not in page
    assert len([*output.glob("figures/lines-*.svg")]) == len(READERS)

    events[10:11].with_columns(line=0).write_csv(study / "line_corrections.csv")
    assert run_study(study, output, jobs=1, regions="regions.csv").failed.is_empty()
    changed = pl.read_csv(output / "events.csv")["line"] != events["line"]
    assert changed.arg_true().to_list() == [10]
