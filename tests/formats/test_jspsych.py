import gzip
import json

import polars as pl
import pytest

from gazelab import GazelabError
from gazelab.core.errors import GazelabWarning
from gazelab.events.measures.drift import correct_on_checks, fixation_crosses
from gazelab.events.measures.quality import data_quality, web_validation
from gazelab.formats.source import SeveralRecordings
from tests.formats.web_rows import experiment, gaze, timeline, turned_away

GAZE = [{"x": 10 + step, "y": 20, "t": 50 * step} for step in range(3)]
BOX = {"left": 1, "right": 2, "top": 3, "bottom": 4}
TRIALS = [
    {"trial_index": 0, "time_elapsed": 1000, "px2deg": 40},
    {
        "trial_index": 1,
        "time_elapsed": 1150,
        "webgazer_data": GAZE,
        "webgazer_targets": {"#cat": BOX},
    },
    {
        "trial_index": 2,
        "time_elapsed": 3150,
        "webgazer_data": GAZE,
        "stimulus": "a.png",
        "ip": "private",
    },
]


def test_trials_join_one_clock(read_text):
    recording = read_text(json.dumps(TRIALS))
    assert recording.samples["time"].to_list() == [0, 0.05, 0.1, 2, 2.05, 2.1]
    assert recording.trials[:, :4].rows() == [("1", 0, 0.15, None), ("2", 2, 2.15, "a.png")]
    assert recording.interest_areas.rows() == [("1", "#cat", "#cat", "rectangle", [1, 2], [3, 4])]
    assert recording.px_per_degree == (40, 40)
    assert "ip" not in recording.trials


def test_a_cut_file_gives_its_whole_trials(read_text, notes):
    recording = read_text(json.dumps(TRIALS)[:-60])
    assert (len(recording.samples), "cut short in trial 3" in notes(recording)) == (3, True)


@pytest.mark.parametrize(
    ("name", "count"), [("jspsych_group-d.json", 78), ("sub01_antisacadas.csv", 332)]
)
def test_every_real_sample_lies_in_its_own_trial(name, count, shared_data, read):
    recording = read(shared_data / "formats/webgazer" / name)
    placed = recording.samples.join(
        recording.trials[:, :3].with_row_index("block").cast({"block": pl.Int32}), "block"
    )
    assert len(recording.trials) == count
    assert placed.select(pl.col("time").is_between("onset", "offset", "left").all()).item()


def test_a_table_that_r_saved_again(read_text):
    table = pl.DataFrame({"time_elapsed": [100, 900], "webgazer_data": ["NA", json.dumps(GAZE)]})
    assert read_text(table.write_csv()).samples["x"].to_list() == [10, 11, 12]


def test_versions_scales_and_missing_times(shared_cases, read):
    files = shared_cases / "files"
    assert read(files / "jspsych-chinrest/d.json").px_per_degree == (40, 40)
    assert read(files / "jspsych-630-targets/d.json").interest_areas["name"].to_list() == ["#a"]
    with pytest.raises(GazelabError, match="its `t` is null"):
        read(files / "jspsych-no-times/a.json")


@pytest.mark.parametrize("person", range(1, 7))
def test_gaze_from_before_a_trials_start_keeps_its_time(person, shared_data, read):
    path = shared_data / f"studies/visual_world/experiment2/data/q0{person}.json.gz"
    recording = read(path)
    records = [r for r in json.loads(gzip.decompress(path.read_bytes())) if r.get("webgazer_data")]
    expected = [point["t"] / 1000 for record in records for point in record["webgazer_data"]]
    onsets = recording.trials["onset"].gather(recording.samples["block"])
    assert (recording.samples["time"] - onsets).to_list() == pytest.approx(expected, abs=1e-6)
    assert (recording.trials["onset"] >= recording.trials["offset"].shift() - 1e-9).all()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows):
    cells = [{k: v if isinstance(v, str) else json.dumps(v) for k, v in r.items()} for r in rows]
    return pl.DataFrame(cells, infer_schema_length=None).write_csv(quote_style="always")


@pytest.mark.parametrize("written", [json.dumps, as_lines, as_csv])
def test_gazelabs_own_rows(written, read_text):
    recording = read_text(written(experiment(participant="anna", page_load=17)))
    assert recording.trials["trial", "stimulus"].rows() == [
        ("7", "images/a.png"),
        ("9", "images/b.png"),
    ]
    assert (recording.participant, recording.screen.width_px) == ("anna", 1000)
    assert recording.px_per_degree == pytest.approx((40, 40), abs=0.01)
    checks = recording.validations
    assert checks["mean_error"].to_list() == pytest.approx([5, 1.5, 2.5], abs=0.001)
    assert checks["grade", "target_x"].row(0) == ("poor", [250, 750])
    assert web_validation(recording) == {
        "accuracy_px": 60,
        "final_accuracy_px": 100,
        "in_roi": 0.75,
    }
    assert recording.samples["x"].min() > 400
    assert set(recording.samples.filter(pl.col("x").is_null())["state"]) == {"closed"}
    away = read_text(written(turned_away()))
    assert (len(away.samples), web_validation(away)["accuracy_px"]) == (0, 300)
    assert "failed" in away.metadata["exclusion"]


def test_crosses_take_out_drift_once(read_text):
    drifted = read_text(json.dumps(experiment(drift=50)))
    in_trial = pl.col("time") >= drifted.trials["onset"][-1]
    assert correct_on_checks(drifted).samples.filter(in_trial)["x"].mean() == pytest.approx(
        600, abs=4
    )
    learnt = read_text(json.dumps(experiment(drift=50, learnt=True)))
    with pytest.warns(GazelabWarning, match="its own drift at 2 crosses"):
        assert correct_on_checks(learnt) is learnt
    plus = {"stimulus": "<p>+</p>", "webgazer_data": GAZE, "webgazer_targets": {"p": BOX}}
    stock = read_text(json.dumps(timeline(plus, {"webgazer_data": GAZE})))
    assert (len(stock.trials), fixation_crosses(stock)["x", "y"].rows()) == (1, [(1.5, 3.5)])
    assert len(read_text(json.dumps(timeline(plus, plus))).trials) == 2


def test_a_stalled_camera_counts_as_lost(read_text):
    whole = gaze(1, 1, 2000)
    parts = (whole, whole[:15], [], whole[45:], whole)
    rows = [{"webgazer_data": part, "gaze_problems": "camera"} for part in parts]
    rows += [rows[0] | {"ms": 40_000}, rows[0] | {"ms": 10**15}]
    recording = read_text(json.dumps(timeline(*rows, page_load=1)))
    losses = data_quality(recording, recording.trials)["loss"][:6].to_list()
    assert losses == pytest.approx([0, 0.75, 1, 0.75, 0, 0.95], abs=0.05)


def test_reloads_and_two_tabs_are_one_recording(read_text, notes):
    first, second = experiment(page_load=1), experiment(page_load=2)
    mixed = [row for pair in zip(first, second, strict=True) for row in pair]
    recording = read_text(as_lines([*turned_away(page_load=3), *mixed]) + '{"time_elapsed": 4, "tr')
    assert recording.trials["trial", "page_load"].rows() == [
        *(("7", "1"), ("9", "1"), ("7 (2)", "2"), ("9 (2)", "2"))
    ]
    assert "started 3 times" in notes(recording)
    assert "cut short" in notes(recording)
    assert "exclusion" not in recording.metadata


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (as_lines([TRIALS, TRIALS]), ["result 1", "result 2"]),
        ("".join(json.dumps([row]) for row in TRIALS * 2), ["result 1", "result 2"]),
        (as_csv(TRIALS) * 2, ["result 1", "result 2"]),
        (as_lines([[row | {"PROLIFIC_PID": who} for row in TRIALS] for who in "ab"]), ["a", "b"]),
        (json.dumps([row | {"subject": who} for who in "ab" for row in TRIALS]), ["a", "b"]),
    ],
    ids=["lists", "appended", "tables", "prolific", "merged"],
)
def test_a_hosts_file_of_many_results(text, names, read_text):
    with pytest.raises(SeveralRecordings) as several:
        read_text(text)
    assert several.value.names == names
    assert read_text(text, select=names[1]).trials["trial"].to_list() == ["1", "2"]


def test_a_sentences_subject_is_no_participant(read_text):
    rows = [row | {"subject": word} for row, word in zip(TRIALS, "abc", strict=True)]
    assert len(read_text(json.dumps(rows)).trials) == 2


def test_webgazers_validations_agree_with_the_authors(shared_data, read):
    folder = shared_data / "studies/visual_world"
    reference = pl.read_csv(folder / "reference/experiment2_calibration.csv")
    for person, percent, total in reference.iter_rows():
        recording = read(folder / f"experiment2/data/{person}.json.gz")
        assert len(recording.validations) == total
        # They weigh the two blocks alike, and gazelab by their samples.
        assert web_validation(recording)["in_roi"] == pytest.approx(percent / 100, abs=0.03)
    recording = read(folder / "experiment2/data/q01.json.gz", px_per_degree=40)
    first = recording.validations.row(0, named=True)
    assert (first["target_x"][0], first["target_y"][0]) == (491, 281)
    assert first["errors"][0] == pytest.approx(56.10 / 40, abs=0.001)
