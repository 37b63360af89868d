"""`run` with no settings, on the files that each kind of host leaves."""

import json

import PIL.Image
import polars as pl
import pytest

from tests.formats.web_rows import experiment, timeline, turned_away

PEOPLE = {
    "anna": experiment(1, participant="anna", page_load=1),
    "ben": turned_away(participant="ben", page_load=2),
    "cy": timeline({"trial_type": "gazelab-setup"}, participant="cy", page_load=3),
}


def served(study):
    for number, rows in enumerate(PEOPLE.values(), 1):
        (folder := study / f"participants/{number:05}").mkdir(parents=True)
        (folder / "trials.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (folder / "participant.json").write_text('{"rows": 1}')
    return study, study / "stimuli/images"


def from_jatos(study):
    (study / "data").mkdir(parents=True)
    (study / "index.html").touch()
    (study / "data/jatos_results.txt").write_text("\n".join(map(json.dumps, PEOPLE.values())))
    return study / "data", study / "images"


@pytest.mark.parametrize("host", [served, from_jatos])
def test_an_online_study_needs_no_settings(host, tmp_path, run_here):
    data, images = host(tmp_path / "study")
    images.mkdir(parents=True)
    for name in "ab":
        PIL.Image.new("RGB", (300, 200), "grey").save(images / f"{name}.png")
    run = run_here(data, out := tmp_path / "out")
    assert (len(run.failed), run.passed_over) == (0, {})
    recordings = pl.read_csv(out / "recordings.csv")
    assert recordings["participant", "exclusion", "accuracy_px", "final_accuracy_px"].rows() == [
        ("anna", None, 60, 100),
        ("ben", "it failed the experiment's validation", 300, None),
        ("cy", "it holds no data", None, None),
    ]
    assert pl.read_csv(out / "participants.csv")["participant", "trials"].rows() == [
        *(("anna", 2), ("ben", 0), ("cy", 0))
    ]
    trials = pl.read_csv(out / "trials.csv")
    assert trials["stimulus", "blinks"].rows() == [("images/a.png", 1), ("images/b.png", 1)]
    assert trials["accuracy"].to_list() == pytest.approx([1.5, 1.5], abs=0.001)
    assert pl.read_csv(out / "aoi_measures.csv")["dwell"].min() > 1.6
    assert "itself excluded 1 recording" in run.report.read_text()
    # Without its image, a map is aligned on the trial's areas.
    maps = (out / "figures/heat-maps.svg").read_text()
    assert (maps.count("<image"), "aligned on" in maps) == (2, False)
