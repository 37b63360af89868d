import polars as pl
import pytest

from gazelab.events.measures.analysis import analyse
from gazelab.formats.tables.pygaze import pygaze_trials
from gazelab.report.sections.quality import findings


def asc(*messages, gaze=lambda time: (100, 100), coords="0 0 1919 1079"):
    """Samples from 1000 to 3000 ms, with the messages among them."""
    lines = [
        (int(said.split()[0]), f"MSG\t{said}") for said in (f"1 GAZE_COORDS {coords}", *messages)
    ]
    lines.append((1000, "START\t1000 \tLEFT\tSAMPLES\tEVENTS"))
    for time in range(1000, 3000, 4):
        x, y = gaze(time)
        lines.append(
            (time, f"{time}\t{x + time % 7 / 10:7.1f}\t{y + time % 11 / 10:7.1f}\t 900.0\t...")
        )
    lines.append((3000, "END\t3000 \tSAMPLES\tEVENTS\tRES\t  35.00\t  35.00"))
    return "".join(f"{line}\n" for _, line in sorted(lines, key=lambda row: row[0]))


def trials_in(*texts):
    return pygaze_trials(pl.DataFrame({"time": range(len(texts)), "text": texts}), 99)


def test_opensesame_trials_in_an_asc(shared_cases, read):
    trials = read(shared_cases / "files/opensesame-asc/a.asc").trials
    assert trials["trial", "onset", "cue"].rows() == [(str(n), 2 * n, "left") for n in range(3)]
    assert trials["offset"].to_list() == pytest.approx([0.198, 2.198, 4.198])


@pytest.mark.parametrize(
    "order", ["start var stop", "start stop var", "var start stop", "start var"]
)
def test_a_variable_goes_to_its_trial_wherever_the_logger_stands(order):
    said = {"start": "start_trial", "stop": "stop_trial", "var": "var cue {}"}
    trials = trials_in(*(said[one].format(cue) for cue in ("a b", "c") for one in order.split()))
    assert trials["trial", "cue"].rows() == [("1", "a b"), ("2", "c")]


def test_other_messages_mark_no_trial():
    assert trials_in("start_trials", "variable x", "var a 1", "stop_trial").is_empty()
    assert trials_in("start_trial 0", "start_trial 0").rows() == [("0", 0, 1), ("0 (2)", 1, 99)]


def test_trialid_names_the_trials_and_takes_opensesame_variables(read_text):
    recording = read_text(asc("1000 start_trial 0", "1000 TRIALID low", "1100 var cue left"))
    assert recording.trials["trial", "cue"].rows() == [("low", "left")]


@pytest.mark.parametrize(("case", "share"), [("dynamic-ias", 0), ("origin-areas", 1)])
def test_areas_of_the_cases(shared_cases, read, case, share):
    measures = analyse(read(shared_cases / f"files/eyelink-{case}/p.asc")).tables["aoi_measures"]
    assert measures["dwell_share"].to_list() == [share]


@pytest.mark.parametrize("stamp", [lambda ms: -ms, lambda ms: 1500 + ms], ids=["after", "absolute"])
@pytest.mark.parametrize("pattern", [None, "^go"])
def test_an_area_in_frames_is_one_visit_from_its_message(tmp_path, read, stamp, pattern):
    frames = (
        f"{stamp(ms)} {stamp(ms + 19)} RECTANGLE 1 0 0 200 200 a\n" for ms in range(0, 1000, 20)
    )
    (tmp_path / "a.ias").write_text("".join(frames))
    (tmp_path / "p.asc").write_text(asc("900 TRIALID 1", "1200 go", "1500 !V IAREA File a.ias"))
    measures = analyse(read(tmp_path / "p.asc"), trials=pattern).tables["aoi_measures"]
    assert measures["dwell", "visits"].row(0) == pytest.approx((1, 1), abs=0.015)


def test_areas_turn_over_with_the_y_axis(read_text):
    said = ("900 TRIALID 1", "1000 !V IAREA RECTANGLE 1 0 100 50 200")
    areas = read_text(asc(*said, coords="-960 540 960 -540")).interest_areas
    assert areas["x", "y"].row(0) == ([960, 1010], [340, 440])


def test_a_failed_calibration_has_no_accuracy(shared_cases, read):
    analysis = analyse(read(shared_cases / "files/eyelink-failed-calibration/a.asc"))
    assert analysis.tables["quality"]["accuracy"][0] is None
    assert any("The last calibration failed" in line for line in findings(analysis))


GOOD = "!CAL VALIDATION HV9 L LEFT GOOD ERROR 0.40 avg. 0.80 max"


@pytest.mark.parametrize(
    ("later", "accuracy"),
    [
        (["600 !CAL CALIBRATION HV9 L LEFT GOOD"], None),
        (["600 !CAL CALIBRATION L ABORTED"], 0.4),
        (["600 !CAL CALIBRATION HV9 L LEFT FAILED", f"700 {GOOD}"], 0.4),
        (["3100 !CAL CALIBRATION HV9 L LEFT FAILED"], 0.4),
    ],
)
def test_a_validation_holds_until_the_next_calibration(read_text, later, accuracy):
    analysis = analyse(
        read_text(asc("400 !CAL CALIBRATION HV9 L LEFT GOOD", f"500 {GOOD}", *later))
    )
    assert analysis.tables["quality"]["accuracy"][0] == pytest.approx(accuracy)
    assert any("calibration" in line for line in findings(analysis)) == (accuracy is None)


def test_lost_messages_are_told_and_mix_no_trials(read_text, notes):
    said = ["900 TRIALID 1", "1400 !V TRIAL_VAR cue a", "1500 ERROR MESSAGES LOST 2"]
    said += ["1900 !V TRIAL_VAR cue b", "2000 TRIALID 3", "2100 !V TRIAL_VAR cue c"]
    recording = read_text(asc(*said))
    assert "lost 2 of the experiment's messages" in notes(recording)
    assert recording.trials["cue", "messages_lost"].rows() == [(None, "yes"), ("c", None)]
