import gzip
import json

import polars as pl
import pytest

from gazelab import GazelabError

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
